"""Recomputes a few samples from the models, and compares them with their records."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import TypeVar

from depthprobe.checks.compare import OTHER_DATA, Finding, RowChange, Status
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.passes import observe
from depthprobe.pathways.records import DIGEST_COLUMNS, answer_records, sample_records
from depthprobe.pipeline.jobs import Job, running
from depthprobe.pipeline.stages.pathways import Activations, Answers, Questions
from depthprobe.questions.question import Question
from depthprobe.questions.sources import load_rows, question_set
from depthprobe.store import layout, records, storage
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.paths import Pair, QuestionSet
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.storage import Row

_Found = TypeVar("_Found")


@dataclass(frozen=True, eq=False)
class Subject:
    """A pair whose records are to be checked, and what should give them."""

    pair: Pair
    source: Questions
    answers: Answers
    activations: Activations

    @property
    def name(self) -> str:
        return f"{self.pair.folders.results.name}/{self.pair.name}"


def subjects_in(jobs: list[Job]) -> list[Subject]:
    """The pairs that have records."""
    sources, answers = running(jobs, Questions, QuestionSet), running(jobs, Answers, Pair)
    return [
        Subject(pair, sources[QuestionSet(pair.folders, pair.dataset)], answers[pair], activations)
        for pair, activations in running(jobs, Activations, Pair).items()
        if pair[layout.DIGESTS].exists()
    ]


def spot_check(subjects: Sequence[Subject], size: int, seed: int) -> Iterator[Finding]:
    """Checks `size` samples in all, shared evenly among the pairs that can be recomputed here."""
    machine = Machine.from_environment()
    load = _once(lambda key, source: read_set(key, source, machine))
    fetch = _once(lambda spec: Checkpoint(spec).fetch_weights())
    questions: dict[Subject, dict[str, Question]] = {}
    candidates: dict[Subject, list[str]] = {}
    for subject in subjects:
        pair = subject.pair
        ids = [row["id"] for row in storage.read_table(pair[layout.DIGESTS], DIGEST_COLUMNS)]
        loaded = load(pair.dataset, subject.source)
        if isinstance(loaded, Exception):
            yield Finding(Status.NOT_CHECKED, subject.name, str(loaded))
            continue
        # A copy of the data that differs may still hold most samples.
        questions[subject], digest = loaded
        order = keyed_rng(seed, "spot", subject.name).permutation(len(ids))
        at_hand = [ids[at] for at in order if ids[at] in questions[subject]]
        if digest != storage.read_json(pair[layout.QUESTIONS_SUMMARY])["digest"]:
            shared = f"They hold the questions of {len(at_hand)} of its samples."
            yield Finding(Status.DIFFERENT, subject.name, f"{OTHER_DATA}\n{shared}")
        weights = fetch(subject.answers.model) if at_hand else None
        if isinstance(weights, Exception):
            yield Finding(Status.NOT_CHECKED, subject.name, str(weights))
        else:
            candidates[subject] = at_hand
    chosen = _take_in_turn(candidates, size)
    by_model = groupby(chosen, lambda subject: (subject.answers.model, subject.answers.precision))
    for (spec, precision), group in by_model:
        with Runner(spec, precision, machine, job="spot") as runner:
            for subject in group:
                print(
                    f"{subject.name}: recomputing {len(chosen[subject])} samples.", file=sys.stderr
                )
                yield from _recompute(runner, subject, questions[subject], chosen[subject])


def _take_in_turn(candidates: dict[Subject, list[str]], size: int) -> dict[Subject, list[str]]:
    """Takes each pair's first sample, then each pair's second, and so on, until it has `size`."""
    chosen: dict[Subject, list[str]] = {}
    taken = 0
    for turn in range(size):
        for subject, ids in candidates.items():
            if turn < len(ids) and taken < size:
                chosen.setdefault(subject, []).append(ids[turn])
                taken += 1
    return chosen


def read_set(key: str, source: Questions, machine: Machine) -> tuple[dict[str, Question], str]:
    """The questions by their ids, in the order in which they are asked, and their digest."""
    rows = load_rows(key, source.dataset, machine, source.subset_file)
    questions, summary = question_set(rows, key)
    return {question.id(): question for question in questions}, summary["digest"]


def _once(obtain: Callable[..., _Found]) -> Callable[..., _Found | Exception]:
    """Pairs share models and data sets. Each is tried once, and gives its value or its error."""

    @cache
    def attempt(*key: Hashable) -> _Found | Exception:
        try:
            return obtain(*key)
        except (DepthprobeError, OSError) as error:
            return error

    return attempt


def _recompute(
    runner: Runner, subject: Subject, questions: dict[str, Question], ids: list[str]
) -> Iterator[Finding]:
    """Their donors are asked too, and so is one question whose answer was dropped."""
    pair = subject.pair
    files = [pair[file] for file in (*Answers.writes_to_git, *Activations.writes_to_git)]
    close_calls = pair[Activations.close_calls]
    recorded = {file.name: _recorded(file) for file in files if file != close_calls}
    challenged = recorded["challenges.parquet"]
    partners = {
        key: [challenged.get(key, {}).get(kind) for kind in Partners._fields] for key in ids
    }
    answered = recorded["answers.parquet"]
    dropped = [key for key, row in answered.items() if row["correct"] is None][:1]
    needed = dict.fromkeys([*ids, *chain(*partners.values()), *dropped])
    wanted = [key for key in needed if key in questions]
    replies = ask(runner, [questions[key] for key in wanted], subject.answers.answers)
    graded = (reply for reply in replies if reply.correct is not None)
    samples = {reply.question.id(): to_sample(runner.tokenizer, reply) for reply in graded}
    answers = answer_records([reply.row() for reply in replies])
    found = {"answers.parquet": records.to_rows(answers)}
    if kept := [samples[key] for key in ids if key in samples]:
        given = [
            Partners(*(samples.get(key or "") for key in partners[sample.id])) for sample in kept
        ]
        calls = CloseCalls(close_calls)
        observed = observe(runner, kept, given, subject.activations.conditions, calls)
        described = sample_records(kept, observed.token_scores, answers)
        found["samples.parquet"] = records.to_rows(described)
        found["digests.csv"] = list(map(storage.as_cells, observed.digests))
        found["variant_digests.csv"] = observed.variant_digests
        # A copy of the data that lacks a donor cannot give its sample's challenges.
        found["challenges.parquet"] = [
            row for row in observed.challenges if set(partners[row["id"]]) <= {None, *questions}
        ]
    for key in (key for key in ids + dropped if key in questions):
        rows = {name: row for name, own in found.items() for row in own if row["id"] == key}
        finding = _judge(f"{subject.name}, sample {key}", rows, recorded)
        if key in ids or finding.fails:
            yield finding


def _recorded(file: Path) -> dict[str, Row]:
    is_table = file.suffix == ".csv"
    rows = storage.read_table(file, ["id"]) if is_table else records.to_rows(records.read(file))
    return {row["id"]: row for row in rows}


def _judge(subject: str, found: dict[str, Row], recorded: dict[str, dict[str, Row]]) -> Finding:
    for name, row in found.items():
        before = recorded[name].get(row["id"], {})
        # An outdated profile lacks the fields of later controls.
        change = RowChange(before, {k: v for k, v in row.items() if k in before or not before})
        if change.columns and name == "digests.csv" and change.is_slight:
            return Finding(Status.CLOSE, subject, "its activations differ in their last digits")
        if change.columns:
            detail = f"{name} would have another value of {', '.join(change.columns)}."
            return Finding(Status.DIFFERENT, subject, detail)
    return Finding(Status.IDENTICAL, subject)
