"""The AUCs by condition, the re-centred knockout and the swapped answer, against plain loops."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from planted import SAMPLE, Data, run_stages, weakened
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from support import ROOT

from depthprobe import is_correct
from depthprobe.claims.catalogue import CLAIMS
from depthprobe.pathways.controls.catalogue import BY_NAME, OTHER_SCORES
from depthprobe.pathways.controls.retrained import text_logits
from depthprobe.pathways.partners import answer_type, pair_answers
from depthprobe.settings import ControlSettings, PathwaySettings, ProbeSettings
from depthprobe.stats import estimates
from depthprobe.stats.folds import CrossFit, number_subjects
from depthprobe.stats.probes import choose_c
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls

SETTINGS = PathwaySettings(
    probes=ProbeSettings(c=0.01, folds=3, seeds=2), controls=ControlSettings(shuffled_labels=False)
)


def measured(tables, metric, group="all"):
    [row] = [
        row
        for row in tables["controls"]
        if (row["metric"], row["group"], row["within"]) == (metric, group, "all")
    ]
    return {name: float(row[name] or "nan") for name in ("n", "value", "low", "high")}


def plan_of(labels):
    subjects = number_subjects([str(at) for at in range(len(labels))])
    return CrossFit.of(labels, subjects, 3, range(2), 0)


def held_out_logits(features, plan, c, read=None):
    """`features` train each fold's probe, which then reads the fold's rows of `read`."""
    logits = np.zeros(len(features))
    for folds in plan.folds:
        for fold in range(3):
            model = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12)
            model.fit(features[folds != fold], plan.labels[folds != fold])
            shown = (features if read is None else read)[folds == fold]
            logits[folds == fold] += model.decision_function(shown) / len(plan.folds)
    return logits


@pytest.fixture(scope="module")
def one_layer():
    data = weakened(0, layers=1)
    return data, *run_stages(data, SETTINGS)


@pytest.mark.parametrize(
    ("name", "condition"),
    [("exact", "exact"), ("random", "random"), ("no_question", "answer_only")],
)
def test_the_aucs_are_those_of_scikit_learns_probes(one_layer, name, condition):
    data, _, tables = one_layer
    clean, shown = (
        data.activations[key][:, 0].astype(np.float16).astype(float) for key in ("clean", condition)
    )
    plan, moved = plan_of(data.correct), (shown - clean.mean(axis=0)) / clean.std(axis=0)
    own, fixed, retrained = (
        roc_auc_score(data.correct, logits)
        for logits in (
            held_out_logits(scale(clean), plan, 0.01),
            held_out_logits(scale(clean), plan, 0.01, moved),
            held_out_logits(scale(shown), plan, 0.01),
        )
    )
    expected = {
        f"auc_{name}": fixed,
        f"auc_{name}_retrained": retrained,
        f"auc_clean_minus_{name}": own - fixed,
        f"auc_clean_minus_{name}_retrained": own - retrained,
    }
    found = {metric: measured(tables, metric)["value"] for metric in expected}
    assert found == pytest.approx(expected, abs=5e-4)


def test_a_paired_interval_is_a_bootstraps():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2 == 0
    one = labels + rng.normal(size=400)
    other = one - 0.5 * labels + 0.5 * rng.normal(size=400)
    draws = [
        roc_auc_score(labels[at], one[at]) - roc_auc_score(labels[at], other[at])
        for at in rng.integers(400, size=(400, 400))
    ]
    paired = estimates.auc(labels, one, other)
    assert (paired.low, paired.high) == pytest.approx(np.percentile(draws, [2.5, 97.5]), abs=0.006)


def test_a_retrained_probe_finds_what_moved_to_another_layer():
    data = weakened(0)
    data.activations["answer_only"] = -data.activations["clean"][:, ::-1]
    _, tables = run_stages(data, SETTINGS)
    assert measured(tables, "auc_no_question")["value"] < 0.5
    assert measured(tables, "auc_clean_minus_no_question_retrained")["value"] == 0


def test_the_text_baseline_is_scikit_learns(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(90) % 2 == 0
    words = np.array(["Paris", "東京", "1912", "Lima", "a", "Oslo"])
    texts = [str(rng.choice(words[:4] if right else words[2:])) for right in labels]
    plan, chosen = plan_of(labels), []

    def fixed(layer, plan, _, name, calls):
        chosen.append(choose_c(layer, plan, ProbeSettings(c=0.01), name, calls))
        return chosen[-1]

    monkeypatch.setattr("depthprobe.pathways.controls.retrained.choose_c", fixed)
    features = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(texts)
    expected = held_out_logits(10 * features.toarray(), plan, 0.01)
    np.testing.assert_allclose(text_logits(texts, plan, CloseCalls()), expected, atol=6e-4)


@pytest.mark.parametrize("part", ["answer", "question"])
def test_each_text_baseline_reads_its_own_text(part):
    data = weakened(0, layers=1)
    data.texts = dict.fromkeys(["answer", "question"], ["alike"] * 300)
    data.texts[part] = np.where(data.correct, "plainly right", "quite false")
    _, tables = run_stages(data, SETTINGS)
    found = {name: measured(tables, f"auc_{name}_text") for name in ("answer", "question")}
    assert found.pop(part)["value"] == 1
    assert all(other["low"] <= 0.5 <= other["high"] for other in found.values())


def test_the_recentred_gap_is_a_plain_loops():
    records, tables = run_stages(weakened(5, clarity=(3, 3, 3)), SETTINGS)
    layers = records.probabilities["best_layer"]
    clean, exact = records.scores["clean"], records.scores["exact"]
    assert len(set(layers)) > 1
    groups = {True: [], False: []}
    for at, right in enumerate(records.samples["correct"]):
        peers = [n for n, layer in enumerate(layers) if layer == layers[at]]
        shift = sum(exact[n] - clean[n] for n in peers) / len(peers)
        groups[(clean[at] >= 0) != (round(exact[at] - shift, 3) >= 0)].append(100 * right)
    q, a = (sum(groups[flips]) / len(groups[flips]) for flips in (True, False))
    for group, expected in {"Q": q, "A": a, "Q-A": q - a}.items():
        found = measured(tables, "answer_accuracy_recentred", group)
        assert found["value"] == pytest.approx(expected, abs=1e-4)


def test_recentring_removes_a_gap_that_is_only_a_shift():
    _, tables = run_stages(weakened(0, strength=0, push=1.5), SETTINGS)
    recentred = measured(tables, "answer_accuracy_recentred", "Q-A")
    assert measured(tables, "answer_accuracy", "Q-A")["low"] > 0
    assert recentred["low"] < 0 < recentred["high"]


def test_the_preference_is_a_plain_count(one_layer):
    data, records, tables = one_layer
    wins = [
        1 if own > other else 0.5 if own == other else 0
        for own, other, right in zip(
            records.scores["clean"], records.scores["swapped"], data.correct, strict=True
        )
        if right
    ]
    found = measured(tables, "prefers_own_answer")
    assert (found["n"], found["value"]) == pytest.approx((150, 100 * np.mean(wins)), abs=1e-4)
    assert found["low"] > 50


def quiz(seed):
    """One answer is far commoner than the others, which would bias a one-way swap."""
    rng, samples = np.random.default_rng(seed), []
    kinds = {"Where": ["Peru"] * 4 + ["Chad", "Fiji", "Oman"], "When": ["1901", "1902", "May 3"]}
    for at in range(120):
        word = rng.choice(list(kinds))
        answer = str(rng.choice(kinds[word]))
        described = {"question": f"{word} is {at}?", "answer": answer, "gold_answers": (answer,)}
        samples.append(replace(SAMPLE, id=str(at), correct=at % 3 > 0, **described))
    return samples


@pytest.mark.parametrize("seed", range(3))
def test_answers_are_traded_within_their_type_and_are_then_wrong(seed):
    samples = quiz(seed)
    paired = pair_answers(samples, seed)
    assert len(paired) > 40
    for at, other in paired.items():
        own = samples[at]
        assert (own.correct, other.correct, paired[int(other.id)]) == (True, True, own)
        assert own.question.split()[0] == other.question.split()[0]
        assert own.answer.isdigit() == other.answer.isdigit()
        assert not is_correct(other.answer, own.gold_answers, own.question)
    shown = Counter(other.answer for other in paired.values())
    assert shown == Counter(samples[at].answer for at in paired)


def test_the_datas_property_decides_the_type():
    one, other = (replace(SAMPLE, question="What is it?", asks_for=p) for p in ("genre", "capital"))
    assert answer_type(one) != answer_type(other)
    assert answer_type(replace(one, answer="Yes")) == answer_type(replace(other, answer="no."))
    assert answer_type(replace(one, answer="No Doubt")) == answer_type(one)
    assert pair_answers([replace(SAMPLE, correct=False)], 0) == {}


def test_a_probe_that_reads_only_the_question_has_no_preference():
    data = weakened(0, layers=1)
    data.activations["swapped"] = data.activations["clean"]
    assert measured(run_stages(data, SETTINGS)[1], "prefers_own_answer")["value"] == 50


def test_every_measure_gives_chance_on_shuffled_labels():
    nulls = {(f"auc_{name}", "all"): 0.5 for name in OTHER_SCORES}
    nulls |= {(f"auc_clean_minus_{name}", "all"): 0 for name in OTHER_SCORES}
    nulls |= {("prefers_own_answer", "all"): 50, ("answer_accuracy_recentred", "Q-A"): 0}
    found = {key: [] for key in nulls}
    for seed in range(8):
        data, rng = weakened(seed), np.random.default_rng(seed)
        data.texts = dict.fromkeys(["answer", "question"], np.where(data.correct, "yes", "not"))
        data.correct = rng.permutation(data.correct)
        _, tables = run_stages(data, SETTINGS)
        for key in nulls:
            found[key].append(measured(tables, *key))
    for key, null in nulls.items():
        assert sum(run["low"] > null or run["high"] < null for run in found[key]) <= 1, key
        spread = 10 if BY_NAME[key[0]].bounds[1] == 100 else 0.04
        assert np.mean([run["value"] for run in found[key]]) == pytest.approx(null, abs=spread), key


def test_an_interval_stops_at_its_bound():
    correct = np.arange(60) % 2 == 0
    clean = np.random.default_rng(0).normal(size=(60, 1, 4)) + 4 * (correct[:, None, None] - 0.5)
    arrays = {"clean": clean, "exact": clean - 9, "random": clean}
    _, tables = run_stages(Data(correct, arrays), SETTINGS)
    gap = measured(tables, "answer_accuracy", "Q-A")
    assert gap["low"] < gap["value"] == gap["high"] == 100


@pytest.mark.parametrize("profile", ["quick", "study", "known"])
def test_the_committed_intervals_are_within_their_bounds(profile):
    claims = {claim.name: claim.bounds for claim in CLAIMS}
    bounds_of = {
        "claims": lambda row: claims[row["claim"]],
        "robustness": lambda row: claims[row["claim"]],
        "controls": lambda row: BY_NAME.get(row["metric"], BY_NAME["probe_auc"]).bounds_of(
            row["group"]
        ),
        "pathways": lambda row: (-100 * row["metric"].startswith("delta_p"), 100),
        "variants": lambda row: (-100 * row["metric"].startswith("delta_p"), 100),
        "safety": lambda row: (1, 5) if "score" in row["metric"] else (0, math.inf),
    }
    for table, bounds in bounds_of.items():
        for row in storage.read_table(ROOT / f"results/{profile}/{table}.csv"):
            low, high = bounds(row)
            assert not row["low"] or low <= float(row["low"]) <= float(row["high"]) <= high, row
