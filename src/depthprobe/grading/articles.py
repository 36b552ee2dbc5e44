"""An "a" that is more than an article: the letter of "A major", or the number of "a week"."""

import re

from depthprobe.grading.spelling import FUNCTION_WORDS, Word, Words, is_number, same

_ARTICLES = ("a", "an")
_LETTER = re.compile("[a-z]|[a-g][#b]")  # a note may be sharp or flat
# A letter after one of these, or a capital before one of the others, says which one is meant.
_LETTERED = frozenset(
    """
    appendix block category class grade group hepatitis influenza model option plan section serie
    series type vitamin
    """.split()  # noqa: SIM905
)
_AFTER_A_LETTER = frozenset({"major", "minor", "positive", "negative", "level", "levels"})
_NAMED_BY_A_LETTER = frozenset({"blood", "chord", "key", "scale", "triad"})
_SEVERAL = frozenset(
    {"few", "several", "many", "multiple", "couple", "dozens", "hundreds", "thousands", "millions"}
)
_FRACTIONS = frozenset({"half", "quarter"})
_NO_WORD = Word("", False, ".")


def has_another_letter(said: Words, gold: Words) -> bool:
    """Whether the answer lacks a letter that the gold needs, or puts another in its place."""
    own = {word.text for word in gold}
    for at, word in enumerate(gold):
        if not _is_one_letter(word) or _has_letter(said, gold, at):
            continue
        if _is_label(gold, at):
            return True
        for place, other in enumerate(said):
            is_letter = _is_one_letter(other) and (other.capital or other.text != "a")
            if is_letter and other.text not in own and _precede_alike(said, place, gold, at):
                return True
    return False


def is_its_letter(short: Words, long: Words) -> bool:
    """Whether `short` is just the letter by which `long` names a kind: "A", of "type A blood"."""
    texts = [word.text for word in short]
    for at, word in enumerate(long):
        kind = _at(long, at - 1).text
        if kind in _LETTERED and _is_label(long, at) and texts in ([word.text], [kind, word.text]):
            return True
    return False


def has_another_count(said: Words, gold: Words) -> bool:
    """Whether the gold has one of a thing, and the answer always some other amount of it."""
    for at, word in enumerate(gold[:-1]):
        if word.text in _ARTICLES:
            noun = gold[at + 1].text
            places = [place for place, other in enumerate(said) if same(other.text, noun)]
            amounts = [_amount(said, place, noun) for place in places]
            if amounts and all(amounts) and _amount(gold, at + 1, noun) not in amounts:
                return True
    return False


def with_ones(said: Words, gold: Words) -> Words:
    """Returns the answer with "1 week" for "a week", if that is how the gold counts it."""
    counted = {_at(gold, at + 1).text for at, word in enumerate(gold) if word.text == "1"}
    words = list(said)
    for at, word in enumerate(said[:-1]):
        noun = said[at + 1].text
        if word.text in _ARTICLES and noun in counted and not _amount(said, at + 1, noun):
            words[at] = word._replace(text="1")
    return tuple(words)


def _at(words: Words, at: int) -> Word:
    return words[at] if 0 <= at < len(words) else _NO_WORD


def _is_one_letter(word: Word) -> bool:
    return _LETTER.fullmatch(word.text) is not None


def _is_label(words: Words, at: int) -> bool:
    before, word, after = _at(words, at - 1), words[at], _at(words, at + 1)
    if not _is_one_letter(word):
        return False
    if before.text in _LETTERED and word.link in (" ", "-"):
        return True
    if not word.capital:
        return False
    if word.text != "a":
        return after.text in _AFTER_A_LETTER
    if after.link == "-":  # "A-list", but not "Rent-A-Car"
        return word.link != "-"
    if at > 0 and word.link == after.link == " " and not after.capital and after.text.isalpha():
        return True  # an article has a capital only in a title or at the start of a sentence
    noun = _at(words, at + 2)  # "A major earthquake" has an article
    describes = noun.link == " " and noun.text not in FUNCTION_WORDS | _NAMED_BY_A_LETTER
    return after.text in _AFTER_A_LETTER and not describes


def _has_letter(said: Words, gold: Words, at: int) -> bool:
    """Whether the answer has the gold's letter. An "a" elsewhere in it may be an article."""
    for place, word in enumerate(said):
        if word.text and same(word.text, gold[at].text):
            is_last = _at(said, place + 1).link != " "
            is_letter = word.text != "a" or is_last or _is_label(said, place)
            if is_letter or _precede_alike(said, place, gold, at):
                return True
    return False


def _precede_alike(said: Words, place: int, gold: Words, at: int) -> bool:
    ours, theirs = _at(said, place + 1).text, _at(gold, at + 1).text
    return bool(ours and theirs) and same(ours, theirs)


def _amount(words: Words, at: int, singular: str) -> str:
    """Returns the word that counts the noun at `at`, or "" if it is one or is not counted."""
    noun = words[at]
    if [word.text for word in words[at + 1 : at + 3]] == ["and", "1/2"]:
        return "3/2"
    if noun.link not in (" ", "-"):
        return ""
    start = at - 1
    if _at(words, start).text in _ARTICLES:  # only a fraction counts here: "half an hour"
        start -= 2 if _at(words, start - 1).text == "of" else 1
        share = _at(words, start).text
        return share if share in _FRACTIONS or (is_number(share) and "/" in share) else ""
    before = _at(words, start)
    is_plural = len(noun.text) > len(singular)
    is_between = before.text == "of" or before.text not in FUNCTION_WORDS
    if is_plural and is_between and not _is_amount(before.text):  # "3 long weeks"
        before = _at(words, start - 1)
    # In "the 2nd president" and "a 1965 Ford", the number describes one thing.
    describes = _at(words, start - 1).text in ("the", *_ARTICLES) and noun.link == " "
    if not _is_amount(before.text) or (describes and not is_plural):
        return ""
    return before.text


def _is_amount(word: str) -> bool:
    return word in _SEVERAL or (is_number(word) and word != "1")
