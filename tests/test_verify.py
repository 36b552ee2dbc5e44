"""`verify` and `diff` on a clone of the committed results."""

import contextlib
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from PIL import Image
from support import SOURCES, command, commit, copy_checkout, git, replace

from depthprobe.audit import verify
from depthprobe.audit.diff import diff
from depthprobe.common import storage
from depthprobe.pipeline import provenance, store
from depthprobe.pipeline.compare import Status, compare
from depthprobe.pipeline.staleness import Checkout
from depthprobe.pipeline.update import Pipeline
from depthprobe.reports.paper import typeset

FIGURE = "figures/quick/smollm2_delta_p.png"
TABLE = "results/quick/pathways.csv"
PIECE = Path("results/quick/pieces/pathways/smollm2-135m/city_state")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_checkout(
        tmp_path_factory.mktemp("clone"), [*SOURCES, "dvc.lock", "results", "figures"]
    )
    commit(folder)
    return folder


@pytest.fixture
def clone(repository, monkeypatch):
    monkeypatch.chdir(repository)
    yield repository
    git("reset", "--hard")
    git("clean", "-dfx")


@pytest.fixture
def rebuilding_quick_alone(monkeypatch):
    """The study's tables take minutes to rebuild, and the first test rebuilds them."""
    monkeypatch.setattr(verify, "verify", partial(verify.verify, only_compared=["study"]))


def move_a_value(clone, by):
    row = re.search(r"(?m)^(.*,20,Q,delta_p,\d+,)([^,]+)", (clone / TABLE).read_text())
    replace(TABLE, row[0], f"{row[1]}{float(row[2]) + by:.4f}")
    return row[2]


def change_a_pixel(path):
    with Image.open(path) as picture:
        picture.putpixel((5, 5), (1, 2, 3, 255))
        picture.save(path)


def test_the_committed_results_pass_whatever_is_selected_or_styled(clone, monkeypatch):
    import matplotlib

    replace("params.yaml", "profile: *quick", "profile: *paper")
    monkeypatch.setitem(matplotlib.rcParams, "lines.linewidth", 9)
    monkeypatch.delenv("DVC_SITE_CACHE_DIR", raising=False)
    result = command("verify")
    assert result.code == 0, result.text
    assert git("status", "--porcelain").split() == ["M", "params.yaml"]
    assert re.search(r"recomputed in this folder: +none", result.text)


def test_each_difference_fails_by_name(clone, rebuilding_quick_alone):
    old = move_a_value(clone, 1)
    change_a_pixel("figures/quick/smollm2_probe_auc.png")
    (clone / "figures/quick/looped_harmfulness.png").unlink()
    replace("params.yaml", "c: auto", "c: 2.0")
    replace("constraints.txt", "\ntokenizers==", "\ntokenizers==1")
    replace("results/quick/pieces/questions/city_state.json", '"digest": "', '"digest": "0')
    result = command("verify", "--allow-outdated", "study")
    assert result.code == 1
    made = re.search(r"outdated +study\n.*since commit (\w+) made", result.text)[1]
    assert git("rev-parse", "HEAD").startswith(made)
    for expected in [
        rf"different +{TABLE}\n.*layer 20, delta_p, group Q: value {old} ->",
        rf"different +{FIGURE}, rebuilt",
        r"different +figures/quick/smollm2_probe_auc.png\n +1 of \d+ pixels",
        r"missing +figures/quick/looped_harmfulness.png",
        r"stale +the parameter probes changed\n +stages: probes@quick",
        r"stale +its code or a library's pin changed\n +stages: answers@quick",
        r"city_state.json\n +The data is the cause",
    ]:
        assert re.search(expected, result.text), expected


def force_the_lock():
    """As `dvc commit --force` would."""
    lock = store.Lock()
    rows = [row for e in lock.entries.values() for row in e.get("deps", []) + e["outs"]]
    text = store.LOCK.read_text()
    for row in rows:
        if row["path"].startswith("results") and Path(row["path"]).exists():
            text = text.replace(row["md5"], store.md5(Path(row["path"])))
    store.LOCK.write_text(text)


def test_a_forged_number_fails_by_name_whatever_the_lock_says(
    clone, request, rebuilding_quick_alone
):
    claims = Path("results/quick/claims.csv")
    claims.write_text(claims.read_text().replace("inconclusive", "holds", 12))
    replace(PIECE / "detection.csv", "probe,auc,200,0.", "probe,auc,200,1.")
    replace(PIECE / "counts.json", '"asked": ', '"asked": 1')
    other = PIECE.with_name("city_country") / "probabilities.jsonl"
    rows = storage.read_records(other)
    rows[0]["exact"][20] = 1 - rows[0]["exact"][20]
    storage.write_records(other, rows)
    force_the_lock()
    commit(clone)
    request.addfinalizer(lambda: git("reset", "--hard", "HEAD~"))
    result = command("verify")
    assert (result.code, re.findall(r"(?m)^stale.*", result.text)) == (1, [])
    for expected in [
        rf"{claims}, rebuilt\n.*verdict holds -> inconclusive(.*\n){{3}} +and 9 more",
        rf"{PIECE}/detection.csv, rebuilt\n +probe, auc: value 1",
        rf"{PIECE}/counts.json\n +asked is",
        r"city_country/pathways.csv, rebuilt\n +layer 20",
    ]:
        assert re.search(expected, result.text), expected


