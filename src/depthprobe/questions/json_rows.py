"""JSON and JSON Lines: a list of objects, an object that holds one, or objects in a row."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions import limits
from depthprobe.questions.cells import CellError
from depthprobe.questions.header import Header
from depthprobe.questions.table import Table, table_of_objects

_CONTENT = re.compile(r"[^\s\ufeff]")
_UP_TO_A_COMMA = re.compile(r'(?:[^",]++|"(?:[^"\\]++|\\.)*+"?)++,?')


def read_json_rows(path: Path, text: str, header: Header) -> Table:
    if text.count(",") > limits.MAX_CELLS:  # parsed, a short value takes twenty times its size
        cells = sum(1 for _ in islice(_UP_TO_A_COMMA.finditer(text), limits.MAX_CELLS + 1))
        limits.check_count(path, cells, limits.MAX_CELLS, "cells")
    values = list(islice(_parse(path, text), limits.MAX_ROWS + 1))
    whole = values[0][1] if len(values) == 1 else None
    items = whole if isinstance(whole, list) else _listed_rows(path, whole, header)
    if items is not None:
        values = [(f"item {number}", item) for number, item in enumerate(items, 1)]
    limits.check_count(path, len(values), limits.MAX_ROWS, "rows")
    rows = [row for _, value in values for row in _rows_in(path, value, header)]
    places = [place for place, _ in values]
    if len(rows) != len(places):
        places = [f"nested row {number + 1}" for number in range(len(rows))]
    table = table_of_objects(str(path), rows, places)
    is_one_row = isinstance(whole, dict) and items is None
    if is_one_row and not any(isinstance(c.cells[0], str) for c in table.find(*header.names)):
        raise table.refusal(
            "it is one JSON object, and no question was found in it. If its layout is columns as "
            "lists, save an object for each row, as pandas.DataFrame(columns).to_json(path, "
            f"orient='records') does. {header.fix}"
        )
    return table


def _rows_in(path: Path, value: Any, header: Header) -> list[Any]:
    """SQuAD has its rows three lists deep. Each also gets the fields of the objects around it."""
    if header.is_absent and isinstance(value, list):
        return [dict(enumerate(value, 1))]
    items = _listed_rows(path, value, header)
    # A row with a question of its own may also list others, such as the steps to its answer.
    if items is None or header.fit(name for name in value if value[name] is not items):
        return [value]
    shared = {name: field for name, field in value.items() if field is not items}
    rows = [row for item in items for row in _rows_in(path, item, header)]
    return [shared | row if isinstance(row, dict) else row for row in rows]


def _listed_rows(path: Path, value: Any, header: Header) -> list[Any] | None:
    """Returns an object's list of rows, or None if it has no such list."""
    lists = []
    for name, field in value.items() if isinstance(value, dict) else []:
        if isinstance(field, list):
            objects = (item for item in field if isinstance(item, dict))
            has_rows = any(header.fit(item) or _listed_rows(path, item, header) for item in objects)
            if has_rows or name == "qas":  # a paragraph of SQuAD may have no questions
                lists.append(field)
    if len(lists) > 1:
        raise DepthprobeError(f"{path}: it holds several lists of rows. Keep one.")
    return lists[0] if lists else None


def _parse(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Yields each top-level value, with the line on which it starts. Numbers stay as written."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_object)
    has_lines = bool({".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes)))
    line, start, content = 1, 0, _CONTENT.search(text)
    while content:
        line += text.count("\n", start, content.start())
        start = content.start()
        try:
            value, end = decoder.raw_decode(text, start)
            _check_nesting(value, limits.MAX_NESTING)
        except json.JSONDecodeError as error:
            value, end = CellError(f"bad JSON: {error.msg}."), text.find("\n{", start)
            if not has_lines:
                raise DepthprobeError(f"{path}, line {error.lineno}: {value}") from None
        except RecursionError:
            cause = f"it is nested past the limit of {limits.MAX_NESTING} levels."
            raise DepthprobeError(f"{path}, line {line}: {cause}") from None
        except CellError as error:
            raise DepthprobeError(f"{path}, line {line}: {error}") from None
        yield f"line {line}", value
        content = _CONTENT.search(text, end) if end >= 0 else None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise CellError(f"an object has the key '{name}' twice.")
        fields[sys.intern(name)] = value  # all lines share one copy of a key
    return fields


def _check_nesting(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_nesting(inner, levels - 1)
