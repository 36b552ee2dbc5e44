"""The one-mechanism model against a slow reference, and in worlds whose pathways are known."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from support import OTHER_KERNELS, ROOT, contents

import depthprobe
from depthprobe.claims import mechanism
from depthprobe.one_mechanism import planted, tables
from depthprobe.one_mechanism.model import Knockout
from depthprobe.pathways.records import read_pair
from depthprobe.stats.logistic import probability
from depthprobe.store import storage
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.layout import ONE_MECHANISM_TABLES
from depthprobe.store.paths import Folders, Pair

STUDY = Folders.of("study", ROOT)
WORLDS = {world.name: world for world in planted.WORLDS}


@cache
def study_pairs():
    described = storage.read_json(STUDY.overview)["pieces"]
    return {
        (pair["model"], pair["dataset"]): read_pair(Pair(STUDY, pair["key"], pair["dataset"]))
        for pair in described
    }


def slow_curves(before, after, correct, threshold):
    """Each group's ΔP, accuracy and share, from scikit-learn's line and one outcome at a time."""
    line = LinearRegression().fit(before[:, None], after)
    fitted = line.predict(before[:, None])
    noise = NormalDist(0, np.std(after - fitted, ddof=2))
    quantiles = [noise.inv_cdf((step + 0.5) / 200) for step in range(200)]
    rows = []
    for p_before, middle, is_right in zip(expit(before), fitted, correct, strict=True):
        called_right = p_before >= threshold
        for p_after in expit(middle + np.array(quantiles)):
            group = "Q" if (p_after >= threshold) != called_right else "A"
            change = 100 * (p_after - p_before) * (1 if called_right else -1)
            rows.append((group, change, 100 * is_right))
    groups = pd.DataFrame(rows, columns=["group", "delta_p", "answer_accuracy"]).groupby("group")
    return groups.mean().assign(share=100 * groups.size() / len(rows))


@pytest.mark.parametrize(("layer", "threshold"), [("5", 0.5), ("14", 0.65), ("best", 0.5)])
def test_the_predicted_curves_match_a_slow_reference(layer, threshold):
    records = study_pairs()["SmolLM2-1.7B", "nq"]
    found = records.probabilities
    index = (np.arange(len(found["id"])), found["best_layer"] if layer == "best" else int(layer))
    before, after = (np.log(found[k][index] / (1 - found[k][index])) for k in ("clean", "exact"))
    expected = slow_curves(before, after, records.samples["correct"], threshold)
    rows = tables.pair_tables(records, threshold)["one_mechanism"]
    rows = [row for row in rows if row["layer"] == layer]
    assert len(rows) == 6
    for row in rows:
        wanted = expected.loc[row["group"], row["metric"]]
        assert float(row["predicted"]) == pytest.approx(wanted, abs=0.1)


def test_the_observed_curves_are_those_of_the_published_charts():
    loaded, keys = depthprobe.load(STUDY.results).tables, ["model", "dataset", "layer", "group"]
    charted = loaded["pathways"].astype({"layer": str})
    both = loaded["one_mechanism"].merge(charted, on=[*keys, "metric"])
    assert len(both) == 4 * (32 + 24) * 6
    np.testing.assert_allclose(both["observed"], both["value"], atol=1e-4)


def test_the_prediction_of_delta_p_uses_no_labels():
    real = tables.at_best_layer(study_pairs()["SmolLM2-1.7B", "popqa"], 0.5)
    relabelled = replace(real, correct=~real.correct)
    assert (real.predicted().delta_p == relabelled.predicted().delta_p).all()


def planted_in_the_study(world):
    """What findings.json would say, had the study's knockout given one draw of this world."""
    rows = []
    for (model, dataset), records in study_pairs().items():
        real = tables.at_best_layer(records, 0.5)
        after = WORLDS[world].plant(real, keyed_rng(1, model, dataset))
        excess = tables.excess_gap(real.with_after(after)).row()
        names = {"model": model, "dataset": dataset}
        rows.append(storage.as_cells(names | {"metric": "excess_gap", **excess}))
    committed = storage.read_table(STUDY.table("one_mechanism_fit"))
    rows += [row for row in committed if row["metric"] == "probe_auc"]
    built = {"one_mechanism_fit": rows, "one_mechanism": []}
    pairs = storage.read_json(STUDY.overview)["pieces"]
    return mechanism.pooled_excess_gap(rows), mechanism.summary(pairs, built)["excess_is"]


@pytest.mark.parametrize("world", ["one_mechanism", "shuffled"])
def test_with_one_pathway_the_excess_gap_is_near_zero(world):
    excess, size = planted_in_the_study(world)
    assert excess["low"] < 0 < excess["high"]
    assert size == "small"


