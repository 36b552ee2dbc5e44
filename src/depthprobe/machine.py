"""Settings of the machine, and progress bars. Nothing here makes a stage stale."""

import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict
from tqdm import tqdm

from depthprobe.errors import DepthprobeError


class Machine(BaseSettings):
    """Each field is read from `DEPTHPROBE_<FIELD>`."""

    model_config = SettingsConfigDict(
        env_prefix="DEPTHPROBE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: PositiveInt | None = None
    batch_tokens: PositiveInt | None = None
    cache_gib: PositiveFloat | None = None
    weights: Literal["auto", "wide", "narrow"] = "auto"
    products: Literal["auto", "numpy", "torch"] = "auto"  # the library that multiplies on a CPU
    data: Path | None = None
    resume: Path = Path("build/resume")
    ray: str | None = None
    judge_concurrency: PositiveInt = 8
    emulation: bool | None = None  # of float64 on a GPU: set by `doctor`, to compare on and off
    code: str | None = None  # set by a running stage: its code identity keys its resume data

    @classmethod
    def from_environment(cls, *, needs_gpu: bool = False) -> "Machine":
        """A run that needs a GPU takes the CPU only when told to."""
        try:
            machine = cls(code=None, emulation=None)
        except ValidationError as error:
            detail = error.errors()[0]
            name = f"DEPTHPROBE_{str(detail['loc'][0]).upper()}"
            raise DepthprobeError(f"{name}={detail['input']}: {detail['msg']}") from None
        if needs_gpu and machine.device == "auto":
            return machine.model_copy(update={"device": "cuda"})
        return machine


def progress(label: str, total: int) -> "tqdm[Any]":
    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(desc=label, total=total, mininterval=interval, miniters=0, smoothing=0, unit="")


def duration(seconds: float) -> str:
    for unit, size in {"days": 86400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
