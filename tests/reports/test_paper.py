"""The paper says what the findings and the tables say."""

import html
import io
import json
import re
import shutil
import tomllib
from functools import cache

import pytest
from pypdf import PdfReader
from support import ROOT, copy_checkout, replace

from depthprobe import params
from depthprobe.charts.figures import draw_svgs
from depthprobe.claims.findings import findings
from depthprobe.pipeline.jobs import IN_PAPER, analysis_jobs, record_jobs, tables_of
from depthprobe.pipeline.stages.figures import with_tables
from depthprobe.reports.paper import typeset
from depthprobe.store import layout, storage
from depthprobe.store.layout import TABLES
from depthprobe.store.paths import Folders, Pair
from depthprobe.store.records import read, to_rows
from depthprobe.version import VERSION

pytestmark = pytest.mark.slow


@pytest.fixture
def scratch(tmp_path):
    copy_checkout(tmp_path, ["paper"])
    shutil.copytree(
        ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("records")
    )
    return tmp_path


@cache
def drawn():
    style = params.load(ROOT / "params.yaml").charts
    return draw_svgs(ROOT, dict.fromkeys(with_tables(sorted(IN_PAPER), ROOT), style), style)


def without_scale():
    return {folder: files for folder, files in drawn().items() if folder != "scale"}


def text(root, charts=None):
    pages = PdfReader(io.BytesIO(typeset(root, charts or drawn()))).pages
    read = " ".join(page.extract_text() for page in pages)
    return " ".join(re.sub(r"\xad\s*", "", read).split())


def text_with(root, profile, table, edit, charts=None):
    """After an edit to each row of a table, and to the findings that follow from it."""
    folders = Folders.of(profile, root)
    tables = {name: storage.read_table(folders.table(name)) for name in TABLES}
    rows = tables[table] = [row | edit(row) for row in tables[table]]
    storage.write_table(folders.table(table), list(rows[0]), rows)
    overview = storage.read_json(folders.overview)
    storage.write_json(folders.findings, findings(profile, overview, tables))
    return text(root, charts or without_scale())


def text_with_verdicts(root, verdict_of):
    def edit(row):
        return {"verdict": verdict_of(row["claim"])} if row["value"] else {}

    return text_with(root, "study", "claims", edit)


def excess_of(excess):
    def edit(row):
        if row["metric"] != "excess_gap":
            return {}
        ends = {"value": 0, "low": -5, "high": 5}
        return {end: "" if excess is None else str(excess + by) for end, by in ends.items()}

    return edit


def uncited(read):
    captions = re.findall(r"((?:Figure|Table) \d+):", read)
    assert len(captions) >= 10
    return [name for name in captions if not re.search(rf"{name}\b(?!:)", read)]


def test_published_values_appear_beside_a_run_of_their_model(scratch):
    before = text(scratch)
    assert "make reproduce PROFILE=paper" in before
    assert "0.8739" not in before
    # In this scratch copy alone, a run poses as one of a published model.
    for file in (scratch / "results/study").glob("*.*"):
        content = file.read_text().replace("SmolLM2-360M", "Mistral-7B-v0.3")
        file.write_text(re.sub(r"(probe,auc,\d+),[\d.]+", r"\1,0.1234", content))
    assert "popqa, probe, auc 0.8739 exact 0.123" in text(scratch)


def test_the_conclusions_follow_the_verdicts(scratch):
    upheld = text_with_verdicts(scratch, lambda _: "holds")
    assert "11 hold wherever tested." in upheld
    assert "So the probe depends on the question" in upheld

    refuted = text_with_verdicts(scratch, lambda _: "fails")
    assert "We cannot establish that the probe depends" in refuted
    assert not re.search("wherever tested|So the probe depends|So the answer alone", refuted)

    assert "11 stay open" in text_with_verdicts(scratch, lambda _: "inconclusive")


@pytest.mark.parametrize(
    ("excess", "expected"),
    [
        (2, "are weak evidence of two pathways"),
        (9, "do not decide whether one mechanism accounts"),
        (25, "one mechanism does not account"),
        (None, "one mechanism is not tested"),
    ],
)
def test_the_main_finding_follows_the_excess_gap(scratch, excess, expected):
    read = text_with(scratch, "study", "one_mechanism_fit", excess_of(excess))
    assert read.count(expected) == 3  # in the abstract, the results and the conclusion
    assert ("weak evidence" in read) == (excess == 2)
    assert ("which favours Luo" in read) == (excess in (9, 25))


