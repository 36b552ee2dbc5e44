"""Refuses a file that could be meant in two ways, and names the option that settles it."""

import re

from depthprobe.questions.cells import LABELS, is_filled
from depthprobe.questions.choices import Gold, option_columns
from depthprobe.questions.roles import KEY, MARKED_RIGHT, QUESTION_NAMES, UNMARKED, Roles
from depthprobe.questions.table import Column, Table, key_of
from depthprobe.settings import ReadOptions

# Beside one of these, a column `answer` may hold a system's own answers, or a list of options.
_LIKE_GOLD = re.compile(
    r".*truths?|.*groundtruth.*|(gt|ref|reference|ideal|target|label|solution|key)s?"
    r"|(gold|golden|correct|expected|right|true|best|gt|ref|reference|ideal|target|actual|desired)"
    r"(answer|output|response|completion|result|value|label|text|standard)?s?"
    r"|(correct|right|true|answer|correctanswer)(option|choice|letter|key|index|idx|number|no)"
)
_LIKE_A_MODELS_ANSWER = re.compile(
    r"(model|llm|system|assistant|generated|predicted|pred|actual|candidate|filtered|raw|final)?"
    r"(answer|response|resp|output|prediction|pred|completion|generation|reply)(text|s)?\d*"
    r"|generated(text)?|predicted"
)
_PASSAGES = ("passage", "story", "body", "premise")  # SQuAD's `context` is left out on purpose
_PART_OF_A_QUESTION = ("sentence", "text", "context", "statement", "problem", "stem", "input")
# These say nothing of what is asked. PopQA's and TriviaQA's repeated questions differ in them.
_BOOKKEEPING = ("id", "uri", "url", "title", "source", "aliases", "obj", "type", "level")
_CODE = re.compile(r"((question|item|no\.?) )?#?[a-z_.-]*+\d[\w.)-]*", re.IGNORECASE | re.ASCII)


def check_model_answers(table: Table, roles: Roles, unused: list[Column], to_score: bool) -> None:
    """Labels and scores rate particular answers, and must not be tested on newly generated ones."""
    if roles["model_answer"]:
        return
    ratings = roles["correct"] + roles["scores"]
    if ratings:
        raise table.refusal(
            f"'{ratings[0].name}' rates a model's answers, and there is no 'model_answer' column. "
            "Give --model-answer-column."
        )
    for column in unused if to_score else []:
        if _LIKE_A_MODELS_ANSWER.fullmatch(column.key) and column not in option_columns(unused):
            raise table.refusal(
                f"'{column.name}' may hold a model's answers. To score them, give "
                f"--model-answer-column '{column.name}'. To have the model answer, remove it."
            )


def check_gold(table: Table, roles: Roles, unused: list[Column], given: ReadOptions) -> None:
    if roles["answers"] and given.answer_column is None:
        gold, rival = roles["answers"][0], _rival(roles["answers"], unused)
        if rival:
            raise table.refusal(
                f"the gold answers may be in '{gold.name}' or in '{rival.name}'. Name the column "
                "with --answer-column. If the other is a model's, give --model-answer-column too."
            )
    for gold in roles["answers"]:
        is_key = KEY.fullmatch(gold.key) and _words(gold) <= set("abcdefghij")
        if is_key and not option_columns(unused):
            raise table.refusal(
                f"'{gold.name}' holds letters, and no column has their options. Call that one "
                "'choices', or name the answers' text with --answer-column."
            )
    for column in roles["answers"] or roles["correct"]:
        is_named = given.answer_column or given.label_column
        if column.key == "correct" and not is_named and _has_two_roles(column, roles, unused):
            raise table.refusal(
                f"'{column.name}' may hold gold answers or labels. Name it with --answer-column, "
                "or with --label-column."
            )


