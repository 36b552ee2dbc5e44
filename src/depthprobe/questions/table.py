"""The cells of a file under their columns' names, whatever its format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.cells import CellError, cell_text

_PUNCTUATION = re.compile(r"[\W_]+")
_Value = TypeVar("_Value")


def key_of(name: object) -> str:
    """Returns a name without case or punctuation. "Question #" is a number, not a question."""
    return _PUNCTUATION.sub("", str(name).casefold().replace("#", "no")) or str(name).strip()


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # as the file spells it
    key: str  # of a nested column, without the path to it
    cells: list[Any]

    def part(self, name: str) -> "Column":
        """Returns a field of the cells' objects, or an item of their lists, counted from 0."""
        parts = []
        for cell in self.cells:
            if isinstance(cell, list):
                cell = {str(at): item for at, item in enumerate(cell)}
            parts.append(cell.get(name) if isinstance(cell, dict) else None)
        return Column(f"{self.name}.{name}", key_of(name), parts)


@dataclass(frozen=True)
class Table:
    """Reading goes on past a bad row, and notes it in `faults` under its position."""

    source: str
    places: Sequence[str]  # what a message calls each row, such as "line 3"
    columns: list[Column]
    faults: dict[int, CellError] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    def find(self, *names: str) -> list[Column]:
        """Returns a list with the first of `names` that the table has, or else an empty list.

        A name may have any case, and may be a path such as `question.stem`.
        """
        for name in names:
            found = [column for column in self.columns if column.key == key_of(name)]
            if any(column.cells != found[0].cells for column in found[1:]):
                raise self.refusal(f"two columns are named '{name}', and they differ. Rename one.")
            path, _, last = name.rpartition(".")
            if path and not found:
                parts = [outer.part(last) for outer in self.find(path)]
                found = [part for part in parts if any(cell is not None for cell in part.cells)]
            if found:
                return found[:1]
        return []

    def read(self, reader: Callable[[int], _Value], unread: _Value) -> list[_Value]:
        """Calls `reader` with the position of each row. A bad row gives `unread`."""
        values = []
        for at in range(len(self)):
            try:
                values.append(reader(at))
            except CellError as fault:
                self.faults.setdefault(at, fault.with_traceback(None))
                values.append(unread)
        return values

    def texts(self, found: list[Column], read: Callable[[Any], str] = cell_text) -> list[str]:
        """Returns the texts of the column that was `found`, or blanks if there is none."""
        return self.read(lambda at: read(found[0].cells[at]), "") if found else [""] * len(self)

    def only(self, rows: Sequence[int]) -> "Table":
        columns = [Column(c.name, c.key, [c.cells[at] for at in rows]) for c in self.columns]
        faults = {new: self.faults[at] for new, at in enumerate(rows) if at in self.faults}
        return Table(self.source, [self.places[at] for at in rows], columns, faults)

    def first_fault(self, fix: str = "") -> DepthprobeError:
        at = min(self.faults)
        cause = self.faults[at].without_content
        content = f"{str(self.faults[at]).removeprefix(cause)} {fix}".strip()
        return DepthprobeError(f"{self.source}, {self.places[at]}: {cause}", content)

    def refusal(self, cause: str) -> DepthprobeError:
        names = ", ".join(column.name for column in self.columns if column.name)
        return DepthprobeError(f"{self.source}: {cause}", f"Its columns: {names:.300}.")


def table_of_objects(source: str, rows: Sequence[Any], places: Sequence[str] = ()) -> Table:
    """A row that is no object is bad. It may be a `CellError`, which says why."""
    objects, faults = [], {}
    for at, row in enumerate(rows):
        objects.append(row if isinstance(row, dict) else {})
        if not isinstance(row, dict):
            faults[at] = row if isinstance(row, CellError) else CellError("expected an object.")
    names = dict.fromkeys(chain.from_iterable(objects))
    limits.check_shape(source, len(objects), len(names))
    columns = [Column(str(n), key_of(n), [row.get(n) for row in objects]) for n in names]
    table = Table(source, places or [f"row {at + 1}" for at in range(len(rows))], columns, faults)
    if faults and not columns:
        raise table.first_fault()
    return table
