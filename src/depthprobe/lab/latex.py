"""Text and tables as LaTeX. They need booktabs, and no other package."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex
from matplotlib.mathtext import get_unicode_index

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{
            "<": r"\textless{}",
            ">": r"\textgreater{}",
            "|": r"\textbar{}",
            "`": r"\textasciigrave{}",
        },
        '"': r"\texttt{\char34}",
    }
)
# LaTeX has these without any package. Matplotlib knows the character of each.
_MATH_COMMANDS = """
    alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    leq geq neq ll gg approx sim simeq equiv propto mp cdot ast circ star oplus otimes
    in ni subset supset subseteq supseteq cup cap emptyset forall exists wedge vee top perp
    infty partial nabla sum prod int ell prime
    leftrightarrow Leftarrow Rightarrow Leftrightarrow mapsto
    """.split()  # noqa: SIM905
_MATH = {chr(get_unicode_index(f"\\{name}")): f"\\{name}" for name in _MATH_COMMANDS}
_MATH |= {"\u2212": "-", "\u00b7": r"\cdot", "\u221a": r"\surd"}
_MATH |= {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_MATH |= {lowered: f"_{digit}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
# Greek letters side by side are a word, which is left as text for XeLaTeX or LuaLaTeX.
_SYMBOL = regex.compile(r"\p{Greek}{2,}|[^\x00-\x7f]")
# What pdfLaTeX sets as it is, with its default fonts. The gaps, such as "ð" and "ę", need others.
_SET_BY_PDFLATEX = re.compile(
    "[\n -~¡-ª¬-º¼-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-žǍ-ǔȘ-ț"
    "\u2010-\u2016\u2018\u2019“”†-•…‰€№™←-↓]"
)
_GAP = 6 / 72  # between two columns, in inches
_CHARACTERS_AN_INCH, _MOST_LINES = 17, 48
Group = tuple[str, list[list[str]]]  # a heading, and its rows


@dataclass(frozen=True)
class PaperTable:
    """`columns` gives each title its share of the width."""

    name: str
    caption: str
    columns: dict[str, float]
    groups: list[Group]


def escaped(text: str) -> str:
    text = unicodedata.normalize("NFC", text)  # pdfLaTeX has no combining accents
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    plain = re.sub(r"([-',])(?=\1)", r"\1{}", printable.translate(_ESCAPES))  # no ligatures
    source: str = _SYMBOL.sub(_as_math, plain)
    return source


def beyond_pdflatex(source: str) -> list[str]:
    """Returns the characters of a LaTeX source that pdfLaTeX may stop at, each of them once."""
    return list(dict.fromkeys(_SET_BY_PDFLATEX.sub("", source)))


def _as_math(symbol: regex.Match[str]) -> str:
    text: str = symbol[0]
    return f"${_MATH[text]}$" if text in _MATH else text


def caption(text: str) -> bytes:
    return f"{escaped(text)}%\n".encode()


def tabulars(table: PaperTable, width: float) -> list[bytes]:
    """One, or more where the table would be taller than a page."""
    room = width - _GAP * (len(table.columns) - 1) - 0.01
    widths = [share * room for share in table.columns.values()]
    pages: list[list[str]] = []
    height = math.inf
    for heading, rows in table.groups:
        spanning = rf"\multicolumn{{{len(widths)}}}{{@{{}}p{{{width - 0.01:.3f}in}}@{{}}}}"
        opening = [
            r"\midrule",
            rf"{spanning}{{\raggedright\itshape {escaped(heading)}}} \tabularnewline",
        ]
        heights = [_lines(row, widths) for row in rows]
        if height + sum(heights) + 2 > _MOST_LINES:  # a group starts a page sooner than break
            pages.append([])
            height = 0
        pages[-1] += opening
        height += 2
        for row, lines in zip(rows, heights, strict=True):
            if height + lines > _MOST_LINES:
                pages.append([*opening])
                height = 2
            pages[-1].append(_row(row))
            height += lines
    return [_tabular(list(table.columns), widths, page) for page in pages]


def _lines(row: Sequence[str], widths: Sequence[float]) -> int:
    fills = zip(row, widths, strict=True)
    return max(math.ceil(len(cell) / (width * _CHARACTERS_AN_INCH)) for cell, width in fills)


def _row(cells: Sequence[str]) -> str:
    ragged = (rf"\raggedright\hangindent0.6em\relax {escaped(cell)}" for cell in cells)
    return " & ".join(ragged) + r" \tabularnewline"


def _tabular(titles: list[str], widths: list[float], body: list[str]) -> bytes:
    columns = "".join(f"p{{{width:.3f}in}}" for width in widths)
    lines = [
        r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}%",
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        *(r"\toprule", _row(titles), *body, r"\bottomrule"),
        r"\end{tabular}\endgroup",
    ]
    return "".join(f"{line}\n" for line in lines).encode()
