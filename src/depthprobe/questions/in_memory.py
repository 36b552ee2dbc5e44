"""A DataFrame, a `datasets.Dataset` or a list of dictionaries, as a table."""

import sys
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.table import Column, Table, table_of_objects


def is_a(rows: object, library: str, name: str) -> bool:
    """Whoever has such an object has imported its library, which is slow to import."""
    return library in sys.modules and isinstance(rows, getattr(sys.modules[library], name))


def table_in_memory(rows: Any, source: str | None = None) -> Table:
    """Its rows count from 0, as they do in Python."""
    source = source or f"the {type(rows).__name__}"
    if is_a(rows, "datasets", "DatasetDict"):
        if len(rows) != 1:
            raise DepthprobeError(f"{source}: it has the splits {', '.join(rows)}. Give one.")
        [rows] = rows.values()
    if is_a(rows, "datasets", "Dataset"):
        limits.check_shape(source, *rows.shape)
        columns = [_decoded(name, cells, rows) for name, cells in rows.to_dict().items()]
    elif is_a(rows, "pandas", "DataFrame"):
        limits.check_shape(source, *rows.shape)
        has_named_index = all(name and name not in rows.columns for name in rows.index.names)
        frame = (rows.reset_index() if has_named_index else rows).astype(object)
        cells = frame.where(frame.notna(), None).items()
        columns = [Column(str(name), list(map(_plain, own))) for name, own in cells]
    elif isinstance(rows, list | tuple):
        return table_of_objects(source, "row", range(len(rows)), _plain(rows))
    else:
        raise DepthprobeError(
            "questions are a file, a DataFrame, a datasets.Dataset or a list of dictionaries, "
            f"and not a {type(rows).__name__}."
        )
    return Table(source, "row", range(len(rows)), columns)


def _decoded(name: str, cells: list[Any], dataset: Any) -> Column:
    """A class label is stored as its number, and means its name."""
    if is_a(feature := dataset.features[name], "datasets", "ClassLabel"):
        cells = list(map(dict(enumerate(feature.names)).get, cells))
    return Column(name, cells)


def _plain(cell: Any) -> Any:
    """With Python's lists and numbers in place of NumPy's."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, dict):
        return {name: _plain(value) for name, value in cell.items()}
    return list(map(_plain, cell)) if isinstance(cell, list | tuple) else cell
