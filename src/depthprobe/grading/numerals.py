"""One spelling for each number, so that "one hundred", "1e2" and "$100.00" all hold "100"."""

import re
from fractions import Fraction

import regex
from text_to_num import alpha2digit

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "crore": 10**7}
_SCALES |= {"million": 10**6, "billion": 10**9, "bn": 10**9, "trillion": 10**12}
_SCALE_SIGNS = {"k": 10**3, "万": 10**4, "m": 10**6, "亿": 10**8, "億": 10**8, "b": 10**9}
_SCALE = "|".join(_SCALES)
_PART = "(?:third|quarter|fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth|thousandth)"
_PLAIN = r"\d{1,30}(?:\.\d{1,30})?"
# text2num would take "millions" and "no one" for numbers, and "5 million" for two.
_LEFT_AS_WORDS = re.compile(
    rf"(?i)(\b(?:{_SCALE})s\b|\bno one\b|\bone of\b|\d(?: a)?[- ]?(?:{_SCALE})\b)"
)
_ROMAN = re.compile(r"(?=.)(x{0,3})(ix|iv|v?i{0,3})")
_OTHER_NUMBERS = re.compile(rf"\d|half|quarter|{_SCALE}")
# Every dash but the wavy ones, which mean "about".
DASH = r"(?:(?![\u2053\u301c\u3030])[\p{Dash}\u02d7\u2043\u2796])"
# What stands before a minus sign. A dash after a word, as in "B-52", is none.
SIGN_PLACE = (
    r"""(?:^|[\s(\[{=<>≤≥≠≈~^:,;])[\p{Pi}"'`*_\p{Sc}]{0,4}"""
    r"|\de|\b(?:UTC|GMT)|(?<!\d\p{Han}?)[\p{Han}\p{Hiragana}]"
)
_UNSIGNED = r"\d+(?:[.:/]\d+)*(?:e[-+]?\d\d?\b)?|(?<![\w.])\.\d+"
# What `canonical` reads, as a part of a pattern for words.
NUMBER = rf"(?:(?<={SIGN_PLACE})-\p{{Sc}}?)?(?:{_UNSIGNED})"


def with_digits(text: str) -> str:
    """`text` with its spelt-out numbers, magnitudes, fractions and ISO dates rewritten."""
    spaced = text.replace("-", " ")
    if _digits(spaced) == spaced and not _OTHER_NUMBERS.search(text.lower()):  # most names
        return text
    text = re.sub(r"(?i)(?<![\w-])(?:a|one)[- ]half\b|\bhalf(?= an? |\W*$)", "1/2", text)
    text = _read_words(text)
    text = re.sub(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b", _spell_date, text)
    text = re.sub(r"\b(\d\d)(\d\d)(?:--|[-\u2012-\u2015/])(\d\d)\b(?![-/]\d)", _spell_years, text)
    text = re.sub(r"(?<=\d),(?=(?:\d\d,)*\d{3}(?!\d))|(?<=\d) (?=(?:\d{3} )*000\b)", "", text)
    text = re.sub(r"(?i)\b(?:minus|negative) (?=[$£€]?\d)", "-", text)
    text = re.sub(r"(?i)(?<=\d)(?:st|nd|rd|th)\b", "", text)
    text = re.sub(r"(?<![\d.])(\d{1,9}) (?:and )?(\d)/([1-9]\d?)(?![\d/])", _add_fraction, text)
    text = re.sub(r"(?<![\d,])(\d+),(\d\d?)(?!,?\d)", r"\1.\2", text)
    text = re.sub(rf"(?<=[$£€])({_PLAIN})([mbB])\b", _multiply, text)  # "5m" alone is a length
    text = re.sub(rf"({_PLAIN})([kKM]\b|[万亿億])", _multiply, text)
    return re.sub(rf"(?ia)(\d{{1,9}}/[1-9]\d?|{_PLAIN})(?: a)?[- ]?({_SCALE})\b", _multiply, text)


def canonical(number: str) -> str:
    """The value as a fraction in lowest terms. Times, versions and the like stay as written."""
    number = regex.sub(r"\p{Sc}", "", number).removesuffix(":00")
    try:
        return str(Fraction(number))
    except (ValueError, ZeroDivisionError):
        return number


def roman(word: str) -> str | None:
    """The digits of a Roman numeral below 40, as in the names of monarchs and sequels."""
    if not (parts := _ROMAN.fullmatch(word)):
        return None
    units = {"ix": 9, "iv": 4}.get(parts[2], 5 * parts[2].count("v") + parts[2].count("i"))
    return str(10 * len(parts[1]) + units)


def _read_words(text: str) -> str:
    text = re.sub(rf"(?i)(?<!1/2 )\ba (?=(?:{_SCALE})\b)", "one ", text)
    text = re.sub(rf"(?i)\b(?:an? |^(?=quarter\W*$))(?={_PART}(?: of\b|\W*$))", "one ", text)
    text = re.sub(r"(?i)\b(\w+)[- ](third|quarter|\w+th)(s?)\b", _spell_fraction, text)
    text = re.sub(r"(?i)\b(\w+teen|twenty)[- ](\w+(?:ty|teen)(?:[- ]\w+)?)\b", _spell_year, text)
    parts = _LEFT_AS_WORDS.split(text)
    parts[::2] = (re.sub(r"\w+(?:-\w+)+", _read_compound, _digits(part)) for part in parts[::2])
    # text2num leaves "two point five million" as two numbers.
    return re.sub(r"(\d{1,9}\.\d{1,9}) 1(000|0{6}|0{9})\b", _multiply_digits, "".join(parts))


def _digits(words: str) -> str:
    digits: str = alpha2digit(words, "en", threshold=0)
    return digits


def _read_compound(word: re.Match[str]) -> str:
    """As in "two-year", which text2num takes for one word."""
    return _digits(word[0].replace("-", " ")).replace(" ", "-")


def _spell_fraction(words: re.Match[str]) -> str:
    """As in "two thirds" and "one fifth", but not the ordinal "twenty-third"."""
    above = _digits(words[1])
    below = "4th" if words[2].lower() == "quarter" else _digits(words[2])
    if above.isdecimal() and below[:-2].isdecimal() and (above == "1" or words[3]):
        return f"{above}/{below[:-2]}"
    return words[0]


def _spell_year(words: re.Match[str]) -> str:
    """As in "nineteen eighty-four"."""
    year = f"{_digits(words[1])}{_digits(words[2])}"
    return year if re.match(r"\d{4}\b", year) else words[0]


def _spell_date(date: re.Match[str]) -> str:
    return f"{int(date[3])} {MONTHS[int(date[2]) - 1]} {date[1]}"


def _spell_years(years: re.Match[str]) -> str:
    century, first, last = years.groups()
    return f"{century}{first}-{century}{last}" if last > first else years[0]


def _add_fraction(parts: re.Match[str]) -> str:
    return str(int(parts[1]) + Fraction(int(parts[2]), int(parts[3])))


def _multiply(parts: re.Match[str]) -> str:
    return str(Fraction(parts[1]) * (_SCALES | _SCALE_SIGNS)[parts[2].casefold()])


def _multiply_digits(parts: re.Match[str]) -> str:
    return str(Fraction(parts[1]) * 10 ** len(parts[2]))
