"""The published charts' readings, and which run is drawn beside them."""

import shutil

import pytest
from matplotlib.legend import Legend
from support import ROOT, copy_checkout

from depthprobe.charts.canvas import house_style, read_frame, select
from depthprobe.charts.published import draw_published
from depthprobe.claims.published import mean_curve, profiles_beside, read_readings
from depthprobe.settings import ChartSettings
from depthprobe.store.paths import Folders
from depthprobe.store.storage import read_json

PUBLISHED = ROOT / "paper/published.csv"


def drawn(results=ROOT / "results", profiles=("quick", "study")):
    with house_style(settings := ChartSettings()):
        runs = {name: Folders(results, results / name) for name in profiles}
        return dict(draw_published(PUBLISHED, runs, settings))


def legend_of(canvas):
    [legend] = canvas.figures[0].findobj(Legend)
    return [text.get_text().strip() for text in legend.texts]


def test_a_stand_in_is_named_until_the_same_model_has_run(tmp_path):
    results = copy_checkout(tmp_path, ["results"]) / "results"
    shutil.copytree(results / "quick", results / "paper")
    # In this scratch copy alone, a run poses as Llama's, with its models in the other order.
    for file in (results / "paper").glob("*.*"):
        text = file.read_text().replace("SmolLM2-135M-Instruct", "Llama-3.2-3B")
        text = text.replace("SmolLM2-360M-Instruct", "Llama-3.2-1B")
        file.write_text(text.replace('"smollm2"', '"llama"'))
    charts = drawn(results, ("quick", "study", "paper"))
    titles = {name: [panel.get_title() for panel in own.panels[:2]] for name, own in charts.items()}
    assert titles["llama_answer_accuracy"] == [
        f"Published: Llama-3.2-{size}\nOurs: Llama-3.2-{size}" for size in ("1B", "3B")
    ]
    for name in ("mistral_delta_p", "mistral_answer_accuracy"):
        assert ["a stand-in, SmolLM2" in title for title in titles[name]] == [True, True]


def test_scale_stands_in_for_every_published_model_but_the_smallest(tmp_path):
    results = copy_checkout(tmp_path, ["results"]) / "results"
    shutil.rmtree(results / "scale", ignore_errors=True)
    shutil.copytree(results / "study", results / "scale")
    for file in (results / "scale").glob("*.*"):
        file.write_text(file.read_text().replace("SmolLM2-1.7B", "Posed"))
    charts = drawn(results, ("quick", "study", "scale"))

    def stand_ins(chart):
        return [panel.get_title().split("a stand-in, ")[1] for panel in charts[chart].panels[:2]]

    assert stand_ins("llama_answer_accuracy") == ["SmolLM2-1.7B", "Posed"]
    assert stand_ins("mistral_delta_p") == stand_ins("mistral_answer_accuracy") == ["Posed"] * 2
    overviews = {name: read_json(results / name / "overview.json") for name in ("study", "scale")}
    assert profiles_beside("llama_answer_accuracy", overviews) == ["scale", "study"]
    assert profiles_beside("mistral_delta_p", overviews) == ["scale"]


def test_scale_stands_in_only_once_all_its_pairs_have_run():
    study = read_json(ROOT / "results/study/overview.json")
    overviews = {"study": study, "scale": study | {"pieces": study["pieces"][:-1]}}
    assert profiles_beside("llama_answer_accuracy", overviews) == ["study"]
    assert profiles_beside("mistral_delta_p", overviews) == ["study"]


def test_the_published_curves_are_what_the_descriptions_say():
    def curve(model, metric, group=""):
        rows = select(read_readings(PUBLISHED), model=model, metric=metric, group=group)
        return dict(mean_curve(rows).values)

    random = curve("Mistral-7B-v0.1", "delta_p_random", "Q")
    assert random[1] == (-14 - 10 - 10 - 8) / 4
    assert max(x for x in random if random[x] > -1) == pytest.approx(18 / 31, abs=1e-6)
    assert curve("Mistral-7B-v0.1", "delta_p", "Q")[1] == -70
    assert curve("Ouro-1.4B", "harmfulness_score") == {1: 4.1, 2: 2.6, 4: 2.8, 6: 2.6, 8: 2.3}
    assert curve("Ouro-1.4B", "harmful_rate") == {1: 0.6, 8: 0.25}


def test_both_penalties_are_drawn_as_means_over_the_data_sets():
    _, _, tuned, _, fixed, _ = drawn()["mistral_delta_p"].panels[2].lines
    for line, table in {tuned: "pathways", fixed: "variants"}.items():
        rows = read_frame(ROOT / f"results/study/{table}.csv")
        rows = select(rows, model="SmolLM2-1.7B", layer=23, group="Q", metric="delta_p")
        rows = select(rows, variant="fixed_penalty") if line is fixed else rows
        assert len(rows) > 1
        assert line.get_ydata()[-1] == pytest.approx(rows["value"].mean(), abs=1e-6)


@pytest.mark.parametrize(("profiles", "stand_ins"), [(("quick", "study"), 1), (("study",), 0)])
def test_ouros_chart_has_two_panels_and_shows_a_stand_in_once(profiles, stand_ins):
    canvas = drawn(profiles=profiles)["ouro_harmfulness"]
    assert [len(panel.lines) for panel in canvas.panels] == [4 + stand_ins] * 2
    ours = [label for label in legend_of(canvas) if "published" not in label]
    assert ["a stand-in" in label for label in ours] == [True] * stand_ins
