"""Combines a probe's logit with an answer's least log-probability, by logistic regression."""

from dataclasses import dataclass

import numpy as np

from depthprobe.stats.folds import CrossFit
from depthprobe.stats.logistic import Layer

_FOLDS = 10
_C = 1.0  # with two standardised features, this matters only where the classes are separable
_LEAST_SURPRISAL = 1e-5  # log-probabilities are stored with five decimals, and may be 0


@dataclass(frozen=True)
class Combination:
    """Its logits are for balanced classes, as those of the probe are."""

    probe_weight: float
    surprisal_weight: float
    bias: float

    def logits(self, probe_logits: np.ndarray, min_log_probabilities: np.ndarray) -> np.ndarray:
        surprisal = self.surprisal_weight * _log_surprisal(min_log_probabilities)
        return np.asarray(self.probe_weight * probe_logits + surprisal + self.bias)


def fit_combination(
    labels: np.ndarray, probe_logits: np.ndarray, min_log_probabilities: np.ndarray
) -> Combination:
    """The `probe_logits` must be held out, or the probe would get too much weight."""
    everything = np.ones((1, len(labels)), dtype=bool)
    return _fit_each(labels, probe_logits, min_log_probabilities, everything)[0]


def _fit_each(
    labels: np.ndarray,
    probe_logits: np.ndarray,
    min_log_probabilities: np.ndarray,
    train: np.ndarray,
) -> list[Combination]:
    """Fits one for each row of `train`, a [fit, sample] mask."""
    features = np.stack([probe_logits, _log_surprisal(min_log_probabilities)], axis=1)
    layer = Layer(features)
    fitted = layer.fit(labels, train, _C)
    weights = layer.weights(fitted)
    biases = fitted.bias - (weights * features.mean(axis=0)).sum(axis=1)
    # Rounded, since the last bits of a fit depend on the processor.
    rounded = np.column_stack([weights, biases]).round(4) + 0.0
    return [Combination(*row) for row in rounded.tolist()]


def cross_fitted_logits(
    labels: np.ndarray, probe_logits: np.ndarray, min_log_probabilities: np.ndarray
) -> np.ndarray:
    """Scores each sample with a combination that was fitted to the other folds."""
    folds = CrossFit.of(labels, np.arange(len(labels)), _FOLDS, repeats=[0], seed=0)
    fitted = _fit_each(labels, probe_logits, min_log_probabilities, folds.train)
    logits = np.array([each.logits(probe_logits, min_log_probabilities) for each in fitted])
    return np.asarray(folds.held_out(logits)[0])


def _log_surprisal(log_probabilities: np.ndarray) -> np.ndarray:
    """Its logarithm spreads out the sure answers, whose log-probabilities crowd near 0."""
    return np.asarray(np.log(np.maximum(-log_probabilities, _LEAST_SURPRISAL)))
