"""Rows that a library holds: Parquet, a `datasets.Dataset`, a DataFrame, or a list."""

import sys
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.table import Column, Table, key_of, table_of_objects


def read_parquet(path: Path, content: bytes) -> Table:
    from pyarrow import BufferReader, parquet

    file = parquet.ParquetFile(BufferReader(content))
    limits.check_shape(path, file.metadata.num_rows, len(file.schema_arrow))
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    limits.check_size(path, sum(group.total_byte_size for group in groups))
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limits.check_count(path, values, limits.MAX_CELLS, "cells")
    rows, size = [], 0
    for batch in file.iter_batches(batch_size=1024):
        for cells in batch.columns:  # the file's own size counts a repeated text once
            size += (cells.dictionary_decode() if hasattr(cells, "dictionary") else cells).nbytes
        limits.check_size(path, size)
        rows += batch.to_pylist()
    return table_of_objects(str(path), rows)


def table_in_memory(rows: Any, source: str) -> Table:
    """These rows count from 0, as they do in Python."""
    if isinstance(rows, list | tuple):
        return table_of_objects(source, _plain(rows), [f"row {at}" for at in range(len(rows))])
    if _is_a(rows, "datasets", "DatasetDict"):
        if len(rows) != 1:
            raise DepthprobeError(f"{source}: it has the splits {', '.join(rows)}. Give one.")
        [rows] = rows.values()
    columns = []
    if _is_a(rows, "datasets", "Dataset"):
        limits.check_shape(source, *rows.shape)
        for name, cells in rows.to_dict().items():
            if _is_a(rows.features[name], "datasets", "ClassLabel"):  # its number means its name
                cells = list(map(dict(enumerate(rows.features[name].names)).get, cells))
            columns.append(Column(name, key_of(name), cells))
    elif _is_a(rows, "pandas", "DataFrame"):
        limits.check_shape(source, *rows.shape)
        has_named_index = all(name and name not in rows.columns for name in rows.index.names)
        frame = (rows.reset_index() if has_named_index else rows).astype(object)
        for name, cells in frame.where(frame.notna(), None).items():
            columns.append(Column(str(name), key_of(name), _plain(cells)))
    else:
        raise DepthprobeError(
            "questions are a file, a DataFrame, a datasets.Dataset or a list of dictionaries, "
            f"and not a {type(rows).__name__}."
        )
    return Table(source, [f"row {at}" for at in range(len(rows))], columns)


def _is_a(value: object, library: str, name: str) -> bool:
    """Whoever has such an object has imported its library, which is slow to import."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name))


def _plain(cell: Any) -> Any:
    """Puts Python's lists and numbers in place of NumPy's."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, dict):
        return {name: _plain(value) for name, value in cell.items()}
    return list(map(_plain, cell)) if isinstance(cell, list | tuple) else cell
