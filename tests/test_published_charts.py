"""The published charts' readings, and which run is drawn beside them."""

import shutil

import pandas as pd
import pytest
from support import ROOT, copy_checkout

from depthprobe.charts.canvas import house_style, read_frame, select
from depthprobe.charts.layers import draw_layers
from depthprobe.charts.published.drawing import draw_published
from depthprobe.charts.published.shapes import CHECKS
from depthprobe.charts.published.sides import read_readings
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import Folders

PUBLISHED = ROOT / "paper/published.csv"


def panels(results):
    with house_style(settings := ChartSettings()):
        runs = {name: Folders(results, results / name) for name in ("quick", "study", "paper")}
        return {name: each.panels for name, each in draw_published(PUBLISHED, runs, settings)}


def test_a_stand_in_is_named_until_the_same_model_has_run(tmp_path):
    results = copy_checkout(tmp_path, ["results"]) / "results"
    shutil.copytree(results / "quick", results / "paper")
    # In this scratch copy alone, a run poses as Llama's, with its models in the other order.
    for file in (results / "paper").glob("*.*"):
        text = file.read_text().replace("SmolLM2-135M-Instruct", "Llama-3.2-3B")
        text = text.replace("SmolLM2-360M-Instruct", "Llama-3.2-1B")
        file.write_text(text.replace('"smollm2"', '"llama"'))
    found = panels(results)
    titles = {name: [panel.get_title() for panel in own] for name, own in found.items()}
    assert titles["llama_answer_accuracy"] == [
        *("Published: rough readings\nLlama-3.2-1B", "Ours\nLlama-3.2-1B"),
        *("Published: rough readings\nLlama-3.2-3B", "Ours\nLlama-3.2-3B"),
    ]
    for name in CHECKS.keys() - {"llama_answer_accuracy"}:
        assert all(t.startswith("Published") or "Stand-in: SmolLM2" in t for t in titles[name])
    for left, *_, right in (own[: len(own) // 2] for own in found.values()):
        assert (left.get_xlim(), left.get_ylim()) == (right.get_xlim(), right.get_ylim())
        assert {len(line.get_xdata()) for line in left.lines} == {1}  # no invented curve


def test_the_checks_give_what_the_descriptions_say():
    readings = read_readings(PUBLISHED)
    onset, end, _ = (
        c.measure(select(readings, chart="mistral_delta_p")) for c in CHECKS["mistral_delta_p"]
    )
    assert (onset, end) == pytest.approx((18 / 31, -8.75))
    ouro = [
        c.measure(select(readings, chart="ouro_harmfulness")) for c in CHECKS["ouro_harmfulness"]
    ]
    assert ouro == pytest.approx([(-1.5 - 1.2) / 2, (-0.35 - 0.22) / 2, (1.1 - 4.3) / 2])


@pytest.mark.parametrize(("bend", "said"), [(0.5, "0.60 (alike)"), (0.1, "0.30 (unlike)")])
def test_a_decline_is_found_where_it_was_planted(bend, said):
    depths = [at / 10 for at in range(11)]
    values = [-10 * max(0, depth - bend) for depth in depths]
    line = {"model": "m", "dataset": "d", "group": "Q", "start": depths, "end": depths}
    theirs = select(read_readings(PUBLISHED), chart="mistral_delta_p")
    assert (
        CHECKS["mistral_delta_p"][0].compare(theirs, pd.DataFrame({**line, "value": values}))
        == said
    )


def test_the_exact_and_the_random_knockout_share_their_axes():
    table = read_frame(
        ROOT / "results/quick/pathways.csv", ("model", "dataset", "metric", "layer", "group")
    )
    pairs = storage.read_json(ROOT / "results/quick/overview.json")["pieces"]
    exact, random = (
        draw_layers(metric, table, pairs, ChartSettings()).panels[0].get_ylim()
        for metric in ("delta_p", "delta_p_random")
    )
    drawn = select(table[table["n"] >= 10], metric="delta_p")["value"]
    assert exact == random
    assert exact[0] < drawn.min() < drawn.max() < exact[1]
