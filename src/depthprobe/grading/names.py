"""Tells a name from another that holds it, or that it holds: Guinea, Guinea-Bissau, Bissau."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from depthprobe.grading.numerals import MONTHS
from depthprobe.grading.spelling import (
    FUNCTION_WORDS,
    Words,
    among,
    content,
    in_order,
    is_number,
    same,
)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These make another name of the word that follows: Virginia is not West Virginia.
_QUALIFIERS = _set(
    """north south east west northern southern eastern western central new equatorial united vice
    democratic"""
)
# These do so in a bare name, and in a sentence may only describe it: "the American Samoa".
_NATIONAL = _set(
    """american british french dutch spanish latin saudi little inner outer upper lower baja costa
    el hong las los nova puerto san santa sri"""
)
# These make another name of the word before: Mexico is not Mexico City.
_ENDINGS = _set("city republic town beach united")
# These say what kind of thing a name stands for, and name nothing by themselves.
KINDS = _ENDINGS | _set(
    """airport bay bridge canal cape castle cathedral channel church club coast college company
    corporation country county cup day desert district dynasty empire falls fc festival film forest
    game group gulf hall house inc island islands isle jr kingdom lake language league line magazine
    mount mountain mountains museum music ocean palace park party peninsula player prefecture
    province range region river road school sea series square sr stadium state states station strait
    street system team tower union university valley village war"""
)
# A name may go without these: Spain is the Kingdom of Spain.
_TITLES = _set(
    "battle city commonwealth continent county island isle kingdom republic state treaty"
)
_OPTIONAL_KINDS = _set("desert dynasty mountains ocean")
_PLACES = _set("capital city country county island nation province region state town")
_ROUGHLY = _set("age almost approximately around least nearly number roughly")
_HONORIFICS = _set("dr mr mrs sir the")
_BARE_NAME = 4  # words


def is_another(said: Words, gold: Words, found: list[str], asked: Words) -> bool:
    """Whether the gold's words stand in the answer only as a part of some other name."""
    wanted = content(gold)
    makers = _QUALIFIERS | _NATIONAL if len(wanted) == 2 and gold[-1].capital else _QUALIFIERS
    if any(word.text in makers and word.text not in found for word in _head(gold)[:-1]):
        return True
    if len(head := content(_head(gold))) == 2 and head[1] in _ENDINGS and head[1] not in found:
        return True
    if any(a.capital and a.text not in found and b.text == "new" for a, b in pairwise(gold)):
        return True
    starts = [at for at, word in enumerate(said) if same(word.text, wanted[0])]
    ends = [at for at, word in enumerate(said) if same(word.text, wanted[-1])]
    return (bool(starts) and all(_has_prefix(said, at, gold) for at in starts)) or (
        bool(ends) and all(_has_suffix(said, at, gold, asked) for at in ends)
    )


def stand_ins(gold: Words, said: Words) -> Iterator[Words]:
    """Parts that do for the whole: the gold without its remark or its region, or its acronym."""
    head = _head(gold)
    rest = gold[len(head) :]
    if not rest:
        yield from _alternatives(gold)
    elif rest[0].link.startswith("("):
        yield head
        if len(rest) == 1 and _is_acronym(rest[0].text, head):
            yield rest
    elif all(w.capital or w.text == "in" for w in (head[-1], *rest)) and _stands_alone(head, said):
        yield head


def only_surrounds(gold: Words, found: list[str]) -> bool:
    """Whether all that is given is where the gold is: Germany, of "Koblenz, Germany"."""
    head = _head(gold)
    for at, word in enumerate(head[1:], 1):
        if word.text in ("in", "of", "at", "near") and head[at - 1].capital:
            head = head if head[at - 1].text in _TITLES else head[:at]
            break
    named = [word for word in content(head) if word not in KINDS] or content(head)
    return len(head) < len(gold) and bool(named) and not set(named) & set(found)


def is_short_for(given: list[str], gold: Words, asked: Words) -> bool:
    """Whether `given`, a part of the gold's words, names the same thing."""
    wanted, question = content(gold), content(asked)
    missing = [word for word in wanted if not among(word, given)]
    if are_generic(given) and not (_asks_who(asked) and _is_plain_name(gold)):  # Mae West
        return False
    optional = _OPTIONAL_KINDS | _TITLES.intersection(wanted[:-1])
    if not gold[0].capital and any(word.capital for word in gold):  # "a Scottish surname"
        optional |= {word.text for word in gold if not word.capital}
    if all(word in optional or among(word, question) for word in missing):
        return wanted[-1] not in _ENDINGS.intersection(missing)
    if asks_for_a_place(asked) and gold[-1].capital and not KINDS.issuperset(missing):
        return False
    is_compound = gold[-1].link == "-" and gold[-1].capital
    return same(given[-1], wanted[-1]) and not is_compound


def is_rearranged(given: list[str], gold: Words, asked: Words) -> bool:
    """Whether the gold's words make another name: Earl Warren, of Warren Earl Burger."""
    wanted = content(gold)
    if len(gold) < 3 or not _is_plain_name(gold) or not set(given) <= set(wanted):
        return False
    ends_well = wanted[-1] in (*given, *KINDS, *content(asked)) or not _asks_who(asked)
    return not (in_order(given, wanted) and ends_well)


