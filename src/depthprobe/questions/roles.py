"""Which column holds what. A file that could be meant in two ways is refused, with the option."""

import re
from dataclasses import dataclass
from typing import Any

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions.choices import Options, answers_as_options, named_options
from depthprobe.questions.gold import answers_by_row
from depthprobe.questions.table import Column, Table, column_key, is_filled

QUESTION_COLUMNS = ("question", "questions", "question_text", "query", "prompt", "q")
QUESTION_OPTION = message("--question-column (`question_column` in params.yaml)")
ANSWER_OPTION = message("--answer-column (`answer_column` in params.yaml)")
FLAGS = dict.fromkeys(("true", "1", "1.0", "yes", "right", "correct"), True) | dict.fromkeys(
    ("false", "0", "0.0", "no", "wrong", "incorrect"), False
)
# Also those that are not accepted, which must be refused and not taken for gold answers.
_LIKE_A_FLAG = re.compile(
    "|".join(map(re.escape, FLAGS))
    + r"|[yntfx\W]|0\.\d+|ok|pass|fail|wahr|falsch|vrai|faux|verdadero|falso"
)
_ANSWER = r"(answers?|answer_s)(_?\d+)?"
_MARKED_RIGHT = re.compile(rf"(gold|golden|correct|expected)_?{_ANSWER}|gold")
_ALIASES = re.compile(rf"accepted_?{_ANSWER}|aliases")
_UNMARKED = re.compile(rf"(possible_?)?{_ANSWER}")
_KEY = re.compile(
    r"(correct|right|true|answer)_?(option|choice|letter|index|idx|key)|(right|true)_?answer"
    r"|correct_?(answer_?)?(index|idx|number|no|letter)"
)
_PERHAPS_A_KEY = ("key", "label", "solution", "target", "right", "best_answer")
_PART_OF_A_QUESTION = re.compile(
    r"(^|_)(question|prompt|sentence|text|context|passage|statement|problem|stem|input)$"
)
_SERIAL = re.compile(r"((question|item|no\.?) )?#?[a-z_.-]*+\d[\w.)-]*", re.I | re.ASCII)
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Roles:
    question: list[Column]
    answers: list[Column]
    options: Options | None
    model_answer: list[Column]
    correct: list[Column]
    reasons: dict[Column, str]  # for ignoring a column that seems to have a role


def assign_roles(table: Table, question_column: str | None, answer_column: str | None) -> Roles:
    chosen = [] if answer_column is None else _chosen(table, answer_column, ANSWER_OPTION)
    if question_column is None:
        question = _question_columns(table, chosen)
    else:
        question = _chosen(table, question_column, QUESTION_OPTION)
    free = [column for column in table.columns if column not in question + chosen]
    model_answer = [column for column in free if column.key in ("model_answer", "modelanswer")]
    correct = [column for column in free if column.key == "correct"]
    filled = [column for column in free if column.is_filled]
    options = named_options(table, filled)
    offered = options or answers_as_options(table, filled)
    if chosen:
        answers, options = chosen, offered
    else:
        answers, is_key = _answer_columns(table, filled, options, offered, bool(model_answer))
        options = offered if is_key else options
    reasons = {}
    correct = [column for column in correct if column not in answers]
    if correct and not model_answer:
        if _holds_flags(correct[0]):
            reasons[correct[0]] = message(
                "it labels a model's answers, and there is no 'model_answer' column"
            )
        correct = []
    elif (
        correct
        and options
        and not _all_flags(table, correct[0])
        and options.are_picked_by(correct[0])
    ):
        correct = []
    if not answers and not correct:
        raise _refusal(table, f"it has no answer column. Name one with {ANSWER_OPTION}.")
    if question_column is None:
        unused = [column for column in filled if column not in answers + model_answer + correct]
        _check_is_the_question(table, question, unused)
    return Roles(question, answers, options, model_answer, correct, reasons)


def _refusal(table: Table, cause: str) -> DepthprobeError:
    names = ", ".join(column.name for column in table.columns if column.name)
    return DepthprobeError(f"{table.source}: {cause}", f"Its columns: {names:.300}.")


def _chosen(table: Table, name: str, option: str) -> list[Column]:
    """By its exact spelling, in any case, or as a path such as `question.stem` into objects."""
    exact = [column for column in table.columns if column.name == name]
    if columns := exact or table.named(column_key(name) or name):
        return columns
    outer, *path = name.split(".")
    for column in table.named(column_key(outer)):
        if (inner := Column(name, [_inside(cell, path) for cell in column.cells])).is_filled:
            return [inner]
    raise _refusal(table, f"it has no column '{name}', which {option} names.")


def _inside(cell: Any, path: list[str]) -> Any:
    for key in path:
        cell = cell.get(key) if isinstance(cell, dict) else None
    return cell


def _question_columns(table: Table, taken: list[Column]) -> list[Column]:
    """The best-named one. Another joins it if they never differ, as in files that were joined."""
    named = [column for column in table.named(*QUESTION_COLUMNS) if column not in taken]
    if not named:
        raise _refusal(table, f"it has no question column. Name one with {QUESTION_OPTION}.")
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


