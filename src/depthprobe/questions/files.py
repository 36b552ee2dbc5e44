"""Reads a table as people save it, in whichever format its content has."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.delimited import read_delimited
from depthprobe.questions.encoding import decode_text
from depthprobe.questions.json_rows import read_json_rows
from depthprobe.questions.table import Column, Header, Table

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".ndjson", ".txt")
_PARQUET_BATCH_ROWS = 1024


def read_table(path: Path, header: Header, encoding: str | None) -> tuple[Table, str | None]:
    """Every row that is not blank, and the encoding if the file is text."""
    content = _read_content(path)
    if content.startswith(b"PAR1"):
        with _read_as(path, message("a Parquet file")):
            table, encoding = _read_parquet(path), None
    elif content.startswith(b"PK\x03\x04"):
        from depthprobe.questions.workbook import read_workbook  # openpyxl is slow to import

        with _read_as(path, message("an xlsx workbook")):
            table, encoding = read_workbook(path, content, header), None
    else:
        text, encoding = decode_text(path, content, encoding)
        del content
        is_json = "json" in path.suffix.lower() or re.match(r"\s*(\{|\[\s*[{\]])", text)
        table = (read_json_rows if is_json else read_delimited)(path, text, header)
    if not table:
        raise DepthprobeError(f"{path}: it has no rows.")
    return table, encoding


def read_text(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    return decode_text(path, _read_content(path), encoding)


def _read_content(path: Path) -> bytes:
    if not path.is_file():
        raise DepthprobeError(f"{path}: no such file.")
    limits.check_size(path, path.stat().st_size)
    try:
        return path.read_bytes()
    except OSError as error:
        raise DepthprobeError(f"{path}: {error.strerror}.") from None


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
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
