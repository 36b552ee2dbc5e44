"""A spreadsheet's number or date as the sheet shows it: 0.5 may be "50%", "1/2" or "12:00"."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

# Excel shows its default dates in the reader's own locale, and pandas writes a time with each date.
_PLAIN = re.compile(
    r"general|@|mm-dd-yy|m/d/yy h:mm|yyyy\\?-mm\\?-dd\\? hh?:mm:ss|\[\$-(f800|x-sysdate)\].*", re.I
)
_TOKEN = re.compile(
    r'"[^"]*"|\[[^]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.I | re.DOTALL
)
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]", re.I)
_ENGLISH = re.compile(r"\[\$-([0-9a-f]{0,2}09|en(-\w+)?)\]", re.I)
_NUMBER = re.compile(r"([#0?,~]*)(?:\.([#0?]*))?(,*)(?:(e[+-])(0+))?")
_FRACTION = re.compile(r"([#0?,]+~)?[#0?]+/([#?]+|[1-9]\d*)")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


@lru_cache(maxsize=1024)
def is_plain(code: str) -> bool:
    """Whether the value is written as it is, with a date as 2024-07-14."""
    return bool(_PLAIN.fullmatch(code))


@dataclass(frozen=True, slots=True, repr=False)
class FormattedCell:
    value: Any
    code: str | None  # None for an error such as #N/A

    def __repr__(self) -> str:
        return str(self.value)

    def shown(self) -> str:
        """Raises `ValueError` with a sentence for the user."""
        if self.code is None:
            raise ValueError(f"a cell holds the spreadsheet's error {self.value}. Correct it.")
        try:
            if isinstance(self.value, int | float):
                return _number(Decimal(f"{self.value:.15g}"), _sections(self.code))
            return _moment(self.value, _sections(self.code)[0])
        except (ValueError, ArithmeticError, AttributeError):
            raise ValueError(
                f"a cell has the format '{self.code}', which is not known here. Type it as text."
            ) from None


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[list[str]]:
    """The tokens for a positive number, and perhaps for a negative one and for zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif not _COLOUR.fullmatch(token):
            sections[-1].append(token)
    if any(re.match(r"\[[<>=]", token) for tokens in sections for token in tokens):
        raise ValueError
    return [tokens for at, tokens in enumerate(sections) if at == 0 or "@" not in tokens]


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:-1] if token[0] == '"' else token[1:]
    if token[0] in "_*":  # padding
        return ""
    if token.startswith("[$"):  # a currency and a locale
        return token[2:-1].split("-")[0]
    if token[0] == "[" or (token.isascii() and token[0].isalpha()):
        raise ValueError
    return token


def _number(value: Decimal, sections: list[list[str]]) -> str:
    at = 1 if value < 0 else 2 if value == 0 else 0
    tokens = sections[at if at < len(sections) else 0]
    before, pattern, between, after = _layout(tuple(tokens))
    size = abs(value) * 100 ** tokens.count("%")
    if pattern in ("", "general"):
        digits = f"{size:f}" if pattern else ""
    elif fraction := _FRACTION.fullmatch(pattern):
        digits = _fraction(Fraction(size), bool(fraction[1]), fraction[2])
    elif number := _NUMBER.fullmatch(pattern):
        digits = _decimal(size, number, between)
    else:
        raise ValueError
    is_negative = value < 0 and len(sections) == 1 and digits.strip("0.,")
    return f"{'-' if is_negative else ''}{before}{digits}{after}"


@lru_cache(maxsize=1024)
def _layout(tokens: tuple[str, ...]) -> tuple[str, str, tuple[str, ...], str]:
    """The text before the digits, their pattern, the text at each "~" in it, and that after."""
    codes = [token.lower() for token in tokens]
    places = [at for at, code in enumerate(codes) if code in ("general", *"#?.0123456789")]
    if not places:
        return "".join(map(_literal, tokens)), "", (), ""
    start, stop = places[0], places[-1] + 1
    while codes[stop : stop + 1] == [","]:
        stop += 1
    signs = ("general", "e+", "e-", *"#?.,/0123456789")
    pattern = "".join(code if code in signs else "~" for code in codes[start:stop])
    between = tuple(_literal(t) for t in tokens[start:stop] if t.lower() not in signs)
    before, after = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[stop:]))
    return before, pattern, between, after


