"""CSV, and its relatives with tabs, semicolons or bars."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.header import TITLE_ROWS, Header, NumberedRows, table_under_header
from depthprobe.questions.table import Table

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_PARTLY_QUOTED = re.compile(r'(?<![^\t\r\n])"[^"\t\n]*+"[^"\t\r\n]')
_WHOLLY_QUOTED = re.compile(r'(?<![^\t\r\n])"(?:[^"]++|"")*+"(?![^\t\r\n])')


def read_delimited(path: Path, text: str, header: Header) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    separator = _separator(text, header)
    # Tab-separated exports often quote nothing, and leave the text's own quotes as they are.
    is_bare = separator == "\t" and _PARTLY_QUOTED.search(text) and not _WHOLLY_QUOTED.search(text)
    quoting = csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL
    return table_under_header(str(path), _rows(path, text, separator, quoting), header)


def _separator(text: str, header: Header) -> str:
    """Chooses the one that splits the header best, or with no header, one that is in every row."""
    lines = [line[0] for line in islice(re.finditer(r"[^\r\n]+", text), TITLE_ROWS)]
    if not header.is_absent:
        fits = {
            separator: max((header.fit(line.split(separator)) for line in lines), default=0)
            for separator in ",\t;|"
        }
        return max(fits, key=fits.__getitem__)
    for separator in "\t;,|":  # a question is likelier to hold a comma than a tab
        if all(len(cells) > 1 for cells in csv.reader(lines, delimiter=separator)):
            return separator
    return ","


def _rows(path: Path, text: str, separator: str, quoting: Any) -> NumberedRows:
    """pandas and pyarrow are not used here, since neither tells the line on which a row starts."""
    lines = (line[0] for line in _LINE.finditer(text))  # StringIO would copy the whole text
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise DepthprobeError(
            f"{path}, row {number}: {error}. Check its quotes. Put a text that has some in quotes, "
            'and double its own: """Weird Al"" is who?".'
        ) from None
