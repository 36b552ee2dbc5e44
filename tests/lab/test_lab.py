"""Several sets and a lab's own detector in one run, and its export to LaTeX."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pypdf
import pytest
import tiny
from sklearn.metrics import roc_auc_score
from support import RELEASE, ROOT, command, contents, opened_probe

import depthprobe
from depthprobe import DepthprobeError
from depthprobe.lab import latex
from depthprobe.lab.question_sets import open_sets
from depthprobe.pathways.controls.detectors import in_words

ODD = "=a_b & $5% #1 {x} ~^<b>\\é"


@pytest.fixture(scope="module")
def lab(checkpoint, tmp_path_factory):
    """Two sets that share ten questions. A quarter of the answers are right, mostly "Chile"."""
    root, rng = tmp_path_factory.mktemp("lab"), np.random.default_rng(0)
    rows = pd.DataFrame({"question": [q.question for q in tiny.CITIES[:310]]})
    rows["correct"] = np.arange(len(rows)) % 4 == 0
    rows["model_answer"] = np.where(
        rows["correct"] ^ (rng.random(len(rows)) < 0.15), "Chile", "Peru"
    )
    rows[ODD] = rows["correct"] + rng.normal(size=len(rows))
    rows["probe"] = -3 * rows["correct"] + rng.normal(size=len(rows))
    rows[:160].to_csv(root / "first.csv", index=False)
    rows[150:].to_csv(root / f"{ODD}.csv", index=False)
    (root / "params.yaml").write_text("probes: {folds: 3, seeds: 1}\ncharts: {dpi: 50}")
    arguments = ["run", "--model", checkpoint("llama"), "--params", root / "params.yaml"]
    arguments += ["--questions", root / "first.csv", "--questions", root / f"{ODD}.csv"]
    arguments += ["--score-column", ODD, "--score-column", "probe"]
    result = command(*arguments, "--out", root / "out")
    assert result.code == 0, result.text
    results = depthprobe.load(root / "out")
    samples = results.samples.merge(rows[["question", ODD]], on="question")
    return SimpleNamespace(arguments=arguments, results=results, samples=samples, text=result.text)


def test_transfer_is_each_probe_on_the_samples_that_it_never_saw(lab):
    table, samples = lab.results.tables["transfer"], lab.samples
    assert ",".join(table.columns) == "model,trained_on,tested_on,n,value,low,high"
    assert len(table) == 4
    for row in table.itertuples():
        tested = samples[samples["dataset"] == row.tested_on]
        scores = tested["p_clean"]
        if row.trained_on != row.tested_on:
            arrays, about = opened_probe(
                lab.results.folder / f"probe.model.{row.trained_on}.safetensors"
            )
            tested = tested[~tested["id"].isin(about["trained_on"])]
            found = lab.results.activations(tested["id"], dataset=row.tested_on)
            scores = found[:, about["layer"]] @ arrays["weight"]
            assert row.n < 80
        assert row.n == len(tested)
        assert row.value == pytest.approx(roc_auc_score(tested["correct"], scores), abs=1e-4)
        assert 0.5 < row.low < row.value < row.high


def test_a_score_column_stands_beside_the_probe_with_its_paired_gain(lab):
    table = lab.results.tables["detection"].set_index(["dataset", "method", "metric"])["value"]
    for dataset, own in lab.samples.groupby("dataset"):
        theirs, ours = (roc_auc_score(own["correct"], own[name]) for name in (ODD, "p_clean"))
        assert table[dataset, f"'{ODD}", "auc"] == pytest.approx(theirs, abs=1e-4)
        assert table[dataset, f"'{ODD}", "gain"] == pytest.approx(theirs - ours, abs=1e-4)
        assert table[dataset, "probe", "auc"] == pytest.approx(ours, abs=1e-4)
        assert table[dataset, "probe (yours)", "auc"] < 0.1
    assert "'probe' is higher for wrong answers" in lab.text
    assert "probe (yours)" in (lab.results.folder / "pathways_detection.svg").read_text()


def test_with_the_controls_it_joins_their_table(lab, tmp_path):
    out = shutil.copytree(lab.results.folder, tmp_path / "out")
    assert command(*lab.arguments, "--controls", "--out", out).code == 0
    table, keys = depthprobe.load(out).tables["detection"], ["dataset", "method", "metric"]
    assert not table.duplicated(keys).any()
    assert {"mixture", "probe", f"'{ODD}"} <= set(table["method"])
    both = table.merge(lab.results.tables["detection"], on=keys)
    np.testing.assert_allclose(both["value_x"], both["value_y"], atol=0.01)


@pytest.mark.parametrize("cell", ["", "high", "nan", "1,234"])
def test_a_score_that_is_no_number_is_refused(cell):
    rows = [
        {"question": "A?", "answer": "x", "model_answer": "x", "s": "0,5"},
        {"question": "B?", "answer": "y", "model_answer": "x", "s": cell},
    ]
    with pytest.raises(DepthprobeError, match="row 1: its 's' is"):
        open_sets(rows, ["s"], {})
    assert open_sets(rows, ["s"], {"skip_bad_rows": True})[0].read.scores == {"s": [0.5]}


def test_sets_keep_names_of_their_own(tmp_path):
    files = [tmp_path / name for name in ("a/test.jsonl", "b/test.jsonl", "all.jsonl", "All.json")]
    for file in files:
        tiny.write_jsonl(file, rows := [{"question": "A?", "answer": "x"}])
    keys = [each.key for each in open_sets([*files, pd.DataFrame(rows)], [], {})]
    assert keys == ["a_test", "b_test", "all-2", "All-3", "set-5"]
    assert [each.key for each in open_sets({"../x": rows, "y": rows}, [], {})] == ["___x", "y"]
    with pytest.raises(DepthprobeError, match="given twice"):
        open_sets([files[0], files[0]], [], {})


def test_calibration_is_that_of_all_the_answers(lab):
    table = lab.results.tables["calibration"].query("dataset == 'first'")
    answers = lab.results.tables["answers"].query("dataset == 'first'")
    answers = answers.sort_values("p_correct", kind="stable")
    assert list(table["n"]) == [40] * 4
    for row, start in zip(table.itertuples(), range(0, 160, 40), strict=True):
        own = answers[start : start + 40]
        assert row.predicted == pytest.approx(own["p_correct"].mean(), abs=1e-4)
        assert row.value == pytest.approx((own["verdict"] == "right").mean(), abs=1e-4)
        assert row.low <= row.value <= row.high
    assert answers["p_correct"].mean() == pytest.approx(0.25, abs=0.05)
    assert 'alt="pathways_calibration"' in (lab.results.folder / "report.html").read_text()


def test_the_summary_names_the_best_detector(lab):
    table = lab.results.tables["detection"].query("dataset == 'first' and metric == 'auc'")
    assert {"combined", "probe", "logits_min"} <= set(table["method"])
    best = table.loc[table["value"].idxmax()]
    sentence = f"on first, the best detector of wrong answers is {in_words(best['method'])}, with"
    assert f"{sentence} an AUC of {best['value']:.2f}" in " ".join(lab.text.split())
    assert sentence in html.unescape((lab.results.folder / "report.html").read_text())


def test_activations_come_from_both_sets_as_the_manual_shows(lab):
    samples = lab.results.samples
    by_set = [
        lab.results.activations(own["id"], dataset=name)
        for name, own in samples.groupby("dataset", sort=False)
    ]
    every = np.concatenate(by_set)
    np.testing.assert_array_equal(lab.results.activations(samples["id"]), every)
    np.testing.assert_array_equal(lab.results.activations(samples["id"][::-3]), every[::-3])


def test_score_asks_which_probe(lab):
    rows = [{"question": "Where is Lima?", "model_answer": "Peru"}]
    with pytest.raises(DepthprobeError, match=r"(?s)several probes.*--trained-on first"):
        lab.results.score(rows)
    first, second = (lab.results.score(rows, trained_on=name) for name in ("first", ODD))
    assert first["p_correct"][0] != second["p_correct"][0]


def check_export(folder, width):
    charts = sorted(folder.glob("*.pdf"))
    assert charts
    for file in charts:
        [page], sizes = pypdf.PdfReader(file).pages, []
        text = page.extract_text(
            visitor_text=lambda t, *a, to=sizes: t.strip() and to.append(a[-1])
        )
        assert float(page.mediabox.width) == pytest.approx(72 * width)
        assert float(page.mediabox.height) < 72 * 8.6
        assert min(sizes) >= 7
        assert "95%" not in text
        assert b"/Type3" not in file.read_bytes()
        assert f'width="{72 * width:g}pt"' in file.with_suffix(".svg").read_text()
    for file in [*charts, *folder.glob("*[!n].tex")]:
        assert (folder / f"{re.sub(r'-[0-9]+$', '', file.stem)}.caption.tex").read_text()


@pytest.fixture(scope="module")
def exported(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert command("export", lab.results.folder, "--out", folder, "--width", 3.25).code == 0
    return folder


def test_an_export_has_every_chart_and_the_tables_numbers(lab, exported):
    check_export(exported, 3.25)
    assert {f.stem.removesuffix("-2") for f in exported.glob("*.pdf")} == {
        f.stem for f in lab.results.folder.glob("*.png")
    }
    table = (exported / "transfer.tex").read_text()
    for row in lab.results.tables["transfer"].itertuples():
        assert f"{row.value:.2f} [{row.low:.2f}, {row.high:.2f}]" in table
    assert latex.escaped(ODD) in table
    assert "95\\% intervals" in (exported / "pathways_transfer.caption.tex").read_text()


def test_an_export_replaces_its_own_files_alone(lab, exported, tmp_path):
    folder, given = (
        shutil.copytree(exported, tmp_path, dirs_exist_ok=True),
        ["export", lab.results.folder],
    )
    (folder / f".{'0a' * 16}.partial").write_text("What a kill left.")
    assert command(*given, "--out", folder, "--width", 3.25).code == 0
    assert contents(folder) == contents(exported)
    (folder / "summary.tex").write_text("my own")
    assert "summary.tex has been edited" in command(*given, "--out", folder).text
    for width in ("1", "nan"):
        assert command(*given, "--out", tmp_path / "new", "--width", width).code == 2


def test_a_run_of_the_same_name_is_not_exported_over_another(lab, exported, tmp_path):
    other = shutil.copytree(lab.results.folder, tmp_path / "B" / lab.results.folder.name)
    before = contents(exported)
    result = command("export", other, "--out", exported)
    assert (result.code, "is not an earlier result" in result.text) == (2, True)
    assert contents(exported) == before


@pytest.mark.parametrize("source", ["out", "second/out", "results/quick", "second/results/fixture"])
@pytest.mark.slow
def test_an_earlier_releases_results_are_exported(tmp_path, source):
    result = command("export", RELEASE / source, "--out", tmp_path)
    assert result.code == 0, result.text
    check_export(tmp_path, 3)


def typeset(folder):
    """A paper of two columns with every exported file. Returns its text."""
    lines = [r"\documentclass[twocolumn]{article}", r"\usepackage[margin=0.9in]{geometry}"]
    lines += [r"\usepackage{graphicx,booktabs}", r"\begin{document}"]
    for file in sorted(folder.glob("*")):
        caption = rf"\caption{{\protect\input{{{re.sub(r'-[0-9]+$', '', file.stem)}.caption.tex}}}}"
        if file.suffix == ".pdf":
            lines.append(rf"\begin{{figure}}\includegraphics{{{file.name}}}{caption}\end{{figure}}")
        elif file.suffix == ".tex" and ".caption" not in file.suffixes:
            lines.append(rf"\begin{{table}}{caption}\input{{{file.name}}}\end{{table}}")
        lines.append(r"\clearpage" if len(lines) % 48 == 0 else "")
    (folder / "main.tex").write_text("\n".join([*lines, r"\end{document}"]))
    call = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "main.tex"]
    done = subprocess.run(
        call, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout), done.stdout
    return "".join(page.extract_text() for page in pypdf.PdfReader(folder / "main.pdf").pages)


needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")


@needs_tex
def test_an_export_is_typeset_with_users_text_as_text(exported, tmp_path):
    assert re.search(r"& \$5% #1 \{x\}", typeset(shutil.copytree(exported, tmp_path / "e")))


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["quick", "study"])
def test_a_profile_is_exported(tmp_path, profile):
    assert command("export", ROOT / "results" / profile, "--out", tmp_path).code == 0
    check_export(tmp_path, 3)
    charts = json.loads((ROOT / "figures" / profile / "index.json").read_text())["charts"]
    assert {Path(name).stem for name in charts} <= {file.stem for file in tmp_path.glob("*.pdf")}
    if shutil.which("pdflatex"):
        assert "SmolLM2-360M" in typeset(tmp_path)


USE_THE_PAGE = """<script>
Object.assign(form.elements.verdict, {value: "wrong"});
Object.assign(form.elements.from, {value: "0.05"});
Object.assign(form.elements.text, {value: "CHILE"});
form.dispatchEvent(new Event("input"));
for (const _ of ["up", "down"]) document.querySelector("[data-field=p_correct] button").click();
</script>"""


OPEN_A_SAMPLE = """<script>
Object.assign(form.elements.group, {value: "A"});
form.dispatchEvent(new Event("input"));
document.querySelector("#questions td button").click();
</script>"""


def in_chromium(lab, script, tmp_path):
    """Returns the report's document after the script has run."""
    page = (lab.results.folder / "report.html").read_text()
    (tmp_path / "page.html").write_text(page.replace("</body>", f"{script}</body>"))
    call = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    call += ["--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    return subprocess.check_output(
        [*call, (tmp_path / "page.html").as_uri()], text=True, timeout=120
    )


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no Chromium")


