"""Records: a value for each sample under each field, stored as Parquet."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from depthprobe.store import storage
from depthprobe.store.storage import Row

Records = dict[str, np.ndarray]  # each array has the sample as its first axis


def of_rows(rows: Sequence[Row], fields: Iterable[str] = ()) -> Records:
    """With those `fields`, or else the first row's."""
    return {name: column([row[name] for row in rows]) for name in fields or rows[0]}


def to_rows(records: Records) -> list[Row]:
    columns = zip(*(values.tolist() for values in records.values()), strict=True)
    return [dict(zip(records, values, strict=True)) for values in columns]


def column(values: list[Any]) -> np.ndarray:
    """Text, and lists of several lengths, stay Python's objects."""
    lengths = {len(value) for value in values if isinstance(value, list)}
    is_text = any(isinstance(value, str) for value in values)
    return np.array(values, dtype=object if is_text or len(lengths) > 1 else None)


def write(path: Path, records: Records, notes: Mapping[str, Any] | None = None) -> None:
    """`notes` are about the whole file."""
    table = pa.table(
        {name: values.tolist() for name, values in records.items()},
        metadata={"format": str(storage.FORMAT), "notes": json.dumps(notes or {})},
    )
    buffer = pa.BufferOutputStream()
    parquet.write_table(
        table,
        buffer,
        compression="zstd",
        compression_level=9,
        use_dictionary=False,  # most values occur once or twice
        write_statistics=False,
    )
    storage.write_bytes(path, buffer.getvalue().to_pybytes())


def read(path: Path) -> Records:
    return {name: column(values) for name, values in _table(path).to_pydict().items()}


def read_notes(path: Path) -> Row:
    return dict(json.loads(_table(path).schema.metadata[b"notes"]))


def _table(path: Path) -> Any:
    try:
        table = parquet.ParquetFile(pa.BufferReader(path.read_bytes())).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, FileNotFoundError):
            raise
        raise storage.damaged(path, error) from None
    storage.check_format(path, (table.schema.metadata or {}).get(b"format", b"none").decode())
    return table
