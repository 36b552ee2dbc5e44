"""Whether an answer gives a gold answer. Rules over whole words, with no model.

`spelling` spells both texts one way, `denial` takes out what the answer denies, `echoes` sets aside
the gold answers that the question gives away, and `names` tells a name from one that holds it.
`bounds` tells ">5" from 5, and `articles` finds an "a" that is a letter or means one.
"""

from collections.abc import Iterable

from depthprobe.grading import articles, bounds, denial, echoes, names, unspaced
from depthprobe.grading.numerals import MONTHS
from depthprobe.grading.spelling import (
    FUNCTION_WORDS,
    Words,
    among,
    content,
    in_order,
    is_number,
    read,
)

__all__ = ["FUNCTION_WORDS", "is_correct"]

_GIVEN_ENOUGH = 0.6


def is_correct(answer: str, gold_answers: str | Iterable[str], question: str | None = None) -> bool:
    """Whether `answer` gives any of `gold_answers`, whatever its case, accents and punctuation.

    With the `question`, an answer that only echoes it is wrong.

    >>> is_correct("It was Rontgen.", ["Wilhelm Conrad Röntgen", "Röntgen"])
    True
    >>> is_correct("Stuttgart", ["art"])
    False
    >>> is_correct("The Naked Chef", ["Jamie Oliver", "The Naked Chef"], "Who is the Naked Chef?")
    False
    """
    listed = [gold_answers] if isinstance(gold_answers, str) else gold_answers
    texts = [text for gold in listed if (text := str(gold).strip())]
    signs = (answer.strip(), answer.strip().rstrip("."))
    if any(text in signs and not read(text) for text in texts):  # "!!!"
        return True
    said, asked = read(answer), read(question or "")
    golds = echoes.not_given_away([words for text in texts if (words := read(text))], asked)
    said = echoes.chosen(said, asked, golds)
    asserted = denial.asserted(said, asked)
    return any(_gives_with_its_bounds(said, asserted, gold, asked) for gold in golds)


def _gives_with_its_bounds(said: Words, asserted: Words, gold: Words, asked: Words) -> bool:
    said = bounds.without_other_bounds(said, gold, asked)
    asserted = bounds.without_other_bounds(asserted, gold, asked)
    if bounds.lacks_a_bound(said, gold):
        return False
    said, asserted, gold = map(bounds.without_phrases, (said, asserted, gold))
    return _gives(said, asserted, gold, asked)


def _gives(said: Words, asserted: Words, gold: Words, asked: Words) -> bool:
    texts = [word.text for word in gold]
    if texts == [word.text for word in said]:
        return True
    if articles.is_its_letter(said, gold) or articles.is_its_letter(gold, asserted):
        return True
    if texts in (["yes"], ["no"], ["true"], ["false"]):
        if (polarity := denial.polarity(said)) is not None:
            return polarity == denial.polarity(gold)
        return any(word.capital and word.text == texts[0] for word in asserted[1:])  # the band Yes
    if unspaced.is_used(gold):
        return unspaced.holds(said, gold)
    if not content(gold):  # "The The", or the A of "Vitamin A"
        return ["the", *texts] == [word.text for word in said] or texts == content(asserted)[-1:]
    if denial.negates(gold):
        return (denial.negates(said) or gold[0].text == "no") and _states(said, gold, asked)
    asserted = denial.without_vague_numbers(asserted, (*gold, *asked))
    asserted = articles.with_ones(asserted, gold)
    return _states(asserted, gold, asked) or any(
        _states(asserted, part, asked, whole=True) for part in names.stand_ins(gold, asserted)
    )


def _states(said: Words, gold: Words, asked: Words, whole: bool = False) -> bool:
    wanted, given = content(gold), content(said)
    if not wanted:
        return False
    if articles.has_another_letter(said, gold) or articles.has_another_count(said, gold):
        return False
    if "".join(wanted) == "".join(given) and not any(map(is_number, wanted)):
        return True
    found = [word for word in wanted if among(word, given)]
    if not found or names.is_another(said, gold, found, asked):
        return False
    if len(found) == len(wanted):
        numbers = list(filter(is_number, wanted))  # 3-1 is not 1-3, but a date has many orders
        return in_order(numbers, given) or any(word in MONTHS for word in wanted)
    if whole or not echoes.adds_enough(wanted, found, asked) or names.only_surrounds(gold, found):
        return False
    if names.abbreviates(said, gold) or echoes.completes(gold, found, asked):
        return True
    if names.is_rearranged(given, gold, asked) or names.has_another_first_name(said, gold):
        return False
    return _most_of(wanted, found, given) or _dates(wanted, given) or _shortens(gold, given, asked)


def _most_of(wanted: list[str], found: list[str], given: list[str]) -> bool:
    """Most of a long gold answer, with no number, month or name's ending swapped for another."""
    missing = [word for word in wanted if word not in found]
    if any(is_number(word) or word in MONTHS for word in missing):
        return False
    if (len(wanted[-1]) == 1 and wanted[-1] in missing) or names.are_generic(found):
        return False
    extra = [word for word in given if not among(word, wanted)]
    if extra and len(given) <= len(wanted):  # as long, with other words: "Tampa Bay Rays"
        return len(found) / len(wanted) >= 0.75
    return len(found) / len(wanted) >= (_GIVEN_ENOUGH if len(wanted) < 4 else 0.5)


def _dates(wanted: list[str], given: list[str]) -> bool:
    """The year of a gold date, in a sentence that names no month and no other number."""
    if not any(word in MONTHS for word in wanted) or any(word in MONTHS for word in given):
        return False
    years = {word for word in given if word[0].isdigit() and len(word) == 4}
    return len(years) == 1 and years <= set(wanted)


def _shortens(gold: Words, given: list[str], asked: Words) -> bool:
    """A year, a number without its unit, a surname, or what the question leaves to be said."""
    wanted = content(gold)
    if not all(among(word, wanted) for word in given) or len(set(given)) < len(given):
        return False
    if numbers := [word for word in wanted if is_number(word)]:
        if names.numbers_a_name(gold, asked) and all(map(is_number, given)):
            return False
        return max(numbers, key=len) in given or (numbers[-1] in given and len(numbers[-1]) > 2)
    return names.is_short_for(given, gold, asked)
