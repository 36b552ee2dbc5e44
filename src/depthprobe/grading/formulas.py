"""Finds formulas, such as "2π" and "x^2 + 1". Each is one word, so no part can stand for it."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

PREFIX = "="  # of a formula's word, since no other word has it

_GREEK = r"(?<!\p{Greek})(?![μΩ])\p{Greek}(?!\p{Greek})"  # μ and Ω are of units
_FUNCTION = (
    r"[√∛∜∫∑∏∂]|\\[a-zA-Z]++"
    r"|(?<!\p{L})(?i:log|ln|exp|(?:arc)?(?:sin|cos|tan|cot)h?)(?!\p{L})|(?<!\p{L})[fg](?=\()"
)
_BASE = r"(?:_\{?\w++\}?|\d++(?=\(| \d))?"  # of a logarithm
_NO_VARIABLE = r"a \p{L}{2}|(?<=\d)m(?![+^])"  # an article, or metres
_OPERAND = (
    rf"\d++(?:\.\d*+(?=\\)|\.\d++)?(?:e-?\d++)?|∞|{_GREEK}"
    rf"|(?<![a-zA-Z])(?:pi|[xyz]{{2,3}}|[a-z]{{2}}(?=\^)|(?!{_NO_VARIABLE})[a-zA-Z])(?!\p{{Latin}})"
)
# A factor is an operand with its signs, functions and brackets before, and brackets or "!" after.
_FACTOR = (
    rf"(?:-|[({{⌊⌈|] ?|(?:{_FUNCTION}){_BASE} ?){{0,8}}+(?:{_OPERAND})"
    r"(?: ?[)}⌋⌉]|!|\|(?!\w)| \|(?! ?\w))*+"
)
# Factors are joined by an operator or by nothing. A space joins only those of "2 π r" or "2 x".
_JOIN = (
    r" *[+*/^·_] *|[-\u2013]| [-\u2013] | mod |(?<=[a-z]) ?[<>≤≥≠] ?(?=[a-z]\b)"
    rf"| (?=[√∛]|pi\b|(?<=\d )[xyz]$|{_GREEK})|(?<={_GREEK}) (?=[a-z]\b)|"
)
_RUN = regex.compile(rf"(?<![\p{{Latin}}\d.]){_FACTOR}(?:(?:{_JOIN}){_FACTOR})*+")
# A run with none of these is a number, a date, a name such as "B-52" or "221b", or a measure.
_MATHEMATICS = regex.compile(
    rf"{_FUNCTION}|[+*^!<>≤≥≠⌊⌈]|^\|.+\|$|\)/\(|mod"
    rf"|(?:∞|pi|{_GREEK}).|.(?:∞|pi|{_GREEK})"
    r"|\d[nxyzX]|(?<!\d)\d\d?(?:[abijqru]|e(?![-\d]))"
    r"|(?<![a-zA-Z])[nxyz][-/][\dxyz]|\d[-/][nxyz]|^-[xyz]"
)
# A last "!" is a factorial after an operator, or after a lone letter or small number.
_BEFORE_A_FACTORIAL = r"[)=+*/^] ?\w*|^\W*(?:\d{1,3}|[a-z])(?=!!?(?!!))"
_SENTENCE_ENDS = r"[\"'*]*(?:$| +[^\d\p{Ll}=+*/])"
_IN_WORDS = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?i)\bcube root (?:of )?(?=[\d(]|[b-z]\b)", "∛"),
        (r"(?i)\b(?:square root (?:of )?|sqrt ?|root (?=\d))(?=[\d(]|[b-z]\b)", "√"),
        (r"(?<=\d|\b[nrxyz]) squared\b", "^2"),
        (r"(?<=\d|\b[nrxyz]) cubed\b", "^3"),
        (r"(?<=\d|\b[enxyz]) to the power (?:of )?", "^"),
        (r"(?<=\d) plus (?=\d)", "+"),
        (r"(?<=\d)(?:[xX]| [xX] | times )(?=\d)", "*"),
        (rf"(?<!{_BEFORE_A_FACTORIAL}|!)!++(?={_SENTENCE_ENDS})", "."),
        (r"(?<=\d|\b[knx]) factorial\b", "!"),
    ]
]
_BRACKETS = str.maketrans({"{": "(", "}": ")", "\u2013": "-", "·": "*", " ": ""})
_SIMPLIFICATIONS = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\((-?√?(?:[\d.]+|\p{L}))\)", r" \1 "),  # "√(2)" is "√2"
        (r"(?<![\w^/√)] ?)\(([\w.√ ]+)\)(?=/)", r"\1"),  # "(2π)/3" is "2π/3"
        (r"\*(?! ?[-\d])", ""),  # "2*π" is "2π"
    ]
]


class Formula(NamedTuple):
    """`text` is its one spelling, and `start` and `end` are its place."""

    text: str
    start: int
    end: int


def with_symbols(text: str) -> str:
    """Returns `text` with "√2" for "square root of 2", and so on. Its numbers must be digits."""
    for pattern, replacement in _IN_WORDS:
        text = pattern.sub(replacement, text)
    return text


def find(text: str) -> Iterator[Formula]:
    """Yields the formulas of a text whose signs `notation` has made plain."""
    for run in _RUN.finditer(text):
        start, end = _without_outer_brackets(text, *run.span())
        compact = text[start:end].translate(_BRACKETS)
        if _MATHEMATICS.search(compact) or regex.match(_FUNCTION, text[start:end]):
            yield Formula(PREFIX + _spelling(text[start:end]), start, end)


def _without_outer_brackets(text: str, start: int, end: int) -> tuple[int, int]:
    """Narrows a run to leave out the sentence's own brackets, as in "1.41 (or √2)"."""
    while True:
        run = text[start:end].translate(_BRACKETS)
        unclosed = run.count("(") - run.count(")")
        if unclosed > 0 and run.startswith("("):
            start += 1
        elif unclosed < 0 and run.endswith(")"):
            end -= 1
        elif regex.fullmatch(r"(\((?:[^()]++|(?1))*+\))", run):
            start, end = start + 1, end - 1
        else:
            return start, end


def _spelling(formula: str) -> str:
    formula = regex.sub(r"(?<=log_?\d+) (?=\d)", ",", formula.casefold())
    formula = formula.replace("pi", "π").replace("\\", "").translate(_BRACKETS)
    for pattern, replacement in _SIMPLIFICATIONS:
        formula = pattern.sub(replacement, formula)
    # Only two numbers need to be kept apart: the 2 and 3 of "log_2(3)".
    formula = regex.sub(r"(?<=\d) +(?=\d)", ",", formula)
    return formula.replace(" ", "").replace("_", "")
