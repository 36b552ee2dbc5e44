"""What differs between two versions of a table, a file of records, a JSON file or a picture."""

import math
import textwrap
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from depthprobe.errors import DepthprobeError
from depthprobe.settings import differing
from depthprobe.store import records, storage
from depthprobe.store.storage import Cells

_KEYS = (
    "table",
    "variant",
    "world",
    "draw",
    "claim",
    "model",
    "dataset",
    "id",
    "layer",
    "steps",
    "method",
    "metric",
    "group",
    "within",
)
TOLERANCE = 0.001


@dataclass(frozen=True)
class RowChange:
    """An added row has no `before`, and a removed one no `after`."""

    before: Cells
    after: Cells

    @property
    def name(self) -> str:
        cells = self.after or self.before
        numbered = ("layer", "steps", "id", "group", "within")
        parts = [f"{k} {cells[k]}" if k in numbered else cells[k] for k in _KEYS if k in cells]
        return ", ".join(parts)

    @property
    def columns(self) -> list[str]:
        return [c for c in self.before | self.after if self.before.get(c) != self.after.get(c)]

    @property
    def move(self) -> float:
        move = abs(number(self.after.get("value")) - number(self.before.get("value")))
        return 0 if math.isnan(move) else move

    @property
    def left_band(self) -> bool | None:
        low, high = number(self.before.get("low")), number(self.before.get("high"))
        value = number(self.after.get("value"))
        return None if math.isnan(low + high + value) else not low <= value <= high

    @property
    def is_slight(self) -> bool:
        """A digest of activations may differ if their sketch shows only last digits."""
        exempt = {"activations"} if "sketch" in self.before and "sketch" in self.after else set()
        return all(close(self.before.get(c), self.after.get(c)) for c in set(self.columns) - exempt)

    def __str__(self) -> str:
        if not (self.before and self.after):
            return f"{self.name}: {'added' if self.after else 'removed'}"
        cells = [
            f"{c} {self.before.get(c) or 'none'} -> {self.after.get(c) or 'none'}"
            for c in self.columns
        ]
        return f"{self.name}: {', '.join(cells)}"


def number(cell: object) -> float:
    try:
        return float(str(cell))
    except ValueError:
        return math.nan


