"""Estimates with 95% intervals. Sums only: a matrix product's bits depend on the processor."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from depthprobe.common.hashing import keyed_rng

Z = 1.959964
RESAMPLES = 1000
FEWEST_TO_COMPARE = 10


@dataclass(frozen=True)
class Estimate:
    n: int
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def row(self) -> dict[str, Any]:
        return {"n": self.n, "value": self.value, "low": self.low, "high": self.high}


def mean(values: np.ndarray, seed: int) -> Estimate:
    """The mean, with a percentile bootstrap."""
    n = len(values)
    if n < 2:
        return Estimate(n, float(values[0]) if n else math.nan)
    resampled = values[keyed_rng(seed, "bootstrap", n).integers(n, size=(RESAMPLES, n))]
    low, high = np.percentile(resampled.sum(axis=1) / n, [2.5, 97.5])
    return Estimate(n, float(values.sum() / n), float(low), float(high))


def share(flags: np.ndarray, scale: float = 1) -> Estimate:
    """The share of true flags, with Wilson's interval, which stays honest at 0 and 1."""
    n = len(flags)
    if not n:
        return Estimate(0)
    p = int(flags.sum()) / n
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    reach = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return Estimate(n, scale * p, scale * (centre - reach), scale * (centre + reach))


def difference(values: np.ndarray, first: np.ndarray, strata: np.ndarray) -> Estimate:
    """The mean of the `first` samples minus the others', within strata, with Welch's interval.

    Strata are weighted as Mantel and Haenszel do. Each side's variance counts one more sample at
    each end of the values' range, so that a small side of equal values does not look certain.
    """
    from scipy.special import stdtrit

    sides = [
        (values[first & (strata == s)], values[~first & (strata == s)]) for s in np.unique(strata)
    ]
    sides = [(one, other) for one, other in sides if len(one) and len(other)]
    sizes = np.array([[len(one), len(other)] for one, other in sides]).reshape(-1, 2)
    if not sides:
        return Estimate(0)
    weights = sizes.prod(axis=1) / sizes.sum(axis=1)
    weights /= weights.sum()
    value = float((weights * [one.mean() - other.mean() for one, other in sides]).sum())
    ends = [values.min(), values.max()]
    spreads = np.array([[np.append(side, ends).var(ddof=1) for side in pair] for pair in sides])
    variances = weights[:, None] ** 2 * spreads / sizes
    if sizes.sum(axis=0).min() < FEWEST_TO_COMPARE or not variances.any():
        return Estimate(int(sizes.sum()), value)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes + 1)).sum()
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variances.sum())
    return Estimate(int(sizes.sum()), value, value - reach, value + reach)


def auc(labels: np.ndarray, scores: np.ndarray, minus: np.ndarray | None = None) -> Estimate:
    """The area under the ROC curve with DeLong's interval, or its paired gain over `minus`.

    Scores may have a leading axis of repeats, such as seeds; the AUC is then their mean.
    """
    if min(labels.sum(), (~labels).sum()) < 2:
        return Estimate(len(labels))
    positive, negative = _placements(labels, scores)
    if minus is not None:
        other = _placements(labels, minus)
        positive, negative = positive - other[0], negative - other[1]
    value = float(positive.mean())
    reach = Z * math.sqrt(sum(part.var(ddof=1) / len(part) for part in (positive, negative)))
    floor = 0.0 if minus is None else -1.0
    return Estimate(len(labels), value, max(floor, value - reach), min(1.0, value + reach))


def _placements(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sample of each class, the share of the other class that it is ranked rightly to."""
    positive, negative = [], []
    for repeat in np.atleast_2d(scores):
        positive.append(_share_below(repeat[labels], repeat[~labels]))
        negative.append(1 - _share_below(repeat[~labels], repeat[labels]))
    return np.mean(positive, axis=0), np.mean(negative, axis=0)


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks / (2 * len(others))
