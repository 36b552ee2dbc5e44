"""One verdict on one file, stage or sample."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from depthprobe import storage
from depthprobe.artifact import changes
from depthprobe.errors import DepthprobeError

OTHER_DATA = "The data is the cause: your rows are not the committed run's."
_SHOWN = 3


class Status(StrEnum):
    IDENTICAL = "identical"
    CLOSE = "within tolerance"
    DIFFERENT = "different"
    MISSING = "missing"
    STALE = "stale"
    NO_REFERENCE = "no reference yet"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Finding:
    status: Status
    subject: str
    detail: str = ""

    @property
    def fails(self) -> bool:
        return self.status in (Status.CLOSE, Status.DIFFERENT, Status.MISSING, Status.STALE)


def compare(name: str, reference: Path, actual: Path) -> Finding:
    if not actual.exists():
        return Finding(Status.MISSING, name)
    if not reference.exists():
        return Finding(Status.NO_REFERENCE, name)
    if reference.read_bytes() == actual.read_bytes():
        return Finding(Status.IDENTICAL, name)
    explain = {".csv": _tables, ".json": _values, ".png": _pictures}.get(actual.suffix)
    try:
        slight, detail = explain(reference, actual) if explain else (False, "other bytes")
    except DepthprobeError as error:
        slight, detail = False, str(error)
    return Finding(Status.CLOSE if slight else Status.DIFFERENT, name, detail)


def _tables(reference: Path, actual: Path) -> tuple[bool, str]:
    rows = changes.row_changes(reference, actual)
    if not rows:
        same_count = len(storage.read_table(reference)) == len(storage.read_table(actual))
        return same_count, "the same values, " + (
            "in other bytes" if same_count else "with repeats"
        )
    return all(row.is_slight for row in rows), _listed([str(row) for row in rows])


def _values(reference: Path, actual: Path) -> tuple[bool, str]:
    values = changes.value_changes(storage.read_json(reference), storage.read_json(actual))
    detail = _listed([f"{key}: {old} -> {new}" for key, old, new in values])
    is_data = actual.parent.name == "questions" or actual.name == "prompts.json"
    if is_data and any(key == "digest" for key, _, _ in values):
        detail = f"{OTHER_DATA}\n{detail}"
    slight = all(changes.close(old, new) for _, old, new in values)
    return slight, detail or "the same values, in other bytes"


def _pictures(reference: Path, actual: Path) -> tuple[bool, str]:
    mask = changes.changed_pixels(reference, actual)
    if not mask.any():
        return True, "the same pixels, in a new encoding"
    return False, f"{mask.sum()} of {mask.size} pixels differ"


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "\n".join(lines[:_SHOWN] + more)
