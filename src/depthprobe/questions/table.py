"""The cells of a file, whatever its format. They stay text: "None" and "007" are answers."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain, islice
from statistics import median_high
from typing import Any, TypeVar

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.number_formats import FormattedCell

TITLE_ROWS = 30
Grid = Iterable[tuple[int, Sequence[Any]]]
_Read = TypeVar("_Read")
_PUNCTUATION = re.compile(r"[\W_]+")
_INVISIBLE = re.compile("[\u200b\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class CellError(DepthprobeError):
    """What is wrong with a cell. `Table.read` notes its row."""


def column_key(header: object) -> str:
    """A column's name without case or punctuation. "Question #" is a number, not a question."""
    name = str(header).strip().casefold()
    return _PUNCTUATION.sub("_", f"{name}no" if name.endswith("#") else name).strip("_")


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell) and not cell.isspace()
    return cell is not None and cell == cell  # NaN is pandas' empty cell


def cell_text(cell: Any) -> str:
    """On one line, with single spaces and composed accents."""
    text = unicodedata.normalize("NFC", cell if isinstance(cell, str) else _written(cell))
    if text.isprintable() and "  " not in text:  # nearly always, and then nothing is copied
        text = text.strip()
    else:
        text = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())
        if _SURROGATE.search(text):
            raise CellError("a text has half of a surrogate pair, which is no character.")
    if len(text) > limits.MAX_TEXT_LENGTH:
        raise CellError(
            f"a text has {len(text)} characters, past the limit of {limits.MAX_TEXT_LENGTH}."
        )
    return text


def are_clean(cells: list[Any]) -> bool:
    """Whether `cell_text` would change none. One look at many cells is ten times as fast."""
    if set(map(type, cells)) != {str} or max(map(len, cells)) > limits.MAX_TEXT_LENGTH:
        return False
    chunks = (f"|{'|'.join(cells[at : at + 1000])}|" for at in range(0, len(cells), 1000))
    return all(
        text.isprintable()
        and not ("  " in text or " |" in text or "| " in text)
        and unicodedata.is_normalized("NFC", text)
        for text in chunks
    )


def _written(cell: Any) -> str:
    if isinstance(cell, dict):
        raise CellError(
            "expected text. Name a field of this object, as in --question-column question.stem.",
            f"Got {cell!r:.60}.",
        )
    if isinstance(cell, list | tuple | set | bytes):
        raise CellError("expected text.", f"Got {cell!r:.60}.")
    if isinstance(cell, FormattedCell):
        try:
            return cell.shown()
        except ValueError as error:
            raise CellError(str(error)) from None
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.15g}"
    if isinstance(cell, date):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # as the file spells it
    cells: list[Any]
    stands_for: str | None = None  # the name that gives its role, if its own does not

    @cached_property
    def key(self) -> str:
        return column_key(self.stands_for or self.name)

    @cached_property
    def is_filled(self) -> bool:
        return any(map(is_filled, self.cells))

    def field(self, name: str) -> "Column":
        """Of the objects in its cells, or by its number from 0, of the lists."""

        def inside(cell: Any) -> Any:
            fields = {str(at): v for at, v in enumerate(cell)} if isinstance(cell, list) else cell
            return fields.get(name) if isinstance(fields, dict) else None

        return Column(f"{self.name}.{name}", list(map(inside, self.cells)), stands_for=name)


@dataclass(frozen=True)
class Header:
    """How a table's header is known: it names one of `names`, unless it `is_absent`."""

    names: Sequence[str]
    fix: str = ""
    is_absent: bool = False

    @cached_property
    def _keys(self) -> set[str]:
        return {column_key(name) or name for name in self.names}

    def is_in(self, cells: Iterable[Any]) -> bool:
        return any((column_key(cell) or str(cell).strip()) in self._keys for cell in cells)


