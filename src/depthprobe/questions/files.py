"""Reads a table as people save it. Cells stay text: "None" and "007" are answers."""

import codecs
import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depthprobe.common.errors import DepthprobeError

MAX_FILE_BYTES = 256 * 2**20
MAX_NESTING = 16
SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".ndjson", ".txt")
_SEPARATORS = ",\t;|"
_TITLE_ROWS = 30
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
Grid = Iterable[tuple[int, Sequence[Any]]]


@dataclass(frozen=True)
class Record:
    """A row's cells under their normalised column names. A name may recur."""

    place: str
    cells: list[tuple[str, Any]]

    @classmethod
    def of(cls, place: str, fields: dict[str, Any]) -> "Record":
        return cls(place, [(column_name(name), value) for name, value in fields.items()])

    def error(self, cause: str, content: str = "") -> DepthprobeError:
        return DepthprobeError(f"{self.place}: {cause}", content)


def column_name(header: object) -> str:
    return re.sub(r"[\W_]+", "_", str(header).casefold()).strip("_")


def read_rows(path: Path, key_columns: Sequence[str]) -> list[Record]:
    """Every row that is not blank. The header is the first row to name one of `key_columns`."""
    content = read_content(path)
    if content.startswith(b"PAR1"):
        records = _parquet(path)
    elif content.startswith(b"PK\x03\x04"):
        records = _workbook(path, content, key_columns)
    else:
        text = decode_text(path, content)
        is_json = "json" in path.suffix.lower() or re.match(r"\s*(\{|\[\s*[{\]])", text)
        records = _json(path, text) if is_json else _delimited(path, text, key_columns)
    if not records:
        raise DepthprobeError(f"{path}: it has no rows.")
    return records


def read_content(path: Path) -> bytes:
    if not path.is_file():
        raise DepthprobeError(f"{path}: no such file.")
    _check_size(path, path.stat().st_size)
    return path.read_bytes()


def decode_text(path: Path, content: bytes) -> str:
    encodings = [name for mark, name in _BYTE_ORDER_MARKS if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            # Beside valid UTF-8, a stray byte is damage and not another encoding.
            if encoding == "utf-8" and not content.decode(errors="ignore").isascii():
                line = content.count(b"\n", 0, error.start) + 1
                raise DepthprobeError(
                    f"{path}, line {line}: it mixes UTF-8 with another encoding. Save it as UTF-8."
                ) from None
        else:
            if "\0" not in text:
                return text.removesuffix("\x1a")
    raise DepthprobeError(
        f"{path}: it is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx."
    )


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DepthprobeError(
            f"{path}: it holds {size / 2**20:.0f} MiB, past the limit of {MAX_FILE_BYTES // 2**20}."
        )


def _json(path: Path, text: str) -> list[Record]:
    """One list of objects, an object that holds one, or objects one after another."""
    values = list(_json_values(path, text))
    if len(values) == 1:
        whole = values[0][1]
        fields = whole.values() if isinstance(whole, dict) else [whole]
        lists = [f for f in fields if isinstance(f, list) and (f is whole or _has_objects(f))]
        if len(lists) > 1:
            raise DepthprobeError(f"{path}: it holds several lists of rows. Keep one.")
        if lists:
            values = [(f"{path}, item {number}", item) for number, item in enumerate(lists[0], 1)]
    for place, value in values:
        if not isinstance(value, dict):
            raise DepthprobeError(f"{place}: expected a JSON object.", f"Got {value!r:.40}.")
        if _depth(value) > MAX_NESTING:
            raise _too_deep(place)
    return [Record.of(place, value) for place, value in values]


def _json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    # Numbers stay as they were written, and a repeated key may not hide a value.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_distinct)
    content, end, line, counted = re.compile(r"[^\s\ufeff]"), 0, 1, 0
    while start := content.search(text, end):
        line += text.count("\n", counted, start.start())
        counted, place = start.start(), f"{path}, line {line}"
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise DepthprobeError(f"{path}, line {error.lineno}: bad JSON: {error.msg}.") from None
        except RecursionError:
            raise _too_deep(place) from None
        except KeyError as error:
            raise DepthprobeError(f"{place}: an object has the key {error} twice.") from None
        yield place, value


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise KeyError(name)
        fields[name] = value
    return fields


def _has_objects(values: list[Any]) -> bool:
    return any(isinstance(value, dict) for value in values)


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [v for v in level if isinstance(v, dict | list)]:
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]
        depth += 1
    return depth