def _has_two_roles(correct: Column, roles: Roles, unused: list[Column]) -> bool:
    """With no other gold, C may be a key or a label, and yes an answer or a label."""
    words, may_be_keys = _words(correct), _words(correct) <= set("abcdefghij123456789")
    if not roles["model_answer"]:
        return _has_flags(correct) and not may_be_keys
    replies = roles["model_answer"][0]
    has_same_words = _has_flags(replies) and not words.isdisjoint(_words(replies))
    return has_same_words or (may_be_keys and bool(option_columns(unused)))


def _rival(gold: list[Column], unused: list[Column]) -> Column | None:
    """Returns a column that may hold the gold answers in place of `gold`."""
    keys = {column.key for column in gold}
    if any(map(MARKED_RIGHT.fullmatch, keys)):
        # A column `correct answer` of yes and no may be a verdict on the column `answer`.
        is_verdict = _has_flags(gold[0]) and not option_columns(unused)
        is_doubtful = is_verdict or not any(map(_words, gold))
        rivals = [
            c for c in unused if is_doubtful and UNMARKED.fullmatch(c.key) and not _has_flags(c)
        ]
    elif keys & {"answer", "answers"} and keys & {"answer1", "possibleanswers"}:
        rivals = gold[1:]  # the one may be a key, and the others its options
    else:
        rivals = [column for column in unused if _LIKE_GOLD.fullmatch(column.key)]
    return next((other for other in rivals if len(gold) > 1 or other.cells != gold[0].cells), None)


def check_wording(table: Table, own: Column, unused: list[Column]) -> None:
    """Refuses a table whose questions may lie in another column, wholly or in part."""
    for other in unused:
        is_part = own.key == "q" and other.key.endswith(_PART_OF_A_QUESTION)
        if (is_part or other.key in _PASSAGES) and any(map(_is_wording, other.cells)):
            raise table.refusal(
                f"the questions may be in '{own.name}', in '{other.name}' or in both. Join them "
                f"with --question-template '{{{other.name}}} {{{own.name}}}', or name the one "
                "that holds the whole question with --question-column."
            )
    if unused and _words(own) and all(map(_CODE.fullmatch, _words(own))):
        raise table.refusal(
            f"'{own.name}' holds only numbers or codes. Name the column that holds the questions "
            "with --question-column."
        )


def check_merges(
    table: Table, roles: Roles, unused: list[Column], given: ReadOptions, gold: Gold
) -> None:
    """Refuses rows with one question and no common answer, if their other words differ too."""
    own, others = roles["question"][0], roles["subject"] + roles["property"]
    # To name a column that would be found anyway is to confirm that it holds the whole question.
    if key_of(given.question_column) not in QUESTION_NAMES:
        others += [column for column in unused if not column.key.endswith(_BOOKKEEPING)]
    first_rows: dict[str, int] = {}
    for at, text in enumerate(table.texts([own])):
        first = first_rows.setdefault(text, at) if text and gold[at] else at
        if first == at or not set(gold[at]).isdisjoint(gold[first]):
            continue
        for other in others:
            pair = other.cells[first], other.cells[at]
            if pair[0] != pair[1] and any(map(_is_wording, pair)):
                raise table.refusal(
                    f"rows that share their '{own.name}' differ in '{other.name}' and in their "
                    "answers, and would merge. Join the two with --question-template "
                    f"'{{{other.name}}} {{{own.name}}}', name another with --question-column, or "
                    f"let the rows merge with --question-template '{{{own.name}}}'."
                )


def _is_wording(cell: object) -> bool:
    return isinstance(cell, str) and is_filled(cell) and not _CODE.fullmatch(cell.strip())


def _words(column: Column) -> set[str]:
    return {str(cell).strip(" .").casefold() for cell in column.cells if is_filled(cell)}


def _has_flags(column: Column) -> bool:
    flags = sum(str(cell).strip(" .").casefold() in LABELS for cell in column.cells)
    return 2 * flags > sum(map(is_filled, column.cells))
