"""The probe: L2 logistic regression on standardised activations, cross-fitted."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

import joblib
import numpy as np
from scipy.linalg import LinAlgWarning
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from depthprobe.common import estimates
from depthprobe.common.hashing import digest
from depthprobe.common.rounding import CloseCalls, float16, root_mean_square

PROBABILITY_DECIMALS = 6
INNER_FOLDS = 3
_MOST_WORKERS = 16
T = TypeVar("T")


@dataclass(frozen=True)
class Probe:
    """Rounded as it is stored, so that every probability follows from stored values."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The probability of the true class, for [sample, width] features."""
        standard = (features.astype(np.float64) - self.centre) / self.scale
        logits = (standard * self.weights).sum(axis=1) + self.bias
        return np.asarray(expit(logits).round(PROBABILITY_DECIMALS))


Fit = Callable[[np.ndarray, np.ndarray], Probe]  # `fit`, with its other arguments given


def fit(
    features: np.ndarray, labels: np.ndarray, c: float, calls: CloseCalls | None = None
) -> Probe:
    width = features.shape[1]
    if len(set(labels.tolist())) < 2:  # a pathway's expert may see one class
        prior = math.log((labels.sum() + 0.5) / ((~labels).sum() + 0.5))
        return Probe(np.zeros(width), np.ones(width), np.zeros(width), np.array(prior, np.float16))
    wide = features.astype(np.float64)
    centre, scale = wide.mean(axis=0).astype(np.float32), wide.std(axis=0).astype(np.float32)
    scale[scale == 0] = 1
    solved = np.append(*_solve((wide - centre) / scale, labels, c))
    key = digest(centre.tobytes() + labels.tobytes())
    stored = (calls or CloseCalls()).round(solved, _grid, key, root_mean_square(solved))
    return Probe(centre, scale, stored[:-1], np.asarray(stored[-1]))


def _grid(weights: np.ndarray) -> np.ndarray:
    return float16(weights.round(8))  # the decimals turn noise around an exact zero into zero


def _solve(standard: np.ndarray, labels: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method reaches the optimum to the last bits on any kernels; L-BFGS does not.

    The optimum lies in the samples' span, so the fit has the smaller of the two dimensions.
    """
    basis = None
    if standard.shape[0] < standard.shape[1]:
        basis, triangle = np.linalg.qr(standard.T)
        standard = triangle.T
    model = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12).fit(standard, labels)
    weights = model.coef_[0] if basis is None else basis @ model.coef_[0]
    return weights, np.asarray(model.intercept_[0])


def assign_folds(keys: Sequence[str], labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Deals the keys out in a seeded order, each class evenly. A key's samples stay together."""
    label_of = dict(zip(keys, labels.tolist(), strict=True))
    dealt: Counter[bool] = Counter()
    fold_of = {}
    for key in sorted(label_of, key=lambda key: digest(f"{seed} {key}")):
        fold_of[key] = dealt[label_of[key]] % folds
        dealt[label_of[key]] += 1
    return np.array([fold_of[key] for key in keys])


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and the held-out mask of each fold."""
    for fold in np.unique(folds):
        yield folds != fold, folds == fold


def cross_predict(
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray, fit: Fit
) -> np.ndarray:
    probabilities = np.empty(len(labels))
    for train, held in splits(folds):
        probabilities[held] = fit(features[train], labels[train]).predict(features[held])
    return probabilities


def best_layers(
    activations: np.ndarray,
    labels: np.ndarray,
    keys: Sequence[str],
    folds: np.ndarray,
    fit: Fit,
    seed: int,
) -> np.ndarray:
    """For each sample, the layer with the highest cross-fitted AUC in the other folds."""
    best = np.empty_like(folds)
    for train, held in splits(folds):
        inner = assign_folds(list(compress(keys, train)), labels[train], INNER_FOLDS, seed)
        predictions = by_layer(cross_predict, activations[train], labels[train], inner, fit)
        scores = [estimates.auc(labels[train], layer).value for layer in predictions]
        best[held] = np.argmax(np.nan_to_num(scores).round(9))
    return best


def by_layer(function: Callable[..., T], activations: np.ndarray, *arguments: object) -> list[T]:
    """Calls `function` on each layer's [sample, width] features, in parallel under `workers`."""
    layers = activations.swapaxes(0, 1)
    return list(joblib.Parallel()(joblib.delayed(function)(layer, *arguments) for layer in layers))


@contextmanager
def workers(threads: int | None) -> Iterator[None]:
    """One layer a core: the matrices are too small for BLAS's own threads to pay."""
    cores = min(threads or joblib.cpu_count(), _MOST_WORKERS)
    with (
        threadpool_limits(1),
        joblib.parallel_config("threading", n_jobs=cores),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LinAlgWarning)
        yield
