"""Reads a table as people save it, in whichever format its content has."""

import lzma
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.delimited import read_delimited
from depthprobe.questions.encoding import decode_text
from depthprobe.questions.in_memory import table_in_memory
from depthprobe.questions.json_rows import read_json_rows
from depthprobe.questions.table import Column, Header, Table

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".ndjson", ".txt")
_PACKED = (".gz", ".bz2", ".zst", ".xz", ".zip")
_PARQUET_BATCH_ROWS = 1024
Rows = Any  # a path, a DataFrame, a datasets.Dataset, or a list of dictionaries


def is_path(rows: Rows) -> bool:
    return isinstance(rows, str | os.PathLike)


def name_of(path: Path) -> str:
    """Without its suffixes, as in "quiz" for quiz.jsonl.gz."""
    path = Path(path.stem) if path.suffix.lower() in _PACKED else path
    return (path.resolve().name if path.is_dir() else path.stem).encode(errors="replace").decode()


def read_table(rows: Rows, header: Header, encoding: str | None) -> tuple[Table, str | None]:
    """Every row that is not blank, and the encoding if they came from a text file."""
    if not is_path(rows):
        table, encoding = table_in_memory(rows), None
    elif (path := Path(rows).expanduser()).is_dir():
        table, encoding = _read_saved_dataset(path), None
    else:
        table, encoding = _read_file(path, header, encoding)
    if not table:
        raise DepthprobeError(f"{table.source}: it has no rows.")
    return table, encoding


def _read_file(path: Path, header: Header, encoding: str | None) -> tuple[Table, str | None]:
    content = _read_content(path)
    if content.startswith(b"PAR1"):
        with _read_as(path, message("a Parquet file")):
            return _read_parquet(path, content), None
    if content.startswith(b"PK\x03\x04"):
        from depthprobe.questions.workbook import read_workbook  # openpyxl is slow to import

        with _read_as(path, message("an xlsx workbook")):
            return read_workbook(path, content, header), None
    text, encoding = decode_text(path, content, encoding)
    del content
    inner = Path(path.stem) if path.suffix.lower() in _PACKED else path
    is_json = "json" in inner.suffix.lower() or re.match(r"\s*(\{|\[\s*[{\]])", text)
    return (read_json_rows if is_json else read_delimited)(path, text, header), encoding


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    return decode_text(path, _read_content(path), encoding)


def _read_content(path: Path) -> bytes:
    if not path.is_file():
        raise DepthprobeError(f"{path}: no such file.")
    limits.check_size(path, path.stat().st_size)
    if path.suffix.lower() in _PACKED:
        with _read_as(path, message(f"a {path.suffix} file")), _unpacking(path) as file:
            content = bytes(file.read(limits.MAX_FILE_BYTES + 1))
        limits.check_size(path, len(content))
        return content
    try:
        return path.read_bytes()
    except OSError as error:
        raise DepthprobeError(f"{path}: {error.strerror}.") from None


def _unpacking(path: Path) -> Any:
    import pyarrow

    match path.suffix.lower():
        case ".xz":
            return lzma.open(path)
        case ".zip":
            with ZipFile(path) as archive:
                names = [n for n in archive.namelist() if not re.search("/$|^__MACOSX/", n)]
                if len(names) != 1:
                    raise DepthprobeError(f"{path}: it holds {len(names)} files. Unpack one.")
                return archive.open(names[0])
    return pyarrow.input_stream(path, compression="detect")


def _read_saved_dataset(folder: Path) -> Table:
    if not any((folder / name).exists() for name in ("state.json", "dataset_dict.json")):
        raise DepthprobeError(
            f"{folder} is a folder, and not one that `save_to_disk` wrote. Name a file in it."
        )
    import datasets

    with _read_as(folder, message("a saved data set")):
        saved = datasets.load_from_disk(folder)
    return table_in_memory(saved, str(folder))


def _read_parquet(path: Path, content: bytes) -> Table:
    from pyarrow import BufferReader, parquet

    file = parquet.ParquetFile(BufferReader(content))
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    limits.check_shape(path, file.metadata.num_rows, len(file.schema_arrow))
    limits.check_size(path, sum(group.total_byte_size for group in groups))
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limits.check_count(path, values, limits.MAX_CELLS, "cells")
    columns, size = [Column(name, []) for name in file.schema_arrow.names], 0
    for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
        for column, cells in zip(columns, batch.columns, strict=True):
            # The file's own size counts a repeated text once.
            cells = cells.dictionary_decode() if hasattr(cells, "dictionary") else cells
            limits.check_size(path, size := size + cells.nbytes)
            column.cells.extend(cells.to_pylist())
    return Table(str(path), "row", range(1, file.metadata.num_rows + 1), columns)


@contextmanager
def _read_as(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except DepthprobeError:
        raise
    except Exception as error:  # these readers have no common error for a damaged file
        raise DepthprobeError(f"{path}: it cannot be read as {kind} ({error}).") from None
