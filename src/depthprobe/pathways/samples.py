"""A graded answer with its tokens, as every later stage reads it, and the draw of those."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from depthprobe.store import storage
from depthprobe.store.hashing import digest


@dataclass(frozen=True)
class Sample:
    id: str
    question: str
    gold_answers: tuple[str, ...]
    subject: str | None
    popularity: float | None
    answer: str
    correct: bool
    tokens: tuple[int, ...]  # the prompt's, then the answer's
    # These four, and `content_tokens`, are positions in `tokens`:
    question_tokens: tuple[int, ...]
    exact_tokens: tuple[int, ...]
    answer_start: int
    last_exact_answer_token: int
    exact_text: tuple[str, ...]
    content_tokens: tuple[int, ...] = ()  # of the question's words that are not function words
    exact_spans: tuple[int, ...] = ()  # each exact token's start and end in the question, in turn
    asks_for: str | None = None  # the question's property, where the data names it

    @property
    def other_tokens(self) -> tuple[int, ...]:
        return tuple(at for at in self.question_tokens if at not in self.exact_tokens)

    @property
    def tokens_digest(self) -> str:
        """Names the prompt and the answer in digests.csv, which may hold no question."""
        return digest(f"({', '.join(map(str, self.tokens))})")

    @property
    def fold_key(self) -> str:
        """Samples that share it share a fold."""
        return (self.subject or self.question).casefold()

    @property
    def answer_key(self) -> str:
        """The same, where folds are split by the model's answer."""
        return "".join(filter(str.isalnum, self.answer)).casefold()


def labels(samples: list[Sample]) -> np.ndarray:
    return np.array([sample.correct for sample in samples])


def draw(labels: Sequence[bool | None], size: int) -> list[int]:
    """The places of a balanced sample: the first of each class. None marks a dropped answer."""
    right = [at for at, label in enumerate(labels) if label is True]
    wrong = [at for at, label in enumerate(labels) if label is False]
    per_class = min(size // 2, len(right), len(wrong))
    return sorted(right[:per_class] + wrong[:per_class])


def write_samples(path: Path, samples: list[Sample]) -> None:
    storage.write_lines(path, map(asdict, samples))


def read_samples(path: Path) -> list[Sample]:
    names = {field.name for field in fields(Sample)}  # format 1 had the tokens' scores here too

    def restored(record: storage.Row) -> storage.Row:
        return {k: tuple(v) if isinstance(v, list) else v for k, v in record.items() if k in names}

    return [Sample(**restored(record)) for record in storage.read_lines(path)]
