"""JSON and JSON Lines: a list of objects, an object that holds one, or objects in a row."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.table import CellError, Header, Table, table_of_objects

_CONTENT = re.compile(r"[^\s\ufeff]")
_UP_TO_A_COMMA = re.compile(r'(?:[^",]++|"(?:[^"\\]++|\\.)*+"?)++,?')


def read_json_rows(path: Path, text: str, header: Header) -> Table:
    _check_value_count(path, text)
    lines, values = _values(path, text)
    finder = _RowFinder(header)
    items = finder.listed(path, values[0]) if len(values) == 1 else None
    unit, numbered = ("line", zip(lines, values, strict=True))
    if items is not None:
        limits.check_count(path, len(items), limits.MAX_ROWS, "rows")
        unit, numbered = "item", zip(range(1, len(items) + 1), items, strict=True)
    numbers, rows = [], []
    for number, value in numbered:
        if _depth(value) > limits.MAX_NESTING:
            raise _too_deep(f"{path}, {unit} {number}")
        if header.is_absent and isinstance(value, list):
            value = {str(column): cell for column, cell in enumerate(value, 1)}
        for row in (isinstance(value, dict) and finder.rows_in(value)) or [value]:
            numbers.append(number)
            rows.append(row)
    if len(set(numbers)) < len(numbers):
        return table_of_objects(str(path), message("nested row"), range(1, len(rows) + 1), rows)
    return table_of_objects(str(path), unit, numbers, rows)


class _RowFinder:
    """A row is an object with a key that `header` names. SQuAD has them three lists deep."""

    def __init__(self, header: Header) -> None:
        self._is_named = cache(lambda key: header.is_in([key]))

    def listed(self, path: Path, whole: Any) -> list[Any] | None:
        """The items of a file that is one value, or None if that value is itself a row."""
        if not isinstance(whole, dict):
            return whole if isinstance(whole, list) else None
        lists = [field for field in whole.values() if _has_objects(field)]
        with_rows = [items for items in lists if self._hold_rows(items, limits.MAX_NESTING)]
        if not with_rows and self._is_row(whole):
            return None
        if len(lists := with_rows or lists) > 1:
            raise DepthprobeError(f"{path}: it holds several lists of rows. Keep one.")
        return lists[0] if lists else None

    def rows_in(self, value: dict[str, Any]) -> list[dict[str, Any]]:
        """Each row also has the fields of the objects around it."""
        if self._is_row(value):
            return [value]
        lists = {
            name: field
            for name, field in value.items()
            if _has_objects(field) and self._hold_rows(field, limits.MAX_NESTING)
        }
        shared = {name: field for name, field in value.items() if name not in lists and field != []}
        objects = (item for items in lists.values() for item in items if isinstance(item, dict))
        return [
            shared | row
            for item in objects
            # An object with an empty list has no rows. Any other is a row that lacks its question.
            for row in self.rows_in(item) or ([] if [] in item.values() else [item])
        ]

    def _is_row(self, value: dict[str, Any]) -> bool:
        return any(self._is_named(key) and not _has_objects(value[key]) for key in value)

    def _hold_rows(self, items: list[Any], levels: int) -> bool:
        return levels > 0 and any(
            self._is_row(item)
            or any(isinstance(f, list) and self._hold_rows(f, levels - 1) for f in item.values())
            for item in items
            if isinstance(item, dict)
        )


def _check_value_count(path: Path, text: str) -> None:
    """Before parsing, since a short value takes twenty times its size in memory."""
    if text.count(",") > limits.MAX_CELLS:
        values = sum(1 for _ in islice(_UP_TO_A_COMMA.finditer(text), limits.MAX_CELLS + 1))
        limits.check_count(path, values, limits.MAX_CELLS, "cells")


def _values(path: Path, text: str) -> tuple[list[int], list[Any]]:
    """The file's top-level values, and the line on which each starts."""
    lines, values = [], []
    for line, value in islice(_parsed(path, text), limits.MAX_ROWS + 1):
        lines.append(line)
        values.append(value)
    limits.check_count(path, len(values), limits.MAX_ROWS, "rows")
    return lines, values


def _parsed(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    names: dict[str, str] = {}  # one copy of a key for all lines

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in fields and fields[name] != value:
                raise KeyError(name)
            fields[names.setdefault(name, name)] = value
        return fields

    # Numbers stay as they were written, and a repeated key may not hide a value.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=distinct)
    end, line, counted = 0, 1, 0
    while start := _CONTENT.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            if not {".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes)):
                raise DepthprobeError(
                    f"{path}, line {error.lineno}: bad JSON: {error.msg}."
                ) from None
            following = text.find("\n{", counted)
            value = CellError(f"bad JSON: {error.msg}.")
            end = following if following > 0 else len(text)
        except RecursionError:
            raise _too_deep(f"{path}, line {line}") from None
        except KeyError as error:
            raise DepthprobeError(
                f"{path}, line {line}: an object has the key {error} twice."
            ) from None
        yield line, value


def _has_objects(field: Any) -> bool:
    return isinstance(field, list) and any(isinstance(item, dict) for item in field)


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [v for v in level if isinstance(v, (dict, list))]:
        level = [inner for v in level for inner in (v.values() if isinstance(v, dict) else v)]
        depth += 1
    return depth


def _too_deep(place: str) -> DepthprobeError:
    return DepthprobeError(f"{place}: it is nested past the limit of {limits.MAX_NESTING} levels.")
