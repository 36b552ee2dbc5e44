"""The paper and the README say what the tables say."""

import html
import io
import json
import re
import shutil
from functools import cache

import pytest
from pypdf import PdfReader
from support import ROOT, copy_checkout, replace

from depthprobe import Question, params
from depthprobe.charts.figures import draw_svgs
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.claims.table import COLUMNS
from depthprobe.reports.paper import typeset
from depthprobe.store import storage
from depthprobe.store.paths import SIMULATIONS, Folders, Pair
from depthprobe.store.records import read, to_rows

pytestmark = pytest.mark.slow
CLAIMS = storage.read_table(ROOT / "results/study/claims.csv")
DOUBT = "cannot by itself show two pathways"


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
    return draw_svgs(ROOT, {"quick": style, "study": style}, style)


def text(root):
    pages = PdfReader(io.BytesIO(typeset(root, drawn()))).pages
    read = " ".join(page.extract_text() for page in pages)
    return " ".join(re.sub(r"\xad\s*", "", read).split())


def text_with_verdicts(root, verdict_of):
    rows = [row | {"verdict": verdict_of(row["claim"])} for row in CLAIMS]
    storage.write_table(root / "results/study/claims.csv", COLUMNS, rows)
    return text(root)


def test_published_values_appear_beside_a_run_of_their_model(scratch):
    before = text(scratch)
    assert "make reproduce PROFILE=paper" in before
    assert "0.8739" not in before
    # In this scratch copy alone, a run poses as one of a published model.
    for file in (scratch / "results/quick").glob("*.*"):
        content = file.read_text().replace("SmolLM2-135M-Instruct", "Mistral-7B-v0.3")
        content = content.replace("city_country", "popqa")
        file.write_text(re.sub(r"(probe,auc,\d+),[\d.]+", r"\1,0.1234", content))
    assert "popqa, probe, auc 0.8739 exact 0.123" in text(scratch)


def test_the_conclusions_follow_the_verdicts(scratch):
    upheld = text_with_verdicts(scratch, lambda _: "holds")
    assert "11 hold wherever tested." in upheld
    assert "the group says more than the verdict does" in upheld
    assert upheld.count("We find the mark of a second pathway") == 3
    assert not re.search(f"{DOUBT}|What does not replicate|no evidence of a second", upheld)

    confounded = text_with_verdicts(scratch, lambda c: "fails" if "within" in c else "holds")
    assert DOUBT in confounded
    assert "the group says more than the verdict does" not in confounded

    refuted = text_with_verdicts(scratch, lambda _: "fails")
    assert "it fails for SmolLM2-360M-Instruct on PopQA" in refuted
    assert refuted.count("no evidence of a second pathway") == 3
    assert not re.search(f"{DOUBT}|What replicates|the mark of a second", refuted)


@pytest.mark.parametrize(
    ("verdict", "heading"),
    [
        ("inconclusive", "What is left open"),
        ("probe at chance", "What is left open"),
        ("not specific", "What is not specific"),
        ("published effect ruled out", "What does not replicate"),
        ("holds but smaller", "What replicates"),
    ],
)
def test_only_evidence_against_a_claim_is_printed_as_such(scratch, verdict, heading):
    headings = "What (?:is left open|is not specific|does not replicate|replicates)"
    assert re.findall(headings, text_with_verdicts(scratch, lambda _: verdict)) == [heading]


@pytest.mark.parametrize(("left", "closes"), [(0.9, False), (0.1, True), (-0.9, True)])
def test_a_gap_that_only_loses_its_verdict_is_not_said_to_close(scratch, left, closes):
    within = {"value": left, "verdict": "inconclusive"}
    rows = [
        row | (within if "within" in row["claim"] else {"value": 1, "verdict": "holds"})
        for row in CLAIMS
    ]
    storage.write_table(scratch / "results/study/claims.csv", COLUMNS, rows)
    read = text(scratch)
    assert (DOUBT in read) == closes
    assert ("the verdict need not explain it" in read) != closes


def test_a_subgroup_is_traced_to_yes_or_no_answers_only_where_they_explain_it(scratch):
    def traced(*places):
        rows = [
            row | {"verdict": "holds" if (row["model"], row["dataset"]) in places else "fails"}
            for row in CLAIMS
        ]
        storage.write_table(scratch / "results/study/claims.csv", COLUMNS, rows)
        return text(scratch).count("yes-or-no answers are left out")

    hotpotqa, popqa = (("SmolLM2-1.7B-Instruct", name) for name in ("hotpotqa", "popqa"))
    assert (traced(hotpotqa), traced(hotpotqa, popqa), traced()) == (2, 0, 0)


@pytest.mark.parametrize(("verdict", "fragile"), [("holds", False), ("inconclusive", True)])
def test_a_subgroup_that_variants_do_not_find_is_called_fragile(scratch, verdict, fragile):
    path = scratch / "results/study/robustness.csv"
    rows = [row | {"verdict": verdict} for row in storage.read_table(path)]
    storage.write_table(path, list(rows[0]), rows)
    read = text(scratch)
    assert ("The finding is fragile" in read.split("1 Introduction")[0]) == fragile
    assert ("another random seed alone gives" in read) == fragile


def test_the_abstract_says_what_was_not_run_and_whether_the_run_is_finished(scratch):
    path = scratch / "results/study/overview.json"
    overview = storage.read_json(path)
    for waiting in (0, 2):
        storage.write_json(path, overview | {"pieces_planned": len(overview["pieces"]) + waiting})
        abstract, rest = text(scratch).split("1 Introduction")
        assert "We did not run Mistral, Llama or Ouro" in abstract
        assert ("the finished part" in abstract) == ("not finished: 2 of" in rest) == bool(waiting)


