"""Which column holds what. A file that could be meant in two ways is refused, with the option."""

import re
from dataclasses import dataclass

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions.choices import (
    Options,
    answers_as_options,
    holds_letters,
    named_options,
    options_between,
)
from depthprobe.questions.gold import answers_by_row
from depthprobe.questions.naming import ANSWER_OPTION, named_by, refusal
from depthprobe.questions.table import Column, Table, is_filled
from depthprobe.questions.wording import Wording, check_is_whole, find_wording
from depthprobe.settings import ReadOptions

FLAGS = dict.fromkeys(("true", "t", "1", "1.0", "yes", "y", "right", "correct"), True)
FLAGS |= dict.fromkeys(("false", "f", "0", "0.0", "no", "n", "wrong", "incorrect"), False)
# Also those that are not accepted, which must be refused and not taken for gold answers.
_LIKE_A_FLAG = re.compile(
    "|".join(map(re.escape, FLAGS))
    + r"|[x\W]|0\.\d+|ok|pass|fail|wahr|falsch|vrai|faux|verdadero|falso"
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


@dataclass(frozen=True)
class Roles:
    wording: Wording
    answers: list[Column]
    options: Options | None
    model_answer: list[Column]
    correct: list[Column]
    reasons: dict[Column, str]  # for ignoring a column that seems to have a role


def assign_roles(table: Table, given: ReadOptions, *, needs_gold: bool) -> Roles:
    gold = named_by(table, given.answer_column, ANSWER_OPTION)
    said = named_by(table, given.model_answer_column, message("--model-answer-column"))
    labels = named_by(table, given.label_column, message("--label-column"))
    wording = find_wording(table, given, gold + said + labels)
    free = [c for c in table.columns if c not in wording.columns + gold + said + labels]
    said = said or [column for column in free if column.key in ("model_answer", "modelanswer")]
    if labels and not said:
        raise refusal(table, "labels need the answers that they judge. Give --model-answer-column.")
    filled = [column for column in free if column.is_filled]
    options = named_options(table, filled)
    if given.no_header and gold:
        options = options_between(table, wording.columns[-1], gold[0])
    offered = options or answers_as_options(table, filled)
    if gold:
        options = offered
    else:
        gold, is_key = _answer_columns(table, filled, options, offered, said)
        options = offered if is_key else options
    reasons: dict[Column, str] = {}
    if not labels:
        correct = [column for column in free if column.key == "correct" and column not in gold]
        if correct and not said and _holds_flags(correct[0]):
            reasons[correct[0]] = message(
                "it labels a model's answers, and there is no 'model_answer' column"
            )
        labels = correct if correct and said and not _picks(table, correct[0], options) else []
    if needs_gold:
        _check_gold(table, gold, labels, options)
    check_is_whole(
        table, wording, given, gold, [c for c in filled if c not in gold + said + labels]
    )
    return Roles(wording, gold, options, said, labels, reasons)


def _picks(table: Table, column: Column, options: Options | None) -> bool:
    return bool(options and not _all_flags(table, column) and options.are_picked_by(column))


def _check_gold(
    table: Table, gold: list[Column], labels: list[Column], options: Options | None
) -> None:
    if not gold and not labels:
        raise refusal(table, f"it has no answer column. Name one with {ANSWER_OPTION}.")
    if gold and not options and _KEY.fullmatch(gold[0].key) and holds_letters(gold[0]):
        raise refusal(
            table,
            f"'{gold[0].name}' holds letters, and no column has their options. Call that one "
            f"'choices', or name the answers' text with {ANSWER_OPTION}.",
        )


def _answer_columns(
    table: Table,
    free: list[Column],
    named: Options | None,
    offered: Options | None,
    said: list[Column],
) -> tuple[list[Column], bool]:
    """The gold columns, and whether they pick one of `offered`. `said` has a model's answers."""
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
        if key := _key_column(table, free, offered, keys, rest, bool(said)):
            return [key], True
        if rest and offered.columns[0].key == "possible_answers":
            _check_same_answers(table, rest[0], offered.columns[0])
    gold = [column for column in free if column in unmarked + aliases]
    if not gold and not table.named("b"):
        gold = [column for column in free if column.key == "a"]
    correct = next((column for column in free if column.key == "correct"), None)
    if correct and not gold:
        return _gold_under_correct(table, correct, said), False
    if correct and not (said or named or _holds_flags(correct)):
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


def _gold_under_correct(table: Table, correct: Column, said: list[Column]) -> list[Column]:
    """`correct` in a file with no other answer column: gold answers, or nothing if it has flags."""
    flags = {str(cell).strip().casefold() for cell in correct.cells}
    has_label = said and flags & {"true", "false", "right", "wrong", "correct", "incorrect"}
    if not has_label and not _holds_flags(correct):
        return [correct]
    if not said:
        raise refusal(
            table,
            f"it has no answer column. '{correct.name}' holds flags, which need a 'model_answer' "
            f"column. If they are the gold answers, name it with {ANSWER_OPTION}.",
        )
    replies = [str(cell).strip().casefold().rstrip(".") for cell in said[0].cells]
    for words in ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"0", "1"}):
        if flags <= words and 2 * sum(reply in words for reply in replies) > len(replies):
            raise refusal(
                table,
                f"'{correct.name}' may hold gold answers or labels, as the model answers in the "
                f"same words. Name it with {ANSWER_OPTION}, or with --label-column.",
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
    return refusal(
        table,
        f"the gold answers may be in '{one.name}' or in '{other.name}'. Name the column with "
        f"{ANSWER_OPTION}, or rename the other.",
    )
