"""The one sheet of an xlsx workbook that has a header. pandas would lose its number formats."""

import io
import warnings
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils.escape import unescape

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.header import TITLE_ROWS, Header, NumberedRows, table_under_header
from depthprobe.questions.number_formats import FormattedCell, is_plain
from depthprobe.questions.table import Table

_TITLE_CELLS = 100  # a title and a header do not count


def read_workbook(path: Path, content: bytes, header: Header) -> Table:
    file = io.BytesIO(content)
    size = sum(part.file_size for part in ZipFile(file).infolist())
    limits.check_size(path, size, limits.MAX_WORKBOOK_BYTES)
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns of the parts that it skips
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = []
        for sheet in book.worksheets:
            top = islice(_rows(path, sheet), TITLE_ROWS)
            if any(header.is_absent or header.fit(cells) for _, cells in top):
                sheets.append(sheet)
        if len(sheets) > 1:
            names = [sheet.title for sheet in sheets]
            raise DepthprobeError(f"{path}: the sheets {names} all hold rows. Keep one.")
        sheet = (sheets or book.worksheets)[0]
        return table_under_header(f"{path}, sheet '{sheet.title}'", _rows(path, sheet), header)


def _rows(path: Path, sheet: Any) -> NumberedRows:
    sheet.reset_dimensions()  # some programs state them wrongly
    count, characters = -_TITLE_CELLS, 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_value, row))
        while cells and cells[-1] is None:
            cells.pop()
        count += len(cells) - cells.count(None)
        limits.check_count(path, count, limits.MAX_WORKBOOK_CELLS, "cells in a workbook")
        # A workbook stores a repeated text once, so its own size is no bound.
        characters += sum(len(cell) for cell in cells if isinstance(cell, str))
        limits.check_size(path, characters)
        if cells:
            yield number, cells


def _value(cell: Any) -> Any:
    if cell.data_type == "e":
        return FormattedCell(cell.value, None)
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if cell.value is None or isinstance(cell.value, bool):
        return cell.value
    style = cell.style_array.numFmtId
    is_unknown = style < BUILTIN_FORMATS_MAX_SIZE and style not in BUILTIN_FORMATS
    code = f"built-in {style}" if is_unknown else cell.number_format
    return cell.value if is_plain(code) else FormattedCell(cell.value, code)