def test_an_edit_at_the_top_level_reaches_quick_alone(clone, tmp_path):
    before = Checkout().stale()
    replace("params.yaml", "threshold: 0.5", "threshold: 0.6")
    checkout = Checkout()
    assert {
        job.name: causes for job, causes in checkout.stale().items() if job.profile != "quick"
    } == {job.name: causes for job, causes in before.items()}
    assert "probes.threshold is 0.6 in quick and 0.5 in study." in checkout.differing_settings()
    assert "probes.threshold: 0.6 does not reach study" in command("update", "--dry-run").text
    command("diff", "HEAD", "--out", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "| probes.threshold | 0.5 | 0.6 | study |" in report
    assert "| quick: the parameter probes changed | probes" in report


def test_code_that_is_not_this_checkouts_is_refused(clone):
    replace("src/depthprobe/common/estimates.py", "COMPARE = 10", "COMPARE = 9")
    assert "is not this checkout's" in command("verify").text
    replace("src/depthprobe/common/estimates.py", "COMPARE = 9", "COMPARE = (")
    assert re.search(r"error: .*estimates.py, line \d+", command("verify").text)


def test_a_last_digit_and_a_new_encoding_are_within_tolerance(clone, tmp_path):
    (tmp_path / "old.csv").write_bytes((clone / TABLE).read_bytes())
    move_a_value(clone, 0.0001)
    Image.open(FIGURE).save(tmp_path / "old.png", compress_level=1)
    for name, file in [("old.csv", TABLE), ("old.png", FIGURE)]:
        finding = compare(file, tmp_path / name, clone / file)
        assert (finding.status, verify.Report(compared=[finding]).passed) == (Status.CLOSE, False)


def test_no_change_shows_no_diff(clone, tmp_path):
    replace("params.yaml", "profile: *quick", "profile: *study")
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
    assert "Only the style changed, in 1 figures" in command("diff", "HEAD", "--out", tmp_path).text
    claims = Path("results/study/claims.csv")
    row = re.search(r"(?m)^(delta_p_deepens,[^,]+,popqa),.*", claims.read_text())
    replace(claims, row[0], f"{row[1]},2.0000,1.0000,3.0000,fails,300,0.0100,,")
    replace("paper/source/main.typ", "small models may not", "tiny models may not")
    Path("paper/paper.pdf").write_bytes(typeset(Path()))
    assert "Claims with a new verdict: 1." in command("diff", "HEAD", "--out", tmp_path).text
    report = (tmp_path / "report.md").read_text()
    assert re.search(
        r"ΔP deepens in later layers \| study: .*popqa \| [a-z ]+: -.* \| fails: 2 \(1 to 3\)",
        report,
    )
    assert "| small | tiny |" in report


def test_the_diff_lists_no_value_that_the_figure_leaves_out(clone):
    small = re.search(r"(?m)^(.*,Q,delta_p,[1-9],)([^,]+)", (clone / TABLE).read_text())
    replace(TABLE, small[0], f"{small[1]}-99.0000")
    move_a_value(clone, 1)
    change_a_pixel(FIGURE)
    [figure] = diff("HEAD").figures
    assert [row.after["layer"] for row in figure.values] == ["20"]
    assert set(figure.pictures) == {"before", "after", "overlay"}
    assert diff("HEAD").tables[TABLE][0].after["layer"] == "20"


def test_one_update_derives_another_profiles_tables_and_what_reads_them(clone):
    Path("results/study/saliency.csv").unlink()
    names = [job.name for job in Pipeline().jobs_to_update("quick") if job.profile == "study"]
    assert names[-3:] == ["tables@study", "claims@study", "robustness@study"]


def test_forgetting_a_profile_leaves_nothing_of_it_and_all_of_the_others(clone):
    quick = {job: entry for job, entry in store.Lock().entries.items() if "@quick" in job}
    replace("results/study/claims.csv", "claim,", "edited,")
    assert "would be lost" in command("forget", "study").text
    git("checkout", "results")
    assert command("forget", "study").code == 0
    assert store.files_in(Path("results/study")) == store.files_in(Path("figures/study")) == []
    assert {job: entry for job, entry in store.Lock().entries.items() if "@" in job} == quick
    assert Checkout().stale() == {}


def test_a_profile_that_is_only_compared_is_not_rebuilt(clone):
    report = verify.verify(only_compared=["study"])
    assert report.passed
    rebuilt, compared = (
        {finding.subject.split("/")[1] for finding in own if finding.subject.startswith("results")}
        for own in (report.rebuilt, report.compared)
    )
    assert (rebuilt, compared) == ({"quick"}, {"quick", "study"})


def test_a_file_was_made_here_if_its_jobs_folder_was(clone):
    folder = PIECE.with_name("city_country") / "variants"
    assert not verify._made_here(folder / "residual/scores.jsonl")
    provenance.record([folder], {})
    assert verify._made_here(folder / "residual/scores.jsonl")


def test_accept_keeps_an_uncommitted_record_inside_a_jobs_folder(clone, tmp_path):
    folder = PIECE.with_name("city_country") / "variants"
    shutil.copytree(folder, tmp_path / folder)
    shutil.copy(store.LOCK, tmp_path)
    with contextlib.chdir(tmp_path):
        provenance.record([folder], {})
    replace(folder / "residual/scores.jsonl", '"clean": ', '"clean":  ')
    assert "scores.jsonl has changes that would be lost" in command("accept", tmp_path).text
