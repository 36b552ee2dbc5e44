"""Tells a bound from its number: ">5", "5+" and "at least 5" are not 5."""

from typing import NamedTuple

from depthprobe.grading.spelling import Words, is_number

_PHRASES_BEFORE = {
    ">": ("more than", "greater than", "higher than", "exceeds", "over", "above", "after"),
    "<": ("less than", "fewer than", "lower than", "under", "below", "before"),
    "≥": ("at least", "no less than", "no fewer than", "greater than or equal to"),
    "≤": ("at most", "up to", "no more than", "less than or equal to"),
    "than": ("than",),  # of any other comparison
}
_PHRASES_AFTER = {
    "≥": ("or more", "or greater", "or higher", "or older", "or over", "or above", "and up"),
    "≤": ("or less", "or fewer", "or lower", "or younger", "or under", "or below", "and under"),
}
_BEFORE = {phrase: sign for sign, phrases in _PHRASES_BEFORE.items() for phrase in phrases}
_AFTER = {phrase: sign for sign, phrases in _PHRASES_AFTER.items() for phrase in phrases}
_LONGEST_PHRASE = 5  # words
_SIGNS_BEFORE = ("<", ">", "≤", "≥", "≠", "±")
_SIGNS_AFTER = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "≠": "≠", "+": "≥"}  # "5 < x" is "x > 5"
# The "a" before one of these is a number, and can be bounded: "more than a week".
_MEASURES = frozenset(
    "second minute hour day week fortnight month year decade century inch foot meter mile".split()  # noqa: SIM905
)
# With one of these, the number is itself a limit, which "at least 18" gives as well as "18" does.
_LIMIT_WORDS = {
    "≥": {"minimum", "must", "need", "needed", "required"},
    "≤": {"maximum", "limit", "allowed", "permitted"},
}


class _Bound(NamedTuple):
    """`sign` is empty for a plain number. `phrase` has the places of the words that spell it."""

    sign: str
    phrase: range = range(0)


def without_other_bounds(said: Words, gold: Words, asked: Words) -> Words:
    """Returns the answer without the numbers that it bounds otherwise than the gold does."""
    wanted: dict[str, set[str]] = {}
    for at, bound in _bounds(gold).items():
        wanted.setdefault(gold[at].text, set()).add(bound.sign)
    others = set()
    for at, bound in _bounds(said).items():
        signs = wanted.get(said[at].text, {bound.sign})
        if bound.sign not in signs and not ("" in signs and _is_asked_for(bound, said, asked)):
            others.add(at)
    return tuple(word for at, word in enumerate(said) if at not in others)


def lacks_a_bound(said: Words, gold: Words) -> bool:
    """Whether the answer lacks a number that the gold bounds, as "x > 2" does for "2 < x < 5"."""
    given = {word.text for word in said}
    return any(bound.sign and gold[at].text not in given for at, bound in _bounds(gold).items())


def without_phrases(words: Words) -> Words:
    """Leaves out the words that spell a bound, so that "over 5" can match "more than 5"."""
    spelling = {at for bound in _bounds(words).values() for at in bound.phrase}
    return tuple(word for at, word in enumerate(words) if at not in spelling)


def _bounds(words: Words) -> dict[int, _Bound]:
    """Returns the bound of each number, by its place."""
    found = {}
    for at, word in enumerate(words):
        if is_number(word.text):
            found[at] = _bound(words, at)
        elif at and word.text in _MEASURES and words[at - 1].text in ("a", "an"):
            is_a_delay = _text(words[at - 2 : at - 1]) in ("before", "after")
            found[at] = _Bound("") if is_a_delay else _bound(words, at - 1)
    return found


def _bound(words: Words, at: int) -> _Bound:
    before = words[at].link.rstrip(" $£€({")[-1:]
    if before in _SIGNS_BEFORE:
        return _Bound(before)
    following = _text(words[at + 1 : at + 2])
    if words[at].after in _SIGNS_AFTER and not is_number(following):  # "5 > 4" gives 5 itself
        return _Bound(_SIGNS_AFTER[words[at].after])
    if following == "plus":
        return _Bound("≥", range(at + 1, at + 2))
    for start in range(max(at - _LONGEST_PHRASE, 0), at):
        if sign := _BEFORE.get(_text(words[start:at])):
            return _Bound(sign, range(start, at))
    for start in (at + 1, at + 2):  # a unit may come between: "5 years or more"
        if sign := _AFTER.get(_text(words[start : start + 2])):
            return _Bound(sign, range(start, start + 2))
    return _Bound("")


def _is_asked_for(bound: _Bound, said: Words, asked: Words) -> bool:
    """Whether it is spelt out, and either states a limit or repeats the question's words."""
    if not bound.phrase:
        return False
    if any(word.text in _LIMIT_WORDS.get(bound.sign, ()) for word in (*asked, *said)):
        return True
    question = {word.text for word in asked}
    return all(said[at].text in question for at in bound.phrase)


def _text(words: Words) -> str:
    return " ".join(word.text for word in words)
