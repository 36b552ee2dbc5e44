"""CSV, and its relatives with tabs, semicolons or bars."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions.table import TITLE_ROWS, Grid, Header, Table, table_under_header

_SEPARATORS = ",\t;|"
# With the blank lines after it, which would each cost a step of their own.
_LINES = re.compile(r"[^\r\n]++[\r\n]*+|[\r\n]++")
_PARTLY_QUOTED = re.compile(r'(?<![^\t\r\n])"[^"\t\n]*+"[^"\t\r\n]')
_WHOLLY_QUOTED = re.compile(r'(?<![^\t\r\n])"(?:[^"]++|"")*+"(?![^\t\r\n])')


class _BadQuotes(DepthprobeError):
    pass


def read_delimited(path: Path, text: str, header: Header) -> Table:
    top = list(islice(_lines(text), TITLE_ROWS))

    def header_width(separator: str) -> int:
        rows = (line[: csv.field_size_limit()].split(separator) for line in top)
        return next((len(cells) for cells in rows if len(cells) > 1 and header.is_in(cells)), 0)

    def is_in_every_row(separator: str) -> bool:
        rows = csv.reader((line[: csv.field_size_limit()] for line in top), delimiter=separator)
        return all(len(cells) > 1 for cells in rows if cells)

    if header.is_absent:  # a question is likelier to hold a comma than a tab
        separator = next(filter(is_in_every_row, "\t;,|"), ",")
    else:
        separator = max(_SEPARATORS, key=header_width)
    try:
        return table_under_header(str(path), _rows(path, text, separator), header)
    except _BadQuotes:
        # Tab-separated exports often leave quotes as they are.
        if separator != "\t" or not (literal := _PARTLY_QUOTED.search(text)):
            raise
    if quoted := _WHOLLY_QUOTED.search(text):
        raise DepthprobeError(
            f"{path}, row {_line_number(text, quoted.start())}: a cell is in quotes, but in row "
            f"{_line_number(text, literal.start())} quotes are part of the text. Put that cell in "
            'quotes too, with each of its own doubled: """Weird Al"" is who?".'
        )
    return table_under_header(str(path), _rows(path, text, separator, csv.QUOTE_NONE), header)


def _lines(text: str) -> Iterator[str]:
    """Not `io.StringIO`, which would copy the text at four bytes a character."""
    return map(re.Match.group, _LINES.finditer(text))


def _line_number(text: str, position: int) -> int:
    return _line_ends(text[:position]) + 1


def _line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _rows(path: Path, text: str, separator: str, quoting: Any = csv.QUOTE_MINIMAL) -> Grid:
    number = following = 1

    def counted_lines() -> Iterator[str]:
        nonlocal following
        for line in _lines(text):
            following += _line_ends(line)
            yield line

    reader = csv.reader(
        counted_lines(), delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    try:
        for cells in reader:
            yield number, cells
            number = following
    except csv.Error as error:
        raise _BadQuotes(f"{path}, row {number}: {error}. Check its quotes.") from None
