"""L2 logistic regression on one layer's standardised activations, many fits at a time.

A probe's weights are a combination of the samples' activations, so a fit is solved in their span,
and is kept as its dual coefficients. Fits differ in their labels, in which samples train them and
in C. They are solved side by side, so the work is a few large matrix products.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import joblib
import numpy as np
from scipy.special import expit, log_expit, logit
from threadpoolctl import threadpool_limits

from depthprobe.stats import newton
from depthprobe.store.rounding import CloseCalls

LOGIT_DECIMALS = 3
PROBABILITY_DECIMALS = 6
LOGIT_SCALE = 100  # widens the margin for close calls, since logits come from an iteration
_FITS_AT_ONCE = 75
_MOST_WORKERS = 16
T = TypeVar("T")


@dataclass(frozen=True)
class Probes:
    """A fit's weights are `dual @ standardised activations`."""

    dual: np.ndarray  # [fit, sample]
    bias: np.ndarray  # [fit]


class Layer:
    """One layer's clean [sample, width] activations. Standardising them uses no label."""

    def __init__(self, clean: np.ndarray, *, standardise: bool = True) -> None:
        wide = clean.astype(np.float64)
        self._centre, self._scale = wide.mean(axis=0), wide.std(axis=0)
        self._scale[(self._scale == 0) | (not standardise)] = 1
        self._standard = (wide - self._centre) / self._scale
        self._coordinates = _principal_coordinates(self._standard)

    def fit(self, labels: np.ndarray, train: np.ndarray, c: np.ndarray | float) -> Probes:
        """`train` is a [fit, sample] mask. `labels` and `c` may be one for all fits."""
        labels = np.broadcast_to(labels, train.shape)
        right, wrong = (train & labels).sum(axis=1), (train & ~labels).sum(axis=1)
        # A pathway's expert may see one class. It then says the same of every sample.
        dual, bias = np.zeros(train.shape), np.log((right + 0.5) / (wrong + 0.5))
        weight, solvable = train * np.reshape(c, (-1, 1)), np.flatnonzero(right * wrong)
        for start in range(0, len(solvable), _FITS_AT_ONCE):
            fits = solvable[start : start + _FITS_AT_ONCE]
            weights = newton.solve(self._coordinates, labels[fits], weight[fits])
            logits = weights[:, :-1] @ self._coordinates.T + weights[:, -1:]
            dual[fits] = weight[fits] * newton.errors(labels[fits], logits)
            bias[fits] = weights[:, -1]
        return Probes(dual, bias)

    def weights(self, probes: Probes) -> np.ndarray:
        """[fit, width]: each logit's gradient with respect to the raw activations."""
        return np.asarray(probes.dual @ self._standard / self._scale)

    def logits(self, probes: Probes, activations: np.ndarray | None = None) -> np.ndarray:
        """[fit, sample], of the clean activations or of the same samples' under an intervention."""
        factors = [self._coordinates, self._coordinates.T]
        if activations is not None:
            factors = [self._standard, ((activations - self._centre) / self._scale).T]
        return np.asarray(np.linalg.multi_dot([probes.dual, *factors]) + probes.bias[:, None])


def _principal_coordinates(features: np.ndarray) -> np.ndarray:
    """The samples in a basis of their span, found from the smaller of two square matrices."""
    is_wide = len(features) <= features.shape[1]
    spectrum, vectors = np.linalg.eigh(features @ features.T if is_wide else features.T @ features)
    spanned = spectrum > 1e-14 * spectrum[-1]  # the rest is rounding
    kept = vectors[:, spanned]
    return np.asarray(kept * np.sqrt(spectrum[spanned]) if is_wide else features @ kept)


def rounded(logits: np.ndarray, name: str, calls: CloseCalls) -> np.ndarray:
    """Whatever is stored or compared follows from rounded logits, and so repeats anywhere."""
    return calls.round(logits, lambda v: np.round(v, LOGIT_DECIMALS) + 0.0, name, LOGIT_SCALE)


def probability(logits: np.ndarray) -> np.ndarray:
    return np.asarray(expit(logits).round(PROBABILITY_DECIMALS))


def logit_of(probabilities: np.ndarray) -> np.ndarray:
    """Undoes `probability`, whose rounding may give 0 or 1."""
    edge = 10.0**-PROBABILITY_DECIMALS
    return np.asarray(logit(np.clip(probabilities, edge, 1 - edge)).round(LOGIT_DECIMALS))


def log_losses(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    return np.asarray(-log_expit(np.where(labels, logits, -logits)))


def in_parallel(function: Callable[[int], T], layers: Iterable[int]) -> Iterator[T]:
    """Calls `function` for each layer, side by side under `workers`."""
    yield from joblib.Parallel(return_as="generator")(map(joblib.delayed(function), layers))


@contextmanager
def workers(threads: int | None) -> Iterator[None]:
    """One layer a core: the matrices are too small for BLAS's own threads to pay."""
    cores = min(threads or joblib.cpu_count(), _MOST_WORKERS)
    with threadpool_limits(1), joblib.parallel_config("threading", n_jobs=cores):
        yield