@pytest.mark.slow
@needs_chromium
def test_an_opened_sample_shows_its_tokens_its_word_and_its_layers(lab, tmp_path):
    shown = in_chromium(lab, OPEN_A_SAMPLE, tmp_path)
    row, opened = re.search(
        '(?s)<tbody><tr>(.*?)</tr><tr class="opened">(.*?)</details>',
        shown[shown.index('id="questions"') :],
    ).groups()
    label, question = (html.unescape(re.sub("<.*?>", "", cell)) for cell in row.split("</td>")[:2])
    assert label == "first"
    answers = lab.results.tables["answers"].set_index(["dataset", "question"])
    answer = answers.loc["first", question]
    assert f"<mark>{answer.exact_tokens}</mark>" in opened
    assert f"<strong>{answer.answer}</strong>" in opened
    layers = lab.results.probabilities.query("dataset == 'first' and id == @answer.id")
    cells = np.array(re.findall("<td>([0-9.]+)</td>", opened), dtype=float).reshape(-1, 3)
    np.testing.assert_allclose(cells, layers[["layer", "p_clean", "p_exact"]], atol=6e-4)
    assert opened.count("<polyline") == 2


@pytest.mark.slow
@needs_chromium
def test_the_page_filters_searches_and_sorts(lab, tmp_path):
    shown = in_chromium(lab, USE_THE_PAGE, tmp_path)
    rows = re.findall("<tr>(.*?)</tr>", re.search('(?s)id="questions".*</tbody>', shown)[0])
    found = [
        re.findall("<td[^>]*>(.*?)</td>", re.sub("</?(mark|button)[^>]*>", "", row)) for row in rows
    ]
    wanted = lab.results.tables["answers"].query("verdict == 'wrong' and answer == 'Chile'")
    wanted = wanted[wanted["p_correct"] >= 0.05].sort_values("p_correct", ascending=False)
    assert len(wanted) > 3
    assert sorted(html.unescape(row[1]) for row in found) == sorted(wanted["question"])
    assert [float(row[6]) for row in found] == pytest.approx(list(wanted["p_correct"]), abs=1e-3)
    assert {html.unescape(row[0]) for row in found} == {"first", ODD}
