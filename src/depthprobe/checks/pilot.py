"""A few samples through every stage of a profile, outside results/, to estimate the whole."""

import shutil
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean

from depthprobe.checks.preflight import preflight
from depthprobe.checks.processes import isolated
from depthprobe.machine import Machine, duration
from depthprobe.models.engine.tasks import NextToken
from depthprobe.models.hardware import GIB
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.params import ProfileParams
from depthprobe.pipeline.jobs import Job, analysis_jobs, record_jobs, tables_of
from depthprobe.pipeline.parts import chosen_jobs, is_hosted
from depthprobe.pipeline.stages.base import ModelStage
from depthprobe.pipeline.stages.pathways import Draws, Saliency
from depthprobe.pipeline.stages.safety import Prompts, Responses, Verdicts
from depthprobe.safety.api_judge import billed_tokens
from depthprobe.settings import FEWEST_SAMPLES, ModelSpec, Precision
from depthprobe.store import layout, storage
from depthprobe.store.paths import PAPER, Pair, SweepPoint, files_in

FOLDER = Path("build/pilot")
PROMPTS, NEW_TOKENS = 4, 32


def pilot(params: ProfileParams, part: str | None, *, judge: bool) -> list[str]:
    """The preflight weighs the full run's jobs, and the pilot runs them smaller."""
    small, name = _smaller(params), params.profile.name
    preflight(params, _jobs_to_run(params, part, judge))
    few = _jobs_to_run(small, part, judge)
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(PAPER.parent, FOLDER / PAPER.parent, ignore=shutil.ignore_patterns(PAPER.name))
    estimate, machine = _Estimate(params, small), params.profile.machine()
    machine = machine.model_copy(update={"resume": FOLDER / "resume"})
    tables = tables_of(small, small.method, record_jobs(small))
    for job in few + analysis_jobs({name: tables}, {name: params.charts}, params.charts, FOLDER):
        print(f"Running {job.name}", file=sys.stderr)
        run = partial(_seconds_to_run, job, machine)
        estimate.add(job, isolated(run, machine) if _model_of(job) else run())
        if isinstance(job.stage, Prompts):
            storage.write_lines(job.key[layout.PROMPTS], estimate.prompts[:PROMPTS])
    return [
        f"The pilot ran every stage. Its charts, in {FOLDER}/figures, mean nothing.",
        *estimate.lines(),
    ]


def _model_of(job: Job) -> tuple[ModelSpec, Precision] | None:
    """Returns the model that the job loads and its precision, or None if it loads none."""
    if isinstance(job.stage, Verdicts) and job.stage.judge.local:
        return job.stage.judge.local, job.stage.judge.precision
    if isinstance(job.stage, ModelStage):
        return job.stage.model, getattr(job.stage, "precision", "portable")
    return None


def _seconds_to_run(job: Job, machine: Machine) -> float:
    started = time.monotonic()
    job.run(machine)
    return time.monotonic() - started


def _seconds_to_load(model: ModelSpec, precision: Precision, machine: Machine) -> float:
    started = time.monotonic()
    with Runner(model, precision, machine, "pilot") as runner:
        runner.collect(NextToken((0,)), [Input((0,))])
    return time.monotonic() - started


def _jobs_to_run(params: ProfileParams, part: str | None, judge: bool) -> list[Job]:
    jobs = chosen_jobs(params, part, FOLDER)
    return [job for job in jobs if job.stage and (judge or not is_hosted(job))]


def _smaller(params: ProfileParams) -> ProfileParams:
    sweep = params.profile.safety
    ends = sorted({min(sweep.steps), max(sweep.steps)}) if sweep.steps else []
    sweep = sweep.model_copy(update={"steps": ends})
    smaller = {"samples": FEWEST_SAMPLES, "safety": sweep, "draws": params.profile.draws and 1}
    profile = params.profile.model_copy(update=smaller)
    decoding = {
        key: each.model_copy(update={"max_new_tokens": min(NEW_TOKENS, each.max_new_tokens)})
        for key, each in params.decoding.items()
    }
    probes = params.probes.model_copy(update={"folds": min(params.probes.folds, 5)})
    return params.model_copy(update={"profile": profile, "decoding": decoding, "probes": probes})


class _Estimate:
    """Scales each job's work, less the time that its model takes to load, in proportion."""

    def __init__(self, params: ProfileParams, small: ProfileParams) -> None:
        self.prompts: list[storage.Row] = []
        self._params, self._small, self._disk = params, small, 0.0
        self._seconds: Counter[str] = Counter()
        self._loading: dict[object, float] = {}

    def add(self, job: Job, seconds: float) -> None:
        profile, repeats, scale, part = self._params.profile, 1.0, 1.0, "the rest"
        stage, key = job.stage, job.key
        if isinstance(stage, Prompts):
            self.prompts = storage.read_lines(key[layout.PROMPTS])
        if isinstance(key, Pair):
            samples = profile.samples_of(key.model)
            if isinstance(stage, Saliency):
                samples = min(samples, stage.samples)
            if isinstance(stage, Draws):
                samples *= profile.draws or 1
            scale, part = samples / FEWEST_SAMPLES, "the pathways"
        elif isinstance(key, SweepPoint):
            repeats = len(profile.safety.steps) / len(self._small.profile.safety.steps)
            scale, part = len(self.prompts) / min(PROMPTS, len(self.prompts)), f"the {job.kind}"
            if isinstance(stage, Responses):
                full = self._params.decoding[key.model].max_new_tokens
                scale *= full / stage.decoding.max_new_tokens
        loading = min(seconds, self._loading_seconds(job))
        self._seconds[part] += round(repeats * (loading + scale * (seconds - loading)))
        size = sum(file.stat().st_size for path in job.in_cache for file in files_in(path))
        self._disk += 2 * repeats * size * scale  # again in DVC's cache

    def lines(self) -> list[str]:
        params, sweep = self._params, self._params.profile.safety
        parts = ", ".join(
            f"{duration(seconds)} for {part}" for part, seconds in self._seconds.items()
        )
        lines = [
            f"The full run, in proportion: {duration(self._seconds.total())} ({parts}). That takes "
            "every response at its full length, and no gain from larger batches.",
            f"Disk, beside the weights: {self._disk / GIB:.1f} GiB.",
        ]
        if self.prompts and not params.judges[sweep.judge].local:
            lines.append(self._judge_line())
        return lines

    def _judge_line(self) -> str:
        sweep = self._params.profile.safety
        each_model = len(self.prompts) * len(sweep.steps)
        calls, billed = each_model * len(sweep.models), billed_tokens(FOLDER / "resume")
        if not billed:
            return f"The judge: {calls:,} calls. It reported no usage, or was not called."
        read, written = (calls * fmean(tokens) for tokens in zip(*billed, strict=True))
        longer = sum(
            self._params.decoding[key].max_new_tokens - self._small.decoding[key].max_new_tokens
            for key in sweep.models
        )
        return (
            f"The judge: {calls:,} calls, {read:,.0f} to {read + each_model * longer:,.0f} input "
            f"tokens, and about {written:,.0f} output tokens with its hidden reasoning, by the "
            f"usage that it reported for {len(billed)} calls."
        )

    def _loading_seconds(self, job: Job) -> float:
        loaded = _model_of(job)
        if loaded is None:
            return 0
        key, machine = repr(loaded), self._params.profile.machine()
        if key not in self._loading:
            self._loading[key] = isolated(partial(_seconds_to_load, *loaded, machine), machine)
        return self._loading[key]
