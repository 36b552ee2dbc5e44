"""Multiple choice. Only the right option is gold, and a key such as "B" stands for its text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from string import ascii_lowercase
from typing import Any

from depthprobe.questions.gold import answers_in, splits_at_semicolons
from depthprobe.questions.table import Column, Table, cell_text, is_filled

_OPTION_COLUMN = re.compile(r"(?:option|choice|opt?|answer(?=_[a-j]$))_?([a-j]|\d\d?)|([a-j])")
_NUMBERED_ANSWER = re.compile(r"answers?_?(\d+)")
_KEY = re.compile(
    r"(?:(?:option|choice|answer)[ _]?)?\(?([a-j]|\d\d?)(?:[.):]|(?:[.):] |\))(.+))?", re.I
)
_LETTERED = re.compile(r"\(?([a-j])(?:\)|[.:](?![a-z]\.))\s*(.+)", re.I)  # not "A.D. 79"
_OPTION_LISTS = ("choices", "options", "answer_choices", "answer_options")
_SEVERAL_KEYS = re.compile(r"[A-J](( ?[,;/&] ?| and | )[A-J])+")
# Each option's label and text. A list's options have letters: a number may count from 0 or from 1.
Offered = dict[str, str]


@dataclass(frozen=True)
class Options:
    """The columns that may hold each row's options: one for each option, or one with a list."""

    table: Table
    columns: list[Column]

    def offered(self) -> Iterator[Offered]:
        if len(self.columns) == 1:
            listed = partial(_listed, semicolons=splits_at_semicolons(self.columns[0]))
            return map(_unlettered, self.table.read(self.columns[0].cells, listed, Offered()))
        labels = [_label(column) for column in self.columns]
        rows = zip(*map(self.table.texts, self.columns), strict=True)
        return (
            _unlettered({k: text for k, text in zip(labels, row, strict=True) if text})
            for row in rows
        )

    def are_picked_by(self, column: Column) -> bool:
        """Whether most rows' cells name one option of several, by its text or by a key."""
        if not all(isinstance(cell, str | int | float | None) for cell in column.cells):
            return False
        picks = sum(
            len(offered) > 1 and (text in offered.values() or _may_be_key(text, offered))
            for text, offered in zip(self.table.texts(column), self.offered(), strict=True)
        )
        return 2 * picks > len(self.table)

    def resolved(self, answers: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """`answers` with each key replaced by its option's text."""
        if not any(_KEY.fullmatch(a) or _SEVERAL_KEYS.fullmatch(a) for r in answers for a in r):
            return answers
        picked, not_text, not_key, unclear, all_may_be_keys = [], [], [], [], True
        for at, (row, offered) in enumerate(zip(answers, self.offered(), strict=True)):
            if len(offered) < 2:
                picked.append(row)
                continue
            texts = [_picked(answer, offered) for answer in row]
            picked.append(tuple(dict.fromkeys(filter(None, texts))))
            is_text = all(answer in offered.values() for answer in row)
            may_be_key = any(_may_be_key(answer, offered) for answer in row)
            all_may_be_keys &= may_be_key or not row
            not_text += [] if is_text else [at]
            not_key += [] if all(texts) else [at]
            unclear += [at] if may_be_key and not is_text and not row[0].isdigit() else []
        if not not_key and (not_text or picked == answers):
            return picked
        if not not_key:  # each answer is both an option and the key of another
            unclear = [at for at, row in enumerate(answers) if row != picked[at]]
        elif all_may_be_keys and not_text:
            unclear = not_key
        if unclear:
            raise self.table.error(
                unclear[0],
                f"it is unclear which option its answer '{', '.join(answers[unclear[0]]):.40}' "
                "means. Give the option's text in every row, or its letter in every row, or name "
                "another column with --answer-column.",
            )
        return answers


def named_options(table: Table, free: Sequence[Column]) -> Options | None:
    """Columns that can only be options: A and B, "option 1" and "option 2", or "choices"."""
    columns = [column for column in free if _OPTION_COLUMN.fullmatch(column.key)]
    labels = set(map(_label, columns))
    if labels >= {"a", "b"} or labels >= {"1", "2"} or labels >= {"0", "1"}:
        return Options(table, columns)
    lists = [column for column in free if column.key in _OPTION_LISTS]
    for outer in table.columns:  # ARC keeps them in the question's object
        if isinstance(first := outer.cells[0], dict):
            lists += [outer.field(name) for name in first if name in _OPTION_LISTS]
    return Options(table, lists[:1]) if lists else None


def options_between(table: Table, question: Column, key: Column) -> Options | None:
    """With no header, as MMLU has them: the question, the options, and the right one's letter."""
    if question not in table.columns or key not in table.columns:
        return None
    between = table.columns[table.columns.index(question) + 1 : table.columns.index(key)]
    lettered = [replace(c, stands_for=k) for c, k in zip(between, "abcdefghij", strict=False)]
    options = Options(table, lettered)
    return options if len(lettered) > 1 and options.are_picked_by(key) else None


def holds_letters(column: Column) -> bool:
    filled = [cell for cell in column.cells if is_filled(cell)]
    return all(isinstance(cell, str) and re.fullmatch("[A-J]", cell.strip()) for cell in filled)


def answers_as_options(table: Table, free: Sequence[Column]) -> Options | None:
    """Columns that are options only if another picks one: "answer 1", "answer 2", or "answers"."""
    numbered = [column for column in free if _NUMBERED_ANSWER.fullmatch(column.key)]
    if len(numbered) > 1:
        return Options(table, numbered)
    lists = [column for column in free if column.key in ("answers", "possible_answers")]
    return Options(table, lists[:1]) if lists else None


def _label(column: Column) -> str:
    match = _NUMBERED_ANSWER.fullmatch(column.key) or _OPTION_COLUMN.fullmatch(column.key)
    assert match
    return match[match.lastindex or 0]


def _listed(cell: Any, semicolons: bool) -> Offered:
    """The options in one cell. An empty one keeps its place."""
    labels: Any = ascii_lowercase
    if isinstance(cell, dict):
        labels, texts = cell.get("label"), cell.get("text")  # ARC on the Hub
        if not (isinstance(labels, list) and isinstance(texts, list)):
            labels, texts = list(cell), list(cell.values())
    elif isinstance(cell, list):
        texts = [each.get("text") if isinstance(each, dict) else each for each in cell]
        if all(isinstance(each, dict) and isinstance(each.get("label"), str) for each in cell):
            labels = [each["label"] for each in cell]
    else:
        texts = answers_in(cell, plural=True, semicolons=semicolons)
    return {cell_text(k).lower(): cell_text(text) for k, text in zip(labels, texts, strict=False)}


def _unlettered(offered: Offered) -> Offered:
    """Without the letters, where each option starts with its own, as "A) Sydney" and "B)24"."""
    texts = {}
    for label, text in offered.items():
        if not (match := _LETTERED.fullmatch(text)) or match[1].lower() != label:
            return offered
        texts[label] = match[2]
    return texts


def _picked(answer: str, offered: Offered) -> str | None:
    if not (key := _KEY.fullmatch(answer)):
        return None
    label = key[1].lower()
    if label.isalpha() and "a" not in offered and "1" in offered and "0" not in offered:
        label = str(ascii_lowercase.index(label) + 1)
    text = offered.get(label)
    return text if key[2] in (None, text) else None


def _may_be_key(answer: str, offered: Offered) -> bool:
    if not (key := _KEY.fullmatch(answer)):
        return bool(_SEVERAL_KEYS.fullmatch(answer))
    if key[2]:
        return key[2] in offered.values()
    return key[1].isalpha() or int(key[1]) <= len(offered)
