"""`verify` and `diff` on a clone of the committed results."""

import hashlib
import html
import re
from pathlib import Path

import pytest
from in_process import install, repro
from markdown_it import MarkdownIt
from PIL import Image
from pypdf import PdfReader
from support import (
    ALLOW_OUTDATED,
    WITH_RESULTS,
    command,
    commit,
    copy_checkout,
    editing,
    finish,
    git,
    replace,
    start,
)

from depthprobe import params
from depthprobe.checks import verify
from depthprobe.checks.compare import Status, compare
from depthprobe.checks.diff import diff
from depthprobe.machine import Machine
from depthprobe.pipeline import dvc_calls, plan, status
from depthprobe.store import records, storage

pytestmark = pytest.mark.slow
FIGURE = "figures/quick/smollm2_delta_p.png"
TABLE = "results/quick/pathways.csv"
PAIR = Path("results/quick/records/pathways/smollm2-135m/city_state")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("clone"), WITH_RESULTS)
    commit(folder)
    return folder


@pytest.fixture
def clone(repository, monkeypatch, tmp_path):
    install(monkeypatch, tmp_path)
    monkeypatch.chdir(repository)
    yield repository
    git("reset", "--hard")
    git("clean", "-dfx")


def move_a_value(clone, by):
    row = re.search(r"(?m)^(.*,20,Q,delta_p,\d+,)([^,]+)", (clone / TABLE).read_text())
    replace(TABLE, row[0], f"{row[1]}{float(row[2]) + by:.4f}")
    return row[2]


def change_a_pixel(path):
    with Image.open(path) as picture:
        picture.putpixel((5, 5), (1, 2, 3, 255))
        picture.save(path)


def stale():
    return status.Status(params.load()).of_all()


def test_the_committed_results_pass_whatever_the_machines_style(clone, monkeypatch, tmp_path):
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 9")
    monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path))
    monkeypatch.delenv("DVC_SITE_CACHE_DIR")
    printed = finish(start("verify", *ALLOW_OUTDATED))
    assert git("status", "--porcelain") == ""
    assert "shows only that they were not edited" in printed
    assert "did not check that the models give these records" in printed


def test_dvc_finds_nothing_to_do_and_takes_a_new_rate_to_the_paper(clone):
    assert repro("--allow-missing") == []
    assert git("status", "--porcelain") == ""
    before = storage.read_table(claims := Path("results/study/claims.csv"))
    replace("params.yaml", "false_discovery_rate: 0.05", "false_discovery_rate: 0.01")
    assert "tables@study" in repro("--allow-missing")
    pairs = zip(before, storage.read_table(claims), strict=True)
    moved = [old for old, new in pairs if old != new]
    assert moved
    assert all(0.01 <= float(row["q"]) <= 0.05 for row in moved)
    text = " ".join(page.extract_text() for page in PdfReader("paper/paper.pdf").pages)
    assert "rate of 1%" in " ".join(text.split())


def test_each_difference_fails_by_name(clone):
    old = move_a_value(clone, 1)
    change_a_pixel("figures/quick/smollm2_probe_auc.png")
    (clone / "figures/quick/looped_harmfulness.png").unlink()
    replace("params.yaml", "c: auto", "c: 2.0")
    replace("constraints.txt", "\ntokenizers==", "\ntokenizers==1")
    replace("results/quick/records/questions/city_state.json", '"digest": "', '"digest": "0')
    result = command("verify", "--allow-outdated", "study")
    assert result.code == 1
    made = re.search(r"outdated +study\n.*since commit (\w+) made", result.text)[1]
    assert git("rev-parse", "HEAD").startswith(made)
    for expected in [
        rf"different +{TABLE}\n.*layer 20, delta_p, group Q: value {old} ->",
        rf"different +{FIGURE}, rebuilt",
        r"different +figures/quick/smollm2_probe_auc.png\n +1 of \d+ pixels",
        r"missing +figures/quick/looped_harmfulness.png",
        r"stale +quick: the parameter probes.c changed\n +stages: probes@",
        r"stale +quick: its code or a library's pin changed\n +stages: answers@",
        r"city_state.json\n +The data is the cause",
    ]:
        assert re.search(expected, result.text), expected


