"""A question, and the stored form of a set of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.store import storage
from depthprobe.store.hashing import digest


@dataclass(frozen=True)
class Question:
    """`answers` are gold. `model_answer` is one that a model gave, and `correct` is its label."""

    question: str
    answers: tuple[str, ...]
    subject: str | None = None
    property: str | None = None
    popularity: float | None = None
    model_answer: str | None = None
    correct: bool | None = None

    def id(self) -> str:
        return digest(self.question)

    def given_answer(self) -> tuple[str | None, bool | None]:
        return self.model_answer, self.correct

    def stored_fields(self) -> storage.Row:
        """Without an absent model answer or label, so that other sets' digests do not hold them."""
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None or name not in ("model_answer", "correct")
        }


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
    if len(rows) == 1 and len(rows[0].answers) < 2:
        return rows[0]
    if len({row.given_answer() for row in rows}) > 1:
        raise DepthprobeError(
            "rows repeat a question with different model answers or labels. Keep one of them.",
            f"The question is {rows[0].question!r:.80}.",
        )
    best_known = max(
        rows, key=lambda row: (row.popularity or 0, row.subject or "", row.property or "")
    )
    answers = tuple(sorted({answer for row in rows for answer in row.answers}))
    return replace(best_known, answers=answers)


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    storage.write_lines(path, map(Question.stored_fields, questions))


def read_questions(path: Path) -> list[Question]:
    records = storage.read_lines(path)
    return [Question(**{**record, "answers": tuple(record["answers"])}) for record in records]
