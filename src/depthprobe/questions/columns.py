"""From a table to questions. One reading serves users' files and the four benchmarks' layouts."""

import os
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from depthprobe.errors import message
from depthprobe.questions import limits
from depthprobe.questions.encoding import HOW_TO_OVERRULE, UNICODE
from depthprobe.questions.files import read_table
from depthprobe.questions.gold import answers_by_row, splits_at_semicolons
from depthprobe.questions.number_formats import FormattedCell
from depthprobe.questions.question import Question
from depthprobe.questions.roles import (
    ANSWER_OPTION,
    FLAGS,
    QUESTION_COLUMNS,
    QUESTION_OPTION,
    Roles,
    assign_roles,
)
from depthprobe.questions.table import CellError, Column, Header, Table

_OPTIONAL_COLUMNS = {
    "subject": ("subject", "subj"),
    "property": ("property", "prop"),
    "popularity": ("popularity", "s_pop"),
}
_ROLE_NAMES = {
    "question": "questions",
    "answers": "gold answers",
    "options": "the options' text",
    "model_answer": "the model's answers",
    "correct": "their labels",
    "subject": "subjects",
    "property": "properties",
    "popularity": "popularity",
}


@dataclass(frozen=True)
class QuestionFile:
    """A file's questions, one for each row, and how it was understood.

    `used` gives each role's columns as the file spells them. Parquet and xlsx have no `encoding`.
    """

    questions: list[Question]
    encoding: str | None
    used: dict[str, tuple[str, ...]]
    ignored: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def describe(self) -> list[str]:
        """Sentences that let the file's owner check the reading."""
        rows = f"{len(self.questions):,} row{'' if len(self.questions) == 1 else 's'}"
        roles = (f"{_ROLE_NAMES[role]} from {_quoted(names)}" for role, names in self.used.items())
        return [
            f"Read {rows} as {self.encoding}." if self.encoding else f"Read {rows}.",
            f"Columns used: {'; '.join(roles)}.",
            *([f"Columns ignored: {_quoted(self.ignored)}."] if self.ignored else []),
            *self.notes,
        ]


def read_question_file(
    path: str | os.PathLike[str],
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    encoding: str | None = None,
) -> list[Question]:
    """The file's questions as they were understood, one for each row.

    The options overrule the columns' names and the detected encoding. Raises `DepthprobeError`
    for a file that is faulty or could be meant in two ways.
    """
    return open_question_file(
        path, question_column=question_column, answer_column=answer_column, encoding=encoding
    ).questions


def open_question_file(
    path: str | os.PathLike[str],
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    encoding: str | None = None,
) -> QuestionFile:
    """As `read_question_file`, with the columns and the encoding that were used."""
    table, found = read_table(Path(path).expanduser(), question_header(question_column), encoding)
    return understand(table, question_column, answer_column, found, is_detected=encoding is None)


def question_header(question_column: str | None) -> Header:
    if question_column is None:
        return Header(
            QUESTION_COLUMNS, message(f"Name the questions' column with {QUESTION_OPTION}.")
        )
    names = [question_column, question_column.split(".")[0]]
    return Header(names if names[1] else names[:1], message(f"Check {QUESTION_OPTION}."))


def understand(
    table: Table,
    question_column: str | None,
    answer_column: str | None,
    encoding: str | None,
    *,
    is_detected: bool,
) -> QuestionFile:
    roles = assign_roles(table, question_column, answer_column)
    written = answers_by_row(table, roles.answers)
    answers = roles.options.resolved(written) if roles.options else written
    used = {
        "question": roles.question,
        "answers": roles.answers,
        "options": roles.options.columns if roles.options and answers != written else [],
        "model_answer": roles.model_answer,
        "correct": roles.correct,
        **{role: table.named(*names) for role, names in _OPTIONAL_COLUMNS.items()},
    }
    questions = _questions(table, used, answers)
    _check_rows(table, questions)
    notes = message(_notes(roles, answers))
    if encoding and is_detected and encoding.lower() not in UNICODE:
        notes.insert(0, message(_encoding_note(questions)))
    names = {role: tuple(c.name for c in columns) for role, columns in used.items() if columns}
    return QuestionFile(questions, encoding, names, _ignored(table, used), tuple(notes))


