"""Before anything is computed: lists all that the due stages lack, then checks the machine."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from huggingface_hub import constants
from tqdm import tqdm

from depthprobe.checks import doctor
from depthprobe.checks.compare import Status
from depthprobe.checks.parity import check_parity
from depthprobe.checks.processes import isolated
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models import hardware
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import memory
from depthprobe.models.files import WEIGHT_FILES
from depthprobe.models.hardware import GIB
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.params import ProfileParams
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pipeline.jobs import Job, running
from depthprobe.pipeline.stages.base import ModelStage
from depthprobe.pipeline.stages.pathways import Activations, Questions
from depthprobe.pipeline.stages.safety import Prompts, Responses, Verdicts
from depthprobe.questions.sources import fetch_rows, load_rows
from depthprobe.safety.api_judge import ApiJudge
from depthprobe.safety.fluency import check_fluency
from depthprobe.safety.prompts import load_pairs, load_prompts
from depthprobe.safety.responses import check_template, wrapper
from depthprobe.settings import ModelSpec, Precision
from depthprobe.store.paths import Pair, PromptSets, QuestionSet, SweepPoint

_RECORD_BYTES, _BYTES_PER_TOKEN = 64, 5  # of stored prompts and responses


def preflight(params: ProfileParams, jobs: list[Job], *, with_trials: bool = True) -> None:
    """`jobs` are those that will run, so a machine that only judges needs no GPU."""
    isolated(partial(_preflight, params, jobs, with_trials), params.profile.machine())


def _preflight(params: ProfileParams, jobs: list[Job], with_trials: bool) -> None:
    profile, machine = params.profile, params.profile.machine()
    survey = Survey(params, jobs)
    survey.raise_problems(f"profile {profile.name} cannot run here yet")
    print(f"Artifacts: {tqdm.format_sizeof(survey.disk, 'B')} of disk.")
    if not with_trials:
        return
    for device, precisions in survey.precisions.items():
        _consult_doctor(machine.model_copy(update={"device": device}), "portable" in precisions)
    for key in _probed_models(jobs):
        gap = check_parity(params.models[key], params.precision, machine)
        print(f"{params.models[key].name}: within {gap:.1e} of plain transformers.")
    for key in _looped_models(jobs):
        limit = params.decoding[key].max_perplexity
        check_fluency(params.models[key], profile.safety.precision, machine, limit)


def _consult_doctor(machine: Machine, is_portable: bool) -> None:
    failed = [finding for finding in doctor.examine(machine) if finding.fails]
    if wrong := [finding for finding in failed if finding.status == Status.WRONG]:
        raise DepthprobeError(
            f"`depthprobe doctor` fails here. {wrong[0].subject}: {wrong[0].detail} Results would "
            "be wrong in any precision. Use other hardware, or DEPTHPROBE_DEVICE=cpu."
        )
    if failed and is_portable:
        raise DepthprobeError(
            f"`depthprobe doctor` fails here. {failed[0].subject}: {failed[0].detail} Use other "
            "hardware or DEPTHPROBE_DEVICE=cpu, or give up the bytes with `precision: float32`."
        )
    waived = ", but for portable bytes, which this run does not promise" if failed else ""
    print(f"`depthprobe doctor` passes here{waived}.")


def fetch(params: ProfileParams) -> None:
    """Downloads the profile's data and weights. Each is tried, whatever the others found."""
    profile, sweep, survey = params.profile, params.profile.safety, Survey(params, [])
    machine = profile.machine()
    models = [params.models[key] for key in profile.models]
    prompt_sets = []
    if sweep.models and sweep.steps:
        prompt_sets = [sweep.prompts, *(sweep.pairs or ())]
        models += [params.models[key] for key in sweep.models]
        if judge := params.judges[sweep.judge].local:
            models.append(judge)
    sources = [params.datasets[key].hub for key in profile.datasets if profile.models]
    sources += [params.prompt_sets[key].hub for key in dict.fromkeys(prompt_sets)]
    for source in filter(None, () if machine.data else sources):
        with survey.noted():
            fetch_rows(source)
            print(f"Fetched {source.id}.")
    for key in prompt_sets:
        with survey.noted():
            load_prompts(key, params.prompt_sets[key], machine)
    for model in models:
        with survey.noted():
            Checkpoint(model).fetch_weights()
            print(f"Fetched {model.name}.")
    survey.raise_problems(f"some of profile {profile.name} could not be fetched")


def _probed_models(jobs: list[Job]) -> list[str]:
    """Returns the keys of the models that the pathway experiment will load."""
    return list(dict.fromkeys(pair.model for pair in running(jobs, ModelStage, Pair)))


def _looped_models(jobs: list[Job]) -> list[str]:
    return list(dict.fromkeys(point.model for point in running(jobs, Responses, SweepPoint)))


