"""Rounding that two machines agree on, although their float64 values differ in the last bits.

A value next to a rounding boundary could go either way. The first run records each such *close
call*, and a rerun whose own value is next to the same boundary takes the recorded side (after
Srivastava, Arora and Boneh, NeurIPS 2024). A record cannot move a value that is anywhere else, so
it can hide no difference larger than a few margins.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.store import storage

MARGIN = 1e-10  # of the values' scale. Machines that differ by under half of it agree.
Grid = Callable[[np.ndarray], np.ndarray]


class Call(NamedTuple):
    below: float
    above: float
    taken: float


def float16(values: np.ndarray) -> np.ndarray:
    """In NumPy, since torch would round twice, by way of float32."""
    with np.errstate(over="ignore"):
        rounded = np.array(values, dtype=np.float16)
    rounded[rounded == 0] = 0  # no minus zero
    return rounded


def five_decimals(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(values, 5) + 0.0)


def root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.square(values).mean(axis=-1, keepdims=True)))


class CloseCalls:
    """One stage's close calls. Threads may share it."""

    def __init__(self, path: Path | None = None) -> None:
        self._recorded = _read(path) if path and storage.is_filled(path) else {}
        self._made: dict[str, Call] = {}
        self._new: set[str] = set()
        self._prefix = ""

    def under(self, name: str) -> "CloseCalls":
        """The same record, for work whose keys another part of the stage also has."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix}{name}: "
        return view

    def round(
        self, values: np.ndarray, grid: Grid, key: str, scale: np.ndarray | float
    ) -> np.ndarray:
        """`key` names the array, by what it was computed from."""
        rounded = grid(values)
        if values.dtype != np.float64:  # a narrower precision promises nothing across machines
            return rounded
        margins = np.broadcast_to(MARGIN * scale, values.shape)
        lowest, highest = grid(values - 2 * margins), grid(values + 2 * margins)
        for at in np.flatnonzero(lowest < highest):
            name, near = (
                f"{self._prefix}{key} {at}",
                values.flat[at] + margins.flat[at] * np.array([-1, -0.5, 0.5, 1]),
            )
            below, just_below, just_above, above = grid(near).tolist()
            call = self._recorded.get(name)
            if call and lowest.flat[at] <= call.below and call.above <= highest.flat[at]:
                rounded.flat[at], self._made[name] = call.taken, call
            elif below != above:
                self._made[name] = Call(below, above, float(rounded.flat[at]))
                if just_below != just_above:
                    self._new.add(name)
        return rounded

    def log_probabilities(self, values: np.ndarray, key: str) -> np.ndarray:
        return self.round(values, five_decimals, key, 1.0)

    def write(self, path: Path) -> None:
        """A value at the margin's edge is close on one machine only, and changes no file."""
        is_same = all(self._made.get(name) == call for name, call in self._recorded.items())
        if self._new or not (is_same and storage.is_filled(path)):
            calls = sorted(self._made.items())
            storage.write_lines(path, ({"id": name, **call._asdict()} for name, call in calls))


@contextmanager
def recorded_in(path: Path) -> Iterator[CloseCalls]:
    calls = CloseCalls(path)
    yield calls
    calls.write(path)


def _read(path: Path) -> dict[str, Call]:
    try:
        rows = storage.read_lines(path)
        calls = {row["id"]: Call(*(float(row[field]) for field in Call._fields)) for row in rows}
        for name, call in calls.items():
            if not (call.below <= call.taken <= call.above and call.below < call.above):
                raise ValueError(f"{name} takes neither side of a boundary")
    except (DepthprobeError, KeyError, TypeError, ValueError):
        raise DepthprobeError(
            f"{path} is damaged, and its stage reads it. After a merge, take either side with "
            f"`git checkout --ours {path}`. Otherwise restore it, or delete it."
        ) from None
    return calls
