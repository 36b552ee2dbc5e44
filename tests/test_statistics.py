import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from depthprobe.common import estimates
from depthprobe.pathways import logistic
from depthprobe.pathways.delta_p import Probabilities


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("width", [10, 300])
def test_the_probe_is_scikit_learns(rng, width):
    features = (5 * rng.normal(size=(120, width)) + 3).astype(np.float16)
    features[:, 1] = 2
    labels = features[:, 0] + 4 * rng.normal(size=120) > 3
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=0.5, tol=1e-10, max_iter=9999))
    expected = plain.fit(features[:80].astype(float), labels[:80]).predict_proba(
        features[80:].astype(float)
    )
    ours = logistic.fit(features[:80], labels[:80], 0.5).predict(features[80:])
    np.testing.assert_allclose(ours, expected[:, 1], atol=2e-3)


def test_a_subject_stays_in_one_fold(rng):
    keys = [str(key) for key in rng.integers(40, size=200)]
    folds = logistic.assign_folds(keys, rng.random(200) < 0.5, 5, seed=0)
    assert len(set(zip(keys, folds, strict=True))) == len(set(keys))
    assert set(folds) == set(range(5))


def test_delta_p_follows_the_class_first_predicted():
    after = np.array([0.2, 0.8, 0.1, 0.7])
    probabilities = Probabilities(np.array([0.9, 0.9, 0.3, 0.3]), after, after, 0.5)
    np.testing.assert_allclose(probabilities.delta_p(after), [-70, -10, 20, -40])
    assert probabilities.q_anchored.tolist() == [True, False, False, True]


def test_auc_is_scikit_learns_and_its_interval_a_bootstraps(rng):
    labels = rng.random(300) < 0.4
    scores = (labels + rng.normal(size=300)).round(1)
    ours = estimates.auc(labels, scores)
    assert ours.value == pytest.approx(roc_auc_score(labels, scores))
    draws = [roc_auc_score(labels[at], scores[at]) for at in rng.integers(300, size=(400, 300))]
    assert (ours.low, ours.high) == pytest.approx(np.percentile(draws, [2.5, 97.5]), abs=0.012)
    same_ranks = estimates.auc(labels, scores, minus=2 * scores)
    assert (same_ranks.low, same_ranks.high) == (0, 0)


def test_intervals_are_scipys(rng):
    wilson, share = (
        stats.binomtest(3, 40).proportion_ci(method="wilson"),
        estimates.share(np.arange(40) < 3),
    )
    assert (share.low, share.high) == pytest.approx(tuple(wilson))
    values, first = rng.normal(size=2000), rng.random(2000) < 0.3
    mean = estimates.mean(values, 0)
    assert (mean.low, mean.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), abs=0.005
    )
    welch = stats.ttest_ind(values[first], values[~first], equal_var=False).confidence_interval()
    gap = estimates.difference(values, first, np.zeros(2000))
    assert (gap.low, gap.high) == pytest.approx(tuple(welch), abs=0.003)


def test_a_difference_within_strata_removes_their_effect(rng):
    stratum = rng.random(600) < 0.5
    first, values = rng.random(600) < 0.1 + 0.8 * stratum, 3 * stratum + rng.normal(size=600)
    assert estimates.difference(values, first, np.zeros(600)).low > 1
    within = estimates.difference(values, first, stratum)
    assert within.low < 0 < within.high
    assert np.isnan(estimates.difference(values, first, first).low)
