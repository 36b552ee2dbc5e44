"""Recomputes a few samples from the models, and compares them with their committed digests."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import TypeVar

from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.hashing import keyed_rng
from depthprobe.common.machine import Machine
from depthprobe.common.rounding import CloseCalls
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.runner import Runner
from depthprobe.params import Params
from depthprobe.pathways.activations import compute
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.interventions import knockouts
from depthprobe.pathways.shards import DIGEST_COLUMNS, digest_rows
from depthprobe.pipeline.compare import OTHER_DATA, Finding, RowChange, Status
from depthprobe.questions.question import Question, in_sampling_order
from depthprobe.questions.sources import load_rows, set_digest

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class _Target:
    run: tuple[str, str]  # the profile and the model
    name: str
    question: Question
    committed: dict[str, str]
    calls: CloseCalls


def spot_check(
    profiles: Sequence[Params], reference: Path, size: int, seed: int
) -> Iterator[Finding]:
    """`size` samples in all, dealt evenly over the pieces whose data and weights are at hand."""
    machine, decks = Machine.from_environment(), []
    load = _once(lambda key, spec, subset: in_sampling_order(load_rows(key, spec, machine, subset)))
    fetch = _once(lambda spec: Checkpoint(spec).fetch_weights())
    for params in profiles:
        profile = params.profile
        for piece in profile.pieces():
            name = f"{profile.name}/{piece.name}"
            if not (reference / piece.digests).exists():
                continue
            committed = storage.read_table(reference / piece.digests, DIGEST_COLUMNS)
            questions = load(
                piece.dataset, params.datasets[piece.dataset], profile.subset(piece.dataset)
            )
            if isinstance(questions, Exception):
                yield Finding(Status.NOT_CHECKED, name, str(questions))
                continue
            calls = CloseCalls(reference / piece.close_calls("activations"))
            deck = [
                _Target((profile.name, piece.model), name, question, row, calls)
                for question, row in _shuffled(name, questions, committed, seed)
            ]
            if set_digest(questions) != storage.read_json(reference / piece.summary)["digest"]:
                shared = f"They hold the questions of {len(deck)} of its samples."
                yield Finding(Status.DIFFERENT, name, f"{OTHER_DATA}\n{shared}")
            if deck and isinstance(weights := fetch(params.models[piece.model]), Exception):
                yield Finding(Status.NOT_CHECKED, name, str(weights))
            else:
                decks.append(deck)
    dealt = [target for hand in zip_longest(*decks) for target in hand if target][:size]
    for (name, model), group in groupby(sorted(dealt, key=lambda t: t.run), lambda t: t.run):
        params = next(each for each in profiles if each.profile.name == name)
        spec, targets = params.models[model], list(group)
        print(f"{spec.name}: recomputing {len(targets)} of its samples.", file=sys.stderr)
        with Runner(spec, params.precision, machine, job="spot") as runner:
            yield from _recompute(runner, params, targets)


def _once(obtain: Callable[..., _Found]) -> Callable[..., _Found | Exception]:
    """Pieces share models and data sets. Each is tried once, and gives its value or its error."""

    @cache
    def attempt(*key: Hashable) -> _Found | Exception:
        try:
            return obtain(*key)
        except (DepthprobeError, OSError) as error:
            return error

    return attempt


def _shuffled(
    name: str,
    questions: list[Question],
    rows: list[dict[str, str]],
    seed: int,
) -> list[tuple[Question, dict[str, str]]]:
    """The committed samples, shuffled. A copy of the data that differs may still hold most."""
    by_id = {question.id(): question for question in questions}
    drawn = [rows[at] for at in keyed_rng(seed, "spot", name).permutation(len(rows))]
    return [(by_id[r["id"]], r) for r in drawn if r["id"] in by_id]


def _recompute(runner: Runner, params: Params, targets: list[_Target]) -> Iterator[Finding]:
    replies = ask(runner, [target.question for target in targets], params.answers)
    rows = {}
    for at, (target, reply) in enumerate(zip(targets, replies, strict=True)):
        if reply.correct is not None:
            sample = to_sample(runner.tokenizer, reply)
            inputs = [knockouts(sample, params.activations, params.seed)]
            activations = compute(runner, inputs, params.activations.site, target.calls)
            [rows[at]] = digest_rows([sample], activations)
    for at, target in enumerate(targets):
        subject = f"{target.name}, sample {target.committed['id']}"
        found = {column: str(storage.cell(value)) for column, value in rows.get(at, {}).items()}
        change = RowChange(target.committed, found)
        if not change.columns:
            yield Finding(Status.IDENTICAL, subject)
        elif change.is_slight:
            yield Finding(Status.CLOSE, subject, "its activations differ in their last digits")
        else:
            yield Finding(
                Status.DIFFERENT, subject, str(change) if found else "its answer is dropped"
            )
