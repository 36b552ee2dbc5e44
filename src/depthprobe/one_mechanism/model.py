"""The one-mechanism model, which treats every sample alike and uses no labels.

`before` is the probe's logit on the clean text, and `after` is its logit under the exact knockout:

    after = intercept + slope * before + noise, where the noise is normal.

Only sums are used, since a matrix product's last bits depend on the processor.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, ndtri

from depthprobe.pathways.delta_p import Probabilities
from depthprobe.stats.logistic import LOGIT_DECIMALS, PROBABILITY_DECIMALS, probability

QUANTILES = 200
_STANDARD_NOISE = ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES).round(6)
# A stored probability of 0 or 1 was rounded from one that lay at most this far from it.
_SMALLEST_PROBABILITY = 0.5 * 10**-PROBABILITY_DECIMALS


@dataclass(frozen=True)
class Line:
    """The model's three numbers. `noise` is the standard deviation around the line."""

    intercept: float
    slope: float
    noise: float

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> "Line":
        """Fits by least squares. The line is flat if every sample has the same `before`."""
        centred = before - before.mean()
        slope = (centred * after).sum() / np.square(centred).sum() if np.ptp(before) else 0.0
        intercept = after.mean() - slope * before.mean()
        residuals = after - (intercept + slope * before)
        noise = math.sqrt(np.square(residuals).sum() / max(len(before) - 2, 1))
        return cls(float(intercept), float(slope), noise)

    def at(self, before: np.ndarray) -> np.ndarray:
        return np.asarray(self.intercept + self.slope * before)


@dataclass(frozen=True)
class Outcomes:
    """What a knockout does to each sample, as [sample, outcome].

    An observed sample has one outcome. A predicted sample has one for each quantile of the noise.
    """

    is_flipped: np.ndarray
    delta_p: np.ndarray

    @classmethod
    def of(cls, clean: np.ndarray, exact: np.ndarray, threshold: float) -> "Outcomes":
        """Takes probabilities: `clean` as [sample], and `exact` as [sample, outcome]."""
        read = Probabilities(clean[:, None], exact, exact, threshold)
        return cls(read.q_anchored, read.delta_p(exact))

    def members(self, group: str) -> np.ndarray:
        return self.is_flipped if group == "Q" else ~self.is_flipped

    def mean(self, group: str, values: np.ndarray) -> float:
        """The group's mean of a value that each sample has. NaN leaves a sample out."""
        is_known = ~np.isnan(values)
        weights = self.members(group).sum(axis=1)[is_known]
        if not weights.any():
            return math.nan
        return float((weights * values[is_known]).sum() / weights.sum())

    def gap(self, values: np.ndarray) -> float:
        """The mean of the Q-Anchored group minus that of the A-Anchored group."""
        return self.mean("Q", values) - self.mean("A", values)

    def mean_delta_p(self, group: str) -> float:
        members = self.members(group)
        return float(self.delta_p[members].mean()) if members.any() else math.nan


@dataclass(frozen=True)
class Knockout:
    """The samples' labels, and their probabilities of "right" in one layer."""

    clean: np.ndarray
    exact: np.ndarray
    correct: np.ndarray
    threshold: float

    @property
    def before(self) -> np.ndarray:
        return logit_of(self.clean)

    @property
    def after(self) -> np.ndarray:
        return logit_of(self.exact)

    @property
    def accuracy(self) -> np.ndarray:
        """100 for a right answer and 0 for a wrong one, so that a mean is a percentage."""
        return np.where(self.correct, 100.0, 0.0)

    def select(self, samples: np.ndarray) -> "Knockout":
        return Knockout(
            self.clean[samples], self.exact[samples], self.correct[samples], self.threshold
        )

    def with_after(self, logits: np.ndarray) -> "Knockout":
        """The same samples, had the knockout given these logits."""
        return Knockout(self.clean, _probability_of(logits), self.correct, self.threshold)

    def fit(self) -> Line:
        return Line.fit(self.before, self.after)

    def observed(self) -> Outcomes:
        return Outcomes.of(self.clean, self.exact[:, None], self.threshold)

    def predicted(self, line: Line | None = None) -> Outcomes:
        """Predicts from the given line, or else from the one that these samples fit."""
        line = line or self.fit()
        after = line.at(self.before)[:, None] + line.noise * _STANDARD_NOISE
        return Outcomes.of(self.clean, _probability_of(after), self.threshold)

    def excess_gap(self) -> float:
        """The observed gap in accuracy between the groups, minus the predicted gap."""
        return self.observed().gap(self.accuracy) - self.predicted().gap(self.accuracy)


def logit_of(probabilities: np.ndarray) -> np.ndarray:
    inside = np.clip(probabilities, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    return np.asarray(logit(inside).round(LOGIT_DECIMALS) + 0.0)


def _probability_of(logits: np.ndarray) -> np.ndarray:
    """Rounds as the records do, so that a knockout with no effect is predicted to have none."""
    return probability(logits.round(LOGIT_DECIMALS))
