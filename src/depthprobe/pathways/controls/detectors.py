"""Hallucination detectors. An entry here gives its rows in the table, the chart and the paper."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.stats.combination import cross_fitted_logits


@dataclass(frozen=True)
class Detector:
    """`score` gives a value for each sample, or None if the run did not record what it needs.

    Higher means more likely right.
    """

    name: str
    label: str
    score: Callable[[ProbeScores], np.ndarray | None]
    short_label: str | None = None  # for a column of the paper
    is_trained: bool = False


def recorded(field: str) -> Callable[[ProbeScores], np.ndarray | None]:
    return lambda probe: probe.scores.get(field)


def _of_tokens(
    field: str, summary: Callable[[list[float]], float]
) -> Callable[[ProbeScores], np.ndarray | None]:
    def score(probe: ProbeScores) -> np.ndarray | None:
        values = probe.samples[field].tolist()
        return np.array(list(map(summary, values))) if all(values) else None

    return score


def _combined(probe: ProbeScores) -> np.ndarray | None:
    least = LEAST_LOG_PROBABILITY.score(probe)
    if least is None:
        return None
    return cross_fitted_logits(probe.labels, probe.scores["clean"], least)


BASELINE = Detector("probe", "Probe", recorded("clean"), is_trained=True)
LEAST_LOG_PROBABILITY = Detector(
    "logits_min", "Logits-min", _of_tokens("log_probabilities", min), "Min"
)
COMBINED = Detector("combined", "Probe with Logits-min", _combined, "Combined", is_trained=True)
GAIN_OVER_LOGITS_MIN = "gain_over_logits_min"  # a metric that only the combined detector has
# A variant and a draw repeat the published comparison, and store the rows of these alone.
PUBLISHED_DETECTORS = (
    Detector("p_true", "P(True)", recorded("true_log_odds")),
    Detector("logits_mean", "Logits-mean", _of_tokens("log_probabilities", fmean), "Mean"),
    LEAST_LOG_PROBABILITY,
    Detector("raw_logits_mean", "Logits-mean, raw", _of_tokens("logits", fmean), "Raw mean"),
    Detector("raw_logits_min", "Logits-min, raw", _of_tokens("logits", min), "Raw min"),
    BASELINE,
    Detector("random_gate", "Mixture, random gate", recorded("random_gate"), "Random gate", True),
    Detector("mixture", "Mixture-of-Probes", recorded("mixture"), "Mixture", True),
)
DETECTORS = (*PUBLISHED_DETECTORS, COMBINED)
_IN_WORDS = {
    "p_true": "the model's own judgement of its answer",
    "logits_mean": "the mean log-probability of the answer's tokens",
    "logits_min": "the least log-probability of the answer's tokens",
    "raw_logits_mean": "the mean logit of the answer's tokens",
    "raw_logits_min": "the least logit of the answer's tokens",
    "probe": "the probe alone",
    "random_gate": "a random mixture of two probes",
    "mixture": "a mixture of two probes",
    "combined": "the probe combined with the least log-probability",
}


def label_of(method: str) -> str:
    """A lab's own detector goes by its column's name, less the mark that keeps it text."""
    labels = {detector.name: detector.label for detector in DETECTORS}
    return labels.get(method, method.removeprefix("'"))


def in_words(method: str) -> str:
    """Says what a detector is, for a reader who does not know its published name."""
    return _IN_WORDS.get(method) or f"the score '{label_of(method)}'"
