"""The one probe that a run leaves for each model and set: fitted to all samples, at one layer."""

import json
import math
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.special import expit

from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.samples import Sample, labels
from depthprobe.settings import (
    ActivationSettings,
    AnswerSettings,
    PathwaySettings,
    Precision,
    Section,
)
from depthprobe.stats.combination import Combination
from depthprobe.stats.logistic import LOGIT_SCALE, Layer, probability
from depthprobe.stats.probes import choose_c
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls

_FORMAT = 3  # format 2 had no combination
_METADATA = "depthprobe"  # one key, since safetensors writes several in a random order
_ARRAYS = ("weight", "bias", "prior_log_odds")


class About(Section):
    """All that it takes to apply the probe, beside its arrays."""

    model: str
    source: str | None  # a Hub id. No folder's path is kept here.
    revision: str | None
    weights_digest: str | None
    precision: Precision
    prompt: str
    answers: AnswerSettings
    activations: ActivationSettings
    layer: int
    c: float
    threshold: float
    dataset: str
    trained_on: list[str]  # the questions' ids


@dataclass(frozen=True)
class Probe:
    weight: np.ndarray  # [width]
    bias: float
    prior_log_odds: float  # of the model's real accuracy, where the samples are half right
    about: About
    combination: Combination | None = None  # an earlier release stored none

    def logits(self, activations: np.ndarray) -> np.ndarray:
        """Of [sample, width]. They are for balanced classes, as the groups' threshold is."""
        return np.asarray((activations.astype(np.float64) * self.weight).sum(axis=1) + self.bias)

    def combined(self, logits: np.ndarray, min_log_probabilities: np.ndarray) -> np.ndarray:
        if self.combination is None:
            return logits
        return self.combination.logits(logits, min_log_probabilities)

    def at_real_accuracy(self, logits: np.ndarray) -> np.ndarray:
        """Bayes' rule: from logits among balanced samples to probabilities among all answers."""
        return probability(logits + self.prior_log_odds)

    def says_right(self, activations: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.logits(activations)) >= self.about.threshold)


def stored_layer(best_layers: np.ndarray) -> int:
    """Returns the layer that is best for most samples."""
    return int(np.bincount(best_layers).argmax())


def prior_log_odds(pair: storage.Row) -> float:
    """`pair` is an entry of an overview, which counts all the answers that were graded."""
    return round(math.log(pair["right"] / pair["wrong"]), 6)


def fit_probe(
    samples: list[Sample],
    clean: np.ndarray,
    best_layers: np.ndarray,
    settings: PathwaySettings,
    pair: storage.Row,
    calls: CloseCalls,
) -> Probe:
    """Fits it at the stored layer, with the median C of that layer's cross-fitted probes."""
    at = stored_layer(best_layers)
    layer, plan = Layer(clean[:, at]), cross_fit(samples, settings.probes, settings.seed)
    penalties, _ = choose_c(layer, plan, settings.probes, f"layer {at}", calls)
    c = float(np.quantile(penalties, 0.5, method="lower"))
    fitted = layer.fit(labels(samples), np.ones((1, len(samples)), dtype=bool), c)
    wide = clean[:, at].astype(np.float64)
    centre, scale = wide.mean(axis=0), np.where(wide.std(axis=0) > 0, wide.std(axis=0), 1)
    # Rounded in standardised units, since the last bits of a fit depend on the processor.
    solved = np.append(layer.weights(fitted)[0] * scale, fitted.bias)
    solved = calls.round(solved, lambda values: values.round(6) + 0.0, "weights", LOGIT_SCALE)
    weight = (solved[:-1] / scale).astype(np.float32)
    about = About(
        model=pair["model"],
        source=pair.get("source"),
        revision=pair.get("revision"),
        weights_digest=pair.get("model_digest"),
        precision=settings.precision,
        prompt=settings.answers.prompt("{question}"),
        answers=settings.answers,
        activations=settings.activations,
        layer=at,
        c=c,
        threshold=settings.probes.threshold,
        dataset=pair["dataset"],
        trained_on=[sample.id for sample in samples],
    )
    bias = round(float(solved[-1] - (weight * centre).sum()), 6)
    return Probe(weight, bias, prior_log_odds(pair), about)


def write_probe(path: Path, probe: Probe) -> None:
    arrays = {name: np.atleast_1d(getattr(probe, name)) for name in _ARRAYS}
    assert probe.combination
    arrays["combination"] = np.array(astuple(probe.combination))
    about = json.dumps({"format": _FORMAT, **probe.about.model_dump()})
    storage.write_bytes(path, safetensors.numpy.save(arrays, metadata={_METADATA: about}))


def read_probe(path: Path) -> Probe:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            about = json.loads(file.metadata()[_METADATA])
            version = about.pop("format")
            storage.check_format(path, version, _FORMAT)
            weight, bias, prior = map(file.get_tensor, _ARRAYS)
            combination = None
            if version == _FORMAT:
                combination = Combination(*file.get_tensor("combination").tolist())
        return Probe(weight, bias.item(), prior.item(), About.model_validate(about), combination)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise storage.damaged(path, error) from None