def pose_as_scale(root, waiting=0):
    """In this scratch copy alone, the study poses as the run of a larger model."""
    shutil.rmtree(root / "results/scale", ignore_errors=True)
    shutil.copytree(root / "results/study", root / "results/scale")
    for file in (root / "results/scale").glob("*.*"):
        file.write_text(file.read_text().replace("SmolLM2", "Posed"))
    path = Folders.of("scale", root).overview
    overview = storage.read_json(path)
    storage.write_json(path, overview | {"pieces_planned": len(overview["pieces"]) + waiting})
    return drawn() | {"scale": drawn()["study"]}


@pytest.mark.parametrize(
    ("excess", "outcome", "expected"),
    [
        (2, "confirmed", "So, on new data"),
        (9, "undecided", "the new data do not decide"),
        (25, "refuted", "our finding does not extend to it"),
        (None, "not tested", "still untested on new data"),
    ],
)
def test_the_headline_follows_the_main_prediction_for_scale(scratch, excess, outcome, expected):
    read = text_with(
        scratch, "scale", "one_mechanism_fit", excess_of(excess), pose_as_scale(scratch)
    )
    abstract = read.split("1 Introduction")[0]
    assert read.count(expected) == 3  # in the abstract, the results and the conclusion
    assert f"under 10 points, is {outcome}" in abstract
    assert ("weak evidence" in abstract) == (outcome == "confirmed")
    opening = abstract.split("With SmolLM2-360M")[0]
    assert ("Our main prediction" in opening) == (outcome == "refuted")
    assert "SmolLM2-360M SmolLM2-1.7B Posed-360M Posed-1.7B" in read
    assert uncited(read) == []


def test_an_unfinished_scale_decides_no_prediction(scratch):
    charts = pose_as_scale(scratch, waiting=1)
    read = text_with(scratch, "scale", "one_mechanism_fit", excess_of(25), charts)
    assert "we give no outcome yet" in read
    assert "Posed" not in read.split("1 Introduction")[0]
    found = storage.read_json(Folders.of("scale", scratch).findings)["predictions"]
    assert {each["outcome"] for each in found.values()} == {"not tested"}


@pytest.mark.parametrize(
    ("gap", "recentred", "expected"),
    [
        (40, 5, "confirmed as registered"),
        (40, 20, "The data do not decide that prediction"),
        (40, 35, "that prediction is refuted"),
        (1, 0, "that prediction is not tested"),
    ],
)
def test_the_appendix_follows_the_registered_prediction(scratch, gap, recentred, expected):
    def edit(row):
        value = {"q_more_accurate": gap, "q_more_accurate_recentred": recentred}.get(row["claim"])
        return {} if value is None else {"value": value, "low": value - 5, "high": value + 5}

    abstract, rest = text_with(scratch, "study", "claims", edit).split("1 Introduction")
    assert rest.count(expected) == 1
    assert "re-centring cannot tell one pathway from two" in rest
    assert not re.search("predictions|[Rr]e-cent", abstract)


def test_the_paper_names_its_version_and_its_records():
    read = text(ROOT)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == VERSION == params.read_yaml(ROOT / "CITATION.cff")["version"]
    assert f"version {VERSION} of depthprobe" in read
    assert storage.read_json(Folders.of("study", ROOT).overview)["records_digest"] in read


def test_the_main_result_is_given_under_each_variant(scratch):
    def edit(row):
        value = {"q_more_accurate": 61, "q_more_accurate_recentred": 23}.get(row["claim"])
        is_edited = value and row["variant"] == "another_seed"
        return {"value": value, "low": value - 2, "high": value + 2} if is_edited else {}

    read = text_with(scratch, "study", "robustness", edit)
    assert "from 61 (59 to 63) to 23 (21 to 25) with another seed" in read


def test_a_second_source_is_claimed_only_while_its_test_passes(scratch):
    assert "So the answer alone is a source" in text_with_verdicts(scratch, lambda _: "holds")
    read = text_with(scratch, "known", "rates", lambda _: {"holds": "10"})
    assert "so that test fails, and we claim nothing from it" in read
    assert "So the answer alone is a source" not in read


def test_a_paper_run_leads_with_no_edit_to_the_text(scratch):
    # In this scratch copy alone, the study poses as a run of Llama.
    shutil.copytree(scratch / "results/study", scratch / "results/paper")
    for file in (scratch / "results/paper").glob("*.*"):
        file.write_text(
            file.read_text().replace("SmolLM2", "Posed").replace('"smollm2"', '"llama"')
        )
    posed = {name.replace("smollm2", "llama"): svg for name, svg in drawn()["study"].items()}
    read = text(scratch, drawn() | {"paper": posed})
    abstract = read.split("1 Introduction")[0]
    assert abstract.index("With Posed-360M") < abstract.index("With SmolLM2-360M")
    assert "We did not run Mistral or Ouro" in abstract
    assert "small language models" not in abstract
    assert read.index("What it predicts (paper)") < read.index("What it predicts (study)")
    assert read.count("ΔP under the random knockout") == 1
    assert "stand in for Mistral" not in read


