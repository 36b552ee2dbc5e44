"""Probes that go through the controls beside the real one, at its layers and with its penalties.

A *placebo* learns permuted labels. A *refit* learns the real labels of half the subjects.
"""

from dataclasses import dataclass, replace

import numpy as np

from depthprobe.stats import folds, logistic
from depthprobe.stats.folds import CrossFit
from depthprobe.store.hashing import keyed_rng

REFITS = 20


@dataclass(frozen=True)
class Replicates:
    real: CrossFit
    placebos: list[CrossFit]
    refits: list[CrossFit]

    @classmethod
    def of(cls, real: CrossFit, placebos: int) -> "Replicates":
        seeds, seed = len(real.folds), real.seed
        permuted = [keyed_rng(seed, "placebo", n).permutation(real.labels) for n in range(placebos)]
        halves = [
            folds.deal(real.subjects, real.labels, 2, keyed_rng(seed, "refit", n)) == n % 2
            for n in range(REFITS)
        ]
        count = len(real.train) // seeds
        return cls(
            real,
            [CrossFit.of(labels, real.subjects, count, range(seeds), seed) for labels in permuted],
            [replace(real, train=real.train & half) for half in halves],
        )

    @property
    def plans(self) -> list[CrossFit]:
        return [self.real, *self.placebos, *self.refits]

    def fit(self, layer: logistic.Layer, c: np.ndarray) -> logistic.Probes:
        """Every plan's splits, in order. Twice the C keeps the penalty on half the samples."""
        labels = np.repeat([plan.labels for plan in self.plans], len(c), axis=0)
        train = np.concatenate([plan.train for plan in self.plans])
        return layer.fit(
            labels,
            train,
            np.concatenate([c] * (1 + len(self.placebos)) + [2 * c] * len(self.refits)),
        )

    def held_out(self, logits: np.ndarray) -> np.ndarray:
        """From every plan's splits to [plan, sample]."""
        pairs = zip(self.plans, np.split(logits, len(self.plans)), strict=True)
        return np.array([plan.held_out(own).mean(axis=0) for plan, own in pairs])

    def logit_scales(self, clean: np.ndarray) -> np.ndarray:
        """[plan, 1]: what makes a placebo's logits as spread out as the real probe's.

        A placebo is unsure of everything, and its ΔP would be smaller for that reason alone.
        """
        spreads, logit_scales = clean.std(axis=1, keepdims=True), np.ones((len(clean), 1))
        placebos = slice(1, 1 + len(self.placebos))
        logit_scales[placebos] = spreads[0] / np.where(spreads, spreads, np.inf)[placebos]
        return logit_scales

    def fields(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        """Splits [plan, sample] into record fields. A value need not be given for the refits."""
        placebos, refits = np.split(values[1:], [len(self.placebos)])
        named = {name: values[0], f"placebo_{name}": placebos.T, f"refit_{name}": refits.T}
        return {field: own for field, own in named.items() if own.size}
