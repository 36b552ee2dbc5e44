"""Mixture-of-Probes: an expert probe for each group, and a gate that predicts the group.

A split's gate and experts are fitted without its fold, on groups found by its inner folds.
"""

from dataclasses import dataclass

import numpy as np

from depthprobe.stats import folds, logistic
from depthprobe.stats.folds import CrossFit
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.rounding import CloseCalls

SCORES = ("gate", "mixture", "random_gate")


@dataclass(frozen=True)
class Mixture:
    layer: logistic.Layer
    exact: np.ndarray  # the layer's activations under the knockout
    c: np.ndarray  # [split]
    threshold: float
    calls: CloseCalls

    def scores(self, plan: CrossFit, logit_scale: float, name: str) -> np.ndarray:
        """[score, sample]. Seeds are averaged as logits, as they are for the probe."""
        q_anchored = self._training_groups(plan, logit_scale, name)
        fits = [
            (q_anchored, plan.train),
            (plan.labels, plan.train & q_anchored),
            (plan.labels, plan.train & ~q_anchored),
        ]
        logits = [plan.held_out(self.layer.logits(self.layer.fit(*fit, self.c))) for fit in fits]
        rounded = logistic.rounded(np.mean(logits, axis=1), f"{name}, experts", self.calls)
        gate, q_expert, a_expert = logistic.probability(rounded)
        coin = keyed_rng(plan.seed, "gate").integers(2, size=len(gate))[plan.subjects]
        mixed = [share * q_expert + (1 - share) * a_expert for share in (gate, coin)]
        return np.array([gate, *mixed])

    def _training_groups(self, plan: CrossFit, logit_scale: float, name: str) -> np.ndarray:
        train, held = plan.inner_folds
        probes = self.layer.fit(plan.labels, train, np.repeat(self.c, folds.INNER_FOLDS))
        logits = [folds.join_inner(self.layer.logits(probes, x), held) for x in (None, self.exact)]
        rounded = logistic.rounded(np.array(logits), f"{name}, groups", self.calls)
        before, after = logistic.probability(logit_scale * rounded) >= self.threshold
        return np.asarray(before != after)
