"""`verify` and `diff` on a clone of the committed results."""

import re

import pytest
from PIL import Image
from support import SOURCES, command, commit, copy_checkout, git, replace

from depthprobe.artifact import verify
from depthprobe.artifact.diff import diff
from depthprobe.artifact.findings import Status, compare

FIGURE = "figures/quick/smollm2_delta_p.png"
TABLE = "results/quick/pathways.csv"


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
    assert "PASSED" in result.text


def test_each_difference_fails_by_name(clone):
    old = move_a_value(clone, 1)
    change_a_pixel("figures/quick/smollm2_probe_auc.png")
    (clone / "figures/quick/looped_harmfulness.png").unlink()
    replace("params.yaml", "c: 1.0", "c: 2.0")
    replace("src/depthprobe/pathways/spans.py", "import re", "import re  # edited")
    replace("results/quick/pieces/questions/city_state.json", '"digest": "', '"digest": "0')
    result = command("verify")
    assert result.code == 1
    for expected in [
        rf"different +{TABLE}\n.*layer 20, delta_p, group Q: value {old} ->",
        rf"different +{FIGURE}, redrawn",
        r"different +figures/quick/smollm2_probe_auc.png\n +1 of \d+ pixels",
        r"missing +figures/quick/looped_harmfulness.png",
        r"stale +the parameter probes changed\n +stages: probes@quick",
        r"stale +src/depthprobe/pathways/spans.py changed\n +stages: answers@quick",
        r"city_state.json\n +The data is the cause",
    ]:
        assert re.search(expected, result.text), expected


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
        rf"{FIGURE}\n\n1 of [\d,]+ pixels[^#]*layer 20[^|]*\| {old} \|.*\| yes \|", markdown
    )
    assert "smollm2_controls.png\n\nA new encoding" in markdown
    assert "looped_degenerate.png\n\nRemoved" in markdown
    assert "new.png\n\nAdded" in markdown
    assert r"| datasets.nq.label | NQ | \<img src=x\> \| \$a\$ |" in markdown
    before, after = (
        tmp_path / link for link in re.findall(r"\]\((\S+delta_p.(?:before|after).png)\)", markdown)
    )
    assert before.read_bytes() != after.read_bytes() == (clone / FIGURE).read_bytes()
    assert 'type="range"' in page
    assert "&lt;img src=x&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}

    command("diff", "HEAD", "--out", tmp_path, "--repository-url", "https://example.invalid/a/b")
    link = f"https://example.invalid/a/b/raw/{git('rev-parse', 'HEAD').strip()}/{FIGURE}"
    assert link in (tmp_path / "report.md").read_text()


def test_the_diff_lists_no_value_that_the_figure_leaves_out(clone):
    small = re.search(r"(?m)^(.*,Q,delta_p,[1-9],)([^,]+)", (clone / TABLE).read_text())
    replace(TABLE, small[0], f"{small[1]}-99.0000")
    move_a_value(clone, 1)
    change_a_pixel(FIGURE)
    [figure] = diff("HEAD").figures
    assert [row.after["layer"] for row in figure.values] == ["20"]