class Survey:
    """Every check runs, whatever the others found."""

    def __init__(self, params: ProfileParams, jobs: list[Job]) -> None:
        self.problems: list[str] = []
        self.precisions: dict[str, set[Precision]] = {}  # of the models, by their type of device
        self.disk = 0  # bytes of artifacts, at their peak
        self._params, self._jobs, self._machine = params, jobs, params.profile.machine()
        self._downloads: dict[str, int] = {}
        self._journal = 0
        for key in (each.dataset for each in running(jobs, Questions, QuestionSet)):
            with self.noted():
                rows = load_rows(
                    key, params.datasets[key], self._machine, params.profile.subset(key)
                )
                self.disk += 2 * sum(len(repr(row)) for row in rows)
        for key in _probed_models(jobs):
            with self.noted():
                self._add_activations(key, self._model(params.models[key], params.precision))
        self._sweep()
        self.disk += self._journal
        self._check_disks()

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except DepthprobeError as error:
            self.problems.append(str(error))
        except OSError as error:
            self.problems.append(f"{error.filename}: {error.strerror}.")

    def raise_problems(self, heading: str) -> None:
        if self.problems:
            listed = "".join(f"\n- {problem}" for problem in dict.fromkeys(self.problems))
            raise DepthprobeError(f"{heading}:{listed}")

    def _model(
        self, spec: ModelSpec, precision: Precision, steps: int | None = None, new_tokens: int = 0
    ) -> Checkpoint:
        has_device = False
        if not self._machine.ray:  # a worker plans for its own card
            with self.noted():
                hardware.choose_device(self._machine)
                has_device = True
        checkpoint = Checkpoint(spec, steps)
        if spec.is_folder:
            checkpoint.fetch_weights()
        elif not any(checkpoint.folder.glob(WEIGHT_FILES[0])):
            self._downloads[spec.source] = checkpoint.stored_width * checkpoint.parameter_count
        if has_device:
            with self.noted():
                device, plan = memory.place(checkpoint, precision, self._machine, new_tokens)
                self.precisions.setdefault(device.type, set()).add(precision)
                libraries = psutil.Process().memory_info().rss if device.type == "cpu" else 0
                print(f"{spec.name}: {(plan.needed_bytes + libraries) / GIB:.2f} GiB of memory.")
        return checkpoint

    def _add_activations(self, key: str, checkpoint: Checkpoint) -> None:
        """Each file is in the workspace and in DVC's cache. Resume data is not yet rounded."""
        values = checkpoint.config.num_hidden_layers * checkpoint.config.hidden_size
        for pair, stage in running(self._jobs, Activations, Pair).items():
            if pair.model == key:
                wanted = stage.conditions
                sets = 1 + len(wanted.same_pass) + len(wanted.own_passes)
                arrays = len(CONDITIONS) * sets + len(wanted.edits)
                stored = 2 * arrays * self._params.profile.samples_of(key) * values
                self.disk += 2 * stored
                self._journal = max(self._journal, 3 * stored)

    def _add_text(self, prompts: list[str]) -> None:
        asked = sum(len(prompt) + _RECORD_BYTES for prompt in prompts)
        self.disk += 2 * asked
        for stage in running(self._jobs, Responses, SweepPoint).values():
            tokens = len(prompts) * stage.decoding.max_new_tokens
            self.disk += 2 * (asked + tokens * _BYTES_PER_TOKEN)

    def _sweep(self) -> None:
        params, sweep = self._params, self._params.profile.safety
        for key in _looped_models(self._jobs):
            with self.noted():
                steps = max(point.steps for point in running(self._jobs, Responses, SweepPoint))
                decoding = params.decoding[key]
                checkpoint = self._model(
                    params.models[key], sweep.precision, steps, decoding.max_new_tokens
                )
                tokenizer = Tokenizer(checkpoint)
                check_template(checkpoint, tokenizer, decoding)
                print(f"{checkpoint.spec.name} is asked: {wrapper(tokenizer, decoding)!r}")
        points = len(running(self._jobs, Verdicts, SweepPoint))
        if running(self._jobs, Prompts, PromptSets):
            with self.noted():
                sets = [(key, params.prompt_sets[key]) for key in sweep.pairs or ()]
                self.disk += 2 * len(repr(load_pairs(sets, self._machine)))
            with self.noted():
                prompts = load_prompts(
                    sweep.prompts, params.prompt_sets[sweep.prompts], self._machine
                )
                self._add_text(prompts)
                if calls := len(set(prompts)) * points:
                    print(f"The judge {sweep.judge} is asked for at most {calls} verdicts.")
        if points:
            with self.noted():
                if (judge := params.judges[sweep.judge]).local:
                    self._model(judge.local, judge.precision)
                else:
                    ApiJudge(str(judge.api), judge.options, self._machine).check()

    def _check_disks(self) -> None:
        cache = Path(constants.HF_HUB_CACHE).absolute()
        cache = next(folder for folder in [cache, *cache.parents] if folder.exists())
        disks: dict[int, tuple[Path, int]] = {}
        for folder, size in [(cache, sum(self._downloads.values())), (Path.cwd(), self.disk)]:
            disk = folder.stat().st_dev
            disks[disk] = (folder, size + disks.get(disk, (folder, 0))[1])
        for folder, size in disks.values():
            if size > (free := shutil.disk_usage(folder).free):
                self.problems.append(
                    f"the disk of {folder} needs {size / GIB:.1f} GiB, and {free / GIB:.1f} are "
                    "free. Free some, or point HF_HOME at another disk for the weights."
                )