def _too_deep(place: str) -> DepthprobeError:
    return DepthprobeError(f"{place}: it is nested past the limit of {MAX_NESTING} levels.")


def _delimited(path: Path, text: str, key_columns: Sequence[str]) -> list[Record]:
    lines = io.StringIO(text, newline="").readlines()

    def header_width(separator: str) -> int:
        for line in lines[:_TITLE_ROWS]:
            cells = line.split(separator)
            if len(cells) > 1 and _is_header(cells, key_columns):
                return len(cells)
        return 0

    separator = max(_SEPARATORS, key=header_width)
    # Tab-separated exports often leave quotes as they are.
    unquoted = separator == "\t" and re.search(r'(^|\t)"[^"\t\n]*"[^"\t\r\n]', text, re.MULTILINE)
    return _under_header(str(path), _cells(path, lines, separator, bool(unquoted)), key_columns)


def _cells(path: Path, lines: list[str], separator: str, unquoted: bool) -> Grid:
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise DepthprobeError(f"{path}, row {number}: {error}. Check its quotes.") from None


def _is_header(cells: Sequence[Any], key_columns: Sequence[str]) -> bool:
    return any(column_name(cell) in key_columns for cell in cells)


def _filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def _under_header(source: str, grid: Grid, key_columns: Sequence[str]) -> list[Record]:
    rows = [(number, cells) for number, cells in grid if any(map(_filled, cells))]
    headers = [at for at, row in enumerate(rows[:_TITLE_ROWS]) if _is_header(row[1], key_columns)]
    if not headers:
        first = f"Its first row is {list(rows[0][1])!r:.120}." if rows else "It is empty."
        raise DepthprobeError(f"{source}: no header row has a '{key_columns[0]}' column.", first)
    # A title such as "Questions" is narrower than the header below it.
    start = next((at for at in headers if sum(map(_filled, rows[at][1])) > 1), headers[0])
    names = [column_name(cell) if _filled(cell) else "" for cell in rows[start][1]]
    width = max(at for at, name in enumerate(names) if name) + 1
    records = []
    for number, cells in rows[start + 1 :]:
        record = Record(f"{source}, row {number}", list(zip(names, cells, strict=False)))
        if any(map(_filled, cells[width:])):
            raise record.error(
                "it has more cells than the header. Quote text that has a separator."
            )
        if list(map(column_name, cells[:width])) != names[:width]:  # a repeated header
            records.append(record)
    return records


def _workbook(path: Path, content: bytes, key_columns: Sequence[str]) -> list[Record]:
    import openpyxl

    def read() -> dict[str, list[tuple[int, Sequence[Any]]]]:
        _check_size(path, sum(part.file_size for part in zipfile.ZipFile(path).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # the stated ones are often wrong
        return {s.title: list(enumerate(([*map(_shown, r)] for r in s.rows), 1)) for s in book}

    sheets = _guarded(path, "an xlsx workbook", read)
    with_header = [
        name
        for name, rows in sheets.items()
        if any(_is_header(cells, key_columns) for _, cells in rows[:_TITLE_ROWS])
    ]
    if len(with_header) > 1:
        raise DepthprobeError(f"{path}: the sheets {with_header} all hold rows. Keep one.")
    name = (with_header or list(sheets))[0]
    return _under_header(f"{path}, sheet '{name}'", sheets[name], key_columns)


def _shown(cell: Any) -> Any:
    """A number as the spreadsheet shows it, where that changes its meaning."""
    if cell.data_type == "n" and cell.value is not None:
        if "%" in cell.number_format:
            return f"{cell.value * 100:.12g}%"
        if re.fullmatch("0{2,}", cell.number_format):
            return f"{cell.value:0{len(cell.number_format)}.0f}"
    return cell.value


def _parquet(path: Path) -> list[Record]:
    from pyarrow import parquet

    def read() -> list[dict[str, Any]]:
        file = parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_size(path, sum(group.total_byte_size for group in groups))
        return list(file.read().to_pylist())

    rows = _guarded(path, "a Parquet file", read)
    return [Record.of(f"{path}, row {number}", row) for number, row in enumerate(rows, 1)]


def _guarded(path: Path, kind: str, read: Callable[[], Any]) -> Any:
    try:
        return read()
    except DepthprobeError:
        raise
    except Exception as error:  # these readers have no common error for a damaged file
        raise DepthprobeError(f"{path}: it cannot be read as {kind} ({error}).") from None