def close(one: object, other: object) -> bool:
    """Counts and digests must be equal; measured values may differ by the tolerance."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(close, one, other))
    measured = all(isinstance(value, float) or "." in str(value) for value in (one, other))
    return measured and abs(number(one) - number(other)) <= TOLERANCE + 1e-9


def row_changes(before: Path, after: Path) -> list[RowChange]:
    """The largest move first. A file that is absent has no rows."""
    old, new = _keyed(before), _keyed(after)
    changes = [RowChange(old.get(key, {}), new.get(key, {})) for key in old | new]
    return sorted((c for c in changes if c.before != c.after), key=lambda change: -change.move)


def _keyed(path: Path) -> dict[tuple[str | None, ...], Cells]:
    rows = storage.read_table(path) if path.exists() else []
    return {tuple(row.get(column) for column in _KEYS): row for row in rows}


def value_changes(before: Any, after: Any) -> list[tuple[str, Any, Any]]:
    """(dotted key, old, new) for each leaf of two nested values that differs."""
    found = differing({"old": before, "new": after})
    return [(key, values["old"], values["new"]) for key, values in found.items()]


def changed_pixels(before: Path, after: Path) -> np.ndarray:
    """A mask as large as the larger picture."""
    pictures = [read_picture(path) for path in (before, after)]
    height, width = (max(picture.shape[axis] for picture in pictures) for axis in (0, 1))
    padded = np.full((2, height, width, 4), -1, dtype=np.int16)
    for canvas, picture in zip(padded, pictures, strict=True):
        canvas[: picture.shape[0], : picture.shape[1]] = picture
    return np.asarray((padded[0] != padded[1]).any(axis=-1))


def read_picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as picture:
            return np.asarray(picture.convert("RGBA"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise storage.damaged(path, error) from None


OTHER_DATA = "The data is the cause: your rows are not the committed run's."
_SHOWN = 3


class Status(StrEnum):
    IDENTICAL = "identical"
    CLOSE = "within tolerance"
    DIFFERENT = "different"
    WRONG = "wrong"
    MISSING = "missing"
    STALE = "stale"
    PASSED = "passed"
    OUTDATED = "outdated"
    RECERTIFIED = "recertified"
    REFUSED = "refused"
    NO_REFERENCE = "no reference yet"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Finding:
    status: Status
    subject: str
    detail: str = ""

    @property
    def fails(self) -> bool:
        differing = (Status.CLOSE, Status.DIFFERENT, Status.MISSING, Status.STALE)
        return self.status in (*differing, Status.WRONG, Status.REFUSED)

    def __str__(self) -> str:
        return f"{self.status:17} {self.subject}\n{textwrap.indent(self.detail, ' ' * 20)}".rstrip()


def compare(name: str, reference: Path, actual: Path) -> Finding:
    if not actual.exists():
        return Finding(Status.MISSING, name)
    if not reference.exists():
        return Finding(Status.NO_REFERENCE, name)
    if reference.read_bytes() == actual.read_bytes():
        return Finding(Status.IDENTICAL, name)
    explain = _EXPLAINERS.get(actual.suffix)
    try:
        slight, detail = explain(reference, actual) if explain else (False, "other bytes")
    except DepthprobeError as error:
        slight, detail = False, str(error)
    return Finding(Status.CLOSE if slight else Status.DIFFERENT, name, detail)


def _tables(reference: Path, actual: Path) -> tuple[bool, str]:
    rows = row_changes(reference, actual)
    if not rows:
        same_count = len(storage.read_table(reference)) == len(storage.read_table(actual))
        return same_count, "the same values, " + (
            "in other bytes" if same_count else "with repeats"
        )
    return all(row.is_slight for row in rows), listed([str(row) for row in rows])


def _records(reference: Path, actual: Path) -> tuple[bool, str]:
    def by_id(path: Path) -> dict[object, storage.Row]:
        is_text = path.suffix == ".jsonl"
        rows = storage.read_lines(path) if is_text else records.to_rows(records.read(path))
        return {row.get("id"): row for row in rows}

    old, new = by_id(reference), by_id(actual)
    lines, slight = [], True
    for key in old | new:
        if key not in old or key not in new:
            lines.append(f"id {key}: {'added' if key in new else 'removed'}")
            slight = False
        elif fields := value_changes(old[key], new[key]):
            lines.append(f"id {key}: {', '.join(name for name, _, _ in fields)} changed")
            slight = slight and all(close(before, after) for _, before, after in fields)
    return slight and bool(lines), listed(lines) or "the same records, in another order or form"


def _values(reference: Path, actual: Path) -> tuple[bool, str]:
    values = value_changes(storage.read_json(reference), storage.read_json(actual))
    detail = listed([f"{key}: {old} -> {new}" for key, old, new in values])
    is_data = actual.parent.name == "questions" or actual.name == "prompts.json"
    if is_data and any(key.endswith("digest") for key, _, _ in values):
        detail = f"{OTHER_DATA}\n{detail}"
    slight = all(close(old, new) for _, old, new in values)
    return slight, detail or "the same values, in other bytes"


def _pictures(reference: Path, actual: Path) -> tuple[bool, str]:
    mask = changed_pixels(reference, actual)
    if not mask.any():
        return True, "the same pixels, in a new encoding"
    return False, f"{mask.sum()} of {mask.size} pixels differ"


_EXPLAINERS = {
    ".csv": _tables,
    ".jsonl": _records,
    ".parquet": _records,
    ".json": _values,
    ".png": _pictures,
}


def listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "\n".join(lines[:_SHOWN] + more)