@pytest.mark.parametrize(
    ("world", "least"),
    [
        ("two_pathways_80_20", 26),
        ("two_pathways_80_20_noisy", 15),
        ("two_pathways_65_35", 17),
        ("two_pathways_50_50", 7),
    ],
)
def test_with_two_pathways_the_excess_gap_is_large(world, least):
    excess, size = planted_in_the_study(world)
    assert excess["value"] > least
    assert excess["low"] > 0
    assert size != "small"


def test_recentring_halves_the_gap_with_two_pathways_too():
    worlds = storage.read_json(STUDY.findings)["one_mechanism"]["planted_worlds"]
    assert worlds.keys() == {planted.RECORDS, *WORLDS}
    for name in ("one_mechanism", "shuffled", "two_pathways_80_20"):
        assert abs(worlds[name]["recentred_gap"]) < worlds[name]["accuracy_gap"] / 2
    registered = storage.read_json(STUDY.findings)["claims"]["q_more_accurate_recentred"]
    assert worlds["records"]["recentred_gap"] == pytest.approx(registered["pooled"]["value"])


@pytest.mark.slow
def test_the_interval_covers_zero_for_probes_that_learnt_permuted_labels():
    """These are real cross-fitted probes, whose labels can have no pathway behind them."""
    misses = []
    for records in study_pairs().values():
        fields = (records.scores[f"placebo_{name}"].T for name in ("clean", "exact", "label"))
        for clean, exact, labels in zip(*fields, strict=True):
            placebo = Knockout(probability(clean), probability(exact), labels.astype(bool), 0.5)
            excess = tables.excess_gap(placebo)
            misses.append(not excess.low < 0 < excess.high)
    assert len(misses) == 160
    assert np.mean(misses) < 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["no effect", "saturated", "constant"])
def test_a_knockout_that_leaves_a_group_empty_has_no_excess_gap(kind):
    records = study_pairs()["SmolLM2-1.7B", "nq"]
    clean = records.probabilities["clean"][:, :2]
    clean = {"no effect": clean, "saturated": clean.round(), "constant": 0 * clean + 0.5}[kind]
    found = {"id": records.samples["id"], "best_layer": np.zeros(len(clean), dtype=int)}
    found |= {"clean": clean, "exact": clean}
    built = tables.pair_tables(replace(records, probabilities=found, scores={}), 0.5)
    shares = [r for r in built["one_mechanism"] if (r["group"], r["metric"]) == ("Q", "share")]
    assert {(row["observed"], row["predicted"]) for row in shares} == {("0.0000", "0.0000")}
    [excess] = [row for row in built["one_mechanism_fit"] if row["metric"] == "excess_gap"]
    assert excess["value"] == excess["low"] == ""


def test_a_probe_at_chance_is_not_pooled():
    rows = storage.read_table(STUDY.table("one_mechanism_fit"))
    at_chance = [row | {"low": "0.49"} if row["metric"] == "probe_auc" else row for row in rows]
    assert mechanism.pooled_excess_gap(rows)["value"] is not None
    assert mechanism.pooled_excess_gap(at_chance)["value"] is None


def test_a_run_writes_the_table_its_charts_and_the_excess_gap(tiny_run):
    _, out = tiny_run
    header = (out / "one_mechanism.csv").read_text().partition("\n")[0]
    assert header == "model,dataset,layer,group,metric,observed,predicted"
    table = depthprobe.load(out).tables["one_mechanism"]
    assert set(table["metric"]) == {"delta_p", "answer_accuracy", "share"}
    assert {"0", "best"} <= set(table["layer"])
    found = json.loads((out / "findings.json").read_text())
    assert list(found["measures"]["excess_gap"]) == ["value", "low", "high"]
    assert (out / "pathways_one_mechanism.png").exists()
    assert (out / "pathways_knockout_logits.png").exists()
    assert "Excess gap" in (out / "report.html").read_text()


@pytest.mark.slow
def test_the_studys_tables_and_figures_keep_their_bytes_under_other_kernels(tmp_path):
    shutil.copytree(STUDY.results, tmp_path / "results/study")
    shutil.copytree(ROOT / "pipelines", tmp_path / "pipelines")
    for name in (*ONE_MECHANISM_TABLES, "planted_worlds"):
        (tmp_path / f"results/study/{name}.csv").unlink()
    program = (
        "from depthprobe.machine import Machine; from depthprobe.pipeline import plan\n"
        "jobs = {job.name: job for job in plan.jobs_in(plan.read_plan(None), None)}\n"
        "jobs['tables@study'].run(Machine()); jobs['figures@study'].run(Machine())"
    )
    kernels = dict(OTHER_KERNELS)
    kernels["NPY_DISABLE_CPU_FEATURES"] = " ".join(
        np.show_config("dicts")["SIMD Extensions"].get("found", [])
    )
    environment = os.environ | kernels
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "results/study") == contents(STUDY.results)
    assert contents(tmp_path / "figures/study") == contents(ROOT / "figures/study")
