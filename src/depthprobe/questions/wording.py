"""Where a row's question is: in one column, or in several that a template joins."""

import re
from dataclasses import dataclass
from string import Formatter

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions.gold import answers_by_row
from depthprobe.questions.naming import QUESTION_OPTION, named_by, refusal
from depthprobe.questions.table import Column, Header, Table, cell_text, is_filled
from depthprobe.settings import ReadOptions

_COLUMNS = ("question", "questions", "question_text", "query", "prompt", "q")
_PASSAGES = ("passage", "story", "body", "premise")  # not "context": SQuAD's is left out
_PART_OF_A_QUESTION = re.compile(
    r"(^|_)(question|prompt|sentence|text|context|statement|problem|stem|input)$"
)
_SERIAL = re.compile(r"((question|item|no\.?) )?#?[a-z_.-]*+\d[\w.)-]*", re.I | re.ASCII)
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Wording:
    columns: list[Column]
    texts: list[str]


def question_header(given: ReadOptions) -> Header:
    named = [name for _, name in _parts(given.question_template) if name]
    named += [given.question_column] if given.question_column is not None else []
    fix = message(
        f"Name the questions' column with {QUESTION_OPTION}. If there is no header, give "
        "--no-header, and the columns by their numbers: --question-column 1 --answer-column 2."
    )
    outer = [name.split(".")[0] for name in named]
    return Header([*named, *filter(None, outer)] or _COLUMNS, fix, bool(given.no_header))


def find_wording(table: Table, given: ReadOptions, taken: list[Column]) -> Wording:
    if given.question_template is not None:
        return _by_template(table, given.question_template)
    columns = named_by(table, given.question_column, QUESTION_OPTION) or _by_name(table, taken)
    return Wording(columns, table.first_texts(columns))


def _parts(template: str | None) -> list[tuple[str, str | None]]:
    """Each stretch of text, with the name of the column that follows it."""
    if template is None:
        return []
    try:
        parts = list(Formatter().parse(template))
        if not any(name for _, name, *_ in parts) or any(p[1] == "" or p[2] or p[3] for p in parts):
            raise ValueError
    except ValueError:
        raise DepthprobeError(
            f"--question-template {template!r} must name columns in braces, as in "
            "'{passage} {question}'. Write {{ for a brace of its own."
        ) from None
    return [(text.replace("\\n", " "), name) for text, name, *_ in parts]


def _by_template(table: Table, template: str) -> Wording:
    stretches, used, asked = [], [], []
    for text, name in _parts(template):
        columns = named_by(table, name, message("--question-template"))
        stretches += [[text] * len(table), table.first_texts(columns)]
        used += columns
        if columns and columns[0].key in _COLUMNS:
            asked = stretches[-1]
    # A passage may be blank, but it is no question by itself.
    asked = asked or list(map("".join, zip(*stretches[1::2], strict=True)))
    rows = zip(asked, zip(*stretches, strict=True), strict=True)
    return Wording(used, table.read((own and "".join(row) for own, row in rows), cell_text, ""))


def _by_name(table: Table, taken: list[Column]) -> list[Column]:
    """The best-named one. Another joins it if they never differ, as in files that were joined."""
    named = [column for column in table.named(*_COLUMNS) if column not in taken]
    if not named:
        raise refusal(table, f"it has no question column. Name one with {QUESTION_OPTION}.")
    first, *others = [column for column in named if column.is_filled] or named
    return [first] + [
        other
        for other in others
        if other.key == first.key
        or not any(
            ours != theirs and is_filled(ours) and is_filled(theirs)
            for ours, theirs in zip(first.cells, other.cells, strict=True)
        )
    ]


def check_is_whole(
    table: Table, wording: Wording, given: ReadOptions, gold: list[Column], unused: list[Column]
) -> None:
    """Refuses a table whose questions may be elsewhere, or partly so, unless an option chose."""
    if given.question_column is not None or given.question_template is not None:
        return
    own = wording.columns[0]
    are_serials = all(_SERIAL.fullmatch(text) for text in wording.texts if text)
    for other in unused:
        if are_serials and _holds_prose(other, words=2):
            cause = (
                f"'{own.name}' holds numbers or codes, and '{other.name}' may hold the questions"
            )
        elif not _holds_prose(other, words=3) or other.key.endswith("title"):  # as PopQA's are
            continue
        elif _tells_apart(table, other, wording.texts, gold):
            cause = (
                f"rows that share their '{own.name}' differ in '{other.name}' and in their "
                "answers, and would merge"
            )
        elif other.key in _PASSAGES or (own.key == "q" and _PART_OF_A_QUESTION.search(other.key)):
            cause = f"the questions may be in '{own.name}', in '{other.name}' or in both"
        else:
            continue
        raise refusal(
            table,
            f"{cause}. Join them with --question-template '{{{other.name}}} {{{own.name}}}', or "
            f"name the one that holds the whole question with {QUESTION_OPTION}.",
        )


def _holds_prose(column: Column, words: int) -> bool:
    """Chinese, Japanese and Thai have no spaces, so there a long cell counts."""
    cells = [cell for cell in column.cells[:_SAMPLE_ROWS] if is_filled(cell)]
    prose = sum(
        len(cell.split()) >= words or len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", cell)) > words
        for cell in cells
        if isinstance(cell, str) and not cell.startswith(("[", "{"))
    )
    return 2 * prose > len(cells)


def _tells_apart(table: Table, other: Column, questions: list[str], gold: list[Column]) -> bool:
    if len(set(questions)) == len(questions):
        return False
    first: dict[str, tuple[object, tuple[str, ...]]] = {}
    for question, cell, answers in zip(
        questions, other.cells, answers_by_row(table, gold), strict=True
    ):
        their_cell, theirs = first.setdefault(question, (cell, answers))
        if question and cell != their_cell and set(answers).isdisjoint(theirs):
            return True
    return False
