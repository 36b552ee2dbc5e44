"""Decoding with continuous batching: a batch is refilled as its sequences end."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from depthprobe.errors import DepthprobeError
from depthprobe.models.engine.cache import PrefixCache, SlotTable
from depthprobe.models.engine.network import Network
from depthprobe.models.engine.packing import Batch
from depthprobe.models.engine.sampling import sample
from depthprobe.models.engine.scoring import token_scores
from depthprobe.models.engine.tasks import Finished, Numbered
from depthprobe.models.knockout import Input
from depthprobe.store.hashing import digest, keyed_rng

# From this many tokens, copying a sequence's keys for each new one costs more than a call alone.
LONG_SEQUENCE = {"cpu": 128, "cuda": 1024}
# More at once would make a CPU no faster, and the cache would grow with the number of prompts.
MOST_SEQUENCES = {"cpu": 64, "cuda": 4096}


@dataclass
class Sequence:
    number: int
    prompt: Input
    tokens: list[int] = field(default_factory=list)
    scores: list[np.ndarray] = field(default_factory=list)  # of each token
    table: SlotTable = field(default_factory=SlotTable)

    @cached_property
    def kept(self) -> list[tuple[int, int, bool]]:
        return self.prompt.kept()

    @cached_property
    def key(self) -> str:
        """The key from which this sequence's random draws are seeded."""
        return digest(repr(self.prompt.tokens))

    @property
    def length(self) -> int:
        return len(self.kept) + len(self.tokens)

    def unread(self, max_tokens: int) -> list[tuple[int, int, bool]]:
        """The next tokens that the cache lacks: the newest, or many at first and if preempted."""
        done = len(self.table.slots)
        first = max(0, done - len(self.kept))
        new = enumerate(self.tokens[first : first + max_tokens], len(self.prompt.tokens) + first)
        return (self.kept[done:] + [(at, token, False) for at, token in new])[:max_tokens]

    def slots_needed(self, max_tokens: int) -> int:
        return max(0, len(self.unread(max_tokens)) - self.table.spare)

    def result(self) -> np.ndarray:
        return np.stack(self.scores, axis=1)


@dataclass(frozen=True)
class Generate:
    """Greedy at temperature 0. Read its results with `Completion.of`."""

    max_new_tokens: int
    stop_tokens: tuple[int, ...]
    temperature: float = 0
    top_p: float = 1
    seed: int = 0
    draft: bool = False  # a portable model then computes in float32

    def run(self, network: Network, inputs: Numbered) -> Iterator[Finished]:
        sequences = (self._sequence(network, *given) for given in inputs)
        scheduler = Scheduler(network.new_cache(), sequences, LONG_SEQUENCE[network.device.type])
        while True:
            try:
                ended = self._advance(network, scheduler)
            except torch.OutOfMemoryError:
                pass  # the traceback holds the batch's tensors until this block ends
            else:
                if ended is None:
                    return
                yield {sequence.number: sequence.result() for sequence in ended}
                continue
            scheduler.restart(PrefixCache(0))  # frees the old one
            longest = max(len(sequence.prompt.tokens) for sequence in scheduler.waiting)
            network.shrink(longest + self.max_new_tokens)
            scheduler.restart(network.new_cache())

    def _advance(self, network: Network, scheduler: "Scheduler") -> list[Sequence] | None:
        """One pass. Returns the sequences that it ended, or None if there are no more."""
        batch, ready = scheduler.next_batch(
            network.batch_tokens, MOST_SEQUENCES[network.device.type]
        )
        if not batch.tokens:
            return None
        with network.drafting() if self.draft else nullcontext():
            states = network.forward(batch, [row for _, row in ready])
        sequences, chosen = [sequence for sequence, _ in ready], list[np.ndarray]()
        for part, normalisers in network.log_probabilities(states) if ready else ():
            tokens = self._choose(part, sequences[len(chosen) : len(chosen) + len(part)])
            chosen += list(token_scores(part, normalisers, tokens).T)
        ended = []
        # Only now, when nothing more can fail:
        for sequence, scores in zip(sequences, chosen, strict=True):
            sequence.tokens.append(token := int(scores[0]))
            sequence.scores.append(scores)
            if token in self.stop_tokens or len(sequence.tokens) == self.max_new_tokens:
                ended.append(sequence)
        scheduler.finish(ended)
        return ended

    def _sequence(self, network: Network, number: int, prompt: Input) -> Sequence:
        longest = len(prompt.tokens) + self.max_new_tokens
        if longest > network.cache_tokens:
            raise DepthprobeError(
                f"a sequence has up to {longest} tokens, and the cache {network.cache_tokens}. "
                "Free some memory, raise DEPTHPROBE_CACHE_GIB, or lower max_new_tokens."
            )
        return Sequence(number, prompt)

    def _choose(
        self, log_probabilities: Float[Tensor, "row vocabulary"], sequences: list[Sequence]
    ) -> Tensor:
        if not self.temperature:
            return log_probabilities.argmax(-1)
        draws = [keyed_rng(self.seed, each.key, len(each.tokens)).random() for each in sequences]
        on_device = torch.tensor(draws, dtype=torch.float64, device=log_probabilities.device)
        return sample(log_probabilities, self.temperature, self.top_p, on_device)


