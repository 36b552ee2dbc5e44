"""Fits the probes of every layer, and reads each sample with probes that never saw it.

A sample's logit is the mean over the seeds' folds. Its probes' penalty and its best layer are
chosen by the log-loss of inner folds, which do not hold it either.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from depthprobe.machine import progress
from depthprobe.settings import ProbeSettings
from depthprobe.stats import logistic
from depthprobe.stats.folds import CrossFit, join_inner
from depthprobe.stats.logistic import Layer
from depthprobe.store.rounding import CloseCalls, five_decimals

C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Fitted:
    c: np.ndarray  # [layer, split]
    best_layer: np.ndarray  # [sample]
    logits: dict[str, np.ndarray]  # [sample, layer] for each condition


def fit_probes(
    activations: Mapping[str, np.ndarray],
    plan: CrossFit,
    settings: ProbeSettings,
    calls: CloseCalls,
    name: str,
) -> Fitted:
    """`activations` has [sample, layer, width] for each condition."""

    def fit_layer(at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        layer = Layer(activations["clean"][:, at])
        c, loss = choose_c(layer, plan, settings, f"layer {at}", calls)
        probes = layer.fit(plan.labels, plan.train, c)
        by_seed = [plan.held_out(layer.logits(probes, own[:, at])) for own in activations.values()]
        logits = logistic.rounded(np.mean(by_seed, axis=1), f"layer {at}", calls)
        bar.update()
        return c, plan.held_out(np.broadcast_to(loss[:, None], plan.train.shape)), logits

    depth = activations["clean"].shape[1]
    with progress(f"{name}: probes", depth) as bar:
        c, losses, logits = map(
            np.array, zip(*logistic.in_parallel(fit_layer, range(depth)), strict=True)
        )
    by_condition = dict(zip(activations, logits.transpose(1, 2, 0), strict=True))
    return Fitted(c, losses.sum(axis=1).argmin(axis=0), by_condition)


def choose_c(
    layer: Layer, plan: CrossFit, settings: ProbeSettings, name: str, calls: CloseCalls
) -> tuple[np.ndarray, np.ndarray]:
    """Each split's C, and its log-loss on the inner folds. C rises for as long as that falls."""
    train, held = plan.inner_folds
    chosen, least = np.zeros(len(plan.train)), np.full(len(plan.train), np.inf)
    falling = np.ones(len(plan.train), dtype=bool)
    for c in C_GRID if settings.c == "auto" else [settings.c]:
        fits = np.repeat(falling, len(train) // len(falling))
        logits = layer.logits(layer.fit(plan.labels, train[fits], c))
        total = join_inner(logistic.log_losses(plan.labels, logits), held[fits]).sum(axis=1)
        loss = np.full(len(falling), np.inf)
        loss[falling] = calls.round(
            total / plan.train[falling].sum(axis=1), five_decimals, f"{name}, C {c}", 1.0
        )
        # A very strong penalty hardly moves the loss, so a tie does not end the search.
        falling &= loss <= least
        chosen[falling], least[falling] = c, loss[falling]
        if not falling.any():
            break
    return chosen, least
