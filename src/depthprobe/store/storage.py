"""The stored formats. Writes are atomic, and the same content gives the same bytes."""

import csv
import io
import json
import math
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout

from depthprobe.errors import DepthprobeError

FORMAT = 2
SWITCHED_OFF = b'{"format": 2, "switched_off": true}\n'  # all that the files of such a stage hold
Row = dict[str, Any]
Cells = dict[str, str]  # a row as a table holds it


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise DepthprobeError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def drafts_in(folder: Path, *, nested: bool = False) -> list[Path]:
    """Returns the drafts of `write_bytes` that are there. Only a kill leaves one for long."""
    name = "." + "[0-9a-f]" * 32 + ".partial"
    return list(folder.rglob(name) if nested else folder.glob(name))


def remove(drafts: Iterable[Path]) -> None:
    """Takes drafts that were listed a while ago. Any that another process was writing are gone."""
    for draft in drafts:
        draft.unlink(missing_ok=True)


def is_filled(path: Path) -> bool:
    return path.exists() and path.read_bytes() != SWITCHED_OFF


def copy(source: Path, target: Path) -> None:
    write_bytes(target, source.read_bytes())


def write_json(path: Path, content: Row) -> None:
    text = json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False)
    write_bytes(path, f"{text}\n".encode())


def read_json(path: Path) -> Row:
    content = _parse(path, path.read_bytes())
    check_format(path, content.pop("format", None))
    return content


def write_lines(path: Path, records: Iterable[Row]) -> None:
    """JSON Lines, after one line that gives the format's version."""
    lines = (json.dumps(record) + "\n" for record in [{"format": FORMAT}, *records])
    write_bytes(path, "".join(lines).encode())


def read_lines(path: Path) -> list[Row]:
    header, *records = (_parse(path, line) for line in path.read_bytes().splitlines() or [b""])
    check_format(path, header.get("format"))
    return records


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    # One metadata key only: safetensors writes several in a random order.
    write_bytes(path, safetensors.numpy.save(contiguous, metadata={"format": str(FORMAT)}))


def read_array(path: Path, name: str) -> np.ndarray:
    return read_arrays(path, [name])[name]


def read_arrays(path: Path, names: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """Those that are named, or else all."""
    try:
        with safetensors.safe_open(path, framework="numpy") as arrays:
            check_format(path, (arrays.metadata() or {}).get("format"))
            return {name: np.asarray(arrays.get_tensor(name)) for name in names or arrays.keys()}
    except safetensors.SafetensorError as error:
        raise damaged(path, error) from None


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """CSV with LF line ends, four decimals, and an empty cell for a missing number."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell(row[column]) for column in columns] for row in rows)
    write_bytes(path, text.getvalue().encode())


def read_table(path: Path, columns: Sequence[str] = ()) -> list[Cells]:
    """Every cell as text, so that "007" and "NA" stay what they are. It must have `columns`."""
    try:
        with path.open(newline="", encoding="utf-8") as file:
            reader = csv.DictReader(file, restval="")
            rows = list(reader)
            if absent := [name for name in columns if name not in (reader.fieldnames or ())]:
                raise ValueError(f"it has no column '{absent[0]}'")
    except (csv.Error, ValueError) as error:
        raise damaged(path, error) from None
    return rows


def as_text(text: str) -> str:
    """For a table's cell: a spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_cells(row: Row) -> Cells:
    """What is derived from a table is derived from its digits, as a reader sees them."""
    return {name: cell(value) for name, value in row.items()}


def cell(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return "" if math.isnan(value) else f"{round(value, 4) + 0.0:.4f}"  # + 0.0 drops a minus zero


def _parse(path: Path, text: bytes) -> Row:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise damaged(path, error) from None


def damaged(path: Path, error: Exception) -> DepthprobeError:
    return DepthprobeError(f"{path} is damaged ({error}). Restore it, or run its stage again.")


def check_format(path: Path, found: object, newest: int = FORMAT) -> None:
    """These kinds of file are as they were in format 1. `legacy` knows what else differed."""
    if str(found) not in map(str, range(1, newest + 1)):
        raise DepthprobeError(f"{path} has format {found}; this release reads up to {newest}.")


@contextmanager
def sole_writer(lock_file: Path, folder: str | Path) -> Iterator[None]:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise DepthprobeError(f"another run is writing to {folder}. Wait for it to end.") from None
    with lock:
        yield
