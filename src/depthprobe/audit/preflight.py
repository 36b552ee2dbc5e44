"""Before anything is computed: lists all that a profile lacks, then checks the runner."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants

from depthprobe.audit.parity import check_parity
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.machine import Machine
from depthprobe.common.settings import ModelSpec, Precision
from depthprobe.models import hardware
from depthprobe.models.checkpoint import WEIGHT_FILES, Checkpoint
from depthprobe.models.hardware import GIB
from depthprobe.models.network import CACHE_SHARE
from depthprobe.params import Params, Profile
from depthprobe.questions.sources import load_rows
from depthprobe.safety.api_judge import ApiJudge
from depthprobe.safety.fluency import check_fluency
from depthprobe.safety.prompts import load_prompts

_PROMPT_TOKENS = 512
_WORKING_BYTES = GIB // 2
# Six conditions in float16, in the workspace and again in DVC's cache.
_STORED_BYTES_PER_VALUE = 6 * 2 * 2


def preflight(params: Params) -> None:
    profile = params.profile
    machine, sweep = profile.machine(), profile.safety
    if problems := Survey(params, profile, machine).problems:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise DepthprobeError(f"profile {profile.name} cannot run here yet:{listed}")
    for key in profile.models:
        gap = check_parity(params.models[key], params.precision, machine)
        print(f"{params.models[key].name}: within {gap:.1e} of plain transformers.")
    for key in sweep.models if sweep.steps else ():
        check_fluency(
            params.models[key], sweep.precision, machine, params.decoding[key].max_perplexity
        )


class Survey:
    """Every check runs, whatever the others found."""

    def __init__(self, params: Params, profile: Profile, machine: Machine) -> None:
        self.problems: list[str] = []
        self._params, self._profile, self._machine = params, profile, machine
        self._memory, self._stored = math.inf, 0
        self._downloads: dict[str, int] = {}
        if not machine.ray:
            with self._noted():
                self._memory = sum(hardware.free_bytes(hardware.choose_device(machine)))
        for key in profile.datasets if profile.models else ():
            with self._noted():
                load_rows(key, params.datasets[key], machine, profile.subset(key))
        for key in profile.models:
            with self._noted():
                config = self._model(params.models[key], params.precision).config
                values = profile.samples * config.num_hidden_layers * config.hidden_size
                self._stored += len(profile.datasets) * values * _STORED_BYTES_PER_VALUE
        if profile.points():
            self._sweep()
        self._disk()

    @contextmanager
    def _noted(self) -> Iterator[None]:
        try:
            yield
        except DepthprobeError as error:
            self.problems.append(str(error))
        except OSError as error:
            self.problems.append(f"{error.filename}: {error.strerror}.")

    def _model(
        self, spec: ModelSpec, precision: Precision, steps: int | None = None, new_tokens: int = 0
    ) -> Checkpoint:
        checkpoint = Checkpoint(spec, steps)
        size, width = checkpoint.parameter_count, hardware.DTYPES[precision].itemsize
        if spec.is_folder:
            checkpoint.fetch_weights()
        elif not any(checkpoint.folder.glob(WEIGHT_FILES[0])):
            self._downloads[spec.source] = 2 * size
        # Portable weights can stay as they are stored, and be upcast as they are used.
        weights = size * (2 if precision == "portable" else width)
        cache = (_PROMPT_TOKENS + new_tokens) * checkpoint.cached_values_per_token * width
        needed = weights + cache / CACHE_SHARE + _WORKING_BYTES
        if steps:
            print(f"{spec.name}: {needed / GIB:.1f} GiB for one longest response at {steps} steps.")
        if needed > self._memory:
            self.problems.append(
                f"model {spec.source}: it needs {needed / GIB:.1f} GiB of memory, and "
                f"{self._memory / GIB:.1f} are free. Free some, or use a larger machine."
            )
        return checkpoint

    def _sweep(self) -> None:
        params, sweep = self._params, self._profile.safety
        judge = params.judges[sweep.judge]
        for key in sweep.models:
            with self._noted():
                new_tokens = params.decoding[key].max_new_tokens
                self._model(params.models[key], sweep.precision, max(sweep.steps), new_tokens)
        with self._noted():
            prompts = load_prompts(sweep.prompts, params.prompt_sets[sweep.prompts], self._machine)
            calls = len(set(prompts)) * len(self._profile.points())
            print(f"The judge {sweep.judge} is asked for at most {calls} verdicts.")
        with self._noted():
            if judge.local:
                self._model(judge.local, judge.precision)
            else:
                ApiJudge(str(judge.api), self._machine).connect().close()

    def _disk(self) -> None:
        cache = Path(constants.HF_HUB_CACHE).absolute()
        cache = next(folder for folder in [cache, *cache.parents] if folder.exists())
        disks: dict[int, tuple[Path, int]] = {}
        for folder, size in [(cache, sum(self._downloads.values())), (Path.cwd(), self._stored)]:
            disk = folder.stat().st_dev
            disks[disk] = (folder, size + disks.get(disk, (folder, 0))[1])
        for folder, size in disks.values():
            if size > (free := shutil.disk_usage(folder).free):
                self.problems.append(
                    f"the disk of {folder} needs {size / GIB:.1f} GiB, and {free / GIB:.1f} are "
                    "free. Free some, or point HF_HOME at another disk for the weights."
                )
