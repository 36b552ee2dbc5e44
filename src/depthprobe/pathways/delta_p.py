"""What the probes say before and after a knockout: the two groups, ΔP, and their table by layer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthprobe.stats import estimates
from depthprobe.stats.estimates import POINTS, POSITIVE, Estimate
from depthprobe.store import storage
from depthprobe.store.records import Records

COLUMNS = ("layer", "group", "metric", "n", "value", "low", "high")


@dataclass(frozen=True)
class Probabilities:
    """The probability of "right", as [sample, layer] or, at one layer, [sample]."""

    clean: np.ndarray
    exact: np.ndarray
    random: np.ndarray
    threshold: float

    @classmethod
    def of(cls, records: Records, threshold: float) -> "Probabilities":
        return cls(records["clean"], records["exact"], records["random"], threshold)

    def at(self, layer: int | np.ndarray) -> "Probabilities":
        """One layer for all samples, or one for each."""
        index = (np.arange(len(self.clean)), layer)
        return Probabilities(
            self.clean[index], self.exact[index], self.random[index], self.threshold
        )

    @property
    def predicted_right(self) -> np.ndarray:
        return np.asarray(self.clean >= self.threshold)

    @property
    def q_anchored(self) -> np.ndarray:
        """The prediction flips when the exact question tokens are knocked out."""
        return self.flips(self.exact)

    def flips(self, after: np.ndarray) -> np.ndarray:
        return np.asarray(self.predicted_right != (after >= self.threshold))

    def delta_p(self, after: np.ndarray) -> np.ndarray:
        """100 * (after - before), of the class that the probe first predicted."""
        return np.asarray(np.where(self.predicted_right, 100, -100) * (after - self.clean))

    def deepening(self, after: np.ndarray) -> np.ndarray:
        """Each sample's mean ΔP in the later half of the layers, minus the earlier half."""
        moves = self.delta_p(after)
        half = moves.shape[-1] // 2
        return np.asarray(moves[..., half:].mean(axis=-1) - moves[..., :half].mean(axis=-1))

    def groups(self) -> dict[str, np.ndarray]:
        return {"Q": self.q_anchored, "A": ~self.q_anchored, "all": np.ones_like(self.q_anchored)}

    def predictions(self) -> dict[str, np.ndarray]:
        return {"predicted_right": self.predicted_right, "predicted_wrong": ~self.predicted_right}


def layer_rows(probabilities: Probabilities, samples: Records) -> list[storage.Row]:
    return [
        {"layer": layer, "group": group, "metric": metric, **estimate.row()}
        for layer in range(probabilities.clean.shape[1])
        for group, metric, estimate in measure(probabilities.at(layer), samples)
    ]


def abstention_rows(probabilities: Probabilities, abstains: np.ndarray) -> list[storage.Row]:
    """The I-don't-know rate in each layer's groups."""
    rows = []
    for layer in range(probabilities.clean.shape[1]):
        for group, members in probabilities.at(layer).groups().items():
            rate = estimates.share(abstains[members], 100)
            rows.append({"layer": layer, "group": group, "metric": "abstention", **rate.row()})
    return rows


def measure(layer: Probabilities, samples: Records) -> Iterator[tuple[str, str, Estimate]]:
    correct = samples["correct"]
    exact, random = layer.delta_p(layer.exact), layer.delta_p(layer.random)
    for group, members in layer.groups().items():
        yield group, "delta_p", estimates.mean(exact[members]).within(POINTS)
        yield group, "delta_p_random", estimates.mean(random[members]).within(POINTS)
        yield group, "answer_accuracy", estimates.share(correct[members], 100)
        if group == "all":
            continue
        yield group, "share", estimates.share(members, 100)
        # A knockout pushes probes toward "wrong", so Q-Anchored may only mean "predicted right".
        for prediction, given in layer.predictions().items():
            both = members & given
            yield group, f"delta_p_{prediction}", estimates.mean(exact[both]).within(POINTS)
            yield group, f"answer_accuracy_{prediction}", estimates.share(correct[both], 100)
    yield "all", "probe_auc", estimates.auc(correct, layer.clean, cross_fitted=True)
    for count in ("exact_tokens", "random_tokens"):
        yield "all", count, estimates.mean(samples[count].astype(float)).within(POSITIVE)
