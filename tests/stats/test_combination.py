"""The combined detector, on planted worlds and on the committed records."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import ROOT

from depthprobe.stats import estimates
from depthprobe.stats.combination import cross_fitted_logits

LABELS = np.arange(400) % 2 == 0


def world(seed, probe_signal, token_signal):
    noise = np.random.default_rng(seed).normal(size=(2, len(LABELS)))
    return noise[0] + probe_signal * LABELS, -np.exp(noise[1] - token_signal * LABELS)


def test_two_independent_signals_are_better_together():
    logits, least = world(0, 1, 1)
    combined = roc_auc_score(LABELS, cross_fitted_logits(LABELS, logits, least))
    assert combined > max(roc_auc_score(LABELS, logits), roc_auc_score(LABELS, least)) + 0.04


def test_with_no_signal_it_is_seldom_called_better_than_chance():
    aucs = [
        estimates.auc(LABELS, cross_fitted_logits(LABELS, *world(seed, 0, 0)), cross_fitted=True)
        for seed in range(60)
    ]
    assert sum(auc.low > 0.5 for auc in aucs) <= 2
    assert np.mean([auc.value for auc in aucs]) < 0.51


def test_certain_and_constant_answers_are_scored():
    logits, _ = world(0, 1, 0)
    found = cross_fitted_logits(LABELS, logits, np.zeros(len(LABELS)))
    assert roc_auc_score(LABELS, found) == pytest.approx(roc_auc_score(LABELS, logits), abs=0.01)


@pytest.mark.parametrize("profile", ["quick", "study"])
def test_it_is_at_least_as_good_as_either_part_in_the_mean(profile):
    table = pd.read_csv(ROOT / "results" / profile / "detection.csv").query("metric == 'auc'")
    means = table.groupby("method")["value"].mean()
    assert means["combined"] >= max(means["probe"], means["logits_min"])