def _decimal(size: Decimal, pattern: re.Match[str], between: tuple[str, ...]) -> str:
    whole, decimals, scale, exponent_sign, exponent = pattern.groups("")
    # Each comma after the last digit divides the number by a thousand.
    thousands = len(scale) + len(whole) - len(whole.rstrip(","))
    whole = whole.rstrip(",")
    size, step, power = size / 1000**thousands, Decimal(1).scaleb(-len(decimals)), 0
    if exponent_sign:
        if len(whole) != 1:
            raise ValueError
        power = Context(len(decimals) + 1, ROUND_HALF_UP).plus(size).adjusted() if size else 0
        size = size.scaleb(-power)
    digits, _, fraction = f"{size.quantize(step, context=_EXACT):f}".partition(".")
    digits = digits.lstrip("0").zfill(whole.count("0"))
    if "," in whole:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    elif between:  # as in a telephone number
        tail = ""
        for group, text in zip(reversed(whole.split("~")), reversed(between), strict=False):
            cut = max(len(digits) - len(group), 0)
            digits, tail = digits[:cut], f"{text}{digits[cut:]}{tail}"
        digits += tail
    if fraction := fraction.rstrip("0").ljust(decimals.count("0"), "0"):
        digits += f".{fraction}"
    if exponent_sign:
        sign = "-" if power < 0 else "+" if exponent_sign == "e+" else ""
        digits += f"E{sign}{abs(power):0{len(exponent)}}"
    return digits or "0"


def _fraction(size: Fraction, is_mixed: bool, below: str) -> str:
    if below.isdigit():
        denominator = int(below)
        numerator = int(size * denominator + Fraction(1, 2))
    else:
        numerator, denominator = size.limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    whole, rest = divmod(numerator, denominator) if is_mixed else (0, numerator)
    return f"{whole or ''} {f'{rest}/{denominator}' if rest else ''}".strip() or "0"


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    fields = _calendar_fields(value, tokens) | _clock_fields(value, codes)
    parts = []
    for at, (token, code) in enumerate(zip(tokens, codes, strict=True)):
        if code in ("m", "mm") and _is_minutes(codes, at):
            code = f"{code} minutes"
        elif code == "0":  # a decimal of the seconds
            code = f"decimal {codes[: at + 1].count('0')}"
        parts.append(fields[code] if code in fields else _literal(token))
    return "".join(parts)


def _is_minutes(codes: list[str], at: int) -> bool:
    """The letter m stands for a month, unless it follows hours or precedes seconds."""
    before, after = (
        [code.strip("[]")[0] for code in part if re.fullmatch(r"\[?[ymdhs]+\]?", code)]
        for part in (codes[:at], codes[at + 1 :])
    )
    return before[-1:] == ["h"] or after[:1] == ["s"]


def _calendar_fields(value: date | time | timedelta, tokens: list[str]) -> dict[str, str]:
    if not isinstance(value, date):
        return {}
    fields = {"yy": f"{value.year % 100:02}", "yyyy": str(value.year)}
    fields |= {"m": str(value.month), "mm": f"{value.month:02}"}
    fields |= {"d": str(value.day), "dd": f"{value.day:02}"}
    if all(_ENGLISH.fullmatch(token) for token in tokens if token.startswith("[$-")):
        month, day = _MONTHS[value.month - 1], _DAYS[value.weekday()]
        fields |= {"mmm": month[:3], "mmmm": month, "mmmmm": month[0], "ddd": day[:3], "dddd": day}
    return fields


def _clock_fields(value: date | time | timedelta, codes: list[str]) -> dict[str, str]:
    if isinstance(value, datetime | time):
        seconds = value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    else:
        seconds = value.total_seconds() if isinstance(value, timedelta) else 0
    if seconds < 0:
        raise ValueError
    whole, _, decimals = f"{seconds:.{codes.count('0')}f}".partition(".")
    total = int(whole)
    hour, minute, second = total // 3600 % 24, total // 60 % 60, total % 60
    fields = {"am/pm": "AM" if hour < 12 else "PM", "a/p": "A" if hour < 12 else "P"}
    if "am/pm" in codes or "a/p" in codes:
        hour = hour % 12 or 12
    fields |= {f"decimal {place}": digit for place, digit in enumerate(decimals, 1)}
    fields |= {"h": str(hour), "hh": f"{hour:02}", "s": str(second), "ss": f"{second:02}"}
    fields |= {"m minutes": str(minute), "mm minutes": f"{minute:02}"}
    for letter, elapsed in (("h", total // 3600), ("m", total // 60), ("s", total)):
        fields |= {f"[{letter}]": str(elapsed), f"[{letter * 2}]": f"{elapsed:02}"}
    return fields
