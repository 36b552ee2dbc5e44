"""All that the controls need of the activations, as a record for each sample.

A sample is read at its best layer, by the probe and by each replicate.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from depthprobe.machine import progress
from depthprobe.pathways.controls import mixture
from depthprobe.pathways.controls.replicates import Replicates
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.settings import ProbeSettings
from depthprobe.stats import logistic
from depthprobe.stats.folds import CrossFit
from depthprobe.stats.probes import choose_c
from depthprobe.store.rounding import CloseCalls

_BY_LAYER = ("clean", "exact", "random")  # the others are read at the best layer alone


@dataclass(frozen=True)
class Scorer:
    activations: Mapping[str, np.ndarray]  # [sample, layer, width]
    replicates: Replicates
    c: np.ndarray  # [layer, split]
    best: np.ndarray  # each sample's layer
    settings: ProbeSettings
    with_mixture: bool
    calls: CloseCalls

    def fields(self, pair: str) -> dict[str, np.ndarray]:
        layers = []
        with progress(f"{pair}: scores", len(self.c)) as bar:
            for found in logistic.in_parallel(self._read, range(len(self.c))):
                layers.append(found)
                bar.update()
        values = {name: self._at_best(layers, name) for name in layers[self.best[0]]}
        fields = {"q_by_seed": values.pop("q_by_seed").T, "c": self._own_c()}
        if len(layers) > 1:
            values |= self._deepening(layers)
        unrefitted = [self.replicates.real, *self.replicates.placebos]
        values["label"] = np.array([plan.labels for plan in unrefitted], dtype=np.int8)
        for name, own in values.items():
            fields |= self.replicates.fields(name, own)
        return fields

    def _read(self, at: int) -> dict[str, np.ndarray]:
        """[plan, sample] values of one layer."""
        is_best, each_best = at in self.best, (np.arange(len(self.best)), self.best)
        layer = logistic.Layer(self.activations["clean"][:, at])
        probes, logits = self.replicates.fit(layer, self.c[at]), {}
        for name, own in self.activations.items():
            if name in _BY_LAYER or is_best:
                read = layer.logits(probes, own[:, at] if name in _BY_LAYER else own[each_best])
                mean = self.replicates.held_out(read)
                logits[name] = logistic.rounded(mean, f"layer {at}, {name}", self.calls)
        logit_scales = self.replicates.logit_scales(logits["clean"])
        found = {
            k: (logit_scales * v).round(logistic.LOGIT_DECIMALS) + 0.0 for k, v in logits.items()
        }
        if is_best:
            found["q_by_seed"] = self._groups_by_seed(layer, at)
        if is_best and self.with_mixture:
            found |= self._mixtures(layer, at, logit_scales[:, 0])
        return found

    def _mixtures(
        self, layer: logistic.Layer, at: int, logit_scales: np.ndarray
    ) -> dict[str, np.ndarray]:
        exact, threshold = self.activations["exact"][:, at], self.settings.threshold
        experts = mixture.Mixture(layer, exact, self.c[at], threshold, self.calls)
        scores = [
            experts.scores(plan, logit_scales[number], f"layer {at}, plan {number}")
            for number, plan in enumerate([self.replicates.real, *self.replicates.placebos])
        ]
        return dict(zip(mixture.SCORES, np.stack(scores, axis=1).round(4), strict=True))

    def _groups_by_seed(self, layer: logistic.Layer, at: int) -> np.ndarray:
        """[seed + 1, sample]: Q-Anchored by each of as many other seeds, and by their mean."""
        real, seeds, name = self.replicates.real, self.settings.seeds, f"layer {at}, other seeds"
        plan = CrossFit.of(
            real.labels, real.subjects, self.settings.folds, range(seeds, 2 * seeds), real.seed
        )
        c, _ = choose_c(layer, plan, self.settings, name, self.calls)
        probes, exact = layer.fit(plan.labels, plan.train, c), self.activations["exact"][:, at]
        logits = np.array([plan.held_out(layer.logits(probes, own)) for own in (None, exact)])
        logits = np.concatenate([logits, logits.mean(axis=1, keepdims=True)], axis=1)
        rounded = logistic.rounded(logits, name, self.calls)
        before, after = logistic.probability(rounded) >= self.settings.threshold
        return np.asarray(before != after, dtype=np.int8)

    def _own_c(self) -> np.ndarray:
        """[sample, seed]: the C of each probe that scores the sample at its best layer."""
        real = self.replicates.real
        by_split = self.c[self.best].T  # [split, sample]
        return np.asarray(real.held_out(by_split).T)

    def _at_best(self, layers: list[dict[str, np.ndarray]], name: str) -> np.ndarray:
        return np.stack([layers[at][name][:, sample] for sample, at in enumerate(self.best)], 1)

    def _deepening(self, layers: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        clean, exact, random = (
            logistic.probability(np.stack([layer[name] for layer in layers], axis=-1))
            for name in _BY_LAYER
        )
        by_layer = Probabilities(clean, exact, random, self.settings.threshold)
        after = {"exact_deepening": exact, "random_deepening": random}
        return {name: by_layer.deepening(own).round(2) + 0.0 for name, own in after.items()}
