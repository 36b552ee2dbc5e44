"""The untouched share: how many samples' logits the knockout leaves where they were.

With z the clean logit, the knockout moves a sample by s · (a + b · z), plus noise. One mechanism
gives every sample a strength s from one normal distribution around 1. A second pathway adds a
share of samples with s = 0. The flips that make the two groups cannot tell these apart.
"""

import math

import numpy as np

from depthprobe.stats.estimates import FEWEST_TO_COMPARE, Estimate, Z

SMALLEST_GROUP = 0.05  # fewer samples are outliers, not a pathway
_SHARES = np.arange(51) / 50
_STEPS = 100
_LEAST_SEPARATION = 2  # Ashman's D: the usual bound for two distinct groups
_LEAST_VARIANCE = 1e-6  # logits are rounded to three decimals


def untouched_share(clean: np.ndarray, knocked_out: np.ndarray) -> Estimate:
    """The likeliest share, with its profile-likelihood interval.

    BIC chooses among three models. If it takes one mechanism, the share is 0. If it takes a
    knockout that moves next to nothing, or two groups that overlap, there is no estimate.
    """
    n = len(clean)
    if n < FEWEST_TO_COMPARE or clean.min() == clean.max():
        return Estimate(n)
    likelihoods, separations = (each.round(6) for each in _fit(clean, knocked_out - clean))
    deviances = 2 * (likelihoods.max() - likelihoods)
    fine = np.arange(1001) / 1000
    low, high = fine[np.interp(fine, _SHARES, deviances).round(6) <= Z**2][[0, -1]]
    penalty = math.log(n)  # for each parameter: the mixture has 5, and the other two 4 and 1
    if deviances[-1] + penalty <= min(5 * penalty, deviances[0] + 4 * penalty):
        return Estimate(n)
    if deviances[0] <= penalty:
        return Estimate(n, 0.0, 0.0, float(high))
    if separations[deviances.argmin()] < _LEAST_SEPARATION or high > 1 - SMALLEST_GROUP:
        return Estimate(n)
    return Estimate(n, float(_SHARES[deviances.argmin()]), float(low), float(high))


def _fit(clean: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each share's log-likelihood and separation. Expectation-maximisation fits the rest."""
    z, shares = (clean - clean.mean()) / clean.std(), _SHARES[:, None]
    # At first, the samples that moved least are the untouched ones.
    ranks = np.argsort(np.argsort(np.abs(moves), kind="stable")) / len(moves)
    touched = np.where(ranks < shares, 0.1, 0.9)
    expected = _line(z, touched, touched * moves)
    noise = _mean(touched * np.square(moves - expected) + (1 - touched) * np.square(moves)) / 2
    spread = noise / (_mean(np.square(expected)) + _LEAST_VARIANCE)
    for _ in range(_STEPS):
        noise = np.maximum(noise, _LEAST_VARIANCE)
        variance = noise + spread * np.square(expected)
        as_touched = (1 - shares) * _density(moves - expected, variance)
        likelihoods = as_touched + shares * _density(moves, noise) + 1e-300
        touched = as_touched / likelihoods
        # What a touched sample's move says of its strength:
        strength = 1 + spread * expected * (moves - expected) / variance
        doubt = spread * noise / variance
        expected = _line(z, touched * (np.square(strength) + doubt), touched * strength * moves)
        left = np.square(moves - strength * expected) + doubt * np.square(expected)
        noise = _mean(touched * left + (1 - touched) * np.square(moves))
        # The mean strength is moved into the line, which speeds the fit up.
        weight = _mean(touched) + 1e-12
        mean = (_mean(touched * strength) + 1e-12) / weight
        spread = _mean(touched * (np.square(strength - mean) + doubt)) / weight / np.square(mean)
        expected = expected * mean
    separations = np.sqrt(2 * _mean(np.square(expected)) / (noise + _mean(variance)))
    return np.log(likelihoods).sum(axis=1), separations[:, 0]


def _line(z: np.ndarray, weights: np.ndarray, weighted_values: np.ndarray) -> np.ndarray:
    """Each row's weighted least-squares line in `z`."""
    total = _mean(weights) + 1e-12
    centred = z - _mean(weights * z) / total
    slope = _mean(weighted_values * centred) / (_mean(weights * np.square(centred)) + 1e-12)
    return np.asarray(_mean(weighted_values) / total + slope * centred)


def _density(residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.square(residuals) / (2 * variance)) / np.sqrt(variance))


def _mean(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.mean(axis=1, keepdims=True))
