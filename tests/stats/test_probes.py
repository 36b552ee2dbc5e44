"""The probes, their penalties and their replicates, against scikit-learn and plain loops."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from depthprobe.pathways.controls.quality import calibration_slope
from depthprobe.pathways.controls.replicates import Replicates
from depthprobe.pathways.controls.scores import Scorer
from depthprobe.settings import ProbeSettings
from depthprobe.stats import estimates, logistic, newton
from depthprobe.stats.folds import CrossFit, deal
from depthprobe.stats.probes import C_GRID, fit_probes
from depthprobe.store.rounding import CloseCalls

SETTINGS = ProbeSettings(folds=3, seeds=2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plain(features, labels, c):
    return LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12).fit(features, labels)


def informative(rng, n=120, width=30, signals=(0, 0.5)):
    labels = np.arange(n) % 2 == 0
    clean = rng.normal(size=(n, len(signals), width)) + np.outer(labels, signals)[..., None]
    return labels, {"clean": clean, "exact": rng.permutation(clean), "random": clean / 2}


def fitted_on(labels, activations, settings=SETTINGS):
    plan = CrossFit.of(labels, np.arange(len(labels)), settings.folds, range(settings.seeds), 0)
    return plan, fit_probes(activations, plan, settings, CloseCalls(), "")


def scores_of(plan, fitted, activations, placebos=0, settings=SETTINGS):
    replicates = Replicates.of(plan, placebos)
    given = (activations, replicates, fitted.c, fitted.best_layer, settings, True, CloseCalls())
    return replicates, Scorer(*given).fields("")


@pytest.mark.parametrize("width", [1, 10, 300])
@pytest.mark.parametrize("c", [1e-4, 0.02, 1, 1e4])
def test_the_probe_is_scikit_learns(rng, width, c):
    features = (5 * rng.normal(size=(120, width + 1)) + 3).astype(np.float16)
    features[:, 1], features[100:] = 2, features[:20]  # a constant, and repeated samples
    labels = features[:, 0] + 4 * rng.normal(size=(3, 120)) > 5
    train, other = rng.random((3, 120)) < 0.7, features[::-1]
    layer, standard = logistic.Layer(features), scale(features.astype(float))
    ours = layer.logits(layer.fit(labels, train, c), other)
    for own, known, mask in zip(ours, labels, train, strict=True):
        expected = plain(standard[mask], known[mask], c).decision_function(standard[::-1])
        np.testing.assert_allclose(own, expected, atol=1e-7 if c <= 1 else 1e-4)


@pytest.mark.parametrize("width", [10, 300])
def test_a_fit_that_is_solved_directly_is_scikit_learns(rng, monkeypatch, width):
    monkeypatch.setattr(newton, "_MOST_PRODUCTS", 0)
    monkeypatch.setattr(newton, "_MOST_STEPS", 25)  # a wrong step would converge slowly
    features = rng.normal(size=(120, width))
    labels, train = features[:, 0] + rng.normal(size=120) > 0.5, rng.random(120) < 0.7
    [weights] = newton.solve(features, labels[None], 1.0 * train[None])
    expected = plain(features[train], labels[train], 1)
    np.testing.assert_allclose(weights, [*expected.coef_[0], *expected.intercept_], atol=1e-8)


def test_a_fit_on_one_class_or_on_constants_says_the_same_of_all(rng):
    labels, everyone = np.arange(12) < 3, np.ones((1, 12), dtype=bool)
    layer, flat = logistic.Layer(rng.normal(size=(12, 4))), logistic.Layer(np.ones((12, 4)))
    np.testing.assert_allclose(expit(layer.logits(layer.fit(labels, labels[None], 1))), 3.5 / 4)
    np.testing.assert_allclose(expit(flat.logits(flat.fit(labels, everyone, 1))), 3 / 12)


def test_a_subject_stays_in_one_fold(rng):
    subjects = rng.integers(40, size=200)
    folds = deal(subjects, rng.random(200) < 0.5, 5, rng)
    assert len(set(zip(subjects, folds, strict=True))) == len(set(subjects))
    assert set(folds) == set(range(5))


def test_the_penalty_the_layer_and_the_logits_are_a_plain_loops(rng):
    labels, activations = informative(rng)
    plan, fitted = fitted_on(labels, activations)
    standard, expected = scale(activations["clean"][:, 1]), np.zeros(len(labels))
    inner = [masks.reshape(len(plan.train), 3, -1) for masks in plan.inner_folds]
    for split, (train, inner_train, inner_held) in enumerate(zip(plan.train, *inner, strict=True)):
        losses = [
            sum(
                log_loss(
                    labels[held],
                    plain(standard[own], labels[own], c).predict_proba(standard[held]),
                    normalize=False,
                )
                for own, held in zip(inner_train, inner_held, strict=True)
            )
            for c in C_GRID
        ]
        c = C_GRID[np.argmin(losses)]
        assert fitted.c[1, split] == c
        expected += (
            ~train * plain(standard[train], labels[train], c).decision_function(standard) / 2
        )
    np.testing.assert_allclose(fitted.logits["clean"][:, 1], expected, atol=5.1e-4)
    assert set(fitted.best_layer) == {1}
    assert fitted.c[0].max() < fitted.c[1].min()


def test_the_chosen_penalty_calibrates_and_a_given_one_is_used(rng):
    labels, activations = informative(rng, n=300, width=200, signals=(0.16,))
    chosen, given = (
        fitted_on(labels, activations, ProbeSettings(c=c, seeds=1))[1] for c in ("auto", 1.0)
    )
    assert set(given.c.ravel()) == {1}
    slopes = [calibration_slope(labels, each.logits["clean"][:, 0]) for each in (chosen, given)]
    assert slopes[1].high < 0.6 < 1 < slopes[0].high
    assert slopes[0].low < 1


def test_a_sample_records_the_penalties_of_the_probes_that_score_it(rng):
    labels, activations = informative(rng, signals=(0.3, 0.3, 0.3))
    plan, fitted = fitted_on(labels, activations)
    recorded = scores_of(plan, fitted, activations)[1]["c"]
    assert len(set(recorded.ravel())) > 1
    for at, layer in enumerate(fitted.best_layer):
        assert recorded[at].tolist() == fitted.c[layer, ~plan.train[:, at]].tolist()


def test_averaging_over_seeds_steadies_the_groups(rng):
    labels, activations = informative(rng, n=200, width=150, signals=(0.2,))
    settings = ProbeSettings()
    _, scores = scores_of(*fitted_on(labels, activations, settings), activations, 0, settings)
    one, other, *_, averaged = scores["q_by_seed"].T
    groups = (scores["clean"] >= 0) != (scores["exact"] >= 0)
    assert estimates.kappa(one, other) + 0.1 < estimates.kappa(groups, averaged) < 1


def test_nothing_of_a_fold_reaches_its_own_scores(rng):
    labels, activations = informative(rng, signals=(0.3, 0.3, 0.3))
    settings = ProbeSettings(folds=3, seeds=1)
    plan, fitted = fitted_on(labels, activations, settings)
    before, held = scores_of(plan, fitted, activations, 0, settings)[1], plan.folds[0] == 0
    exact = np.where(held[:, None, None], -activations["exact"], activations["exact"])
    altered = CrossFit(labels ^ held, plan.subjects, plan.folds, plan.train, 0)
    activations |= {"exact": exact}
    refitted = fit_probes(activations, altered, settings, CloseCalls(), "")
    after = scores_of(altered, refitted, activations, 0, settings)[1]
    np.testing.assert_array_equal(refitted.best_layer[held], fitted.best_layer[held])
    for name in ("clean", "gate", "mixture", "random_gate"):
        np.testing.assert_array_equal(after[name][held], before[name][held])
        assert (after[name][~held] != before[name][~held]).any()


def test_placebos_and_refits_are_a_plain_loops(rng):
    labels, activations = informative(rng)
    plan, fitted = fitted_on(labels, activations)
    replicates, scores = scores_of(plan, fitted, activations, placebos=20)
    clean = activations["clean"][:, 1]
    standard = (np.array([clean, activations["exact"][:, 1]]) - clean.mean(0)) / clean.std(0)

    def logits(own, penalties):
        total = np.zeros((2, len(labels)))
        for split, (train, c) in enumerate(zip(own.train, penalties, strict=True)):
            model = plain(standard[0, train], own.labels[train], c)
            held = own.folds[split // 3] == split % 3
            assert not (train & held).any()
            total += held * np.array([model.decision_function(each) for each in standard]) / 2
        return total

    np.testing.assert_array_equal(scores["clean"], fitted.logits["clean"][:, 1])
    placebo = logits(replicates.placebos[7], fitted.c[1])
    stretched = placebo[1] * scores["clean"].std() / placebo[0].std()
    np.testing.assert_allclose(scores["placebo_exact"][:, 7], stretched, atol=0.01)
    refit = logits(replicates.refits[3], 2 * fitted.c[1])
    np.testing.assert_allclose(scores["refit_exact"][:, 3], refit[1], atol=5.1e-4)
    assert replicates.refits[3].train.any(axis=0).sum() == len(labels) / 2
    assert len({own.tobytes() for own in scores["placebo_label"].T}) == 20
    pairs = zip(scores["placebo_label"].T.astype(bool), scores["placebo_clean"].T, strict=True)
    assert np.mean([estimates.auc(*pair).value for pair in pairs]) == pytest.approx(0.5, abs=0.05)
