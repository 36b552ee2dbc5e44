"""The gold answers that a cell holds."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from depthprobe.questions import limits
from depthprobe.questions.cells import CellError, cell_text
from depthprobe.questions.table import Column, key_of

_STRING = r"""(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')"""
_ITEM = rf"{_STRING}|-?(?:0|[1-9]\d*+)(?:\.\d*+)?"
# pandas saves a list, a tuple or a set as Python prints it, and an array without the commas.
_PRINTED_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_ITEM})(?:[,\s]++|(?=.\Z)))*+[\])}}]")
_MEANT_AS_A_LIST = re.compile(
    r"\[[\[\s]*+[\"'\u201c\u2018\]]|\[[\d.\s-]+\]$"  # quoted items, or numbers
    r"|\[[^\[\],;|]*+[,;|][^\[\]]*+\]$"  # items without quotes
    rf"|\[?\s*[({{]\s*{_STRING}\s*([,:].*[\])}}]|\}})$"  # a tuple, a set or an object
    r"|\[?(np\.\w+|array)\(['\"[]",  # NumPy's own types
    re.DOTALL,
)
_FINAL_ANSWER = re.compile(r"(?:^|\s)#### *+([^\s#][^\r\n]*+)\Z")
_MARK_OF_WORKING = re.compile(r"\\boxed\b|<<[^<>=]*+=[^<>]*+>>|\s####(?!#)")
_LINE_OF_WORKING = re.compile(r"\d ?=|^[^\w\n]*+step \d|answer(:| is\b)", re.I | re.MULTILINE)
_SENTENCE = re.compile(r"^(\S++ ){4,}+\S*[.:!]\s*?$", re.MULTILINE)
_SPAN_FIELDS = {"text", "answer_start", "answer_end", "answer_id", "id"}
_HOW_TO_LIST = 'Write ["one", "two"] or one | two.'


def answer_reader(column: Column) -> Callable[[int], list[str]]:
    """Returns a function that gives the answers in a row of the column."""
    is_plural = column.key.endswith(("answers", "aliases", "options", "choices"))
    # A semicolon is part of an answer in a column that lists its answers in another way.
    has_lists = any(re.search(r"^\[[\"']|\|", str(cell)) for cell in column.cells if is_plural)
    separator = re.compile(r"[;\r\n]" if is_plural and not has_lists else r"[|\r\n]")
    return lambda at: _answers(column.cells[at], separator, is_plural)


def _answers(cell: Any, separator: re.Pattern[str], is_plural: bool) -> list[str]:
    if isinstance(cell, dict):  # TriviaQA, and SQuAD on the Hub
        fields = {key_of(name): value for name, value in cell.items()}
        cell = fields.get("aliases") or fields.get("value") or fields.get("text")
    if isinstance(cell, str):
        cell = _split(cell.strip(), separator, is_plural)
    while isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], list):
        cell = cell[0]  # an answer in one part, with that part's aliases
    answers = []
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, list):
            raise CellError(
                "its answers are a list of lists, which may be aliases or parts that are all "
                "needed. Write one list, or name one, as in --answer-column answer.0."
            )
        is_span = isinstance(item, dict) and item.keys() <= _SPAN_FIELDS  # SQuAD
        answers.append(cell_text(item.get("text") if is_span else item))
    return list(filter(None, answers))


def _split(text: str, separator: re.Pattern[str], is_plural: bool) -> list[Any]:
    if _MEANT_AS_A_LIST.match(text):
        return _parse_list(text)
    final = _FINAL_ANSWER.search(text) if "####" in text else None
    if final:  # GSM8K
        return [final[1]]
    is_prose = "\n" in text and (
        _LINE_OF_WORKING.search(text) or (not is_plural and _SENTENCE.search(text))
    )
    if is_prose or _MARK_OF_WORKING.search(text):
        raise CellError(
            "its answer looks like a worked solution. End it with a line such as '#### 42', or "
            f"give --answer-column. If its lines are answers: {_HOW_TO_LIST}"
        )
    return [text] if text == ";" else separator.split(text, limits.MAX_ANSWERS)


def _parse_list(text: str) -> list[Any]:
    with suppress(ValueError, RecursionError):
        if text.startswith("["):
            return list(json.loads(text, parse_int=str, parse_float=str))
    listed = text[1:-1] if text.startswith("[[") else text
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        if _PRINTED_LIST.fullmatch(listed):
            return list(map(_parse_item, re.findall(_ITEM, listed)))
    raise CellError(f"its answers {text!r:.60} are not a valid list. {_HOW_TO_LIST}")


def _parse_item(item: str) -> str:
    if item[0] not in "'\"":
        return item.removesuffix(".")  # NumPy prints 1.0 as "1."
    return ast.literal_eval(item) if "\\" in item else item[1:-1]
