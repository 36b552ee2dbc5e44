"""From tables to conclusions, and from those to the README."""

import pandas as pd
import pytest
from support import ROOT

from depthprobe.claims.findings import findings
from depthprobe.store import storage
from depthprobe.store.layout import TABLES
from depthprobe.store.paths import Folders


def found_with(profile, table, edit):
    folders = Folders.of(profile, ROOT)
    tables = {name: storage.read_table(folders.table(name)) for name in TABLES}
    tables[table] = [row | edit(row) for row in tables[table]]
    overview = storage.read_json(folders.overview)
    return findings("mine", overview, tables)


@pytest.mark.parametrize(
    ("verdict", "standing"),
    [
        ("holds", "everywhere"),
        ("holds but smaller", "everywhere"),
        ("fails", "contradicted"),
        ("published effect ruled out", "contradicted"),
        ("inconclusive", "open"),
        ("probe at chance", "open"),
    ],
)
def test_only_evidence_against_a_claim_counts_as_such(verdict, standing):
    found = found_with("study", "claims", lambda _: {"verdict": verdict})["published"]
    assert {kind: len(names) for kind, names in found.items() if names} == {standing: 11}


def test_a_claim_that_holds_in_one_pair_holds_in_part():
    def edit(row):
        is_chosen = (row["model"], row["dataset"]) == ("SmolLM2-360M", "triviaqa")
        return {"verdict": "holds" if is_chosen else "fails"}

    claim = found_with("study", "claims", edit)["claims"]["q_more_accurate"]
    assert (claim["standing"], claim["holds"], claim["mostly_holds"]) == ("in_part", 1, False)
    assert ["SmolLM2-360M", "popqa"] in claim["fails_for"]


@pytest.mark.parametrize(("with_c_1", "standing"), [("fails", "contradicted"), ("holds", "open")])
def test_one_penalty_alone_does_not_refute_the_mixture(with_c_1, standing):
    def edit(row):
        return {"verdict": with_c_1 if row["claim"].endswith("_c_1") else "fails"}

    assert "mixture_beats_probe" in found_with("study", "claims", edit)["published"][standing]


@pytest.mark.parametrize(
    ("left", "verdict", "fate"),
    [
        (0.9, "inconclusive", "less_sure"),
        (0.1, "inconclusive", "closes"),
        (-0.9, "fails", "closes"),
        (0.1, "holds", "remains"),
    ],
)
def test_a_gap_that_only_loses_its_verdict_is_not_said_to_close(left, verdict, fate):
    def edit(row):
        is_further = row["claim"].endswith(("verdict", "recentred"))
        return (
            {"value": left, "verdict": verdict} if is_further else {"value": 1, "verdict": "holds"}
        )

    assert set(found_with("study", "claims", edit)["gaps"].values()) == {fate}


@pytest.mark.parametrize(
    ("false", "true", "is_sound"), [(2, 18, True), (3, 20, False), (0, 17, False)]
)
def test_the_second_source_is_sound_only_at_the_required_rates(false, true, is_sound):
    def edit(row):
        return {"runs": "20", "holds": str(false if row["world"] == "one_source" else true)}

    assert found_with("known", "rates", edit)["worlds"]["second_source_is_sound"] == is_sound


def test_a_pooled_measure_is_the_mean_over_data_sets_of_the_mean_over_models():
    rows = pd.read_csv(ROOT / "results/study/controls.csv").query("metric == 'auc_no_question'")
    found = storage.read_json(Folders.of("study", ROOT).findings)["measures"]["auc_no_question"]
    expected = rows.groupby("dataset")["value"].mean().mean()
    assert found["value"] == pytest.approx(expected, abs=1e-4)


def test_each_model_is_pooled_over_its_own_pairs():
    folders = Folders.of("study", ROOT)
    fits = pd.read_csv(folders.table("one_mechanism_fit"))
    means = fits.pivot_table(index="model", columns="metric", values="value")
    by_model = storage.read_json(folders.findings)["one_mechanism"]["by_model"]
    assert sorted(by_model) == list(means.index)
    for model, own in by_model.items():
        expected = means.loc[model]
        assert own["excess_gap"]["value"] == pytest.approx(expected["excess_gap"], abs=1e-3)
        assert own["fit"]["probe_auc"] == pytest.approx(expected["probe_auc"], abs=1e-3)


def readme_as_one_line():
    """With ASCII minus signs, as Python formats numbers."""
    return " ".join((ROOT / "README.md").read_text().replace("\u2212", "-").split())


def test_the_readme_gives_the_findings():
    said = readme_as_one_line()
    study, known = (storage.read_json(Folders.of(p, ROOT).findings) for p in ("study", "known"))
    overview = storage.read_json(Folders.of("study", ROOT).overview)
    pairs, planned = overview["pieces"], overview["pieces_planned"]
    counts = {kind: len(names) for kind, names in study["published"].items()}
    model, measures = study["one_mechanism"], study["measures"]
    fit = model["fit"]
    planted = [w["excess_gap"] for w in model["planted_worlds"].values() if w["pathways"] == 2]

    assert ("weak evidence of two pathways" in said) == (model["excess_is"] == "small")
    assert ("differ reliably" in said) == (model["fit"]["residual_correlation"] > 0.5)
    assert ("does carry a signal" in said) == study["claims"]["second_source"]["mostly_holds"]
    assert (f"{len(pairs)} of its {planned} pairs" in said) == (len(pairs) < planned)
    assert model["pairs_above_zero"] == len(pairs)
    for expected in [
        f"{sum(pair['samples'] for pair in pairs):,} answers",
        f"are {study['claims']['q_more_accurate']['pooled']['value']:.0f} points more accurate",
        f"predicts {fit['predicted_accuracy_gap'] / fit['observed_accuracy_gap']:.0%} of that gap",
        "excess is {value:.1f} points (95% interval {low:.1f} to {high:.1f})".format(
            **measures["excess_gap"]
        ),
        f"two pathways leave {min(planted):.0f} to {max(planted):.0f}",
        f"mean error of {model['curves']['delta_p_Q']['mean_absolute_error']:.1f} points",
        f"above zero in all {len(pairs)} pairs",
        f"AUC is {measures['probe_auc']['value']:.2f}, and "
        f"{measures['auc_no_question']['value']:.2f} with no question",
        f"it reaches {measures['auc_no_question_retrained']['value']:.2f}",
        f"Of {sum(counts.values())} published claims, {counts['everywhere']} hold wherever tested "
        f"and {counts['in_part']} in part",
        f"{len(known['worlds']['published_that_one_source_gives'])} of the published claims",
    ]:
        assert expected in said


def test_the_readme_gives_the_outcomes_for_scale():
    said = readme_as_one_line()
    scale = storage.read_json(Folders.of("scale", ROOT).findings)
    main, *others = (each["outcome"] for each in scale["predictions"].values())
    tuned, confident = (
        "{value:.1f} ({low:.1f} to {high:.1f})".format(**scale["measures"][name])
        for name in ("excess_gap", "excess_gap_c_1")
    )

    assert f"an excess under 10 points, is {main}:** it is {tuned}" in said
    assert f"The other {len(others)} are {' or '.join(sorted(set(others)))}." in said
    assert f"more confident probes, which leave an excess of {confident}" in said
