"""The manual's links resolve, and its numbers are those of the committed results."""

import re
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import depthprobe
from depthprobe import params
from depthprobe.machine import Machine
from depthprobe.pathways.bare_answers import is_one_phrase
from depthprobe.questions.question import Question
from depthprobe.settings import ReadOptions
from depthprobe.store import storage
from depthprobe.store.paths import Folders

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def said_in(name):
    return " ".join((ROOT / "docs" / name).read_text().replace("\u2212", "-").split())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_broken_link_or_anchor_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## A `b`, c\n[1](#a-b-c) [2](page.md#a-b) [3](gone.md)\n```\n# d\n```\n[4](#d)"
    )
    assert broken_links(page) == ["page.md#a-b", "gone.md", "#d"]


def test_the_readmes_table_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\((\S+\.md)\)", (ROOT / "README.md").read_text())
    assert sorted(ROOT / name for name in listed) == sorted(PAGES[1:])


@pytest.mark.parametrize("page", [PAGES[0], *PAGES[2:]], ids=lambda page: page.name)
def test_every_script_and_module_that_a_page_names_exists(page):
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|sh))`", page.read_text())
    folders = [ROOT, ROOT / "src/depthprobe"]
    assert [name for name in named if not any((each / name).exists() for each in folders)] == []


def test_every_setting_of_the_machine_and_option_for_reading_is_listed():
    variables = re.findall(r"\| `DEPTHPROBE_(\w+)` \|", said_in("usage.md"))
    assert {name.lower() for name in variables} == Machine.model_fields.keys() - {
        "code",
        "emulation",
    }
    options = re.findall(r"(?m)^\| `--([\w-]+)` \|", (ROOT / "docs/questions.md").read_text())
    assert {name.replace("-", "_") for name in options} == set(ReadOptions.model_fields)


def test_the_worked_sample_is_a_recorded_one(monkeypatch):
    monkeypatch.chdir(ROOT)
    question, results = "In which country is the city of Oslo?", depthprobe.load("quick")
    pair = "model == 'SmolLM2-135M-Instruct' and dataset == 'city_country'"
    samples = results.samples.query(pair).set_index("id")
    sample = samples.loc[Question(question, ()).id()]
    rows = results.tables["pathways"].query(f"{pair} and layer == {sample.best_layer}")
    by_layer = rows.set_index(["metric", "group"])
    drop, accuracy = by_layer.loc["delta_p", "Q"], by_layer.loc["answer_accuracy"]["value"]

    assert (sample.correct, sample.group) == (True, "Q")
    for expected in [
        " ".join(params.load().of("quick").answers.prompt(question).split()),
        f'writes "{sample.answer}"',
        f"here {samples.correct.sum()} of each",
        f"layer {sample.best_layer} gives this answer a probability of {sample.p_clean:.3f}",
        f"now gives {sample.p_exact:.3f}",
        f"({sample.p_exact:.3f} - {sample.p_clean:.3f}) = {sample.delta_p:.1f}",
        f"In layer {sample.best_layer}, {drop.n:.0f} of the pair's {len(samples)} samples",
        f"mean ΔP is {drop.value:.1f}",
        f"it is {accuracy['Q']:.0f}% for Q and {accuracy['A']:.0f}% for A",
    ]:
        assert expected in said_in("method.md")


def test_the_sizes_of_the_small_runs_are_the_recorded_ones():
    sweep = storage.read_json(Folders.of("quick", ROOT).overview)["sweep"]
    assert f"gives it {sweep['prompts']} mild requests" in said_in("safety.md")
    pair = storage.read_json(Folders.of("quick", ROOT).overview)["pieces"][0]
    counts = "{key}/{dataset}: {asked} asked, {right} right, {wrong} wrong, {dropped} dropped"
    assert counts.format(**pair) in said_in("walkthroughs.md")
    [draws] = {row["runs"] for row in storage.read_table(Path(ROOT, "results/known/rates.csv"))}
    assert f"Each set is drawn {draws} times" in said_in("statistics.md")


def test_the_share_of_answers_with_a_second_clause():
    files = Folders.of("study", ROOT).records.glob("pathways/*/*/answers.parquet")
    shares = [
        1 - pd.read_parquet(file)["answer"].dropna().map(is_one_phrase).mean() for file in files
    ]
    assert f"up to about {max(shares):.0%} of a pair's answers" in said_in("method.md")
