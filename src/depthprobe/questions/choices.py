"""Multiple choice. Only the right option is gold, and a key such as "B" stands for its text."""

import re
from collections.abc import Callable
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

from depthprobe.questions.cells import CellError, cell_text
from depthprobe.questions.gold import answer_reader
from depthprobe.questions.table import Column, Table

_OPTION_COLUMN = re.compile(r"(option|choice|opt?|answers?)([a-j]|\d\d?)|[a-j]")
_OPTION_LIST = re.compile(r"(answer)?(choices|options)|(possible)?answers")
# This has B, (b), Option B, 2 and "B) Canberra", and also "A, B", which picks no option.
_KEY = re.compile(
    r"(?:(?:option|choice|answer)[ _]?)?\(?([a-j]|\d\d?)"
    r"(?:[.):]|(?:[.):] |\))(.+)|((?:(?: ?[,;/&] ?| and | )[a-j])+))?",
    re.IGNORECASE,
)
_LETTERED = re.compile(r"\(?([a-j])(?:\)|[.:](?![a-z]\.))\s*(.+)", re.I)  # not "A.D. 79"
Gold = list[tuple[str, ...]]  # each row's answers


def option_columns(columns: list[Column]) -> list[Column]:
    """Returns a column for each option, or one column that lists them, or none."""
    each = [column for column in columns if _OPTION_COLUMN.fullmatch(column.key)]
    labels = set(map(_label, each))
    if labels >= {"a", "b"} or labels >= {"1", "2"} or labels >= {"0", "1"}:
        return each
    return [column for column in columns if _OPTION_LIST.fullmatch(column.key)][:1]


def columns_between(table: Table, question: Column, key: Column) -> list[Column]:
    """MMLU's files have no header. The options lie between the question and the key."""
    if question not in table.columns or key not in table.columns:
        return []
    between = table.columns[table.columns.index(question) + 1 : table.columns.index(key)]
    return [replace(c, key=letter) for c, letter in zip(between, "abcdefghij", strict=False)]


def resolve_keys(table: Table, columns: list[Column], gold: Gold) -> Gold:
    """Puts the options' text in place of keys. Either all rows give keys, or none does."""
    if not any(_KEY.fullmatch(answer) for answers in gold for answer in answers):
        return gold
    listed = answer_reader(columns[0])
    offered = table.read(lambda at: _options(columns, listed, at), dict[str, str]())
    given = []
    for answers, options in zip(gold, offered, strict=True):
        given += [(answer, options) for answer in answers if len(options) > 1]
    are_texts = all(answer in options.values() for answer, options in given)
    if are_texts and not all(_pick(answer, options) for answer, options in given):
        return gold
    are_keys = 2 * sum(_is_like_a_key(answer, options) for answer, options in given) > len(given)

    def resolve(answer: str, options: dict[str, str]) -> str:
        if len(options) < 2:
            return answer
        if are_keys:
            picked = _pick(answer, options)
            if picked == answer or (picked and not are_texts):
                return picked
        elif answer in options.values() or answer.isdigit() or not _is_like_a_key(answer, options):
            return answer
        raise CellError(
            f"it is unclear which option its answer '{answer:.40}' means. Give the option's text "
            "in every row, or its letter in every row, or name another column with --answer-column."
        )

    return table.read(
        lambda at: tuple(dict.fromkeys(resolve(a, offered[at]) for a in gold[at])), ()
    )


def _label(column: Column) -> str:
    return re.sub(r"\D", "", column.key) or column.key[-1]


def _options(columns: list[Column], listed: Callable[[int], list[str]], at: int) -> dict[str, str]:
    """Returns each option's text by its label. A list gets letters, as it may count from 0 or 1."""
    cell = columns[0].cells[at]
    pairs: Any = []
    if len(columns) > 1:
        pairs = [(_label(column), column.cells[at]) for column in columns]
    elif isinstance(cell, dict) and all(isinstance(cell.get(k), list) for k in ("label", "text")):
        pairs = zip(cell["label"], cell["text"], strict=False)  # ARC on the Hub
    elif isinstance(cell, dict):
        pairs = cell.items()
    else:
        items = cell if isinstance(cell, list) else listed(at)
        for letter, item in zip(ascii_lowercase, items, strict=False):
            fields = item if isinstance(item, dict) else {"text": item}
            pairs.append((fields.get("label", letter), fields.get("text")))
    options = {
        cell_text(label).lower(): cell_text(text) for label, text in pairs if cell_text(text)
    }
    bare = {}  # has the options without their own letters, as "Sydney" for "A) Sydney"
    for label, text in options.items():
        lettered = _LETTERED.fullmatch(text)
        if lettered and lettered[1].lower() == label:
            bare[label] = lettered[2]
    return bare if len(bare) == len(options) else options


def _pick(answer: str, options: dict[str, str]) -> str:
    """Returns the text of the option whose key the answer is, or else an empty string."""
    key = _KEY.fullmatch(answer)
    if not key or key[3]:
        return ""
    label = key[1].lower()
    if label in ascii_lowercase and "1" in options and "0" not in options:
        label = str(ascii_lowercase.index(label) + 1)
    text = options.get(label, "")
    return text if key[2] in (None, text) else ""


def _is_like_a_key(answer: str, options: dict[str, str]) -> bool:
    key = _KEY.fullmatch(answer)
    if not key or (key[2] and key[2] not in options.values()):
        return False
    return not key[1].isdigit() or int(key[1]) <= len(options)
