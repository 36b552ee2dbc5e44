"""What one cell holds, as text, a label or a number. "None" and "007" stay as they are written."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import date
from typing import Any

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions import limits
from depthprobe.questions.number_formats import FormattedCell

_RIGHT = ("true", "t", "1", "1.0", "yes", "y", "right", "correct", "c", "pass", "passed")
_WRONG = ("false", "f", "0", "0.0", "no", "n", "wrong", "incorrect", "i", "fail", "failed")
LABELS = dict.fromkeys(_RIGHT, True) | dict.fromkeys(_WRONG, False)
_SURROGATE = re.compile("[\ud800-\udfff]")


class CellError(DepthprobeError):
    """Says what is wrong with a cell. `Table.read` adds its row."""


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell.strip())
    return cell is not None and cell == cell  # NaN is pandas' empty cell


def cell_text(cell: Any) -> str:
    """Returns the text on one line, with single spaces and composed accents."""
    text = _written(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.replace("\u200b", "").replace("\ufeff", ""))
    return _checked(" ".join(text.split()), limits.MAX_TEXT_LENGTH)


def model_answer_text(cell: Any) -> str:
    """Returns the text as it was written, with its line breaks, and stripped at its ends."""
    while isinstance(cell, list) and len(cell) == 1:  # as lm-evaluation-harness logs an answer
        cell = cell[0]
    return _checked(re.sub(r"\r\n?", "\n", _written(cell)).strip(), limits.MAX_MODEL_ANSWER_LENGTH)


def number_text(cell: Any) -> str:
    """Returns the number or flag that a cell holds, however the sheet rounds or groups it."""
    return cell_text(cell.value if isinstance(cell, FormattedCell) else cell)


def parse_label(name: str, text: str) -> bool:
    if text.casefold() not in LABELS:
        raise CellError(
            f"its '{name}' is {repr(text) if text else 'blank':.40}. Write a label such as true or "
            "false, 1 or 0, pass or fail, or C or I. If it is a gold answer, give --answer-column."
        )
    return LABELS[text.casefold()]


def parse_score(name: str, text: str) -> float:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise CellError(f"its '{name}' is {text}, whose comma is ambiguous. Write a decimal point.")
    with suppress(ValueError):
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if not math.isnan(number):
            return number
    raise CellError(f"its '{name}' is {text!r:.40}, which is not a plain number.")


def parse_popularity(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        fix = message(f"Leave out a thousands separator, or write a decimal as {text}0.")
        raise CellError(f"its popularity '{text}' is ambiguous. {fix}")
    if re.fullmatch(r"[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*", text):  # grouped in thousands
        text = re.sub(r"\D", "", text)
    if not re.fullmatch(r"\+?\d{1,30}([.,]\d+)?([eE][+-]?\d{1,2})?", text):
        raise CellError(f"its popularity '{text:.40}' is not a plain number of 0 or more.")
    return float(text.replace(",", "."))


def _written(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, dict | list | tuple | set | bytes):
        fix = message(
            "A dot names a part of a column, as in --question-column question.stem or resps.0."
        )
        raise CellError(f"expected text. {fix}", f"Got {cell!r:.60}.")
    if isinstance(cell, FormattedCell):
        try:
            return cell.shown()
        except ValueError as error:
            raise CellError(str(error)) from None
    if isinstance(cell, date):
        return str(cell).removesuffix(" 00:00:00")
    if not is_filled(cell):
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _checked(text: str, max_length: int) -> str:
    if len(text) > max_length:
        raise CellError(f"a text has {len(text)} characters, past the limit of {max_length}.")
    if not text.isascii() and _SURROGATE.search(text):
        raise CellError("a text has half of a surrogate pair, which is no character.")
    return text