def test_the_abstract_says_what_was_not_run_and_whether_the_run_is_finished(scratch):
    path = scratch / "results/study/overview.json"
    overview = storage.read_json(path)
    for waiting in (0, 2):
        storage.write_json(path, overview | {"pieces_planned": len(overview["pieces"]) + waiting})
        abstract, rest = text(scratch, without_scale()).split("1 Introduction")
        assert "We did not run Mistral, Llama or Ouro" in abstract
        assert (
            ("This is provisional" in abstract) == ("not finished: 2 of" in rest) == bool(waiting)
        )


def test_the_text_cites_every_figure_and_table(scratch):
    assert uncited(text(scratch)) == []


def test_a_chart_is_shown_without_its_small_print():
    drawing = drawn()["published"]["mistral_delta_p.svg"].decode()
    described = json.loads(html.unescape(re.search("<dc:description>(.*)</", drawing)[1]))
    edge = described["chart_height"] * float(re.search(r'height="([\d.]+)pt"', drawing)[1])
    placed = re.findall(r"<!-- (.*) -->\s*<g [^>]*translate\([\d.]+ ([\d.]+)\)", drawing)
    below = " ".join(words for words, y in placed if float(y) > edge)
    assert "not our results" in below
    assert "Anchored" not in below


def test_the_worked_example_is_a_recorded_sample():
    folders = Folders.of("study", ROOT)
    example = storage.read_json(folders.overview)["example"]
    assert example["Q"]["after"] < 0.5 <= min(example["A"]["after"], example["Q"]["before"])
    pair = Pair(folders, "smollm2-360m-base", "popqa")
    records = {row["id"]: row for row in to_rows(read(pair[layout.PROBABILITIES]))}
    for sample in example.values():
        record = records[sample["id"]]
        assert sample["after"] == record["exact"][record["best_layer"]]
    assert "a right answer of SmolLM2-360M on PopQA" in text(ROOT)


def test_neither_quick_nor_a_users_own_profile_is_in_the_paper(scratch):
    loaded = params.load(ROOT / "params.yaml")
    made = tables_of(loaded.of("study"), loaded.of("study").method, record_jobs(loaded.of("study")))
    names = ["mine", "quick", "study"]
    tables = dict.fromkeys(names, made)
    paper = analysis_jobs(tables, dict.fromkeys(names, loaded.charts), loaded.charts)[-1]
    assert list(paper.stage.styles) == ["study"]
    shutil.rmtree(scratch / "results/quick")
    assert typeset(scratch, drawn()) == (ROOT / "paper/paper.pdf").read_bytes()


def test_with_no_long_run_the_paper_says_so(scratch):
    charts = draw_svgs(ROOT, {}, params.load(ROOT / "params.yaml").charts)
    assert "No run on the benchmarks is finished" in text(scratch, charts)


def test_the_paper_says_which_profile_has_which_value(scratch):
    shutil.copytree(scratch / "results/study", scratch / "results/paper")
    charts = without_scale() | {"paper": drawn()["study"]}
    assert "probes.threshold" not in text(scratch, charts)
    replace(scratch / "results/paper/overview.json", '"threshold": 0.5', '"threshold": 0.6')
    assert "probes.threshold is 0.5 in study and 0.6 in paper" in text(scratch, charts)


def test_the_paper_gives_the_false_discovery_rate_that_made_the_verdicts(scratch):
    assert "false discovery rate of 5%" in text(scratch)
    replace(scratch / "results/study/overview.json", 'rate": 0.05', 'rate": 0.01')
    assert "false discovery rate of 1%" in text(scratch)


def test_the_reviewers_page_lists_each_figure_and_table_with_files_that_exist():
    rows = re.findall(
        r"(?m)^\| ((?:Figure|Table) \d+),(.*)", (ROOT / "docs/reviewing.md").read_text()
    )
    assert sorted(name for name, _ in rows) == sorted(
        re.findall(r"((?:Figure|Table) \d+):", text(ROOT))
    )
    named = re.findall(r"`([\w/]+\.\w+)`", " ".join(cells for _, cells in rows))
    assert len(named) > 2 * len(rows)
    assert [
        n for n in named if not (ROOT / (n if "/" in n else f"results/study/{n}")).exists()
    ] == []