@dataclass(frozen=True)
class Table:
    """Row `at` is called "`source`, `unit` `numbers[at]`" in a message.

    Reading goes on past a bad row, and notes it in `faults`. Whoever reads a table must then refuse
    it, or leave those rows out.
    """

    source: str
    unit: str
    numbers: Sequence[int]
    columns: list[Column]
    faults: dict[int, CellError] = field(default_factory=dict)
    _texts: dict[Column, list[str]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def error(self, at: int, cause: str, content: str = "") -> DepthprobeError:
        return DepthprobeError(f"{self.source}, {self.unit} {self.numbers[at]}: {cause}", content)

    def reject(self, at: int, fault: CellError) -> None:
        self.faults.setdefault(at, fault.with_traceback(None))

    def first_fault(self, fix: str = "") -> DepthprobeError:
        fault = self.faults[at := min(self.faults)]
        content = str(fault).removeprefix(fault.without_content)
        return self.error(at, fault.without_content, f"{content} {fix}".strip())

    def named(self, *keys: str) -> list[Column]:
        """In the order of `keys`. A name may recur."""
        return [column for key in keys for column in self.columns if column.key == key]

    def read(
        self, cells: Iterable[Any], reader: Callable[[Any], _Read], unread: _Read
    ) -> list[_Read]:
        """`cells` has one entry for each row. A bad one gives `unread`."""
        values: list[_Read] = []
        for at, cell in enumerate(cells):
            try:
                values.append(reader(cell))
            except CellError as fault:
                self.reject(at, fault)
                values.append(unread)
        return values

    def texts(self, column: Column) -> list[str]:
        if column not in self._texts:
            cells = column.cells
            self._texts[column] = cells if are_clean(cells) else self.read(cells, cell_text, "")
        return self._texts[column]

    def first_texts(self, columns: Sequence[Column]) -> list[str]:
        """Each row's text under the first of `columns` that has one, or an empty string."""
        if len(columns) < 2:
            return self.texts(columns[0]) if columns else [""] * len(self)

        def first(cells: tuple[Any, ...]) -> str:
            key, found = "", ""
            for column, cell in zip(columns, cells, strict=True):
                if not found:
                    key, found = column.key, cell_text(cell)
                elif column.key == key and cell_text(cell) not in ("", found):
                    raise CellError(f"two columns are named '{key}', and they differ.")
            return found

        return self.read(zip(*(column.cells for column in columns), strict=True), first, "")

    def only(self, rows: Sequence[int]) -> "Table":
        columns = [Column(c.name, [c.cells[at] for at in rows]) for c in self.columns]
        faults = {new: self.faults[at] for new, at in enumerate(rows) if at in self.faults}
        return Table(self.source, self.unit, [self.numbers[at] for at in rows], columns, faults)


def table_of_objects(source: str, unit: str, numbers: Sequence[int], rows: Sequence[Any]) -> Table:
    """A row that is no object is bad. It may be a `CellError`, which says why."""
    faults = {
        at: row
        if isinstance(row, CellError)
        else CellError("expected an object.", f"Got {row!r:.40}.")
        for at, row in enumerate(rows)
        if not isinstance(row, dict)
    }
    objects = [row if isinstance(row, dict) else {} for row in rows]
    names = dict.fromkeys(chain.from_iterable(objects))
    limits.check_shape(source, len(rows), len(names))
    columns = [Column(str(name), [row.get(name) for row in objects]) for name in names]
    table = Table(source, unit, numbers, columns, faults)
    if faults and not columns:
        raise table.first_fault()
    return table


def table_under_header(source: str, grid: Grid, header: Header) -> Table:
    """The rows that are not blank, below the first that is a header."""
    rows = ((number, cells) for number, cells in grid if any(map(is_filled, cells)))
    top = list(islice(rows, TITLE_ROWS))
    if header.is_absent:
        widths = [len(cells) for _, cells in top] or [1]
        start, names = -1, [str(number + 1) for number in range(median_high(widths))]
    else:
        start = _header_position(source, [cells for _, cells in top], header)
        names = [str(cell).strip() if is_filled(cell) else "" for cell in top[start][1]]
    width = max(at for at, name in enumerate(names) if name) + 1
    is_repeated = _repeats(names[:width])
    most_rows = min(limits.MAX_ROWS, limits.MAX_CELLS // width)
    numbers: list[int] = []
    flat: list[Any] = []
    faults = {}
    for number, cells in chain(top[start + 1 :], rows):
        if len(cells) != width:
            if any(map(is_filled, cells[width:])):
                faults[len(numbers)] = CellError(
                    f"it has more cells than the table's {width}. Quote text that has a separator."
                )
            cells = [*cells[:width], *[None] * (width - len(cells))]
        if header.is_absent or len(numbers) in faults or not is_repeated(cells):
            numbers.append(number)
            flat += cells
            if len(numbers) > most_rows:
                limits.check_shape(source, len(numbers), width)
    columns = [Column(names[k], flat[k::width]) for k in range(width)]
    return Table(source, "row", numbers, columns, faults)


def _header_position(source: str, top: list[Sequence[Any]], header: Header) -> int:
    found = [at for at, cells in enumerate(top) if header.is_in(cells)]
    if header.names[0].isdigit():  # any answer may be that number
        found = [at for at in found if all(str(c).isdigit() for c in top[at] if is_filled(c))]
    if not found:
        raise DepthprobeError(
            f"{source}: no header row has a '{header.names[0]}' column. {header.fix}".strip(),
            f"Its first row is {list(top[0])!r:.160}." if top else "It is empty.",
        )
    # A title such as "Questions" is narrower than the header below it.
    return next((at for at in found if sum(map(is_filled, top[at])) > 1), found[0])


def _repeats(names: list[str]) -> Callable[[Sequence[Any]], bool]:
    """A test for the header that comes again where files were joined."""
    keys = list(map(column_key, names))
    word = keys[-1].split("_")[0]

    def is_repeated(cells: Sequence[Any]) -> bool:
        last = cells[-1]
        if not isinstance(last, str) or word not in last.casefold():
            return False
        return all(column_key(cell or "") == key for cell, key in zip(cells, keys, strict=True))

    return is_repeated