def test_a_forged_number_fails_by_name_whatever_the_lock_says(clone, request):
    claims = Path("results/study/claims.csv")
    claims.write_text(claims.read_text().replace("inconclusive", "holds", 12))
    answers = records.read(file := PAIR / "answers.parquet")
    answers["correct"][0] = not answers["correct"][0]
    records.write(file, answers, records.read_notes(file))
    probabilities = records.read(file := PAIR.with_name("city_country") / "probabilities.parquet")
    probabilities["exact"][0, 20] = 1 - probabilities["exact"][0, 20]
    records.write(file, probabilities)
    dvc_calls.commit("quick", dvc_calls.locked("quick"))
    assert hashlib.md5(claims.read_bytes()).hexdigest() in Path("dvc.lock").read_text()
    commit(clone)
    request.addfinalizer(lambda: git("reset", "--hard", "HEAD~"))
    result = command("verify", *ALLOW_OUTDATED)
    assert (result.code, re.findall(r"(?m)^stale.*", result.text)) == (1, [])
    for expected in [
        rf"{claims}, rebuilt\n.*verdict holds -> inconclusive(.*\n){{3}} +and 9 more",
        rf"{PAIR}\n +the draw on the recorded labels",
        r"results/quick/overview.json, rebuilt\n.*right",
        rf"{TABLE}, rebuilt\n.*city_country, layer 20",
    ]:
        assert re.search(expected, result.text), expected


