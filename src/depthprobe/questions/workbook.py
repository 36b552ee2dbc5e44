"""The one sheet of an xlsx workbook that has a header."""

import io
import re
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
from depthprobe.questions.number_formats import FormattedCell, is_plain
from depthprobe.questions.table import TITLE_ROWS, Grid, Header, Table, table_under_header

_TITLE_CELLS = 100  # a title and a header do not count
_CELL = re.compile(rb"<(?:\w+:)?c[ >]")
_END_OF_A_FILLED_ROW = re.compile(rb"c></(?:\w+:)?row>")


def read_workbook(path: Path, content: bytes, header: Header) -> Table:
    _check_counts(path, ZipFile(io.BytesIO(content)))
    with warnings.catch_warnings(action="ignore"):  # of parts that openpyxl skips
        options = {"read_only": True, "data_only": True, "keep_links": False}
        sheets = openpyxl.load_workbook(io.BytesIO(content), **options).worksheets
        with_header = [
            sheet
            for sheet in sheets
            if any(
                header.is_absent or header.is_in(cells)
                for _, cells in islice(_rows(path, sheet), TITLE_ROWS)
            )
        ]
        if len(with_header) > 1:
            names = [sheet.title for sheet in with_header]
            raise DepthprobeError(f"{path}: the sheets {names} all hold rows. Keep one.")
        sheet = (with_header or sheets)[0]
        return table_under_header(f"{path}, sheet '{sheet.title}'", _rows(path, sheet), header)


def _check_counts(path: Path, archive: ZipFile) -> None:
    """Counting tags is much faster than parsing up to a limit."""
    size = sum(part.file_size for part in archive.infolist())
    limits.check_size(path, size, limits.MAX_WORKBOOK_BYTES)
    cells = -_TITLE_CELLS
    for xml in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
        rows = sum(1 for _ in _END_OF_A_FILLED_ROW.finditer(xml))
        limits.check_count(path, rows - TITLE_ROWS, limits.MAX_ROWS, "rows")
        cells += sum(1 for _ in _CELL.finditer(xml))
    limits.check_count(path, cells, limits.MAX_WORKBOOK_CELLS, "cells in a workbook")


def _rows(path: Path, sheet: Any) -> Grid:
    sheet.reset_dimensions()  # some programs state them wrongly
    characters = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_value, row))
        while cells and cells[-1] is None:
            cells.pop()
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