def _questions(
    table: Table, used: dict[str, list[Column]], answers: list[tuple[str, ...]]
) -> list[Question]:
    texts, subjects, properties = (
        table.first_texts(used[role]) for role in ("question", "subject", "property")
    )
    absent: list[Any] = [None] * len(table)
    popularity = table.read(table.first_texts(_unformatted(used["popularity"])), _popularity)
    said = table.first_texts(used["model_answer"]) if used["model_answer"] else absent
    flags = table.first_texts(_unformatted(used["correct"]))
    labels = table.read(flags, _label) if used["correct"] else absent
    # A workbook stores a repeated text once, so its size is no bound.
    strings = chain(texts, subjects, properties, filter(None, said), chain.from_iterable(answers))
    limits.check_size(table.source, sum(map(len, strings)))
    rows = zip(texts, answers, subjects, properties, popularity, said, labels, strict=True)
    return [
        Question(text, gold, subject or None, relation or None, *rest)
        for text, gold, subject, relation, *rest in rows
    ]


def _check_rows(table: Table, questions: list[Question]) -> None:
    first_rows: dict[str, int] = {}
    for at, row in enumerate(questions):
        if not row.question:
            raise table.error(at, "it has no question.")
        if not row.answers and row.correct is None:
            raise table.error(at, "it has no answer.")
        if row.answers == ("<unk>",):
            raise table.error(
                at, "its answer is <unk>, as in TriviaQA's test split. Use validation."
            )
        if row.model_answer is not None:
            first = first_rows.setdefault(row.question, at)
            if questions[first].given_answer() != row.given_answer():
                raise table.error(
                    at,
                    f"it repeats the question of {table.unit} {table.numbers[first]} with another "
                    "model answer or label. Keep one of them.",
                )


def _label(text: str) -> bool:
    if not text:
        raise CellError("its 'correct' is blank. Label every row, or rename the column.")
    if (label := FLAGS.get(text.casefold())) is None:
        raise CellError(
            f"its 'correct' is {text!r:.40}. Write true or false, 1 or 0, yes or no, right or "
            f"wrong, or correct or incorrect. If it is a gold answer, give {ANSWER_OPTION}."
        )
    return label


def _unformatted(columns: list[Column]) -> list[Column]:
    """A count or a flag is the number that a cell holds, however the sheet rounds or groups it."""
    return [
        Column(c.name, [v.value if isinstance(v, FormattedCell) else v for v in c.cells])
        for c in columns
    ]


def _popularity(text: str) -> float | None:
    if not text:
        return None
    if text.isascii() and text.isdigit() and len(text) <= 30:
        return float(text)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise CellError(
            f"its popularity '{text}' is ambiguous. Leave out a thousands separator, or write a "
            f"decimal as {text}0."
        )
    if re.fullmatch(r"\d{1,3}(([., '])\d{3})(\2\d{3})*", text) and text[0] != "0":
        text = re.sub(r"\D", "", text)
    if not re.fullmatch(r"\+?\d{1,30}([.,]\d+)?([eE][+-]?\d{1,2})?", text):
        raise CellError(f"its popularity '{text:.40}' is not a plain number of 0 or more.")
    return float(text.replace(",", "."))


def _ignored(table: Table, used: dict[str, list[Column]]) -> tuple[str, ...]:
    taken = set(chain.from_iterable(used.values()))
    entered = {column.name.split(".")[0] for column in taken if column not in table.columns}
    return tuple(
        column.name or f"column {number}"
        for number, column in enumerate(table.columns, 1)
        if column not in taken and column.name not in entered and (column.name or column.is_filled)
    )


def _notes(roles: Roles, answers: list[tuple[str, ...]]) -> list[str]:
    notes = [f"'{column.name}' is ignored: {reason}." for column, reason in roles.reasons.items()]
    if split := [column.name for column in roles.answers if splits_at_semicolons(column)]:
        notes.append(f"Semicolons separate the answers in {_quoted(tuple(split))}.")
    elif whole := sum(len(row) == 1 and ";" in row[0] for row in answers):
        notes.append(
            f"A semicolon is part of the answer in {whole:,} of the rows. Write one | two for two."
        )
    return notes


def _encoding_note(questions: list[Question]) -> str:
    texts = (text for q in questions for text in (q.question, *q.answers, q.model_answer or ""))
    words = (word for text in texts if not text.isascii() for word in text.split())
    sample = next((f", and gives '{word:.30}'" for word in words if not word.isascii()), "")
    return f"The encoding was detected{sample}. If that is wrong, set {HOW_TO_OVERRULE}."


def _quoted(names: tuple[str, ...]) -> str:
    return ", ".join(f"'{name}'" for name in names)
