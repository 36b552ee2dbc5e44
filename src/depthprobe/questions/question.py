"""A question, and the stored form of a set of them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from depthprobe.common import storage
from depthprobe.common.hashing import digest


@dataclass(frozen=True)
class Question:
    question: str
    answers: tuple[str, ...]
    subject: str | None = None
    property: str | None = None
    popularity: float | None = None

    def id(self) -> str:
        return digest(self.question)


def in_sampling_order(questions: Iterable[Question]) -> list[Question]:
    """Ordered by a hash of the text, so that neither the source nor its order shows.

    A closed-book model has one answer to one text, so rows that share it become one question with
    all their answers. They could otherwise land on both sides of a fold.
    """
    rows: dict[str, list[Question]] = {}
    for question in questions:
        rows.setdefault(question.id(), []).append(question)
    return [_merge(rows[key]) for key in sorted(rows)]


def _merge(rows: list[Question]) -> Question:
    best_known = max(
        rows, key=lambda row: (row.popularity or 0, row.subject or "", row.property or "")
    )
    answers = tuple(sorted({answer for row in rows for answer in row.answers}))
    return Question(**{**asdict(best_known), "answers": answers})


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    storage.write_records(path, map(asdict, questions))


def read_questions(path: Path) -> list[Question]:
    records = storage.read_records(path)
    return [Question(**{**record, "answers": tuple(record["answers"])}) for record in records]
