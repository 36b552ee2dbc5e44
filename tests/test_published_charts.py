"""The published charts' readings, and which run is drawn beside them."""

import shutil

import pytest
from support import ROOT, copy_checkout

from depthprobe.charts.canvas import Source, house_style, read_frame, select
from depthprobe.charts.layers import draw_layers
from depthprobe.charts.published import TABLES, draw_published
from depthprobe.claims.published import CHARTS, panels_of, read_readings
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import Folders

PUBLISHED = ROOT / "paper/published.csv"


def headings(results):
    with house_style(settings := ChartSettings()):
        runs = {name: Folders(results, results / name) for name in ("quick", "study", "paper")}
        return {
            name: [t.get_text() for p in each.panels for t in p.texts if "Ours" in t.get_text()]
            for name, each in draw_published(PUBLISHED, runs, settings)
        }


def panels(chart, profile="study", **replaced):
    folders = Folders.of(profile, ROOT)
    overview = storage.read_json(folders.overview)
    described = overview["sweep"]["models"] if "ouro" in chart else overview["pieces"]
    tables = {name: storage.read_table(folders.table(name)) for name in TABLES} | replaced
    return list(panels_of(chart, read_readings(PUBLISHED), described, tables))


def test_a_stand_in_is_named_until_the_same_model_has_run(tmp_path):
    results = copy_checkout(tmp_path, ["results"]) / "results"
    shutil.copytree(results / "quick", results / "paper")
    # In this scratch copy alone, a run poses as Llama's, with its models in the other order.
    for file in (results / "paper").glob("*.*"):
        text = file.read_text().replace("SmolLM2-135M-Instruct", "Llama-3.2-3B")
        text = text.replace("SmolLM2-360M-Instruct", "Llama-3.2-1B")
        file.write_text(text.replace('"smollm2"', '"llama"'))
    found = headings(results)
    assert found.pop("llama_answer_accuracy") == [
        f"Published: Llama-3.2-{size}.\nOurs: Llama-3.2-{size}." for size in ("1B", "3B")
    ]
    assert found.keys() == CHARTS.keys() - {"llama_answer_accuracy"}
    assert all(own and all("a stand-in, SmolLM2" in t for t in own) for own in found.values())


def test_the_published_curves_are_what_the_descriptions_say():
    q_random, _, q_exact, _ = (panel.published for panel in panels("mistral_delta_p")[:4])
    assert list(q_random.iloc[-1]) == [1, (-14 - 10 - 10 - 8) / 4, -14, -8]
    assert q_random[q_random["value"] > -1]["x"].max() == pytest.approx(18 / 31, abs=1e-6)
    assert list(q_exact.iloc[-1]) == [1, -70, -80, -60]
    score, rate = (panel.published for panel in panels("ouro_harmfulness", "quick")[:2])
    assert dict(score[["x", "value"]].values) == {1: 4.1, 2: 2.6, 4: 2.8, 6: 2.6, 8: 2.3}
    assert dict(rate[["x", "value"]].values) == {1: 0.6, 8: 0.25}


def test_both_penalties_are_drawn_as_means_over_the_data_sets():
    drawn = panels("mistral_delta_p")[2].ours
    for curve, table in {"ours": "pathways", "c_1": "variants"}.items():
        rows = read_frame(ROOT / f"results/study/{table}.csv")
        rows = select(rows, model="SmolLM2-360M", layer=31, group="Q", metric="delta_p")
        rows = select(rows, variant="fixed_penalty") if curve == "c_1" else rows
        assert len(rows) > 1
        assert drawn[curve]["value"].iloc[-1] == pytest.approx(rows["value"].mean(), abs=1e-6)


@pytest.mark.parametrize(("late", "is_alike"), [(-10, True), (0, False)])
def test_lines_that_part_in_one_third_are_unlike(late, is_alike):
    line = {"model": "SmolLM2-360M", "dataset": "nq", "n": "99", "group": "Q"}
    values = [late * max(0, layer - 18) / 13 for layer in range(32)]
    rows = [
        line | {"metric": "delta_p_random", "layer": str(layer), "value": str(value)}
        for layer, value in enumerate(values)
    ]
    assert panels("mistral_delta_p", pathways=rows)[0].is_alike("ours") == is_alike


def test_a_stand_in_is_not_scored_against_ouro():
    assert [panel.compared for panel in panels("ouro_harmfulness", "quick")] == [[]] * 8


def test_the_exact_and_the_random_knockout_share_their_axes():
    source = Source(Folders.of("quick", ROOT), ChartSettings())
    table, pairs = source.frame("pathways"), source.overview["pieces"]
    exact, random = (
        draw_layers(metric, table, pairs, source).panels[0].get_ylim()
        for metric in ("delta_p", "delta_p_random")
    )
    drawn = select(table[table["n"] >= 10], metric="delta_p")["value"]
    assert exact == random
    assert exact[0] < drawn.min() < drawn.max() < exact[1]
