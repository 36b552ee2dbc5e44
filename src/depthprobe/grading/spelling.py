"""A text as the words that the grader compares, in one spelling each."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from depthprobe.grading import formulas, notation, numerals

FUNCTION_WORDS = frozenset(
    """
    a about after against also am among an and any are as at be because been before being between
    both but by called can could did do does doing during each for from had has have he her here
    hers him his how i if in into is it its known many may me might much must my name named no nor
    not of off on onto or other our out over s shall she should so some such t than that the their
    them then there these they this those through to under until up upon was we were what when
    where whether which while who whom whose why will with within would yes you your
    """.split()  # noqa: SIM905
)
# Scripts that put no space between words, or none before a particle.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"\d+0s\b|(?P<number>{numerals.NUMBER})|(?:(?!\d)[{UNSPACED}]\p{{M}}*)+"
    rf"|(?:(?![{UNSPACED}])\p{{L}}\p{{M}}*)+[+#]*"
)
_PUNCTUATION = regex.compile(r" *([^\w\s])")
_ADJECTIVE_ENDINGS = ("an", "al", "anism", "icism")
_LETTER_NUMERALS = {("i", "1"), ("v", "5"), ("x", "10")}
_SPELLINGS = (
    {month[:3]: month for month in numerals.MONTHS}
    | {"sept": "september", "st": "saint", "mt": "mount", "bce": "bc", "ce": "ad"}
    | {"metre": "meter", "metres": "meters", "km": "kilometers", "kilometres": "kilometers"}
    | {"kg": "kilograms", "ft": "feet", "yr": "year", "yrs": "years", "cannot": "not"}
    | {letter: name for name, letter in notation.GREEK.items()}
)
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}
)
_SOUND_ALIKE = str.maketrans("zykw", "sicv")
_SIGNS = str.maketrans(
    {"&": " and ", "%": " percent ", "\u2019": "'", "\u2018": "'", "\u2044": "/"}
    | {"\u2010": "-", "\u00ad": "", "\u200c": "", "\u200d": ""}
)
# Accents and optional vowel points. Other marks, such as Devanagari's vowels, tell words apart.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}])\p{M}+|[\u0300\u0301\u0308\u0591-\u05bd\u064b-\u0652]"
)
_PER_CENT = regex.compile(r"\bper cent\b")
_NOTE_ENDS = r"\b(?! (?!major|minor)\w)"  # "A flat tax" has no note
_SHARP = regex.compile(rf"(?<=\b[A-G])(?: ?♯|(?i:-sharp\b| sharp{_NOTE_ENDS}))")
_FLAT = regex.compile(rf"(?<=\b[A-G])(?: ?♭|(?i:-flat\b| flat{_NOTE_ENDS}))")
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?i)n't\b", " not"),
        (r"(?i)(?<=\d0)'s\b", "s"),
        (r"(?i)'s\b|'", ""),
        (r"(?i)(?<=\b[a-z])\. ?(?=[a-z]\.)|(?<=\b[a-z]\.[a-z])\.(?=[a-z]\b)", ""),
        (r"(?<=\b(?:[A-Z]{1,3}|St|Mt|Dr|Mr|Mrs))\.(?!\d)", " "),
    ]
]


class Word(NamedTuple):
    """`link` is what joins it to the word before: " ", "-", or other punctuation.

    `after` is the punctuation that follows it, if there is any.
    """

    text: str
    capital: bool
    link: str
    after: str = ""


Words = tuple[Word, ...]


@lru_cache(maxsize=2**16)
def read(text: str) -> Words:
    """The words of `text`, in lower case, without accents, and with numbers as digits."""
    text, end = _plain(text), 0
    words: list[Word] = []
    for spelt, start, stop in _spellings(text):
        gap, end = text[end:start], stop
        link = gap.strip(' "\u201c\u201d*$£€') or " "
        link = "," if link == "-" and gap != "-" else link  # a dash, not a hyphen
        after = _PUNCTUATION.match(text, end)
        words.append(Word(spelt, text[start].isupper(), link, after[1] if after else ""))
    return tuple(words)


def content(words: Words) -> list[str]:
    """Without function words. A letter after a name is none ("Charles I"), and nor is "May"."""
    return [
        word.text
        for at, word in enumerate(words)
        if word.text not in FUNCTION_WORDS
        or word.text == "may"
        or (len(word.text) == 1 and 0 < at == len(words) - 1)
        or (word.text == "am" and at > 0 and is_number(words[at - 1].text))
        or (word.text == "i" and at > 0 and words[at - 1].capital and word.link == " ")
    ]


def is_number(word: str) -> bool:
    """Whether it is a number or a formula. Neither has a near match."""
    return word.lstrip("-")[:1].isdigit() or word.startswith(formulas.PREFIX)


def in_order(wanted: list[str], given: list[str]) -> bool:
    rest = iter(given)
    return all(any(same(word, other) for other in rest) for word in wanted)


def among(word: str, others: list[str]) -> bool:
    return word in others or any(same(word, other) for other in others)


def same(word: str, other: str) -> bool:
    """Whether they are one word, allowing for a plural, an adjective's ending or a misspelling."""
    if word[0] != other[0]:
        return (word, other) in _LETTER_NUMERALS or (other, word) in _LETTER_NUMERALS
    shorter, longer = (word, other) if len(word) <= len(other) else (other, word)
    if word == other or is_number(word) or len(shorter) < 3 or not longer.isascii():
        return word == other
    if longer in (shorter + "s", shorter + "es", shorter[:-1] + "ies"):
        return True
    if len(shorter) < 6 or len(longer) - len(shorter) > 3:
        return False
    if longer.startswith(shorter):
        ending = longer[len(shorter) :]
        is_adjective = ending in ("n", "al", "ism") and longer.endswith(_ADJECTIVE_ENDINGS)
        return is_adjective or ending in ("a", "e")
    # A letter may be left out, as in "Mohamed". Another letter makes another word: micro, macro.
    letters = iter(longer.translate(_SOUND_ALIKE))
    is_within = all(letter in letters for letter in shorter.translate(_SOUND_ALIKE))
    return is_within and 11 * len(shorter) >= 9 * len(longer)


def _spellings(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each word's spelling, start and end. A formula is one word."""
    position = 0
    for formula in formulas.find(text):
        for match in _WORD.finditer(text, position, formula.start):
            yield _spelling(match), match.start(), match.end()
        yield formula
        position = formula.end
    for match in _WORD.finditer(text, position):
        yield _spelling(match), match.start(), match.end()


def _plain(text: str) -> str:
    text = notation.with_plain_signs(text)
    text = _FLAT.sub("b", _SHARP.sub("#", text))
    text = (text if text.isascii() else _without_accents(text)).translate(_SIGNS)
    if "'" in text or "." in text:
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    text = numerals.with_digits(_PER_CENT.sub("percent", text))
    return formulas.with_symbols(notation.with_plain_minus(text))


def _without_accents(text: str) -> str:
    # Set apart, or "1½" would become "11/2".
    text = regex.sub(r"(?<=\d)(?=[¼-¾\u2150-\u215e])", " ", text)
    text = text.encode(errors="replace").decode()  # text2num refuses a lone surrogate
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def _spelling(match: regex.Match[str]) -> str:
    word: str = match[0].casefold().translate(_LETTERS)
    if match["number"]:
        return numerals.canonical(word)
    return (len(word) > 1 and numerals.roman(word)) or _SPELLINGS.get(word, word)