def _check_is_the_question(table: Table, question: list[Column], unused: list[Column]) -> None:
    texts, name = table.first_texts(question), question[0].name
    are_serials = all(_SERIAL.fullmatch(text) for text in texts if text)
    distinct = len(set(texts))
    for other in unused:
        if are_serials and _holds_prose(other, words=2):
            cause = f"'{name}' holds numbers or codes, and '{other.name}' may hold the questions"
        elif not _holds_prose(other, words=3):
            continue
        elif question[0].key == "q" and _PART_OF_A_QUESTION.search(other.key):
            cause = f"the questions may be in '{name}', in '{other.name}' or in both"
        elif 3 * distinct <= 2 * len(texts) and _tells_apart(other, texts):
            cause = f"many rows share their '{name}' and differ in '{other.name}', and would merge"
        else:
            continue
        raise _refusal(
            table, f"{cause}. Name a column that holds the whole question with {QUESTION_OPTION}."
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


def _tells_apart(column: Column, questions: list[str]) -> bool:
    pairs = set(zip(questions, map(str, column.cells), strict=True))
    return 2 * len(pairs) >= 3 * len(set(questions))


def _answer_columns(
    table: Table, free: list[Column], named: Options | None, offered: Options | None, answered: bool
) -> tuple[list[Column], bool]:
    """The gold columns, and whether they pick one of `offered`. `answered`: by a model."""
    marked, aliases, unmarked, keys = (
        [column for column in free if pattern.fullmatch(column.key)]
        for pattern in (_MARKED_RIGHT, _ALIASES, _UNMARKED, _KEY)
    )
    if marked:  # so the unmarked ones are options, or a model's answers
        if unmarked and not offered and _holds_flags(marked[0]) and not _holds_flags(unmarked[0]):
            raise _either(table, unmarked[0], marked[0])
        return [column for column in free if column in marked + aliases], True
    rest = [column for column in unmarked if not offered or column not in offered.columns]
    if offered and not (named and rest):
        if key := _key_column(table, free, offered, keys, rest, answered):
            return [key], True
        if rest and offered.columns[0].key == "possible_answers":
            _check_same_answers(table, rest[0], offered.columns[0])
    gold = [column for column in free if column in unmarked + aliases]
    if not gold and not table.named("b"):
        gold = [column for column in free if column.key == "a"]
    correct = next((column for column in free if column.key == "correct"), None)
    if correct and not gold:
        return _gold_under_correct(table, correct, answered), False
    if correct and not (answered or named or _holds_flags(correct)):
        _check_same_answers(table, gold[0], correct)
    return gold, False


def _key_column(
    table: Table,
    free: list[Column],
    options: Options,
    keys: list[Column],
    answers: list[Column],
    answered: bool,
) -> Column | None:
    """The column that says which of `options` is right."""
    if keys:
        return keys[0]
    is_list = len(options.columns) == 1
    for column in free:
        if column.key == "correct":
            if _is_key(table, column, options):
                return column
            if not answered and _holds_flags(column) and options.are_picked_by(column):
                if is_list or "0" in table.texts(column):  # a place in a list, or a flag
                    raise _either(table, options.columns[0], column)
                return column
        elif is_list:
            continue
        elif column in answers and options.are_picked_by(column):
            return column
        elif column.key in _PERHAPS_A_KEY and options.are_picked_by(column):
            raise _either(table, options.columns[0], column)
    return None


def _is_key(table: Table, correct: Column, options: Options) -> bool:
    """A column of flags is no key, unless the options are themselves "true" and "false"."""
    if not options.are_picked_by(correct):
        return False
    return not _all_flags(table, correct) or not any(map(str.isdigit, table.texts(correct)))


def _all_flags(table: Table, column: Column) -> bool:
    return all(text.casefold() in FLAGS for text in table.texts(column) if text)


def _gold_under_correct(table: Table, correct: Column, answered: bool) -> list[Column]:
    """`correct` in a file with no other answer column: gold answers, or nothing if it has flags."""
    flags = {str(cell).strip().casefold() for cell in correct.cells}
    has_label = answered and flags & {"true", "false", "right", "wrong", "correct", "incorrect"}
    if not has_label and not _holds_flags(correct):
        return [correct]
    if not answered:
        raise _refusal(
            table,
            f"it has no answer column. '{correct.name}' holds flags, which need a 'model_answer' "
            f"column. If they are the gold answers, name it with {ANSWER_OPTION}.",
        )
    said = table.first_texts(table.named("model_answer", "modelanswer"))
    for words in ({"yes", "no"}, {"true", "false"}, {"0", "1"}):
        if flags <= words and 2 * sum(s.casefold().rstrip(".") in words for s in said) > len(said):
            raise _refusal(
                table,
                f"'{correct.name}' may hold gold answers or labels, as the model answers in the "
                f"same words. Name it with {ANSWER_OPTION}, or write labels as right and wrong.",
            )
    return []


def _holds_flags(column: Column) -> bool:
    """At least half, so that a mistyped label does not turn the column into answers."""
    cells = [cell for cell in column.cells if is_filled(cell)]
    flags = sum(bool(_LIKE_A_FLAG.fullmatch(str(cell).strip().casefold())) for cell in cells)
    return 2 * flags >= len(cells) > 0


def _check_same_answers(table: Table, one: Column, other: Column) -> None:
    if answers_by_row(table, [one]) != answers_by_row(table, [other]):
        raise _either(table, one, other)


def _either(table: Table, one: Column, other: Column) -> DepthprobeError:
    return _refusal(
        table,
        f"the gold answers may be in '{one.name}' or in '{other.name}'. Name the column with "
        f"{ANSWER_OPTION}, or rename the other.",
    )
