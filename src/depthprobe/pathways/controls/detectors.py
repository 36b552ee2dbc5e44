"""Hallucination detectors. An entry here gives its rows in the table, the chart and the paper."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from depthprobe.pathways.records import Records

BASELINE = "probe"


@dataclass(frozen=True)
class Detector:
    """`score` reads the answers' and the scores' records, and gives [sample] or [seed, sample].

    Higher means more likely right. None means that the run did not record what it needs.
    """

    name: str
    label: str
    score: Callable[[Records, Records], np.ndarray | None]
    short_label: str | None = None  # for a column of the paper


def _recorded(field: str) -> Callable[[Records, Records], np.ndarray | None]:
    return lambda _, scores: scores[field].T if field in scores else None


def _of_log_probabilities(
    summary: Callable[[list[float]], float],
) -> Callable[[Records, Records], np.ndarray]:
    return lambda answers, _: np.array([summary(row["log_probabilities"]) for row in answers.rows])


DETECTORS = (
    Detector("p_true", "P(True)", _recorded("true_log_odds")),
    Detector("logits_mean", "Logits-mean", _of_log_probabilities(lambda v: float(np.mean(v)))),
    Detector("logits_min", "Logits-min", _of_log_probabilities(min)),
    Detector(BASELINE, "Probe", _recorded("probe")),
    Detector("random_gate", "Mixture, random gate", _recorded("random_gate"), "Random gate"),
    Detector("mixture", "Mixture-of-Probes", _recorded("mixture"), "Mixture"),
)
