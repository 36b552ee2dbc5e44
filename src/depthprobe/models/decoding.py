"""Decoding with continuous batching: a batch is refilled as its sequences end."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float
from torch import Tensor

from depthprobe.common.errors import DepthprobeError
from depthprobe.common.hashing import digest, keyed_rng
from depthprobe.models.cache import PrefixCache, SlotTable
from depthprobe.models.hardware import GIB
from depthprobe.models.knockout import Input
from depthprobe.models.network import Network
from depthprobe.models.packing import Batch
from depthprobe.models.tasks import LOG_PROBABILITY_DECIMALS, Finished, Numbered


@dataclass(frozen=True)
class Completion:
    """The new tokens, the stop token among them if one came."""

    tokens: tuple[int, ...]
    log_probabilities: tuple[float, ...]

    @classmethod
    def of(cls, result: np.ndarray) -> "Completion":
        return cls(tuple(result[0].astype(int).tolist()), tuple(result[1].tolist()))


@dataclass
class Sequence:
    number: int
    prompt: Input
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    table: SlotTable = field(default_factory=SlotTable)

    def unread(self) -> list[tuple[int, int, bool]]:
        """The newest token, or all of them if the cache holds none."""
        start = len(self.prompt.tokens)
        if self.table.slots:
            return [(start + len(self.tokens) - 1, self.tokens[-1], False)]
        return self.prompt.kept() + [(at, new, False) for at, new in enumerate(self.tokens, start)]

    def result(self) -> np.ndarray:
        rounded = np.round(self.log_probabilities, LOG_PROBABILITY_DECIMALS) + 0.0
        return np.array([self.tokens, rounded], dtype=np.float64)


@dataclass(frozen=True)
class Generate:
    """Greedy at temperature 0. Read its results with `Completion.of`."""

    max_new_tokens: int
    stop_tokens: tuple[int, ...]
    temperature: float = 0
    top_p: float = 1
    seed: int = 0

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        cache, stops = network.new_cache(), set(self.stop_tokens)
        scheduler = Scheduler(cache, (self._sequence(network, cache, *given) for given in inputs))
        while True:
            batch, rows = scheduler.next_batch(network.batch_tokens)
            if not rows:
                return
            parts = network.log_probabilities(network.forward(batch, rows))
            distributions = (row for part in parts for row in part.cpu())
            ended = []
            for sequence, distribution in zip(scheduler.active, distributions, strict=True):
                token = self._choose(distribution, sequence)
                sequence.tokens.append(token)
                sequence.log_probabilities.append(float(distribution[token]))
                if token in stops or len(sequence.tokens) == self.max_new_tokens:
                    ended.append(sequence)
            scheduler.finish(ended)
            yield {sequence.number: sequence.result() for sequence in ended}

    def _sequence(
        self, network: Network, cache: PrefixCache, number: int, prompt: Input
    ) -> Sequence:
        longest = len(prompt.tokens) + self.max_new_tokens
        if longest > cache.limit:
            raise DepthprobeError(
                f"one sequence of {longest} tokens needs {longest * network.token_bytes / GIB:.3g} "
                f"GiB of cache, and the budget is {network.cache_bytes / GIB:.3g} GiB. "
                "Free some memory, raise DEPTHPROBE_CACHE_GIB, or lower max_new_tokens."
            )
        return Sequence(number, prompt)

    def _choose(self, log_probabilities: Float[Tensor, " vocabulary"], sequence: Sequence) -> int:
        scores = log_probabilities.double().numpy()
        if not self.temperature:
            return int(scores.argmax())
        draw = keyed_rng(
            self.seed, digest(repr(sequence.prompt.tokens)), len(sequence.tokens)
        ).random()
        return sample(scores / self.temperature, self.top_p, draw)


def sample(logits: np.ndarray, top_p: float, draw: float) -> int:
    """The token at `draw`, in [0, 1), among the fewest likeliest tokens that hold `top_p`."""
    weights = np.exp(logits - logits.max())
    ranked = -np.sort(-weights)
    mass = ranked.cumsum()
    kept = min(int(np.searchsorted(mass, top_p * mass[-1])), len(mass) - 1)
    # Tokens tied with the last one stay too, so that the order of a sort cannot matter.
    nucleus = np.flatnonzero(weights >= ranked[kept])
    mass = weights[nucleus].cumsum()
    return int(nucleus[np.searchsorted(mass, draw * mass[-1])])


class Scheduler:
    """When the cache fills, the newest sequence is preempted: it frees its slots and waits."""

    def __init__(self, cache: PrefixCache, sequences: Iterator[Sequence]) -> None:
        self.active: list[Sequence] = []
        self._cache, self._sequences = cache, sequences
        self._waiting: deque[Sequence] = deque()
        self._full = False

    def next_batch(self, size: int) -> tuple[Batch, list[int]]:
        while self._cache.room < len(self.active):
            preempted = self.active.pop()
            self._cache.release(preempted.table)
            preempted.table = SlotTable()
            self._waiting.appendleft(preempted)
            self._full = True
        batch = Batch(self._cache)
        rows = [batch.add(sequence.table, sequence.unread()) for sequence in self.active]
        while max(len(batch.tokens), len(rows)) < size and (sequence := self._admit()):
            rows.append(batch.add(sequence.table, sequence.unread()))
            self.active.append(sequence)
        return batch, rows

    def finish(self, ended: list[Sequence]) -> None:
        for sequence in ended:
            self._cache.release(sequence.table)
            self._full = False
        numbers = {sequence.number for sequence in ended}
        self.active = [sequence for sequence in self.active if sequence.number not in numbers]

    def _admit(self) -> Sequence | None:
        if self._full:
            return None
        sequence = self._waiting.popleft() if self._waiting else next(self._sequences, None)
        if sequence and len(sequence.prompt.tokens) + len(sequence.tokens) > self._cache.room:
            self._waiting.appendleft(sequence)
            return None
        return sequence