class Scheduler:
    """When the cache fills, the newest sequence is preempted: it frees its slots and waits."""

    def __init__(self, cache: PrefixCache, sequences: Iterator[Sequence], long: int) -> None:
        self.active: list[Sequence] = []
        self._cache, self._sequences, self._long = cache, sequences, long
        self._gathered = 0  # long sequences' slots that were copied since the last compaction
        self.waiting: deque[Sequence] = deque()
        self._full = False

    def next_batch(self, size: int, max_sequences: int) -> tuple[Batch, list[tuple[Sequence, int]]]:
        """Also each sequence that it reads to the end, and its row. A long one takes several."""
        self._compact_if_it_pays()
        while self._cache.room < sum(each.slots_needed(size) for each in self.active):
            self._preempt()
            self._full = True
        batch = Batch(self._cache)
        rows = [batch.add(sequence.table, sequence.unread(size)) for sequence in self.active]
        max_sequences = min(max_sequences, size)
        while (
            len(batch.tokens) < size and len(rows) < max_sequences and (sequence := self._admit())
        ):
            rows.append(batch.add(sequence.table, sequence.unread(size)))
            self.active.append(sequence)
        pairs = zip(self.active, rows, strict=True)
        return batch, [(each, row) for each, row in pairs if len(each.table.slots) == each.length]

    def restart(self, cache: PrefixCache) -> None:
        """Every sequence keeps its tokens, and reads them again into the new cache."""
        while self.active:
            self._preempt()
        self._cache, self._full = cache, False

    def _compact_if_it_pays(self) -> None:
        """Compacts the cache once attention has copied as many slots as a compaction would."""
        long: list[SlotTable] = []
        others: list[SlotTable] = []
        for sequence in self.active:
            table = sequence.table
            is_long = sequence.tokens and len(table.slots) >= self._long
            (long if is_long and self._cache.shares_little(table) else others).append(table)
        self._gathered += sum(len(table.slots) for table in long if not table.spare)
        if long and self._gathered >= sum(len(each.table.slots) for each in self.active):
            self._cache.compact(long, others)
            self._gathered = 0

    def _preempt(self) -> None:
        sequence = self.active.pop()
        self._cache.release(sequence.table)
        sequence.table = SlotTable()
        self.waiting.appendleft(sequence)

    def finish(self, ended: list[Sequence]) -> None:
        for sequence in ended:
            self._cache.release(sequence.table)
            self._full = False
        numbers = {sequence.number for sequence in ended}
        self.active = [sequence for sequence in self.active if sequence.number not in numbers]

    def _admit(self) -> Sequence | None:
        if self._full:
            return None
        sequence = self.waiting.popleft() if self.waiting else next(self._sequences, None)
        if sequence and len(sequence.prompt.tokens) + len(sequence.tokens) > self._cache.room:
            self.waiting.appendleft(sequence)
            return None
        return sequence