def test_an_edit_at_the_top_level_reaches_quick_alone(clone, tmp_path):
    before = stale()
    replace("params.yaml", "threshold: 0.5", "threshold: 0.6")
    assert stale()["study"] == before["study"]
    notes = verify.verify(params.load(), reproduced="quick").notes
    assert "probes.threshold is 0.6 in quick and 0.5 in scale and 0.5 in study." in notes
    assert "probes.threshold: 0.6 does not reach study" in command("update", "--dry-run").text
    command("diff", "HEAD", "--out", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "| probes.threshold | 0.5 | 0.6 | study, scale, known |" in report
    assert "| quick: the parameter probes.threshold changed | probes" in report


def test_code_that_is_not_this_checkouts_is_refused(clone):
    replace("src/depthprobe/stats/estimates.py", "COMPARE = 10", "COMPARE = 9")
    assert "is not this checkout's" in command("verify").text
    replace("src/depthprobe/stats/estimates.py", "COMPARE = 9", "COMPARE = (")
    assert re.search(r"error: .*estimates.py, line \d+", command("verify").text)


def test_a_last_digit_and_a_new_encoding_are_within_tolerance(clone, tmp_path):
    (tmp_path / "old.csv").write_bytes((clone / TABLE).read_bytes())
    move_a_value(clone, 0.0001)
    Image.open(FIGURE).save(tmp_path / "old.png", compress_level=1)
    for name, file in [("old.csv", TABLE), ("old.png", FIGURE)]:
        finding = compare(file, tmp_path / name, clone / file)
        assert (finding.status, verify.Report(compared=[finding]).passed) == (Status.CLOSE, False)


def test_no_change_shows_no_diff(clone, tmp_path):
    assert command("diff", "HEAD", "--out", tmp_path).code == 0
    assert "No figure, table or parameter changed" in (tmp_path / "report.md").read_text()
    assert "no revision 'nope'" in command("diff", "nope", "--out", tmp_path).text


def test_a_known_change_shows_in_the_diff(clone, tmp_path):
    old = move_a_value(clone, 30)
    change_a_pixel(FIGURE)
    Image.open(recoded := "figures/quick/smollm2_controls.png").copy().save(
        recoded, compress_level=1
    )
    (clone / "figures/quick/looped_degenerate.png").rename("figures/quick/new.png")
    replace("params.yaml", "label: NQ", 'label: "<img src=x> | $a$"')
    assert command("diff", "HEAD", "--out", tmp_path).code == 0
    markdown, page = (tmp_path / "report.md").read_text(), (tmp_path / "report.html").read_text()
    assert re.search(
        rf"{FIGURE}\n\nIts values changed[^#]*layer 20[^|]*\| {old} \|.*\| yes \|", markdown
    )
    assert "smollm2_controls.png\n\nA new encoding" in markdown
    assert "looped_degenerate.png\n\nRemoved" in markdown
    assert "new.png\n\nAdded" in markdown
    assert r"| datasets.nq.label | NQ | \<img src=x\> \| \$a\$ |" in markdown
    before, after = (
        tmp_path / link for link in re.findall(r"\]\((\S+delta_p.(?:before|after).png)\)", markdown)
    )
    assert before.read_bytes() != after.read_bytes() == (clone / FIGURE).read_bytes()
    assert "&lt;img src=x&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}

    command("diff", "HEAD", "--out", tmp_path, "--repository-url", "https://example.invalid/a/b")
    link = f"https://example.invalid/a/b/raw/{git('rev-parse', 'HEAD').strip()}/{FIGURE}"
    assert link in (tmp_path / "report.md").read_text()


def test_a_restyle_is_told_from_a_change_of_claims_and_text(clone, tmp_path):
    change_a_pixel(FIGURE)
    assert "Only the style changed, in 1 figure." in command("diff", "HEAD", "--out", tmp_path).text
    claims = Path("results/study/claims.csv")
    row = re.search(r"(?m)^(delta_p_deepens,[^,]+,popqa),.*", claims.read_text())
    replace(claims, row[0], f"{row[1]},2.0000,1.0000,3.0000,fails,300,0.0100,,,")
    replace("paper/source/main.typ", "Small models may not", "Tiny models may not")
    plan.job_of("paper", plan.read_plan(None)["stages"]["paper"], None).run(Machine())
    assert "Claims with a new verdict: 1." in command("diff", "HEAD", "--out", tmp_path).text
    report = (tmp_path / "report.md").read_text()
    assert re.search(
        r"ΔP deepens in later layers \| .*popqa \| [a-z ]+: -.* \| fails: 2 \(1 to 3\) \| Its est",
        report,
    )
    assert re.search(r"\| 4 Limits \| Small models may not .* \| Tiny models may not ", report)


def test_a_changed_abstract_comes_first_and_restyled_charts_are_folded(clone, tmp_path):
    replace("params.yaml", "false_discovery_rate: 0.05", "false_discovery_rate: 0.01")
    replace("params.yaml", '"#004488", "#DDAA33"', '"#882255", "#117733"')
    metrics = storage.read_json(Path("results/study/metrics.json"))
    assert command("update").code == 0
    assert "The paper's abstract changed." in command("diff", "HEAD", "--out", tmp_path).text
    comment, page = (tmp_path / "comment.md").read_text(), (tmp_path / "report.html").read_text()
    assert "Of 11 published claims, 7 hold" in "".join(comment.splitlines()[:10])
    assert "Of 11 published claims, 6 hold" in "".join(comment.splitlines()[:10])
    assert page.index("<del>7</del>") < page.index("Changed parameters") < page.index("<img")
    profiles = re.findall(r"#### New verdicts in (\w+)\n", comment)
    assert profiles == ["study", "scale", "known", "quick"]
    assert "The false discovery rate went from 0.05 to 0.01, and its q-value is 0.0" in comment
    shown, folded = comment.split("<details>")
    assert "style only" not in shown
    assert "finding | redrawn, as findings.json changed" in shown
    assert "smollm2_delta_p," in folded
    assert page.index("changed only in style") < page.index("figures/study/smollm2_delta_p.png")
    moved = storage.read_json(Path("results/study/metrics.json"))
    assert (len(moved) <= 12, metrics["claims_hold"], moved["claims_hold"]) == (True, 7, 6)


def test_text_that_only_moves_is_no_change(clone):
    replace("paper/source/main.typ", "margin: 2cm", "margin: (x: 2cm, y: 3.1cm)")
    plan.job_of("paper", plan.read_plan(None)["stages"]["paper"], None).run(Machine())
    found = diff("HEAD")
    assert (found.other_files, found.paper) == (["paper/paper.pdf"], [])


@pytest.mark.parametrize(
    ("figure", "file", "old", "new"),
    [
        ("study/finding", "results/study/findings.json", '"excess_gap": 3.7', '"excess_gap": 9.7'),
        ("study/smollm2_delta_p", "results/study/overview.json", '"PopQA"', '"Other"'),
        (
            "study/smollm2_one_mechanism",
            "results/study/one_mechanism.csv",
            ",Q,share,",
            ",Q,share,1",
        ),
        ("quick/looped_harmfulness", "results/quick/safety.csv", "_bound,24,", "_bound,25,"),
        ("published/mistral_delta_p", "paper/published.csv", ",Q,-14,", ",Q,-15,"),
    ],
)
def test_a_chart_whose_input_changed_is_not_style_only(clone, figure, file, old, new):
    replace(file, old, new)
    change_a_pixel(f"figures/{figure}.png")
    assert [each.kind for each in diff("HEAD").figures] == [
        f"redrawn, as {Path(file).name} changed"
    ]


def test_two_colours_are_style_only_for_every_figure(clone, tmp_path):
    replace("params.yaml", '"#004488", "#DDAA33"', '"#882255", "#117733"')
    assert command("update").code == 0
    charts = git("ls-files", "figures/*.png").split()
    others = {"dvc.lock", "paper/paper.pdf", "params.yaml", "pipelines/plan.json"}
    assert set(git("diff", "--name-only").split()) == {*charts, *others}
    said = command("diff", "HEAD", "--out", tmp_path).text
    assert f"Only the style changed, in {len(charts)} figures" in said
    assert (tmp_path / "report.html").stat().st_size < 3 * 10**6
    comment = (tmp_path / "comment.md").read_text()
    assert re.findall(r"(?m)^\| figures/(\w+) \|.*\| (.*) \|$", comment) == [
        (folder, "style only") for folder in ("known", "published", "quick", "scale", "study")
    ]

    move_a_value(clone, 30)
    kinds = {figure.path: figure.kind for figure in diff("HEAD").figures}
    assert {path: kind for path, kind in kinds.items() if kind != "style only"} == {
        FIGURE: "its values changed"
    }


def test_a_change_of_verdicts_alone_shows_the_verdicts(clone, tmp_path):
    table = Path("results/study/robustness.csv")
    row = re.search(r"(?m)^(another_seed,q_more_accurate,all,all,.*),(.*)$", table.read_text())
    replace(table, row[0], f"{row[1]},fails")
    change_a_pixel("figures/study/robustness.png")
    assert command("diff", "HEAD", "--out", tmp_path).code == 0
    report, comment = ((tmp_path / f"{name}.md").read_text() for name in ("report", "comment"))
    assert "The largest moves" not in report
    assert re.search(rf"Only their verdicts:\n\n.*\n.*\n.*\| {row[2]}: \d.* \| fails: \d", report)
    assert re.search(rf"another_seed, pooled \| {row[2]}: .* \| fails: ", comment)
    assert "| figures/study | robustness | redrawn, as robustness.csv changed |" in comment


def test_the_comment_has_the_largest_move_and_keeps_names_as_text(clone, tmp_path):
    old = move_a_value(clone, 30)
    change_a_pixel(FIGURE)
    names = ["@someone #1", "<img src=x>|[a](b)", "``www.example.invalid`|\n# :tada:", "x" * 10**5]
    with editing() as loaded:
        for key, name in zip(("popqa", "triviaqa", "hotpotqa", "nq"), names, strict=True):
            loaded["datasets"][key]["label"] = name
    assert command("diff", "HEAD", "--out", tmp_path).code == 0
    comment = (tmp_path / "comment.md").read_text()
    assert len(comment) < 5000
    assert re.search(rf"quick/smollm2_delta_p \|[^|]*layer 20[^|]*\| {old} \|.*\| yes \|", comment)
    page = MarkdownIt("commonmark").enable("table").render(comment)
    cells = re.findall(r"<td>datasets\.\w+\.label</td>\n.*\n<td>(.*)</td>", page)
    assert cells == [
        "<code>@someone #1</code>",
        html.escape(names[1]),
        "<code>``www.example.invalid`| # :tada:</code>",
        "x" * 599 + "…",
    ]


def test_the_diff_lists_no_value_that_the_figure_leaves_out(clone):
    small = re.search(r"(?m)^(.*,Q,delta_p,[1-9],)([^,]+)", (clone / TABLE).read_text())
    replace(TABLE, small[0], f"{small[1]}-99.0000")
    move_a_value(clone, 1)
    change_a_pixel(FIGURE)
    [figure] = diff("HEAD").figures
    assert [row.after["layer"] for row in figure.values] == ["20"]
    assert set(figure.pictures) == {"before", "after", "overlay"}
    assert diff("HEAD").tables[TABLE][0].after["layer"] == "20"


def test_one_update_derives_another_profiles_tables_again(clone):
    Path("results/study/saliency.csv").unlink()
    assert command("update").code == 0
    assert git("status", "--porcelain") == ""


def test_forgetting_a_profile_leaves_nothing_of_it_and_all_of_the_others(clone):
    replace("results/study/claims.csv", "claim,", "edited,")
    assert "would be lost" in command("forget", "study").text
    git("checkout", "results")
    assert command("forget", "study").code == 0
    assert [
        file for file in git("ls-files").split() if "study" in file and Path(file).exists()
    ] == ["pipelines/study/dvc.yaml"]
    assert "@study" not in Path("dvc.lock").read_text()
    assert git("diff", "--name-only", "results/quick", "figures/quick") == ""
    assert stale() == {"known": {}, "quick": {}, "scale": {}, None: {}}
