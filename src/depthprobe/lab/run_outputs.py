"""What `run` returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Outputs:
    """The files that `run` wrote. One that its options did not ask for is None."""

    pathways: Path
    answers: Path
    report: Path
    charts: tuple[Path, ...]
    controls: Path | None = None
    detection: Path | None = None
    claims: Path | None = None
    transfer: Path | None = None
    calibration: Path | None = None
    probes: tuple[Path, ...] = ()
    findings: Path | None = None
    one_mechanism: Path | None = None
    one_mechanism_fit: Path | None = None
    knockout_logits: Path | None = None
    summary: tuple[str, ...] = ()  # for each model and set, a sentence on its best detector