def test_the_text_cites_every_figure_and_table(scratch):
    read = text(scratch)
    captions = re.findall(r"((?:Figure|Table) \d+):", read)
    assert len(captions) > 10
    assert [name for name in captions if not re.search(rf"{name}\b(?!:)", read)] == []


def test_a_chart_is_shown_without_its_small_print():
    drawing = drawn()["published"]["mistral_delta_p.svg"].decode()
    described = json.loads(html.unescape(re.search("<dc:description>(.*)</", drawing)[1]))
    edge = described["chart_height"] * float(re.search(r'height="([\d.]+)pt"', drawing)[1])
    placed = re.findall(r"<!-- (.*) -->\s*<g [^>]*translate\([\d.]+ ([\d.]+)\)", drawing)
    below = " ".join(words for words, y in placed if float(y) > edge)
    assert "They are not our results" in below
    assert described["table"][1][0] in below
    assert "Anchored" not in below


def test_the_worked_example_is_a_recorded_sample():
    folders = Folders.of("quick", ROOT)
    example = storage.read_json(folders.overview)["example"]
    assert example["Q"]["after"] < 0.5 <= min(example["A"]["after"], example["Q"]["before"])
    pair = Pair(folders, "smollm2-360m", "city_country")
    records = {row["id"]: row for row in to_rows(read(pair.record("probabilities.parquet")))}
    for sample in (example["Q"], example["A"]):
        question = " ".join(word["text"] for word in sample["words"]).replace(" ?", "?")
        record = records[Question(question, ()).id()]
        assert sample["after"] == record["exact"][record["best_layer"]]
        assert next(word["text"] for word in sample["words"] if word["is_exact"]) == "country"


def test_the_simulations_are_those_of_the_docs_and_bear_out_the_text():
    rates, rows = {}, storage.read_table(ROOT / SIMULATIONS)
    for row in rows:
        rates.setdefault(row["claim"], []).append(row["holds_percent"])
    page = (ROOT / "docs/statistics.md").read_text()
    assert all(f"| {STATEMENTS[name]} | {' | '.join(own)} |" in page for name, own in rates.items())
    one, two = (
        {r["claim"] for r in rows if r["mechanisms"] == count and int(r["holds_percent"]) > 50}
        for count in "12"
    )
    assert two - one == {"untouched_share"}
    assert one >= {
        *("exact_beats_random", "delta_p_deepens", "q_more_accurate", "q_more_popular"),
        *("patching_flips_q_more", "removal_moves_q_more", "q_abstains_less"),
        "group_is_predictable",
    }


def test_a_users_own_profile_stays_out_of_the_paper(scratch):
    before = typeset(scratch, drawn())
    shutil.copytree(scratch / "results/quick", scratch / "results/mine")
    replace(scratch / "results/mine/overview.json", '"threshold": 0.5', '"threshold": 0.7')
    assert typeset(scratch, {"mine": drawn()["quick"], **drawn()}) == before


def test_the_paper_says_which_profile_has_which_value(scratch):
    assert "probes.threshold" not in text(scratch)
    replace(scratch / "results/quick/overview.json", '"threshold": 0.5', '"threshold": 0.6')
    assert "probes.threshold is 0.6 in quick and 0.5 in study" in text(scratch)


def test_the_readme_gives_the_studys_numbers():
    section = (ROOT / "README.md").read_text().split("## What the study finds")[1].split("\n## ")[0]
    said = " ".join(section.replace("\u2212", "-").split())
    overview = storage.read_json(ROOT / "results/study/overview.json")
    pooled = {row["claim"]: row for row in CLAIMS if row["model"] == "all"}

    def estimate(claim):
        return [round(float(pooled[claim][end])) for end in ("value", "low", "high")]

    paper = text(ROOT)
    replicated, judged = re.search(r"(\d+) of the (\d+) published claims that we", paper).groups()
    assert "Every one that replicates also holds in a simulated model" in paper
    assert "no longer found once HotpotQA\u2019s yes-or-no answers are left out" in paper
    shares = [r for r in CLAIMS if r["claim"] == "untouched_share" and r["model"] != "all"]
    found = [row["dataset"] for row in shares if row["verdict"] == "holds"]
    assert set(found) == {"hotpotqa"}
    assert len(overview["pieces"]) == overview["pieces_planned"]
    varied = storage.read_table(ROOT / "results/study/robustness.csv")
    retried = re.search(r"fragile: it recurs in (\d+ of \d+) reruns", paper)[1]
    repeats = [
        row["verdict"]
        for row in varied
        if row["claim"] == "q_more_accurate_within_verdict"
        and row["model"] != "all"
        and row["variant"] != "default"
    ]
    for expected in [
        f"which gives {overview['pieces_planned']} pairs",
        f"in {retried} variants",
        f"{sum(pair['samples'] for pair in overview['pieces']):,} answers",
        "are {} points ({} to {}) more accurate".format(*estimate("q_more_accurate")),
        "falls to {} ({} to {})".format(*estimate("q_more_accurate_within_verdict")),
        f"in {repeats.count('holds')} of {len(repeats)} repeats",
        f"subgroup in {len(found)} of {len(overview['pieces'])} pairs, on HotpotQA",
        f"Of {judged} published claims, {replicated} replicate",
    ]:
        assert expected in said


def test_the_paper_gives_the_false_discovery_rate_that_made_the_verdicts(scratch):
    assert "false discovery rate of 5%" in text(scratch)
    replace(scratch / "results/study/overview.json", 'rate": 0.05', 'rate": 0.01')
    assert "false discovery rate of 1%" in text(scratch)
