"""What one probe says of every sample, from the records. It is the real probe, or a replicate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from depthprobe.pathways.delta_p import Probabilities
from depthprobe.stats.logistic import LOGIT_DECIMALS, probability
from depthprobe.store.records import Records

_KINDS = ("placebo_", "refit_")


@dataclass(frozen=True)
class ProbeScores:
    """`scores` has a value for each sample under each field of the scores and challenges."""

    scores: Mapping[str, np.ndarray]
    samples: Records
    threshold: float

    @cached_property
    def best(self) -> Probabilities:
        """At each sample's best layer."""
        clean, exact, random = map(self.probability, ("clean", "exact", "random"))
        return Probabilities(clean, exact, random, self.threshold)

    @cached_property
    def recentred(self) -> Probabilities:
        """The exact knockout, less its mean shift of the logits of the samples at each layer."""
        logits, layers = self.scores["exact"].copy(), self.scores["best_layer"]
        shifts = logits - self.scores["clean"]
        for layer in np.unique(layers):
            logits[layers == layer] -= shifts[layers == layer].mean()
        return replace(self.best, exact=probability(logits.round(LOGIT_DECIMALS)))

    def probability(self, condition: str) -> np.ndarray:
        return probability(self.scores[condition])

    @property
    def labels(self) -> np.ndarray:
        """What the probe learnt, which for a placebo is not whether the answer is right."""
        return self.scores["label"].astype(bool)

    def as_many(self, knockout: str) -> np.ndarray:
        """The samples in which a control blocks as many tokens as the exact knockout."""
        return np.asarray(self.samples[f"{knockout}_tokens"] == self.samples["exact_tokens"])


@dataclass(frozen=True)
class ScoresOfProbes:
    real: ProbeScores
    placebos: list[ProbeScores]
    refits: list[ProbeScores]

    @classmethod
    def of(
        cls, scores: Records, samples: Records, layers: np.ndarray, threshold: float
    ) -> "ScoresOfProbes":
        real = {name: own for name, own in scores.items() if not name.startswith(_KINDS)}
        real["best_layer"] = layers
        if not np.isnan(popularity := samples["popularity"].astype(float)).all():
            real["popularity"] = popularity

        def replicates(kind: str) -> list[ProbeScores]:
            own = {k.removeprefix(kind): v.T for k, v in scores.items() if k.startswith(kind)}
            return [
                ProbeScores(
                    real | {name: values[at] for name, values in own.items()}, samples, threshold
                )
                for at in range(len(own.get("clean", ())))
            ]

        return cls(ProbeScores(real, samples, threshold), *map(replicates, _KINDS))
