"""Which column holds what. An option or a documented name decides it, and never the cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from string import Formatter

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions.choices import option_columns
from depthprobe.questions.header import Header
from depthprobe.questions.table import Column, Table
from depthprobe.settings import ReadOptions

QUESTION_NAMES = ("question", "questions", "questiontext", "query", "prompt", "q")
MARKED_RIGHT = re.compile(r"(gold|golden|correct|expected)answers?\d*|gold")
UNMARKED = re.compile(r"(possible)?answers?\d*")
KEY = re.compile(r"correct|(correct|right|answer)(option|choice|letter|key)")
_ALIASES = re.compile(r"acceptedanswers?\d*|aliases")
_MAX_FIELDS = 100
Roles = dict[str, list[Column]]


def question_header(given: ReadOptions) -> Header:
    names = [given.question_column] + [name for _, name in template_parts(given)]
    fix = message(
        "Name the questions' column, as in --question-column question.stem. With no header, give "
        "--no-header, and the columns by their numbers: --question-column 1 --answer-column 2."
    )
    return Header(list(filter(None, names)) or QUESTION_NAMES, fix, bool(given.no_header))


def template_parts(given: ReadOptions) -> list[tuple[str, str | None]]:
    """Returns each stretch of the template's text, with the name of the column that follows it."""
    if given.question_template is None:
        return []
    with suppress(ValueError):
        parts = list(Formatter().parse(given.question_template))
        is_plain = not any(name == "" or form or conversion for _, name, form, conversion in parts)
        if is_plain and any(name for _, name, _, _ in parts):
            return [(text.replace("\\n", " "), name) for text, name, _, _ in parts]
    raise DepthprobeError(
        f"--question-template {given.question_template!r} must name columns in braces, as in "
        "'{passage} {question}'. Write {{ for a brace of its own."
    )


def assign_roles(table: Table, given: ReadOptions, score_columns: Sequence[str]) -> Roles:
    templated = _named(table, "--question-template", *(name for _, name in template_parts(given)))
    roles = {
        "question": templated or _named(table, "--question-column", given.question_column),
        "answers": _named(table, "--answer-column", given.answer_column),
        "model_answer": _named(table, "--model-answer-column", given.model_answer_column),
        "correct": _named(table, "--label-column", given.label_column),
        "subject": table.find("subject", "subj"),
        "property": table.find("property", "prop"),
        "popularity": table.find("popularity", "s_pop"),
        "scores": _named(table, "--score-column", *score_columns),
    }

    def free() -> Table:
        return replace(table, columns=_free(table.columns, roles))

    roles["question"] = roles["question"] or free().find(*QUESTION_NAMES)
    if not roles["question"]:
        raise table.refusal("it has no question column. Name one with --question-column.")
    roles["model_answer"] = roles["model_answer"] or free().find("model_answer")
    if roles["model_answer"]:
        roles["correct"] = roles["correct"] or free().find("correct")
    roles["answers"] = roles["answers"] or _gold_columns(free(), roles)
    return roles


def unused_columns(columns: list[Column], roles: Roles) -> list[Column]:
    """Returns the columns without a role, and the fields that their first objects have."""
    taken, unused = [column.name for own in roles.values() for column in own], []
    for column in _free(columns, roles):
        if not any(name.startswith(f"{column.name}.") for name in taken):
            unused.append(column)
        first = next((cell for cell in column.cells if cell is not None), None)
        if isinstance(first, dict) and not option_columns([column]):
            fields = [column.part(str(name)) for name in islice(first, _MAX_FIELDS)]
            unused += unused_columns(fields, roles)
    return unused


def _free(columns: list[Column], roles: Roles) -> list[Column]:
    taken = {column.name for own in roles.values() for column in own}
    return [column for column in columns if column.name not in taken]


def _named(table: Table, option: str, *names: str | None) -> list[Column]:
    columns = []
    for name in filter(None, names):
        found = [column for column in table.columns if column.name == name]
        if len(found) != 1:
            found = table.find(name)
        if not found:
            raise table.refusal(f"it has no column '{name}', which {option} names.")
        columns += found
    return columns


def _gold_columns(free: Table, roles: Roles) -> list[Column]:
    for pattern in (MARKED_RIGHT, UNMARKED, _ALIASES):
        if any(pattern.fullmatch(column.key) for column in free.columns):
            return [
                c for c in free.columns if pattern.fullmatch(c.key) or _ALIASES.fullmatch(c.key)
            ]
    options = option_columns(unused_columns(free.columns, roles))
    abbreviated = [column for column in free.find("a") if column not in options]
    if abbreviated or not options:
        return abbreviated
    return [column for column in free.columns if KEY.fullmatch(column.key)][:1]
