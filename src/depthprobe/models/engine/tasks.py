"""What a task is, and those that take one pass. Whoever stores a result rounds it."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch

from depthprobe.models.engine.cache import SlotTable
from depthprobe.models.engine.network import Network
from depthprobe.models.engine.packing import Batch
from depthprobe.models.engine.scoring import token_scores
from depthprobe.models.knockout import Answered, Input
from depthprobe.settings import Site

Numbered = Iterator[tuple[int, Input]]
Finished = dict[int, np.ndarray]
_Read = dict[int, tuple[Any, dict[int, int]]]  # each input, and the row of each position read


class Task(Protocol):
    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        """After each pass, yields the results that it finished, by their inputs' numbers."""


def run_within_memory(task: Task, network: Network, inputs: Numbered) -> Iterator[Finished]:
    """Runs the task, and goes on with smaller batches whenever the GPU runs out of memory."""
    started: dict[int, Input] = {}

    def unfinished() -> Numbered:
        yield from list(started.items())
        for number, given in inputs:
            started[number] = given
            yield number, given

    while True:
        try:
            for finished in task.run(network, unfinished()):
                for number in finished:
                    del started[number]
                yield finished
            return
        except torch.OutOfMemoryError:
            pass  # the traceback holds the batch's tensors until this block ends
        network.shrink()


@dataclass(frozen=True)
class Activations:
    """Gives the site's output in every layer, as [layer, width]."""

    site: Site

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        for batch, rows in _batches(network, inputs):
            with network.recording(self.site, list(rows.values())) as layers:
                network.forward(batch, [])
            yield dict(zip(rows, _to_numpy(torch.stack(layers, dim=1)), strict=True))


@dataclass(frozen=True)
class Read:
    """Takes two kinds of input, so that they can share their prefixes.

    A `Probed` one gives its site's output, as [layer, width]. An `Answered` one is scored as if
    the model had generated it (teacher forcing): read that result with `Completion.of`.
    """

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        for batch, read in batches_read(network, inputs):
            probed: dict[Site, dict[int, int]] = {}
            answers, answer_rows = {}, list[int]()
            for number, (given, rows) in read.items():
                if isinstance(given, Answered):
                    answers[number] = given.tokens[given.start :]
                    answer_rows += rows.values()
                else:
                    probed.setdefault(given.site, {})[number] = rows[max(rows)]
            with ExitStack() as hooks:
                layers = {
                    site: hooks.enter_context(network.recording(site, list(own.values())))
                    for site, own in probed.items()
                }
                states = network.forward(batch, answer_rows)
            finished = _scored(network, states, answers) if answers else {}
            for site, own in probed.items():
                finished.update(zip(own, _to_numpy(torch.stack(layers[site], dim=1)), strict=True))
            yield finished


@dataclass(frozen=True)
class ReadInLayer:
    """As `Read`, but a `Probed` input gives one layer, which is all that a fitted probe reads."""

    layer: int

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        probed: set[int] = set()

        def noted() -> Numbered:
            for number, given in inputs:
                if not isinstance(given, Answered):
                    probed.add(number)
                yield number, given

        for finished in Read().run(network, noted()):
            for number in probed.intersection(finished):
                finished[number] = finished[number][self.layer].copy()
            yield finished


def _scored(
    network: Network, states: torch.Tensor, answers: dict[int, tuple[int, ...]]
) -> Finished:
    tokens = torch.tensor(list(chain(*answers.values())), device=network.device)
    parts, done = [], 0
    for part, normalisers in network.log_probabilities(states):
        parts.append(token_scores(part, normalisers, tokens[done : done + len(part)]))
        done += len(part)
    ends = np.cumsum(list(map(len, answers.values())))[:-1]
    return dict(zip(answers, np.split(np.hstack(parts), ends, axis=1), strict=True))


@dataclass(frozen=True)
class FinalState:
    """Gives the last token's state after the final norm, which the head reads."""

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        for batch, rows in _batches(network, inputs):
            states = _to_numpy(network.forward(batch, list(rows.values())))
            yield dict(zip(rows, states, strict=True))


@dataclass(frozen=True)
class NextToken:
    """Gives the log-probability that each candidate comes next."""

    candidates: tuple[int, ...]

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        for batch, rows in _batches(network, inputs):
            parts = network.log_probabilities(network.forward(batch, list(rows.values())))
            chosen = torch.cat([part[:, list(self.candidates)] for part, _ in parts])
            yield dict(zip(rows, chosen.double().cpu().numpy(), strict=True))


def _to_numpy(values: torch.Tensor) -> np.ndarray:
    return values.to("cpu", torch.promote_types(values.dtype, torch.float32)).numpy()


def _batches(network: Network, inputs: Numbered) -> Iterator[tuple[Batch, dict[int, int]]]:
    """Each batch, with the row at which each of its inputs ends."""
    for batch, read in batches_read(network, inputs):
        yield batch, {number: rows[max(rows)] for number, (_, rows) in read.items()}


def batches_read(network: Network, inputs: Numbered) -> Iterator[tuple[Batch, _Read]]:
    cache = network.new_cache()
    batch = Batch(cache)
    read: _Read = {}
    tables: list[SlotTable] = []
    for number, given in inputs:
        tables.append(table := SlotTable())
        kept = given.kept()
        rows = {
            position: batch.add(table, [t for t in kept[len(table.slots) :] if t[0] <= position])
            for position in given.positions_read()
        }
        read[number] = (given, rows)
        if len(batch.tokens) >= min(network.batch_tokens, cache.limit // 2):
            yield batch, read
            # The last sequence stays, and carries the shared prefix into the next batch.
            for table in tables[:-1]:
                cache.release(table)
            batch, read, tables = Batch(cache), {}, tables[-1:]
    if read:
        yield batch, read
