"""From a table to questions. One reading serves users' files and the four benchmarks' layouts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from depthprobe.errors import message
from depthprobe.questions import ambiguity, cells, choices, limits
from depthprobe.questions.cells import CellError
from depthprobe.questions.encoding import HOW_TO_OVERRULE, UNICODE
from depthprobe.questions.files import Rows, read_table
from depthprobe.questions.gold import answer_reader
from depthprobe.questions.question import Question
from depthprobe.questions.roles import (
    QUESTION_NAMES,
    Roles,
    assign_roles,
    question_header,
    template_parts,
    unused_columns,
)
from depthprobe.questions.table import Column, Table
from depthprobe.settings import ReadOptions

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
        """Returns sentences that let the file's owner check the reading."""
        rows = f"{len(self.questions):,} row{'' if len(self.questions) == 1 else 's'}"
        roles = (f"{_ROLE_NAMES[role]} from {_quoted(names)}" for role, names in self.used.items())
        return [
            f"Read {rows} as {self.encoding}." if self.encoding else f"Read {rows}.",
            f"Columns used: {'; '.join(roles)}.",
            *([f"Columns ignored: {_quoted(self.ignored)}."] if self.ignored else []),
            *self.notes,
        ]


def read_question_file(path: Rows, **options: Any) -> list[Question]:
    """Returns the questions as they were understood, one for each row.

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
    roles = assign_roles(table, given, score_columns)
    unused = unused_columns(table.columns, roles)
    if not (roles["answers"] or roles["correct"] or to_score):
        raise table.refusal("it has no answer column. Name one with --answer-column.")
    ambiguity.check_model_answers(table, roles, unused, to_score)
    ambiguity.check_gold(table, roles, unused, given)
    # `score` needs no gold, so there a gold cell's fault is kept apart, and refuses no row.
    gold_table = replace(table, faults={}) if to_score else table
    gold, roles["options"] = _read_gold(gold_table, roles, unused, given)
    if given.question_template is None:
        ambiguity.check_merges(table, roles, unused, given, gold)
        if given.question_column is None:
            ambiguity.check_wording(table, roles["question"][0], unused)
    questions = _read_questions(table, roles, given, gold, to_score)
    scores = {c.name: table.read(partial(_score, c), math.nan) for c in roles["scores"]}
    if not to_score:
        _reject_repeats(table, questions, scores)

    kept = _kept_rows(table, given)
    questions = [questions[at] for at in kept]
    scores = {name: [values[at] for at in kept] for name, values in scores.items()}
    used = {role: tuple(c.name for c in roles[role]) for role in _ROLE_NAMES if roles[role]}
    notes = message(_notes(table, gold_table, questions, to_score))
    if encoding and not given.encoding and encoding.lower() not in UNICODE:
        notes.insert(0, message(_encoding_note(questions)))
    ignored = _ignored(table, used)
    return QuestionFile(questions, scores, table, kept, encoding, used, ignored, tuple(notes))


def _read_gold(
    table: Table, roles: Roles, unused: list[Column], given: ReadOptions
) -> tuple[choices.Gold, list[Column]]:
    """Returns each row's answers, and the options' columns if the answers were keys to them."""
    readers, count = list(map(answer_reader, roles["answers"])), 0

    def answers_at(at: int) -> tuple[str, ...]:
        nonlocal count
        answers = [answer for read in readers for answer in read(at)]
        count += len(answers)
        limits.check_count(table.source, count, limits.MAX_ANSWERS, "answers")
        if answers == ["<unk>"]:
            raise CellError("its answer is <unk>, as in TriviaQA's test split. Use validation.")
        return tuple(dict.fromkeys(answers))

    written: choices.Gold = table.read(answers_at, ())
    options = choices.option_columns(unused)
    if given.no_header and readers:
        options = choices.columns_between(table, roles["question"][-1], roles["answers"][0])
    gold = choices.resolve_keys(table, options, written) if options else written
    readable = [() if at in table.faults else answers for at, answers in enumerate(gold)]
    return readable, [] if gold == written else options


def _read_questions(
    table: Table, roles: Roles, given: ReadOptions, gold: choices.Gold, to_score: bool
) -> list[Question]:
    parts = [table.texts([column]) for column in roles["question"]]
    # A template's passage may be blank, but it is no question by itself.
    pairs = zip(roles["question"], parts, strict=True)
    asked = [texts for column, texts in pairs if column.key in QUESTION_NAMES] or parts
    stretches = template_parts(given) or [("", "question")]
    subjects, properties = table.texts(roles["subject"]), table.texts(roles["property"])
    popularity = table.texts(roles["popularity"], cells.number_text)
    model_answers = table.texts(roles["model_answer"], cells.model_answer_text)
    labels = table.texts(roles["correct"], cells.number_text)

    def question_at(at: int) -> Question:
        if not any(texts[at] for texts in asked):
            raise CellError(
                "it has no question.", "If another column has it, give --question-template."
            )
        if not (gold[at] or roles["correct"] or to_score):
            raise CellError("it has no answer.")
        fillings = (texts[at] for texts in parts)
        text = "".join(before + (next(fillings) if name else "") for before, name in stretches)
        has_label = labels[at] or (roles["correct"] and not to_score)
        return Question(
            question=cells.cell_text(text),
            answers=gold[at],
            subject=subjects[at] or None,
            property=properties[at] or None,
            popularity=cells.parse_popularity(popularity[at]) if popularity[at] else None,
            model_answer=model_answers[at] if roles["model_answer"] else None,
            correct=cells.parse_label(roles["correct"][0].name, labels[at]) if has_label else None,
        )

    return table.read(question_at, Question("", ()))


def _score(column: Column, at: int) -> float:
    return cells.parse_score(column.name, cells.number_text(column.cells[at]))


def _reject_repeats(table: Table, rows: list[Question], scores: dict[str, list[float]]) -> None:
    first_rows: dict[str, int] = {}
    for at, row in enumerate(rows):
        first = at if at in table.faults else first_rows.setdefault(row.question, at)
        if first == at:
            continue
        scores_differ = any(values[first] != values[at] for values in scores.values())
        if scores_differ or rows[first].given_answer() != row.given_answer():
            table.faults[at] = CellError(
                f"it repeats the question of {table.places[first]} with another model answer, "
                "label or score. Keep one of them."
            )


def _kept_rows(table: Table, given: ReadOptions) -> list[int]:
    kept = [at for at in range(len(table)) if at not in table.faults]
    if not kept:
        raise table.first_fault("No other row can be read either." if len(table) > 1 else "")
    if table.faults and not given.skip_bad_rows:
        count = f"{len(table.faults):,} of the {len(table):,}"
        raise table.first_fault(f"--skip-bad-rows leaves out the bad rows, which are {count}.")
    return kept


def _ignored(table: Table, used: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    names = {name for own in used.values() for name in own}
    nested = names - {column.name for column in table.columns}
    names |= {name.split(".")[0] for name in nested}
    ignored = []
    for number, column in enumerate(table.columns, 1):
        if column.name not in names and (column.name or any(column.cells)):
            ignored.append(column.name or f"column {number}")
    return tuple(ignored)


def _notes(table: Table, gold_table: Table, rows: list[Question], to_score: bool) -> list[str]:
    notes = []
    unread_gold = {at: fault for at, fault in gold_table.faults.items() if at not in table.faults}
    for what, faults in (("Skipped", table.faults), ("The gold cannot be read in", unread_gold)):
        if faults:
            first = f"{table.places[min(faults)]}: {faults[min(faults)].without_content}"
            notes.append(f"{what} {len(faults):,} of the {len(table):,} rows. The first is {first}")
    first_answers, disputed = dict[str, tuple[str, ...]](), set()
    for row in rows:
        if set(first_answers.setdefault(row.question, row.answers)) != set(row.answers):
            disputed.add(row.question)
    if disputed and not to_score:
        notes.append(
            f"Rows disagree on the answer to {len(disputed):,} of the questions, and any of their "
            "answers counts as right. If another column tells them apart, give --question-template."
        )
    unsplit = sum(len(row.answers) == 1 and ";" in row.answers[0] for row in rows)
    if unsplit:
        notes.append(
            f"A semicolon is part of the answer in {unsplit:,} of the rows. Write a | b for two."
        )
    return notes


def _encoding_note(questions: list[Question]) -> str:
    texts = (text for q in questions for text in (q.question, *q.answers, q.model_answer or ""))
    words = (word for text in texts if not text.isascii() for word in text.split())
    sample = next((f", and gives '{word:.30}'" for word in words if not word.isascii()), "")
    return f"The encoding was detected{sample}. If that is wrong, set {HOW_TO_OVERRULE}."


def _quoted(names: tuple[str, ...]) -> str:
    return ", ".join(f"'{name}'" for name in names)
