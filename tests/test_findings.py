"""From tables to conclusions, and from those to the README."""

import pytest
from support import ROOT

from depthprobe.claims.findings import findings
from depthprobe.claims.published import read_readings
from depthprobe.store import storage
from depthprobe.store.paths import PUBLISHED, TABLES, Folders


def found_with(profile, table, edit):
    folders = Folders.of(profile, ROOT)
    tables = {name: storage.read_table(folders.table(name)) for name in TABLES}
    tables[table] = [row | edit(row) for row in tables[table]]
    overview = storage.read_json(folders.overview)
    return findings("mine", overview, tables, read_readings(ROOT / PUBLISHED))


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
        return {"verdict": "holds" if row["dataset"] == "nq" else "fails"}

    claim = found_with("study", "claims", edit)["claims"]["q_more_accurate"]
    assert (claim["standing"], claim["holds"], claim["mostly_holds"]) == ("in_part", 2, False)
    assert ["SmolLM2-360M-Instruct", "popqa"] in claim["fails_for"]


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


def test_a_pooled_measure_is_the_mean_of_its_pairs():
    rows = storage.read_table(ROOT / "results/study/controls.csv")
    values = [float(row["value"]) for row in rows if row["metric"] == "auc_no_question"]
    found = storage.read_json(Folders.of("study", ROOT).findings)["measures"]["auc_no_question"]
    assert (len(values), found["value"]) == (8, pytest.approx(sum(values) / 8, abs=1e-4))


def test_the_readme_gives_the_findings():
    section = (ROOT / "README.md").read_text().split("## What the study finds")[1].split("\n## ")[0]
    said = " ".join(section.replace("\u2212", "-").split())
    study, known = (storage.read_json(Folders.of(p, ROOT).findings) for p in ("study", "known"))
    pairs = storage.read_json(Folders.of("study", ROOT).overview)["pieces"]
    counts = {kind: len(names) for kind, names in study["published"].items()}
    aucs = ("probe_auc", "auc_random", "auc_exact", "auc_no_question")
    rates = storage.read_table(ROOT / "results/known/rates.csv")

    def estimate(claim):
        return [round(study["claims"][claim]["pooled"][end]) for end in ("value", "low", "high")]

    assert study["gaps"]["q_more_accurate_recentred"] == "closes"
    for expected in [
        f"which gives {len(pairs)} pairs and {sum(pair['samples'] for pair in pairs):,} answers",
        "AUC is {:.2f}. It is {:.2f} after a random knockout, {:.2f} after the exact one, and "
        "{:.2f} with no question".format(*(study["measures"][name]["value"] for name in aucs)),
        f"Of {sum(counts.values())} published claims, {counts['everywhere']} hold in every pair "
        f"and {counts['in_part']} in some",
        "are {} points ({} to {}) more accurate".format(*estimate("q_more_accurate")),
        "falls to {} ({} to {})".format(*estimate("q_more_accurate_recentred")),
        f"{len(known['worlds']['published_that_one_source_gives'])} of the published claims",
        "in {} of 20 draws, and in {} and {} of 20".format(
            *(row["holds"] for row in rates if row["claim"] == "second_source")
        ),
    ]:
        assert expected in said
