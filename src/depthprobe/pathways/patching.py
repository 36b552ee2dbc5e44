"""Token patching: another sample's words take the place of a sample's own.

The text is edited and tokenised anew, since a token may hold a space or a part of a word.
"""

from collections.abc import Iterable, Sequence
from unicodedata import east_asian_width

from depthprobe.pathways.words import Span


def words_of(question: str, spans: Iterable[Span]) -> list[Span]:
    """Each run of neighbouring tokens, grown to whole words, without the spaces around it."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        start, end = max(start, 0), min(end, len(question))
        start = end - len(question[start:end].lstrip())
        while _joined(question[:start], question[start:]):
            start -= 1
        while _joined(question[:end], question[end:]):
            end += 1
        if start < end:
            touches = runs and not question[runs[-1][1] : start].strip()
            runs.append((runs.pop()[0] if touches else start, end))
    return runs


def swap(question: str, runs: Sequence[Span], donor: str, donor_runs: Sequence[Span]) -> str:
    """Replaces each run of the question's text with the donor's run of the same rank.

    Spare runs of the donor join the last, and a run that it lacks is removed.
    """
    given = [donor[start:end] for start, end in donor_runs]
    for rank, (start, end) in reversed(list(enumerate(runs))):
        new = " ".join(given[rank : None if rank == len(runs) - 1 else rank + 1])
        question = _join(_join(question[:start], new), question[end:])
    return question.strip()


def _join(left: str, right: str) -> str:
    if left.endswith(" ") and right.startswith((" ", *"?!.,;:")):
        left = left.rstrip()
    return f"{left} {right}" if _joined(left, right) else left + right


def _joined(left: str, right: str) -> bool:
    """Whether the texts meet inside a word. Chinese and Japanese set no spaces between words."""
    ends = left[-1:] + right[:1]
    return len(ends) == 2 and all(c.isalnum() and east_asian_width(c) != "W" for c in ends)
