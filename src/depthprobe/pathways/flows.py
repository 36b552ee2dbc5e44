"""The saliency table, and a test of whether a flow's density has two peaks."""

from itertools import combinations

import numpy as np

from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.storage import Row

FLOWS = ("to_answer", "to_later")
_STARTS = 24  # half a width apart, so windows that do not overlap start two or more apart
_TRIPLES = np.array(list(combinations(range(_STARTS - 2), 3))) + np.arange(3)


def values_of(rows: list[Row], flow: str, *, of_logit: bool = False) -> np.ndarray:
    """The loss's gradient is the logit's times the probe's error, which `of_logit` takes out."""
    known = [row for row in rows if row[flow] and (float(row["error"]) or not of_logit)]
    return np.array([float(r[flow]) / (float(r["error"]) if of_logit else 1) for r in known])


def valley_depth(values: np.ndarray) -> Estimate:
    """By how many points of the samples a middle window falls short of both its neighbours.

    The three windows are equally wide, so under any density with one peak, however skewed, the
    middle one holds at least as much as the lesser of the others. Half of the samples choose the
    windows, and the other half is counted. The halves then swap, and the two estimates and their
    reaches are averaged, which allows for any correlation between them.
    """
    if len(values) < 2 * estimates.FEWEST_TO_COMPARE:
        return Estimate(len(values))
    shuffled = keyed_rng(0, "valley").permutation(values)
    halves = (shuffled[::2], shuffled[1::2])
    found = [_depth(one, *_windows(other)) for one, other in (halves, halves[::-1])]
    value, low, high = np.mean(found, axis=0).tolist()
    # These windows may miss a valley elsewhere, so a depth below zero is no evidence against one.
    return Estimate(len(values), max(value, 0.0), low, max(high, 0.0))


def _windows(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The three starts and the width that show the surest valley."""
    ordered, best, chosen = np.sort(values), -np.inf, (np.zeros(3), 0.0)
    spread = ordered[-1 - len(ordered) // 20] - ordered[0]
    for width in spread / np.arange(3, 11):
        starts = ordered[0] + width * np.arange(_STARTS) / 2
        counts = np.searchsorted(ordered, starts + width) - np.searchsorted(ordered, starts)
        left, middle, right = counts[_TRIPLES].T
        lesser = np.minimum(left, right)
        sureness = (lesser - middle) / np.sqrt(lesser + middle + 4)
        if sureness.max() > best:
            best, chosen = sureness.max(), (starts[_TRIPLES[sureness.argmax()]], float(width))
    return chosen


def _depth(values: np.ndarray, starts: np.ndarray, width: float) -> list[float]:
    """The value, and the two ends of its interval: each the lesser of the two sides'."""
    left, middle, right = (100.0 * ((values >= at) & (values < at + width)) for at in starts)
    sides = [estimates.mean(side - middle) for side in (left, right)]
    return [min(getattr(side, end) for side in sides) for end in ("value", "low", "high")]
