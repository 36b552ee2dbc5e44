"""Packs many sequences into one row of tokens. A shared prefix is in it once, and padding never."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from depthprobe.models.engine.cache import PrefixCache, SlotTable

_LONGEST_RUN = 128


@dataclass(frozen=True)
class Block:
    """Neighbouring tokens of the row, and the slots that any of them may attend to."""

    size: int
    slots: Int[np.ndarray, " key"]  # ascending
    distance: Int[np.ndarray, "query key"]  # negative: a later token, or another sequence's
    zeroed: Bool[np.ndarray, "query key"]


@dataclass(frozen=True)
class _Run:
    """Rows `start` to `stop` of a batch: new tokens of one sequence, `depth` long with them."""

    start: int
    stop: int
    table: SlotTable
    depth: int


class Batch:
    def __init__(self, cache: PrefixCache) -> None:
        self.cache = cache
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.slots: list[int] = []
        self._row_of: dict[int, int] = {}
        self._runs: list[_Run] = []

    def add(self, table: SlotTable, tokens: Sequence[tuple[int, int, bool]]) -> int:
        """Extends a sequence by (position, token, zeroed) triples. Returns the last token's row."""
        start = len(self.tokens)
        for position, token, zeroed in tokens:
            edge = table.edge_to(position, token)
            slot = self.cache.find(edge)
            # The last token is read, and an earlier pass kept only its keys and values.
            if slot is None or (position == tokens[-1][0] and slot not in self._row_of):
                slot = self.cache.allocate(table, edge)
                self._row_of[slot] = len(self.tokens)
                self.tokens.append(token)
                self.positions.append(position)
                self.slots.append(slot)
            self.cache.hold(table, slot, position, zeroed)
        end = len(self.tokens)
        for first in range(start, end, _LONGEST_RUN):
            stop = min(first + _LONGEST_RUN, end)
            self._runs.append(_Run(first, stop, table, len(table.slots) - (end - stop)))
        return self._row_of[table.slots[-1]]

    def blocks(self, area: int) -> list[Block]:
        """Splits the row so that a block has about `area` pairs of query and key."""
        return [self._block(runs) for runs in self._neighbours(area)]

    def _neighbours(self, area: int) -> Iterator[list[_Run]]:
        """A compacted sequence shares no key, and gets a block to itself."""
        runs: list[_Run] = []
        slots: set[int] = set()
        for run in self._runs:
            own = [] if run.table.reserved else run.table.slots[: run.depth]
            slots.update(own)
            if runs and (
                run.table.reserved
                or runs[-1].table.reserved
                or (run.stop - runs[0].start) * len(slots) > area
            ):
                yield runs
                runs, slots = [], set(own)
            runs.append(run)
        yield runs

    def _block(self, runs: list[_Run]) -> Block:
        first, size = runs[0].start, runs[-1].stop - runs[0].start
        own_slots = [np.array(run.table.slots[: run.depth]) for run in runs]
        slots = np.unique(np.concatenate(own_slots))
        distance = np.full((size, len(slots)), -1, dtype=np.int32)
        zeroed = np.zeros(distance.shape, dtype=bool)
        for run, own in zip(runs, own_slots, strict=True):
            queries, keys = slice(run.start - first, run.stop - first), np.searchsorted(slots, own)
            distance[queries, keys] = np.subtract.outer(
                self.positions[run.start : run.stop], run.table.positions[: run.depth]
            )
            if True in run.table.zeroed:
                zeroed[queries, keys] = run.table.zeroed[: run.depth]
        return Block(size, slots, distance, zeroed & (distance > 0))