def has_another_first_name(said: Words, gold: Words) -> bool:
    """Whether the gold's surname follows a name that it lacks: Henry Talbot, for Thomas Talbot."""
    head, own = gold[:2], content(gold)
    if len(head) < 2 or not _is_plain_name(head) or among(head[0].text, content(said)):
        return False
    return any(
        first.capital
        and last.link == " "
        and last.text == head[1].text
        and first.text not in (*own, *FUNCTION_WORDS, *_HONORIFICS)
        and not head[0].text.startswith(first.text)
        for first, last in pairwise(said)
    )


def numbers_a_name(gold: Words, asked: Words) -> bool:
    """Whether the gold is like "Henry VIII", whose number alone says nothing unless asked for."""
    name = gold[0]
    is_numbered = len(gold) > 1 and name.capital and is_number(gold[-1].text)
    is_date = any(
        word.text in MONTHS or (len(word.text) == 4 and is_number(word.text)) for word in gold
    )
    known = (*FUNCTION_WORDS, *_ROUGHLY, *content(asked))
    return is_numbered and not is_date and name.text not in known


def abbreviates(said: Words, gold: Words) -> bool:
    """Whether both name one person, and one of them by initials or a clipped first name."""
    if not 2 <= len(gold) <= _BARE_NAME or not _is_plain_name(gold):
        return False
    theirs = [word.text for word in gold[:-1]]
    for at, word in enumerate(said):
        if word.text == gold[-1].text and word.text not in KINDS:
            before = takewhile(lambda word: word.capital, reversed(said[:at]))
            ours = [word.text for word in before if word.text not in _HONORIFICS][::-1]
            if ours and (_clips(ours, theirs) or _clips(theirs, ours)):
                return True
    return False


def are_generic(words: list[str]) -> bool:
    return all(word in KINDS or word in _QUALIFIERS for word in words)


def asks_for_a_place(asked: Words) -> bool:
    texts = [word.text for word in asked]
    starts = [at for at, text in enumerate(texts) if text in ("which", "what")]
    return "where" in texts[:1] or any(_PLACES.intersection(texts[at : at + 4]) for at in starts)


def _alternatives(gold: Words) -> list[Words]:
    """Both sides of "a fee or a toll", but not of the title "Trick or Treat"."""
    ors = [at for at, word in enumerate(gold[1:-1], 1) if word.text == "or"]
    if len(ors) != 1 or gold[-1].capital or any(is_number(word.text) for word in gold):
        return []
    return [gold[: ors[0]], gold[ors[0] + 1 :]]


def _is_acronym(word: str, name: Words) -> bool:
    letters = iter("".join(part.text for part in name))
    return 1 < len(name) <= len(word) <= 6 and all(letter in letters for letter in word)


def _stands_alone(head: Words, said: Words) -> bool:
    """Not in another region ("Portland, Maine"), nor after another first name ("Wayne, Bruce")."""
    for before, word in pairwise(said):
        is_named = before.capital and before.text not in FUNCTION_WORDS and word.link == " "
        if word.text == head[0].text and is_named:
            return False
        if before.text == head[-1].text and word.link == "," and word.capital:
            return False
    return True


def _clips(short: list[str], long: list[str]) -> bool:
    if short == ["".join(name[0] for name in long)]:
        return True
    return len(short) == 1 and len(short[0]) > 2 and long[0][:-2].startswith(short[0])


def _head(gold: Words) -> Words:
    """Up to the first comma or bracket. A date's comma does not count."""
    for at, word in enumerate(gold[1:], 1):
        if word.link[0] == "(" or (word.link[-1] == "," and not is_number(word.text)):
            return gold[:at]
    return gold


def _has_prefix(said: Words, at: int, gold: Words) -> bool:
    if not at or said[at].link not in " -" or is_number(said[at].text):
        return False
    before, bare = said[at - 1], len(said) <= _BARE_NAME
    if before.text in content(gold) or not (bare or before.capital):
        return False
    if said[at].link == "-" and _is_name(gold) and before.capital == said[at].capital:
        return len(gold) == 1
    return before.text in _QUALIFIERS or (bare and before.text in _NATIONAL and _is_name(gold))


def _has_suffix(said: Words, at: int, gold: Words, asked: Words) -> bool:
    if at + 1 == len(said) or said[at + 1].link not in " -" or is_number(said[at].text):
        return False
    after, bare = said[at + 1], len(said) <= _BARE_NAME
    if after.text in FUNCTION_WORDS or after.text in content(gold):
        return False
    if after.capital != said[at].capital and not is_number(after.text):
        return False
    if after.text in _ENDINGS:  # New York is New York City, as people use it
        return len(content(gold)) == 1 and (bare or after.capital)
    if after.link == "-" and len(said) == 2 and len(gold) == 1:
        return True
    if not _is_name(gold) or after.text in KINDS or among(after.text, content(asked)):
        return False
    if after.link == "-":
        return len(gold) == 1
    # Unless a place is asked for, a longer name is mostly a fuller one: Dante Alighieri.
    may_be_fuller = bool(asked) and not asks_for_a_place(asked)
    return bare and (is_number(after.text) or (after.capital and not may_be_fuller))


def _asks_who(asked: Words) -> bool:
    return any(word.text in ("who", "whom", "whose") for word in asked)


def _is_plain_name(gold: Words) -> bool:
    return all(word.capital and word.link == " " for word in gold)


def _is_name(gold: Words) -> bool:
    return gold[-1].capital
