"""From a row to a question. One reading serves users' files and the four benchmarks' layouts."""

import ast
import json
import math
import os
import re
import unicodedata
import warnings
from datetime import date
from pathlib import Path
from typing import Any

from depthprobe.questions.files import Record, column_name, read_rows
from depthprobe.questions.question import Question

MAX_TEXT_LENGTH = 4000
QUESTION_COLUMNS = ("question", "questions", "question_text", "query", "prompt", "q")
_ANSWER_COLUMN = re.compile(
    r"((possible|gold|golden|correct|accepted|expected)_?)?(answers?|answer_s)(_?\d+)?|aliases|gold|a"
)


def read_question_file(path: str | os.PathLike[str]) -> list[Question]:
    """The file's questions as they were understood, one for each row."""
    records = read_rows(Path(path).expanduser(), QUESTION_COLUMNS)
    return [to_question(record) for record in records]


def to_question(record: Record) -> Question:
    question = field(record, *QUESTION_COLUMNS)
    if not question:
        raise record.error(f"it has no question. {_columns(record)}")
    cells = [cell for name, cell in record.cells if _ANSWER_COLUMN.fullmatch(name)]
    answers = tuple(dict.fromkeys(answer for cell in cells for answer in _answers(record, cell)))
    if not answers:
        raise record.error(f"it has no answer. {_columns(record)}")
    if answers == ("<unk>",):
        raise record.error("its answer is <unk>, as in TriviaQA's test split. Use validation.")
    return Question(
        question,
        answers,
        subject=field(record, "subject", "subj"),
        property=field(record, "property", "prop"),
        popularity=_popularity(record),
    )


def field(record: Record, *names: str) -> str | None:
    """The text under the first of `names` that the row has."""
    for name in names:
        texts = {_text(record, cell) for column, cell in record.cells if column == name} - {""}
        if len(texts) > 1:
            raise record.error(f"two columns are named '{name}', and they differ.")
        if texts:
            return texts.pop()
    return None


def _columns(record: Record) -> str:
    return f"Its columns: {', '.join(name for name, _ in record.cells if name)[:200]}."


def _answers(record: Record, cell: Any) -> list[str]:
    if isinstance(cell, dict):  # TriviaQA
        fields = {column_name(name): value for name, value in cell.items()}
        cell = fields.get("aliases") or fields.get("value") or fields.get("text")
    if isinstance(cell, str):
        cell = _split(record, cell.strip())
    texts = [_text(record, value) for value in (cell if isinstance(cell, list) else [cell])]
    return [text for text in texts if text]


def _split(record: Record, cell: str) -> list[Any]:
    """A JSON or Python list, or answers between bars or on lines. Commas belong to an answer."""
    if not re.match(r"\[\s*([\"'\u201c\u2018\]]|[\d.,\s-]+\]$)", cell):
        return re.split(r"[|\r\n]", cell)
    try:
        return list(json.loads(cell, parse_int=str, parse_float=str))
    except (ValueError, RecursionError):
        pass
    try:
        # NumPy prints no commas, and Python would join such strings into one.
        with warnings.catch_warnings(action="ignore"):
            return list(ast.literal_eval(re.sub(r"""(?<=\w['"])\s+(?=['"]\w)""", ", ", cell)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise record.error(
            f'its answers {cell!r:.60} are not a valid list. Write ["one", "two"] or one | two.'
        ) from None


def _text(record: Record, value: Any) -> str:
    if isinstance(value, dict | list | tuple | set | bytes):
        raise record.error("expected text.", f"Got {value!r:.60}.")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        value = f"{value:.15g}"
    if isinstance(value, date):
        value = str(value).removesuffix(" 00:00:00")
    text = " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", str(value))).split())
    if len(text) > MAX_TEXT_LENGTH:
        raise record.error(
            f"a text has {len(text)} characters, past the limit of {MAX_TEXT_LENGTH}."
        )
    if re.search("[\ud800-\udfff]", text):
        raise record.error("a text has half of a surrogate pair, which is no character.")
    return text


def _popularity(record: Record) -> float | None:
    text = field(record, "popularity", "s_pop")
    if text is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise record.error(f"its popularity '{text}' is ambiguous. Leave out thousands separators.")
    if re.fullmatch(r"\d{1,3}(([., '])\d{3})(\2\d{3})*", text) and text[0] != "0":
        text = re.sub(r"\D", "", text)
    if not re.fullmatch(r"\+?\d{1,30}([.,]\d+)?([eE][+-]?\d{1,2})?", text):
        raise record.error(f"its popularity '{text:.40}' is not a plain number of 0 or more.")
    return float(text.replace(",", "."))
