"""Reads a table as people save it, in whichever format its content has."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.cells import is_filled
from depthprobe.questions.delimited import read_delimited
from depthprobe.questions.encoding import decode_text
from depthprobe.questions.frames import read_parquet, table_in_memory
from depthprobe.questions.header import Header
from depthprobe.questions.json_rows import read_json_rows
from depthprobe.questions.table import Table

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".ndjson", ".txt")
_PACKED = (".gz", ".bz2", ".zst", ".xz", ".zip")
Rows = Any  # a path, a DataFrame, a datasets.Dataset, or a list of dictionaries


def is_path(rows: Rows) -> bool:
    return isinstance(rows, str | os.PathLike)


def name_of(path: Path) -> str:
    """Returns the name without its suffixes, as in "quiz" for quiz.jsonl.gz."""
    path = Path(path.stem) if path.suffix.lower() in _PACKED else path
    return (path.resolve().name if path.is_dir() else path.stem).encode(errors="replace").decode()


def read_table(rows: Rows, header: Header, encoding: str | None) -> tuple[Table, str | None]:
    """Returns the rows, and their encoding if they came from a text file."""
    if not is_path(rows):
        table, encoding = table_in_memory(rows, f"the {type(rows).__name__}"), None
    elif Path(rows).expanduser().is_dir():
        table, encoding = _read_saved_dataset(Path(rows).expanduser()), None
    else:
        table, encoding = _read_file(Path(rows).expanduser(), header, encoding)
        cells = zip(*(column.cells for column in table.columns), strict=True)
        filled = [at for at, row in enumerate(cells) if any(map(is_filled, row))]
        if len(filled) < len(table):
            table = table.only(sorted({*filled, *table.faults}))
    if not table:
        raise DepthprobeError(f"{table.source}: it has no rows.")
    return table, encoding


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """Returns the text, and the name of its encoding."""
    return decode_text(path, _read_bytes(path), encoding)


def _read_file(path: Path, header: Header, encoding: str | None) -> tuple[Table, str | None]:
    content = _read_bytes(path)
    if content.startswith(b"PAR1"):
        with _read_as(path, message("a Parquet file")):
            return read_parquet(path, content), None
    if content.startswith(b"PK\x03\x04"):
        from depthprobe.questions.workbook import read_workbook  # openpyxl is slow to import

        with _read_as(path, message("an xlsx workbook")):
            return read_workbook(path, content, header), None
    text, encoding = decode_text(path, content, encoding)
    inner = Path(path.stem) if path.suffix.lower() in _PACKED else path
    if "json" in inner.suffix.lower() or re.match(r"\s*(\{|\[\s*[{\]])", text):
        return read_json_rows(path, text, header), encoding
    return read_delimited(path, text, header), encoding


def _read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise DepthprobeError(f"{path}: no such file.")
    limits.check_size(path, path.stat().st_size)
    with _read_as(path, message(f"a {path.suffix or 'text'} file")), _open(path) as file:
        content = bytes(file.read(limits.MAX_FILE_BYTES + 1))
    limits.check_size(path, len(content))
    return content


def _open(path: Path) -> Any:
    import fsspec

    if path.suffix.lower() == ".zst":  # fsspec would need another package for it
        import pyarrow

        return pyarrow.input_stream(path, compression="zstd")
    if path.suffix.lower() == ".zip":
        archive = ZipFile(path)
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise DepthprobeError(f"{path}: it holds {len(names)} files. Unpack one.")
        return archive.open(names[0])
    return fsspec.filesystem("file").open(str(path.absolute()), compression="infer")


def _read_saved_dataset(folder: Path) -> Table:
    if not any((folder / name).exists() for name in ("state.json", "dataset_dict.json")):
        raise DepthprobeError(
            f"{folder} is a folder, and not one that `save_to_disk` wrote. Name a file in it."
        )
    import datasets

    with _read_as(folder, message("a saved data set")):
        return table_in_memory(datasets.load_from_disk(folder), str(folder))


@contextmanager
def _read_as(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except DepthprobeError:
        raise
    except Exception as error:  # these readers have no common error for a damaged file
        raise DepthprobeError(f"{path}: it cannot be read as {kind} ({error}).") from None
