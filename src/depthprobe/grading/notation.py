"""One spelling for each sign of mathematics, whether it is in LaTeX, ASCII or Unicode."""

import unicodedata

import regex

from depthprobe.grading.numerals import DASH, SIGN_PLACE

GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_ARGUMENT = r"(\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}|\d)"  # braces may be three deep
_FRACTION = regex.compile(rf"\\[cdt]?frac ?{_ARGUMENT} ?{_ARGUMENT}")
_COMMANDS = {
    **dict.fromkeys(["ge", "geq", "geqq", "geqslant", "gtrsim", "nless"], "≥"),
    **dict.fromkeys(["le", "leq", "leqq", "leqslant", "lesssim", "ngtr"], "≤"),
    **dict.fromkeys(["gt", "gg", "nleq"], ">"),
    **dict.fromkeys(["lt", "ll", "ngeq"], "<"),
    **dict.fromkeys(["ne", "neq"], "≠"),
    **dict.fromkeys(["pm", "mp"], "±"),
    **dict.fromkeys(["approx", "sim"], "≈"),
    **dict.fromkeys(["times", "cdot"], "*"),
    **dict.fromkeys(["lvert", "rvert", "vert"], "|"),
    **dict.fromkeys(["left", "right", "displaystyle", "boxed"], ""),
    **dict.fromkeys(["quad", "qquad"], " "),
    **{"div": "/", "sqrt": "√", "infty": "∞", "circ": "°"},
    **{"lfloor": "⌊", "rfloor": "⌋", "lceil": "⌈", "rceil": "⌉"},
}
_OPERATORS = str.maketrans("\u00d7\u22c5\u2217÷\u2215∓", "***//±")
_NEGATED = {">": "≤", "<": "≥", "≥": "<", "≤": ">"}
_RAISED = "⁰¹²³⁴-⁹ⁿˣ"
_NUMBER_START = r"\p{Sc}?(?:\.?\p{N}|[√∛π∞]|[xyz]\b(?!-\p{L}))"
# The dash of a list has a space after it, so only the true minus sign may have one.
_MINUS = regex.compile(rf"(?<={SIGN_PLACE})(?:--|{DASH}|\u2212 )(?={_NUMBER_START})")
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\(?:math[a-z]+|operatorname)\{([^{}]*)\}", r"\1"),
        (r"\\text[a-z]*\{([^{}]*)\}|\\[,;:! ()\[\]]", r" \1 "),
        (r"\^\{?°\}?", "°"),
        (r"√\[3\]", "∛"),
        (r"√\[(\d+)\]", r"\\root_\1 "),
        # Tags and arrows compare nothing.
        (r"<((?:[^\s<>=]++|\w+ \w+=[^<>]*+))>", r";\1;"),
        (r"(?<!-)-++>|(?<![<>=])=++>", ";"),
        (r"&gt;", ">"),
        (r"&lt;", "<"),
        (r"[>][=\uff1d]|&ge;", "≥"),
        (r"[<][=\uff1d]|=<|&le;", "≤"),
        (r"(?<!\d)!=|!=(?! )|=/=|<>|&ne;", "≠"),
        (rf"\+/?{DASH}(?= ?\d)|(?i:plus or minus)", "±"),
        (r"(?<=\d)( ?%| \p{L}{2,})\+", r"+\1"),  # "50%+" is "50+%"
        (r"(?<=\w)\*\*(?=-?\d)", "^"),
        # A power of a unit is a part of its name, and is as often written on the line: "km2".
        (r"(?<=(?<!\p{L})(?:[cdkm]?m|ft|in|mi|yd|s))\^\{?([23])\}?", r"\1"),
        (r"(?<== ?[a-z]{1,2})(?=[23]\b)", "^"),  # as in "E = mc2"
        # These are ranges: "1914 -1918" and "5%-10%".
        (rf"(?<=[\d%°] )(?:--|{DASH})(?=\p{{Sc}}?\d)|(?<=%)(?:--|{DASH})", "\u2013 "),
    ]
]


def with_plain_signs(text: str) -> str:
    """Returns `text` with "^" for each power, "≥" for ">=", and so on."""
    text = regex.sub(rf"(?<=[\w)])⁻?[{_RAISED}]++(?![⁺⁻])", _spell_power, text)
    if "\\" in text:
        text = regex.sub(r"\\([a-zA-Z]+)", _spell_command, _without_fractions(text))
    text = regex.sub(r"\p{Sm}", _spell_comparison, text.translate(_OPERATORS))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def with_plain_minus(text: str) -> str:
    """Returns `text` with "-" for each dash that is the sign of a number."""
    text = _MINUS.sub("-", text)
    return text.replace("\u2212", "-")


def _without_fractions(text: str) -> str:
    count = 1
    while count:  # a fraction may hold another
        text, count = _FRACTION.subn(_spell_fraction, text)
    return text


def _spell_fraction(parts: regex.Match[str]) -> str:
    above, below = parts[1].strip("{ }"), parts[2].strip("{ }")
    if not (above.removeprefix("-").isdecimal() and below.isdecimal()):
        return f"{parts[1]}/{parts[2]}"
    follows_a_number = parts.string[: parts.start()][-1:].isdecimal()
    return f" {above}/{below}" if follows_a_number else f"{above}/{below}"


def _spell_comparison(symbol: regex.Match[str]) -> str:
    """Unicode has dozens of signs for "greater" and "less", and their names say what they mean."""
    character: str = symbol[0]
    name = unicodedata.name(character, "")
    if not (direction := regex.search("(GREATER|LESS)-THAN", name)):
        return character
    strict, inclusive = (">", "≥") if direction[1] == "GREATER" else ("<", "≤")
    is_inclusive = regex.search("EQUAL|EQUIVALENT|APPROXIMATE", name) and " NOT " not in name
    sign = inclusive if is_inclusive else strict
    return _NEGATED[sign] if name.startswith(("NOT ", "NEITHER ")) else sign


def _spell_power(power: regex.Match[str]) -> str:
    return "^" + unicodedata.normalize("NFKC", power[0])


def _spell_command(command: regex.Match[str]) -> str:
    name: str = command[1]
    return _COMMANDS.get(name, GREEK.get(name.lower(), command[0]))
