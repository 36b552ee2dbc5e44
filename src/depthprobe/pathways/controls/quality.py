"""Whether the probe can be trusted: its AUC, its calibration, and how steady its groups are."""

import math
from itertools import combinations

import numpy as np
from scipy.special import expit

from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.stats import estimates, logistic, newton
from depthprobe.stats.estimates import Estimate

_HARDLY_PENALISED = 1e6


def auc(probe: ProbeScores) -> Estimate:
    return estimates.auc(probe.labels, probe.scores["clean"], cross_fitted=True)


def log_loss(probe: ProbeScores) -> Estimate:
    return estimates.mean(logistic.log_losses(probe.labels, probe.scores["clean"]))


def calibration(probe: ProbeScores) -> Estimate:
    return calibration_slope(probe.labels, probe.scores["clean"])


def single_seed_kappa(probe: ProbeScores) -> Estimate:
    kappas = [estimates.kappa(*two) for two in combinations(probe.scores["q_by_seed"].T[:-1], 2)]
    return Estimate(len(probe.labels), float(np.mean(kappas or [math.nan])))


def group_kappa(probe: ProbeScores) -> Estimate:
    averaged = probe.scores["q_by_seed"][:, -1]
    return Estimate(len(averaged), estimates.kappa(probe.best.q_anchored, averaged))


def calibration_slope(labels: np.ndarray, logits: np.ndarray) -> Estimate:
    """The slope of the labels' log-odds on the probe's. Under 1, the probe is too sure."""
    right, wrong = logits[labels], logits[~labels]
    if not (right.min() < wrong.max() and wrong.min() < right.max()):  # no finite slope
        return Estimate(len(labels))
    weight = np.full((1, len(labels)), _HARDLY_PENALISED)
    slope, bias = newton.solve(logits[:, None], labels[None], weight)[0].tolist()
    fitted = expit(slope * logits + bias)
    curvature = fitted * (1 - fitted)
    centred = logits - (curvature * logits).sum() / curvature.sum()
    variance = estimates.CROSS_FITTING / (curvature * np.square(centred)).sum()
    reach = estimates.Z * math.sqrt(variance)
    return Estimate(len(labels), slope, slope - reach, slope + reach)
