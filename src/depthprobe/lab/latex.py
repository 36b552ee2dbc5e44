"""Text and tables as LaTeX. They need booktabs, and no other package."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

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
        # Of our own words, which pdfLaTeX does not take as they are:
        **{"\u0394": r"$\Delta$", "\u2212": "$-$", "\u2202": r"$\partial$", "\u00b7": r"$\cdot$"},
        **{"\u2081": "$_1$", "\u2080": "$_0$"},
    }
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
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    return re.sub(r"([-',])(?=\1)", r"\1{}", printable.translate(_ESCAPES))  # no ligatures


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
