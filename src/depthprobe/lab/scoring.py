"""`depthprobe score`, and the scorer that stays loaded: a run's probe on new answers."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.lab import score_summary, scored_rows
from depthprobe.lab.features import read_features
from depthprobe.lab.probe import Probe
from depthprobe.lab.report import VERDICTS
from depthprobe.lab.stored_probe import StoredProbe
from depthprobe.machine import Machine, progress
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.replies import Reply
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.plan import running_code
from depthprobe.questions.columns import open_question_file
from depthprobe.questions.files import Rows
from depthprobe.questions.question import Question
from depthprobe.settings import AnswerSettings
from depthprobe.store.hashing import value_digest
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.storage import Row

_CONDITIONS = ("clean", "exact")
_NO_SCORES = {
    "p_correct": np.nan,
    "group": None,
    "p_probe": np.nan,
    "min_log_probability": np.nan,
    "read_at": None,
}


class Scorer:
    """Keeps the model loaded, and prints nothing. Call it as you would call `Results.score`."""

    def __init__(self, stored: StoredProbe, model: str | None) -> None:
        self._probe, machine = stored.probe, Machine.from_environment()
        runner = Runner(stored.model(model), self._probe.about.precision, machine, "scorer")
        stored.check_weights(runner)
        runner.load()
        self._runner: Runner | None = runner
        for warning in score_summary.warnings_about(stored):
            warnings.warn(warning, stacklevel=3)

    def __call__(self, rows: Rows, **options: Any) -> pd.DataFrame:
        if self._runner is None:
            raise DepthprobeError("this scorer is closed. Make another with `results.scorer()`.")
        read = open_question_file(rows, to_score=True, **options)
        scores = score_questions(self._runner, self._probe, read.questions, is_quiet=True)
        return scored_rows.joined(rows, read, scores, is_quiet=True)

    def close(self) -> None:
        """Frees the model's memory."""
        if self._runner:
            self._runner.close()
        self._runner = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def score_rows(
    stored: StoredProbe, rows: Rows, model: str | None, options: Mapping[str, Any]
) -> pd.DataFrame:
    """Scores one set of rows. It shows its progress, and continues if it was interrupted."""
    read = open_question_file(rows, to_score=True, **options)
    print(*read.describe(), sep="\n", file=sys.stderr)
    if "model_answer" not in read.used:
        print(
            "There is no 'model_answer' column, so the model answers. To score answers that the "
            "rows have, name their column with --model-answer-column.",
            file=sys.stderr,
        )
    probe, machine = stored.probe, Machine.from_environment()
    resume = stored.results.folders.artifacts / "resume"
    if "resume" in machine.model_fields_set:
        resume = machine.resume
    code = running_code().identity(f"{__name__}.score_questions", installed_version)
    machine = machine.model_copy(update={"resume": resume, "code": code})
    job = value_digest(["score", *(question.id() for question in read.questions)])
    with Runner(stored.model(model), probe.about.precision, machine, job) as runner:
        stored.check_weights(runner)
        scores = score_questions(runner, probe, read.questions, is_quiet=False)
    print(*score_summary.describe(scores, stored), sep="\n", file=sys.stderr)
    return scored_rows.joined(rows, read, scores, is_quiet=False)


def score_questions(
    runner: Runner, probe: Probe, questions: Sequence[Question], *, is_quiet: bool
) -> list[Row]:
    """An answer that the probe's run would have dropped gets its `flaw`, and no score."""
    replies = _replies(runner, questions, probe.about.answers, is_quiet)
    readable = [reply for reply in dict.fromkeys(replies) if reply.correct is not None]
    found = dict(zip(readable, _scores(runner, probe, readable, is_quiet), strict=True))
    trained_on, rows = set(probe.about.trained_on), []
    for question, reply in zip(questions, replies, strict=True):
        is_scored = reply in found
        has_label = bool(reply.question.answers) or reply.question.correct is not None
        rows.append(
            {
                "model_answer": reply.answer,
                **found.get(reply, _NO_SCORES),
                "in_training": question.id() in trained_on,
                "generated": not question.model_answer,
                "flaw": None if is_scored else reply.flaw,
                "verdict": VERDICTS[reply.correct] if is_scored and has_label else None,
            }
        )
    return rows


def _replies(
    runner: Runner, questions: Sequence[Question], settings: AnswerSettings, is_quiet: bool
) -> list[Reply]:
    distinct = list(dict.fromkeys(questions))
    given = [question for question in distinct if question.model_answer]
    replies = dict(zip(given, ask(runner, given, settings), strict=True))
    unanswered = [question for question in distinct if not question.model_answer]
    if unanswered:
        # A row's label was not of the answer that the model now gives.
        asked = [replace(each, model_answer=None, correct=None) for each in unanswered]
        with _progress(runner, "answers", len(asked), is_quiet):
            generated = ask(runner, asked, settings)
        replies |= dict(zip(unanswered, _as_if_given(runner, generated, settings), strict=True))
    return [replies[question] for question in questions]


def _as_if_given(runner: Runner, generated: list[Reply], settings: AnswerSettings) -> list[Reply]:
    """Reads the model's own answers again as text, so that they score as they would in a file.

    A run that dropped nothing fitted its probe to whatever the model wrote, and that is kept.
    """
    if not settings.drop:
        return generated
    kept = [reply for reply in generated if reply.correct is not None]
    given = [replace(reply.question, model_answer=reply.answer) for reply in kept]
    again = dict(zip(kept, ask(runner, given, settings), strict=True))
    return [again.get(reply, reply) for reply in generated]


def _scores(runner: Runner, probe: Probe, replies: list[Reply], is_quiet: bool) -> list[Row]:
    if not replies:
        return []
    about = probe.about
    samples = [to_sample(runner.tokenizer, reply) for reply in replies]
    with _progress(runner, "passes", len(samples) * (1 + len(_CONDITIONS)), is_quiet):
        found = read_features(
            runner, samples, about.activations, about.layer, _CONDITIONS, CloseCalls()
        )
    clean, least = found.activations["clean"], found.min_log_probabilities
    logits = probe.logits(clean)
    p_probe = probe.at_real_accuracy(logits)
    p_correct = probe.at_real_accuracy(probe.combined(logits, least))
    flips = probe.says_right(clean) != probe.says_right(found.activations["exact"])
    return [
        {
            "p_correct": float(p_correct[at]),
            "group": "Q" if flips[at] else "A",
            "p_probe": float(p_probe[at]),
            "min_log_probability": float(least[at]),
            "read_at": found.words_read[at],
        }
        for at in range(len(samples))
    ]


@contextmanager
def _progress(runner: Runner, label: str, total: int, is_quiet: bool) -> Iterator[None]:
    if is_quiet:
        yield
    else:
        with progress(label, total) as runner.bar:
            yield
