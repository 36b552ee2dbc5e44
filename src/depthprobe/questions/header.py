"""Finds the header in the rows of a CSV file or a sheet, which may start with a title."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import Any

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.cells import CellError, is_filled
from depthprobe.questions.table import Column, Table, key_of

TITLE_ROWS = 30
NumberedRows = Iterable[tuple[int, Sequence[Any]]]


class Header:
    """A table's header has one of `names`, unless it `is_absent`. `fix` says how to name others."""

    def __init__(self, names: Sequence[str], fix: str, is_absent: bool = False) -> None:
        self.names, self.fix, self.is_absent = names, fix, is_absent
        self.keys = {key_of(part) for name in names for part in (name, name.split(".")[0])}

    def fit(self, cells: Iterable[Any]) -> int:
        """Returns 0 for a row that is no header, and more for a header than for a title."""
        keys = [key_of(cell) for cell in cells if is_filled(cell)]
        is_data = self.names[0].isdigit() and not "".join(keys).isdigit()  # an answer may be 1
        if is_data or self.keys.isdisjoint(keys):
            return 0
        return 1 + (len(keys) > 1) + ("answer" in keys or "answers" in keys)


def table_under_header(source: str, rows: NumberedRows, header: Header) -> Table:
    """Leaves out a title, empty rows, and the header where it recurs in files that were joined."""
    filled = ((number, cells) for number, cells in rows if any(map(is_filled, cells)))
    top = list(islice(filled, TITLE_ROWS))
    if not top:
        raise DepthprobeError(f"{source}: it has no rows.")
    fits = [header.fit(cells) for _, cells in top]
    if header.is_absent:
        width = median_high(len(cells) for _, cells in top)
        start, names = 0, [str(number + 1) for number in range(width)]
    elif any(fits):
        start = fits.index(max(fits)) + 1
        names = [str(cell).strip() if is_filled(cell) else "" for cell in top[start - 1][1]]
        width = max(at for at, name in enumerate(names) if name) + 1
    else:
        cause = message(f"{source}: no header row has a '{header.names[0]}' column. {header.fix}")
        raise DepthprobeError(cause, f"Its first row is {list(top[0][1])!r:.160}.")

    places, faults = list[str](), {}
    columns = [Column(name, key_of(name), []) for name in names[:width]]
    for number, cells in chain(top[start:], filled):
        pairs = list(zip(columns, chain(cells, [None] * width), strict=False))
        if not header.is_absent and all(key_of(cell or "") == c.key for c, cell in pairs):
            continue
        if any(map(is_filled, cells[width:])):
            fix = message("Quote text that has a separator.")
            faults[len(places)] = CellError(f"it has more cells than the table's {width}. {fix}")
        places.append(f"row {number}")
        limits.check_shape(source, len(places), width)
        for column, cell in pairs:
            column.cells.append(cell)
    return Table(source, places, columns, faults)
