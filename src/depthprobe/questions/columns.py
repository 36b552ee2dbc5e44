"""From a table to questions. One reading serves users' files and the four benchmarks' layouts."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from depthprobe.errors import message
from depthprobe.questions import limits
from depthprobe.questions.encoding import HOW_TO_OVERRULE, UNICODE
from depthprobe.questions.files import Rows, read_table
from depthprobe.questions.gold import answers_by_row, splits_at_semicolons
from depthprobe.questions.naming import ANSWER_OPTION, named_by
from depthprobe.questions.number_formats import FormattedCell
from depthprobe.questions.question import Question
from depthprobe.questions.roles import FLAGS, Roles, assign_roles
from depthprobe.questions.table import CellError, Column, Table
from depthprobe.questions.wording import question_header
from depthprobe.settings import ReadOptions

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
    "scores": "detectors' scores",
}


@dataclass(frozen=True)
class QuestionFile:
    """A file's questions, one for each row, and how it was understood.

    `kept` gives each question's row of the `table`, since bad rows may be skipped. `used` gives
    each role's columns as the file spells them. Only a text file has an `encoding`.
    """

    questions: list[Question]
    scores: dict[str, list[float]]  # of a lab's own detectors, for each question
    table: Table
    kept: list[int]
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


def read_question_file(path: Rows, **options: Any) -> list[Question]:
    """The questions as they were understood, one for each row.

    `path` may also be a DataFrame or a `datasets.Dataset`. The `options` are those of
    `ReadOptions`. Raises `DepthprobeError` for rows that are faulty or could be meant in two ways.
    """
    return open_question_file(path, **options).questions


def open_question_file(
    rows: Rows, *, score_columns: Sequence[str] = (), to_score: bool = False, **options: Any
) -> QuestionFile:
    """Rows that are read `to_score` need no gold, and may give a question several answers."""
    given = ReadOptions.given(options)
    table, encoding = read_table(rows, question_header(given), given.encoding)
    return understand(table, given, encoding, score_columns, to_score=to_score)


def understand(
    table: Table,
    given: ReadOptions,
    encoding: str | None,
    score_columns: Sequence[str] = (),
    *,
    to_score: bool = False,
) -> QuestionFile:
    roles = assign_roles(table, given, needs_gold=not to_score)
    written = answers_by_row(table, roles.answers)
    answers = roles.options.resolved(written) if roles.options else written
    used = {
        "question": roles.wording.columns,
        "answers": roles.answers,
        "options": roles.options.columns if roles.options and answers != written else [],
        "model_answer": roles.model_answer,
        "correct": roles.correct,
        **{role: table.named(*names) for role, names in _OPTIONAL_COLUMNS.items()},
        "scores": [named_by(table, name, message("--score-column"))[0] for name in score_columns],
    }
    questions = _questions(table, used, roles.wording.texts, answers, to_score)
    scores = {
        column.name: table.read(_numbers(table, [column]), partial(_score, column.name), math.nan)
        for column in used["scores"]
    }
    _reject_bad_rows(table, questions, scores, to_score)
    kept = _kept_rows(table, given)
    questions = [questions[at] for at in kept]
    notes = message(_notes(table, roles, questions, to_score))
    if encoding and not given.encoding and encoding.lower() not in UNICODE:
        notes.insert(0, message(_encoding_note(questions)))
    names = {role: tuple(c.name for c in columns) for role, columns in used.items() if columns}
    scores = {name: [values[at] for at in kept] for name, values in scores.items()}
    ignored = _ignored(table, used)
    return QuestionFile(questions, scores, table, kept, encoding, names, ignored, tuple(notes))


def _questions(
    table: Table,
    used: dict[str, list[Column]],
    texts: list[str],
    answers: list[tuple[str, ...]],
    to_score: bool,
) -> list[Question]:
    subjects, properties = (table.first_texts(used[role]) for role in ("subject", "property"))
    said: list[Any] = [None] * len(table)
    labels: list[bool | None] = [None] * len(table)
    popularity = table.read(_numbers(table, used["popularity"]), _popularity, None)
    if used["model_answer"]:
        said = table.first_texts(list(map(_unwrapped, used["model_answer"])))
    if used["correct"]:
        label = partial(_label, used["correct"][0].name, may_be_blank=to_score)
        labels = table.read(_numbers(table, used["correct"]), label, None)
    # A workbook stores a repeated text once, so its size is no bound.
    strings = chain(texts, subjects, properties, filter(None, said), chain.from_iterable(answers))
    limits.check_size(table.source, sum(map(len, strings)))
    rows = zip(texts, answers, subjects, properties, popularity, said, labels, strict=True)
    return [
        Question(text, gold, subject or None, relation or None, *rest)
        for text, gold, subject, relation, *rest in rows
    ]


def _unwrapped(column: Column) -> Column:
    """lm-evaluation-harness logs an answer as a list of one."""

    def only(cell: Any) -> Any:
        return only(cell[0]) if isinstance(cell, list) and len(cell) == 1 else cell

    return Column(column.name, list(map(only, column.cells)))


def _reject_bad_rows(
    table: Table, questions: list[Question], scores: dict[str, list[float]], to_score: bool
) -> None:
    first_rows: dict[str, int] = {}
    for at, row in enumerate(questions):
        if not row.question:
            table.reject(at, CellError("it has no question."))
        elif to_score or at in table.faults:
            continue
        elif not row.answers and row.correct is None:
            table.reject(at, CellError("it has no answer."))
        elif row.answers == ("<unk>",):
            fault = CellError("its answer is <unk>, as in TriviaQA's test split. Use validation.")
            table.reject(at, fault)
        elif (first := first_rows.setdefault(row.question, at)) != at and (
            questions[first].given_answer() != row.given_answer()
            or any(values[first] != values[at] for values in scores.values())
        ):
            fault = CellError(
                f"it repeats the question of {table.unit} {table.numbers[first]} with another "
                "model answer, label or score. Keep one of them."
            )
            table.reject(at, fault)


def _kept_rows(table: Table, given: ReadOptions) -> list[int]:
    kept = [at for at in range(len(table)) if at not in table.faults]
    if not kept:
        raise table.first_fault("No other row can be read either." if len(table) > 1 else "")
    if table.faults and not given.skip_bad_rows:
        count = f"{len(table.faults):,} of the {len(table):,}"
        raise table.first_fault(f"--skip-bad-rows leaves out the bad rows, which are {count}.")
    return kept


def _label(name: str, text: str, *, may_be_blank: bool) -> bool | None:
    if not text and not may_be_blank:
        raise CellError(f"its '{name}' is blank. Label every row, or rename the column.")
    if text and text.casefold() not in FLAGS:
        raise CellError(
            f"its '{name}' is {text!r:.40}. Write true or false, 1 or 0, yes or no, right or "
            f"wrong, or correct or incorrect. If it is a gold answer, give {ANSWER_OPTION}."
        )
    return FLAGS.get(text.casefold())


def _score(name: str, text: str) -> float:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise CellError(f"its '{name}' is {text}, whose comma is ambiguous. Write a decimal point.")
    try:
        if not math.isnan(score := float(text.replace(",", ".").replace("\u2212", "-"))):
            return score
    except ValueError:
        pass
    raise CellError(f"its '{name}' is {text!r:.40}, which is not a number.")


def _numbers(table: Table, columns: list[Column]) -> list[str]:
    """A count or a flag is the number that a cell holds, however the sheet rounds or groups it."""
    unformatted = [
        Column(c.name, [v.value if isinstance(v, FormattedCell) else v for v in c.cells])
        for c in columns
    ]
    return table.first_texts(unformatted)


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


def _notes(table: Table, roles: Roles, questions: list[Question], to_score: bool) -> list[str]:
    notes = [f"'{column.name}' is ignored: {reason}." for column, reason in roles.reasons.items()]
    if table.faults:
        first = table.faults[at := min(table.faults)].without_content
        notes.append(
            f"Skipped {len(table.faults):,} of the {len(table):,} rows. The first is {table.unit} "
            f"{table.numbers[at]}: {first}"
        )
    answers, earlier = [row.answers for row in questions], dict[str, tuple[str, ...]]()
    differing = {
        row.question
        for row in questions
        if set(earlier.setdefault(row.question, row.answers)) != set(row.answers)
    }
    if differing and not to_score:
        notes.append(
            f"Rows disagree on the answer to {len(differing):,} of the questions, and any of their "
            "answers counts as right. If another column tells them apart, give --question-template."
        )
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
