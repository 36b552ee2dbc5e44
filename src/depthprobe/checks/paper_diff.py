"""Which sentences and table rows of the paper differ between two PDFs.

Text is gathered by the size of its type. So a figure that floats to another page splits no
sentence, and text that only moves is no change.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from pypdf import PdfReader
from pypdf.errors import PyPdfError

from depthprobe.store import storage
from depthprobe.store.paths import PAPER

ABSTRACT, HEADINGS = "Abstract", "A heading"
CAPTIONS, TABLES = "A caption", "A table or the references"
# In points, as paper/source sets them.
_BODY_SIZE, _CAPTION_SIZE, _SMALLEST_SIZE = 10.0, 9.0, 8.0
_SENTENCE_END = re.compile(r"(?<!\bet al\.)(?<=[.?])\s+(?=[A-Z“(])")
_LEAST_SIMILARITY = 0.5  # of two sentences that are shown as one edit


class Passage(NamedTuple):
    section: str
    text: str


@dataclass(frozen=True)
class TextChange:
    """An added sentence has no `before`, and a removed one has no `after`."""

    section: str
    before: str
    after: str

    def marked(self, side: str) -> Iterator[tuple[str, bool]]:
        """Cuts one side, "before" or "after", into runs of words, and says which ones changed."""
        old, new = self.before.split(), self.after.split()
        for kind, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            words = old[ends[0] : ends[1]] if side == "before" else new[ends[2] : ends[3]]
            if words:
                yield " ".join(words), kind != "equal"


def text_changes(before: Path, after: Path) -> list[TextChange]:
    """The running text comes first, in the paper's order, and then its captions and tables."""
    old, new = _passages(before), _passages(after)
    removed, changes = _only_in(old, new), []
    for passage in _only_in(new, old):
        replaced = _most_like(passage, removed)
        if replaced:
            removed.remove(replaced)
        changes.append(TextChange(passage.section, replaced.text if replaced else "", passage.text))
    changes += [TextChange(passage.section, passage.text, "") for passage in removed]
    sections = list(dict.fromkeys(passage.section for passage in new + old))
    return sorted(
        changes,
        key=lambda change: (
            change.section != ABSTRACT,
            change.section in (CAPTIONS, TABLES),
            sections.index(change.section),
        ),
    )


def _only_in(passages: list[Passage], others: list[Passage]) -> list[Passage]:
    """Returns the passages that `others` lacks.

    A sentence that enters or leaves the abstract counts, even if it stands elsewhere too.
    """

    def identity(passage: Passage) -> tuple[bool, str]:
        return passage.section == ABSTRACT, "".join(passage.text.split())

    unmatched, found = Counter(map(identity, others)), []
    # Where a sentence stands twice, the copy whose section is unchanged is the one that stayed.
    same_place = set(others)
    for passage in sorted(passages, key=lambda passage: passage not in same_place):
        if unmatched[identity(passage)]:
            unmatched[identity(passage)] -= 1
        else:
            found.append(passage)
    return sorted(found, key=passages.index)


def _most_like(passage: Passage, candidates: list[Passage]) -> Passage | None:
    def similarity(other: Passage) -> float:
        return SequenceMatcher(None, other.text.split(), passage.text.split()).ratio()

    nearby = [other for other in candidates if other.section == passage.section]
    best = max(nearby, key=similarity, default=None)
    return best if best and similarity(best) >= _LEAST_SIMILARITY else None


def _passages(pdf: Path) -> list[Passage]:
    texts: dict[str, str] = {}
    heading, is_in_heading = "The title", False
    for size, text in _runs_of_text(pdf):
        if size > _BODY_SIZE:
            heading = f"{heading} {text}" if is_in_heading else text
            is_in_heading = True
            texts[HEADINGS] = texts.get(HEADINGS, "") + f" {text}"
            continue
        is_in_heading = False
        if size == _BODY_SIZE and text.strip().startswith("Abstract."):
            heading, text = ABSTRACT, text.strip().removeprefix("Abstract.")
        section = {_BODY_SIZE: _tidied(heading), _CAPTION_SIZE: CAPTIONS}.get(size, TABLES)
        texts[section] = texts.get(section, "") + text
    passages = []
    for section, text in texts.items():
        is_by_line = section in (TABLES, HEADINGS)
        parts = text.splitlines() if is_by_line else _SENTENCE_END.split(_tidied(text))
        passages += [Passage(section, _tidied(part)) for part in parts if part.strip()]
    return passages


def _runs_of_text(pdf: Path) -> Iterator[tuple[float, str]]:
    """Yields each run of text with the size of its type. Pages' numbers are left out."""
    runs: list[tuple[float, str]] = []

    def note(text: str, _matrix: Any, _text_matrix: Any, font: Any, size: float) -> None:
        # Code and subscripts are small, and belong to the text around them.
        is_inline = size < _SMALLEST_SIZE or "Mono" in str(font and font.get("/BaseFont"))
        if runs and (is_inline or not text.strip()):
            runs[-1] = (runs[-1][0], runs[-1][1] + text)
        elif text.strip():
            runs.append((round(size, 1), text))

    try:
        for number, page in enumerate(PdfReader(pdf).pages if pdf.exists() else [], 1):
            runs.clear()
            page.extract_text(visitor_text=note)
            if runs and runs[-1][1].strip() == str(number):
                runs.pop()
            yield from runs
    except PyPdfError as error:
        raise storage.damaged(PAPER, error) from None


def _tidied(text: str) -> str:
    """Joins the words that the end of a line split."""
    return " ".join(re.sub(r"\xad\s*|(?<=\w-)\n", "", text).split())
