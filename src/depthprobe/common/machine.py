"""Settings of the machine, and progress bars. Nothing here makes a stage stale."""

import os
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError
from tqdm import tqdm

from depthprobe.common.errors import DepthprobeError


class Machine(BaseModel):
    """Each field but `code` is read from `DEPTHPROBE_<FIELD>`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: PositiveInt | None = None
    batch_tokens: PositiveInt | None = None
    cache_gib: PositiveFloat | None = None
    weights: Literal["auto", "wide", "narrow"] = "auto"
    data: Path | None = None
    resume: Path = Path("build/resume")
    ray: str | None = None
    judge_concurrency: PositiveInt = 8
    code: str | None = None  # the running stage's code identity, which keys its resume data

    @classmethod
    def from_environment(cls) -> "Machine":
        fields = [field for field in cls.model_fields if field != "code"]
        given = {field: os.environ.get(_variable(field)) for field in fields}
        try:
            return cls.model_validate({field: value for field, value in given.items() if value})
        except ValidationError as error:
            detail = error.errors()[0]
            name = _variable(str(detail["loc"][0]))
            raise DepthprobeError(f"{name}={detail['input']}: {detail['msg']}") from None


def _variable(field: str) -> str:
    return f"DEPTHPROBE_{field.upper()}"


def progress(label: str, total: int) -> "tqdm[Any]":
    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(desc=label, total=total, mininterval=interval, miniters=0, smoothing=0, unit="")


def duration(seconds: float) -> str:
    for unit, size in {"days": 86400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
