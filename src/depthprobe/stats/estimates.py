"""Estimates with 95% intervals. Sums only: a matrix product's bits depend on the processor."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import binomtest

Z = 1.959964
FEWEST_TO_COMPARE = 10
CROSS_FITTING = 2.5  # the factor on a variance
Bounds = tuple[float, float]  # between which a quantity must lie
UNBOUNDED, POSITIVE = (-math.inf, math.inf), (0, math.inf)
SHARE, PERCENT, POINTS = (0, 1), (0, 100), (-100, 100)


@dataclass(frozen=True)
class Estimate:
    n: int
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def row(self) -> dict[str, Any]:
        return {"n": self.n, "value": self.value, "low": self.low, "high": self.high}

    def within(self, bounds: Bounds) -> "Estimate":
        low, high = np.clip([self.low, self.high], *bounds).tolist()
        return Estimate(self.n, self.value, low, high)


def mean(values: np.ndarray) -> Estimate:
    """The mean, with Student's interval, lengthened on the side of the skew (Johnson, 1978)."""
    n = len(values)
    if n < 2:
        return Estimate(n, float(values[0]) if n else math.nan)
    value = float(values.mean())
    if values.min() == values.max():
        return Estimate(n, value, value, value)
    t, squares = student(n - 1), np.square(values - value)
    reach = t * math.sqrt(_padded_variance(values, values) / n)
    skew = float((squares * (values - value)).sum() / squares.sum()) * (2 * t * t + 1) / (6 * n)
    return Estimate(n, value, value - reach + min(skew, 0), value + reach + max(skew, 0))


def student(freedom: float) -> float:
    """How many standard errors a 95% interval reaches."""
    return float(stdtrit(freedom, 0.975))


def _padded_variance(values: np.ndarray, population: np.ndarray) -> float:
    """With one more sample at each end of the range, so that a few equal values look unsure."""
    return float(np.append(values, [population.min(), population.max()]).var(ddof=1))


def cross_fitted(estimate: Estimate) -> Estimate:
    """Widened as an AUC is, for a mean of cross-fitted scores that has no refits."""
    value, factor = estimate.value, math.sqrt(CROSS_FITTING)
    low, high = (value + factor * (end - value) for end in (estimate.low, estimate.high))
    return Estimate(estimate.n, value, low, high)


def with_refits(estimate: Estimate, refitted: np.ndarray) -> Estimate:
    """Adds the spread of the same statistic over probes that were fitted to other samples."""
    refitted = refitted[~np.isnan(refitted)]
    if len(refitted) < FEWEST_TO_COMPARE:
        return Estimate(estimate.n, estimate.value)
    value, more = estimate.value, student(len(refitted) - 1) * refitted.std(ddof=1)
    below, above = (math.hypot(end - value, more) for end in (estimate.low, estimate.high))
    return Estimate(estimate.n, value, value - below, value + above)


def share(flags: np.ndarray, scale: float = 1) -> Estimate:
    """The share of true flags, with Clopper and Pearson's exact interval. A flag may be a half."""
    n, true = len(flags), float(flags.sum())
    if not n:
        return Estimate(0)
    low, high = (
        _binomial_interval(math.floor(true), n)[0],
        _binomial_interval(math.ceil(true), n)[1],
    )
    return Estimate(n, scale * true / n, scale * low, scale * high)


@cache
def _binomial_interval(true: int, n: int) -> tuple[float, float]:
    low, high = binomtest(true, n).proportion_ci()
    return float(low), float(high)


def difference(values: np.ndarray, first: np.ndarray, strata: np.ndarray) -> Estimate:
    """The mean of the `first` samples minus the others', within strata, with Welch's interval.

    Strata are weighted as Mantel and Haenszel do, and each side's variance is padded.
    """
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
    spreads = np.array([[_padded_variance(side, values) for side in pair] for pair in sides])
    variances = weights[:, None] ** 2 * spreads / sizes
    if sizes.sum(axis=0).min() < FEWEST_TO_COMPARE or not variances.any():
        return Estimate(int(sizes.sum()), value)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes + 1)).sum()
    reach = student(freedom) * math.sqrt(variances.sum())
    return Estimate(int(sizes.sum()), value, value - reach, value + reach)


def auc(
    labels: np.ndarray,
    scores: np.ndarray,
    minus: np.ndarray | None = None,
    cross_fitted: bool = False,
) -> Estimate:
    """The area under the ROC curve with DeLong's interval, or its paired gain over `minus`.

    Where scores are `cross_fitted`, two samples each train the probe that scores the other. Their
    errors then agree, which at chance doubles the variance. Choosing C and the layer adds more.
    """
    if min(labels.sum(), (~labels).sum()) < 2:
        return Estimate(len(labels))
    positive, negative = _placements(labels, scores)
    if minus is not None:
        other = _placements(labels, minus)
        positive, negative = positive - other[0], negative - other[1]
    value = float(positive.mean())
    variance = sum(part.var(ddof=1) / len(part) for part in (positive, negative))
    reach = Z * math.sqrt(variance * (CROSS_FITTING if cross_fitted else 1))
    floor = 0.0 if minus is None else -1.0
    return Estimate(len(labels), value, max(floor, value - reach), min(1.0, value + reach))


def _placements(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sample of each class, the share of the other class that it is ranked rightly to."""
    right, wrong = scores[labels], scores[~labels]
    return _share_below(right, wrong), 1 - _share_below(wrong, right)


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks / (2 * len(others))


def kappa(one: np.ndarray, other: np.ndarray) -> float:
    """Cohen's agreement between two sets of flags: 0 by chance, 1 if they are the same."""
    by_chance = one.mean() * (1 - other.mean()) + other.mean() * (1 - one.mean())
    return float(1 - (one != other).mean() / by_chance) if by_chance else math.nan
