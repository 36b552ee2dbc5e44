"""The gold answers that a cell holds."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from depthprobe.questions import limits
from depthprobe.questions.table import CellError, Column, Table, are_clean, cell_text, column_key

_PLURAL = re.compile(r".*(answers|answer_s|aliases|options|choices)")
_STRING = r"""(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')"""
_STRING_AND_SEPARATOR = re.compile(rf"({_STRING})(\s*,|\s+|(?=['\"]))?")
_LIST = re.compile(r"\[\s*([\"'\u201c\u2018\]]|[\d.,\s-]+\]$)")
_TUPLE_OR_SET = re.compile(rf"[({{]\s*{_STRING}\s*,(\s*{_STRING}\s*,?)*+\s*[)}}]|\{{{_STRING}\}}")
# Brackets around several answers without quotes, an object, or what NumPy prints for its types.
_UNREADABLE = re.compile(
    rf"\[[^\[\],;|]*+[,;|][^\[\]]*+\]$|\[?\s*\{{\s*{_STRING}\s*:.*[}}\]]$|\[?(np\.\w+|array)\(['\"[]",
    re.DOTALL,
)
_NUMPY_NUMBERS = re.compile(r"\[[\d.\s-]+\]")
_SEPARATOR = re.compile(r"[|\r\n]")
_FINAL_ANSWER = re.compile(r"(?:^|\s)#### *+([^\s#][^\r\n]*+)\Z")
_MARK_OF_WORKING = re.compile(r"\\boxed\b|<<[^<>=]*+=[^<>]*+>>|\s####(?!#)")
_LINE_OF_WORKING = re.compile(
    r"\d ?[-+*/x\u00d7\u00f7] ?\$?\d[^=\n]{0,80}="
    r"|^[^\w\n]*+(step \d|(final )?answer:)|\bthe answer is\b",
    re.I | re.MULTILINE,
)
_SENTENCE_ON_A_LINE = re.compile(r"^(\S++ ){4,}+\S*[.:!]\s*?$", re.MULTILINE)
_MAY_NEED_READING = re.compile(r"[\[({|;#<\\]")
_LIST_WITHOUT_ESCAPES = re.compile(r"\['[^'\\\n]*+'(?:(?:, ?| )'[^'\\\n]*+')*+\]")
_SPAN_FIELDS = {"text", "answer_start", "answer_end", "answer_id", "id"}
_HOW_TO_LIST = 'Write ["one", "two"] or one | two.'


def answers_by_row(table: Table, columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """All that `columns` hold, each answer once."""
    if not columns:
        return [()] * len(table)
    if len(columns) == 1 and _holds_single_answers(columns[0]):
        limits.check_count(table.source, len(table), limits.MAX_ANSWERS, "answers")
        return [(text,) if text else () for text in columns[0].cells]
    count = 0

    def answers_in_row(cells: tuple[Any, ...]) -> tuple[str, ...]:
        nonlocal count
        answers = [a for read, cell in zip(readers, cells, strict=True) for a in read(cell)]
        limits.check_count(
            table.source, count := count + len(answers), limits.MAX_ANSWERS, "answers"
        )
        return tuple(dict.fromkeys(answers))

    readers = [
        partial(answers_in, plural=is_plural(column), semicolons=splits_at_semicolons(column))
        for column in columns
    ]
    return table.read(zip(*(column.cells for column in columns), strict=True), answers_in_row, ())


def _holds_single_answers(column: Column) -> bool:
    return are_clean(column.cells) and not any(map(_MAY_NEED_READING.search, column.cells))


def is_plural(column: Column) -> bool:
    return bool(_PLURAL.fullmatch(column.key))


def splits_at_semicolons(column: Column) -> bool:
    """As under TruthfulQA's "Correct Answers". Not if the column lists answers in another way."""
    return (
        is_plural(column)
        and any(isinstance(cell, str) and ";" in cell for cell in column.cells)
        and not any(
            isinstance(cell, list) or (isinstance(cell, str) and ("|" in cell or _LIST.match(cell)))
            for cell in column.cells
        )
    )


def answers_in(cell: Any, *, plural: bool, semicolons: bool) -> list[str]:
    if isinstance(cell, dict):  # TriviaQA, and SQuAD on the Hub
        fields = {column_key(name): value for name, value in cell.items()}
        cell = fields.get("aliases") or fields.get("value") or fields.get("text")
    if isinstance(cell, str):
        cell = _split(cell.strip(), plural, semicolons)
    values = cell if isinstance(cell, list) else [cell]
    return [text for value in values if (text := cell_text(_span_text(value)))]


def _span_text(value: Any) -> Any:
    """SQuAD lists objects. One with other fields may be a wrong option, and is refused as text."""
    is_span = isinstance(value, dict) and "text" in value and value.keys() <= _SPAN_FIELDS
    return value["text"] if is_span else value


def _split(cell: str, plural: bool, semicolons: bool) -> list[Any]:
    """Commas belong to an answer."""
    if _LIST.match(cell) or _TUPLE_OR_SET.fullmatch(cell):
        return _listed(cell)
    if _UNREADABLE.match(cell):
        raise _bad_list(cell)
    if "####" in cell and (final := _FINAL_ANSWER.search(cell)):  # GSM8K
        return [final[1]]
    if _is_worked_solution(cell, plural):
        raise CellError(
            "its answer looks like a worked solution. End it with a line such as '#### 42', or "
            f"give --answer-column. If its lines are answers: {_HOW_TO_LIST}"
        )
    answers = _SEPARATOR.split(cell, limits.MAX_ANSWERS)
    if semicolons and len(parts := [p for a in answers for p in a.split(";") if p.strip()]) > 1:
        return parts
    return answers


def _is_worked_solution(cell: str, plural: bool) -> bool:
    if ("\\" in cell or "<<" in cell or "####" in cell) and _MARK_OF_WORKING.search(cell):
        return True
    return "\n" in cell and bool(
        _LINE_OF_WORKING.search(cell) or (not plural and _SENTENCE_ON_A_LINE.search(cell))
    )


def _listed(cell: str) -> list[Any]:
    """A list as JSON, Python or NumPy prints it."""
    if _LIST_WITHOUT_ESCAPES.fullmatch(cell):  # spares the parser, which is slow
        return cell.split("'")[1::2]
    try:
        return list(json.loads(cell, parse_int=str, parse_float=str))
    except (ValueError, RecursionError):
        pass
    if _NUMPY_NUMBERS.fullmatch(cell) and all(map(_is_number, numbers := cell[1:-1].split())):
        return [number.removesuffix(".") for number in numbers]
    if re.fullmatch(r"\[[\d.,\s-]+,0\d[\d.,\s-]*\]", cell):  # [1,000]
        raise _bad_list(cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(_STRING_AND_SEPARATOR.sub(_with_comma, cell), mode="eval").body
        # A set's elements too are taken in the order written.
        values = [ast.literal_eval(element) for element in parsed.elts]  # type: ignore[attr-defined]
    except (ValueError, SyntaxError, TypeError, AttributeError, MemoryError, RecursionError):
        raise _bad_list(cell) from None
    if ... in values:  # NumPy left some out
        raise _bad_list(cell)
    return values


def _with_comma(string: re.Match[str]) -> str:
    """NumPy prints no commas, and Python would join such strings into one."""
    if string[2] == "":
        raise ValueError("two strings touch")
    return f"{string[1]}," if string[2] else string[1]


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?", text))


def _bad_list(cell: str) -> CellError:
    return CellError(f"its answers {cell!r:.60} are not a valid list. {_HOW_TO_LIST}")
