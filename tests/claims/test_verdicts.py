"""From estimates to verdicts: pooling, q-values, placebos and published effects."""

import math

import numpy as np
import pytest
from scipy import stats
from support import ROOT

from depthprobe.claims.catalogue import PATHWAY_CLAIMS, Claim
from depthprobe.claims.verdicts import Evidence, pool, q_values
from depthprobe.stats.estimates import Estimate, Z
from depthprobe.store import storage

CLAIM = Claim("claim", "It is so", published=10)


def evidence(value, error=1.0, model="m", dataset="d", claim=CLAIM, **more):
    estimate = Estimate(100, value, value - Z * error, value + Z * error)
    return Evidence(claim, model, dataset, estimate, **more)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("value", "error", "placebo", "q", "verdict"),
    [
        (12, 1, (-3, 11), 0.01, "holds"),
        (12, 1, (-30, -13), 0.01, "holds"),
        (12, 1, (-3, 12), 0.01, "holds"),
        (12, 1, (20, 30), 0.01, "holds"),
        (5, 1, (), 0.01, "holds but smaller"),
        (-5, 1, (), 0.01, "fails"),
        (1, 1, (), 0.5, "published effect ruled out"),
        (1, 9, (), 0.9, "inconclusive"),
        (12, 6, (), 0.2, "inconclusive"),
    ],
)
def test_a_verdict_says_what_is_known(side, value, error, placebo, q, verdict):
    claim = Claim("claim", "It is so", side=side, published=10 * side)
    ends = tuple(sorted(side * end for end in placebo)) or (math.nan, math.nan)
    found = evidence(side * value, error, claim=claim, placebo=ends)
    assert found.verdict(q, 0.05) == verdict
    assert found.is_specific == (value > max(placebo) if placebo else None)


def test_a_pooled_interval_stops_at_its_bounds():
    claim = Claim("claim", "It is so", own_bounds=(0, 100))
    pooled = pool(claim, [evidence(value, dataset=str(value)) for value in (5, 95)]).estimate
    assert (pooled.low, pooled.value, pooled.high) == (0, 50, 100)


def test_p_and_q_values_are_scipys():
    values = np.random.default_rng(0).normal(1, 2, 40)
    p = [evidence(value).p for value in values]
    assert p == pytest.approx(2 * stats.norm.sf(np.abs(values)))
    *q, untested = q_values([*p, math.nan])
    assert q == pytest.approx(stats.false_discovery_control(p))
    assert math.isnan(untested)


def test_more_models_on_one_data_set_do_not_narrow_the_pool():
    shared = pool(CLAIM, [evidence(3, model=name) for name in "abcd"]).estimate
    apart = pool(CLAIM, [evidence(3, dataset=name) for name in "abcd"]).estimate
    assert (shared.n, shared.low, apart.low) == pytest.approx((400, 3 - Z, 3 - Z / 2))


def test_data_sets_that_disagree_pool_as_students_test():
    values = [2.0, 9.0, 30.0, 11.0]
    pooled = pool(CLAIM, [evidence(value, dataset=str(value)) for value in values])
    test = stats.ttest_1samp(values, 0)
    found = (pooled.estimate.low, pooled.estimate.high, pooled.p)
    assert found == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_the_pool_covers_when_pairs_share_data_sets():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(1000):
        # A data set has an effect of its own, and most of a pair's error is its questions'.
        values = rng.normal(size=(4, 1)) + rng.normal(0, 0.9, (4, 1)) + rng.normal(0, 0.44, (4, 2))
        pairs = [evidence(v, dataset=str(d)) for (d, _), v in np.ndenumerate(values)]
        missed += pool(CLAIM, pairs).p < 0.05
    assert missed <= 50


def test_a_probe_at_chance_is_left_out_of_the_pool():
    blind = evidence(50, dataset="e", probe_at_chance=True)
    assert pool(CLAIM, [evidence(3), blind]).estimate == pytest.approx(evidence(3).estimate)
    assert pool(CLAIM, [blind]).verdict(math.nan, 0.05) == "probe at chance"
    assert pool(CLAIM, [Evidence(CLAIM, "m", "d", None)]).verdict(math.nan, 0.05) == "not run"


def test_the_published_effects_are_the_least_that_the_readings_allow():
    rows = storage.read_table(ROOT / "paper/published.csv")

    def read(column, **key):
        return np.array([float(r[column]) for r in rows if key.items() <= r.items()])

    def least_gap(metric):
        return (read("low", metric=metric, group="Q") - read("high", metric=metric, group="A"))[0]

    assert {c.name: c.published for c in PATHWAY_CLAIMS if c.published} == pytest.approx(
        {
            "patching_flips_q_more": least_gap("patched_flips"),
            "removal_moves_q_more": least_gap("answer_only_drop"),
            "group_is_predictable": read("value", metric="self_awareness_auc").min(),
            **dict.fromkeys(
                ["mixture_beats_probe", "mixture_beats_probe_c_1"],
                (read("value", method="mixture") - read("value", method="probe")).min(),
            ),
        }
    )
