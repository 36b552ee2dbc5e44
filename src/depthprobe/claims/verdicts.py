"""The rules that turn estimates into verdicts: pooling, false discoveries, and the placebo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean, stdev

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from depthprobe.claims.catalogue import Claim
from depthprobe.stats.estimates import FEWEST_TO_COMPARE, Estimate, Z, student

POOLED = "all"


class Verdict(StrEnum):
    NOT_RUN = "not run"
    AT_CHANCE = "probe at chance"
    FAILS = "fails"
    SMALLER = "holds but smaller"
    HOLDS = "holds"
    RULED_OUT = "published effect ruled out"
    INCONCLUSIVE = "inconclusive"

    @property
    def holds(self) -> bool:
        return self in (Verdict.HOLDS, Verdict.SMALLER)


@dataclass(frozen=True)
class Evidence:
    """What one model and data set, or all of them, say of a claim."""

    claim: Claim
    model: str
    dataset: str
    estimate: Estimate | None  # None: not run
    placebo: tuple[float, float] = (math.nan, math.nan)
    probe_at_chance: bool = False
    pooled_p: float | None = None

    @property
    def is_testable(self) -> bool:
        own = self.estimate or Estimate(0)
        return own.n >= FEWEST_TO_COMPARE and not (math.isnan(own.low) or self.probe_at_chance)

    @property
    def p(self) -> float:
        """Two-sided, from how far the interval reaches toward the null."""
        if not (self.estimate and self.is_testable):
            return math.nan
        distance = self.estimate.value - self.claim.null
        reach = self.estimate.value - (self.estimate.low if distance > 0 else self.estimate.high)
        return _normal_p(distance, reach / Z) if self.pooled_p is None else self.pooled_p

    @property
    def is_specific(self) -> bool | None:
        """Whether it lies beyond the placebos, on the claimed side. None if there are none."""
        if not self.estimate or math.isnan(self.estimate.value + sum(self.placebo)):
            return None
        side = self.claim.side
        return all(side * self.estimate.value > side * end for end in self.placebo)

    def verdict(self, q: float, false_discovery_rate: float) -> Verdict:
        if not self.estimate:
            return Verdict.NOT_RUN
        if not self.is_testable:
            return Verdict.AT_CHANCE if self.probe_at_chance else Verdict.INCONCLUSIVE
        # With the signs turned, every claim says "above".
        claim, side = self.claim, self.claim.side
        low, high = sorted([side * self.estimate.low, side * self.estimate.high])
        is_smaller = claim.published is not None and high < side * claim.published
        if q <= false_discovery_rate and high < side * claim.null:
            return Verdict.FAILS
        if q <= false_discovery_rate and low > side * claim.null:
            return Verdict.SMALLER if is_smaller else Verdict.HOLDS
        return Verdict.RULED_OUT if is_smaller else Verdict.INCONCLUSIVE


def pool(claim: Claim, pairs: Sequence[Evidence]) -> Evidence:
    """The mean over data sets of the mean over models.

    Models that answer the same questions may err alike, so a data set's standard error is the mean
    of theirs. The interval is also at least Student's over the data sets, which may disagree.
    """
    by_dataset: dict[str, list[Evidence]] = {}
    for pair in (pair for pair in pairs if pair.is_testable):
        by_dataset.setdefault(pair.dataset, []).append(pair)
    if not by_dataset:
        run = [pair for pair in pairs if pair.estimate]
        at_chance = bool(run) and all(pair.probe_at_chance for pair in run)
        return Evidence(
            claim, POOLED, POOLED, Estimate(0) if run else None, probe_at_chance=at_chance
        )
    sets = [[pair.estimate for pair in own if pair.estimate] for own in by_dataset.values()]
    values, count = [fmean(each.value for each in own) for own in sets], len(sets)
    value = fmean(values)
    below = math.hypot(*(fmean(each.value - each.low for each in own) for own in sets)) / count
    above = math.hypot(*(fmean(each.high - each.value for each in own) for own in sets)) / count
    distance = value - claim.null
    p = _normal_p(distance, (below if distance > 0 else above) / Z)
    if count > 1 and (error := stdev(values) / math.sqrt(count)):
        below, above = (max(reach, student(count - 1) * error) for reach in (below, above))
        p = max(p, 2 * float(stdtr(count - 1, -abs(distance) / error)))
    n = sum(each.n for own in sets for each in own)
    low, high = (_placebo_end(list(by_dataset.values()), end) for end in (0, 1))
    estimate = Estimate(n, value, value - below, value + above).within(claim.bounds)
    return Evidence(claim, POOLED, POOLED, estimate, (low, high), pooled_p=p)


def _placebo_end(by_dataset: list[list[Evidence]], end: int) -> float:
    """Averaged as the estimates are, which is wider than the range of the placebos' own means."""
    known = [[e for pair in own if not math.isnan(e := pair.placebo[end])] for own in by_dataset]
    return fmean([fmean(own) for own in known if own] or [math.nan])


def q_values(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's. What has no p-value is not counted."""
    found = np.array(p_values, dtype=float)
    tested = ~np.isnan(found)
    found[tested] = false_discovery_control(found[tested])
    return list(found.tolist())


def _normal_p(distance: float, error: float) -> float:
    return math.erfc(abs(distance / error) / math.sqrt(2)) if error else float(not distance)
