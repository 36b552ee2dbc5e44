import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from depthprobe.pathways.controls.comparisons import placebo_range
from depthprobe.pathways.controls.quality import calibration_slope
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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
    for true in (0, 3, 40):
        exact, share = stats.binomtest(true, 40), estimates.share(np.arange(40) < true)
        assert (share.low, share.high) == pytest.approx(tuple(exact.proportion_ci()))
    values, first = rng.normal(size=2000), rng.random(2000) < 0.3
    mean = estimates.mean(values)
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


def test_a_skewed_means_interval_covers_where_students_does_not(rng):
    draws = rng.exponential(size=(2000, 20))
    low, high = stats.ttest_1samp(draws, 0, axis=1).confidence_interval()
    assert np.mean((low > 1) | (high < 1)) > 0.07
    assert np.mean([not each.low < 1 < each.high for each in map(estimates.mean, draws)]) < 0.05


def test_refits_add_their_variance(rng):
    refitted = rng.normal(size=5000)
    wider = estimates.with_refits(Estimate(50, 1, 1 - estimates.Z, 1), refitted / refitted.std())
    assert (wider.low, wider.high) == pytest.approx((1 - 1.96 * 2**0.5, 2.96), abs=0.01)
    assert np.isnan(estimates.with_refits(Estimate(50, 1, 0, 2), np.full(20, np.nan)).low)


def test_calibration_and_agreement_are_scikit_learns(rng):
    logits = 4 * rng.normal(size=400)
    labels = rng.random(400) < 1 / (1 + np.exp(-logits / 4))
    plain = LogisticRegression(C=np.inf, tol=1e-10).fit(logits[:, None], labels)
    slope = calibration_slope(labels, logits)
    assert slope.value == pytest.approx(plain.coef_[0, 0], abs=1e-5)
    assert slope.low < 0.25 < slope.high < 0.5
    assert np.isnan(calibration_slope(logits > 0, logits).value)
    assert estimates.kappa(labels, logits > 1) == pytest.approx(
        cohen_kappa_score(labels, logits > 1)
    )


@pytest.mark.parametrize(("count", "ends"), [(20, (0, 19)), (99, (4, 94))])
def test_the_placebos_range_leaves_one_in_twenty_beyond_each_end(count, ends):
    placebos = [Estimate(50, n, n - 1, n + 1) for n in range(count)]
    assert placebo_range([*placebos, Estimate(3, 1000.0)]) == ends
