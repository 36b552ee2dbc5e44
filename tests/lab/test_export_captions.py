"""What an export says of a probe at chance, and of characters that pdfLaTeX cannot set."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tiny
from support import RELEASE, ROOT, command

import depthprobe
from depthprobe.lab import latex
from depthprobe.lab.paper_tables import tables_of

NOISE, DETECTOR = "temp≥0.7", "λ≤1 日本"
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")


@pytest.fixture(scope="module")
def run(checkpoint, tmp_path_factory):
    """The answers tell the labels of the set "clear", and say nothing of the other's."""
    root, rng = tmp_path_factory.mktemp("captions"), np.random.default_rng(0)
    rows = pd.DataFrame({"question": [each.question for each in tiny.CITIES[:120]]})
    rows["correct"] = np.arange(len(rows)) % 2 == 0
    rows[DETECTOR] = rows["correct"] + rng.normal(size=len(rows))
    clear = rows.assign(model_answer=np.where(rows["correct"], "Chile", "Peru"))
    clear[:60].to_csv(root / "clear.csv", index=False)
    rows[60:].assign(model_answer="Peru").to_csv(root / f"{NOISE}.csv", index=False)
    (root / "params.yaml").write_text("probes: {folds: 3, seeds: 1}\ncharts: {dpi: 50}")
    arguments = ["run", "--model", checkpoint("llama"), "--params", root / "params.yaml"]
    arguments += ["--questions", root / "clear.csv", "--questions", root / f"{NOISE}.csv"]
    result = command(*arguments, "--score-column", DETECTOR, "--out", root / "out")
    assert result.code == 0, result.text
    assert result.text.count("cannot be told from chance") == 1
    return root / "out"


def exported(source, folder):
    result = command("export", source, "--out", folder)
    assert result.code == 0, result.text
    captions = {
        file.name.removesuffix(".caption.tex"): file.read_text(encoding="utf-8")
        for file in folder.glob("*.caption.tex")
    }
    return SimpleNamespace(folder=folder, captions=captions, text=result.text)


@pytest.fixture(scope="module")
def export(run, tmp_path_factory):
    return exported(run, tmp_path_factory.mktemp("export"))


def test_every_caption_names_the_probe_that_is_at_chance(run, export):
    pair = depthprobe.load(run).overview["pieces"][1]
    auc = "{value:.2f} [{low:.2f}, {high:.2f}]".format(**pair["auc"])
    sentence = f"The probe of {pair['model']} on {NOISE} is at chance: its AUC is {auc}."
    assert {"summary", "transfer", "detection", "pathways_delta_p"} <= set(export.captions)
    for caption in export.captions.values():
        assert latex.escaped(sentence) in caption
        assert caption.count("is at chance") == 1


def captions_after(edit, run, tmp_path):
    """Returns the tables' captions after `edit` has changed each pair of the run's overview."""
    file = shutil.copytree(run, tmp_path / "out") / "overview.json"
    overview = json.loads(file.read_bytes())
    for pair in overview["pieces"]:
        edit(pair)
    file.write_text(json.dumps(overview))
    return [table.caption for table in tables_of(depthprobe.load(file.parent))]


@pytest.mark.parametrize(("low", "count"), [(0.5, 2), (0.5001, 0)])
def test_the_intervals_lower_end_decides(run, tmp_path, low, count):
    captions = captions_after(lambda pair: pair["auc"].update(low=low), run, tmp_path)
    assert {caption.count("is at chance") for caption in captions} == {count}


def test_an_overview_without_the_auc_gives_the_same_captions(run, tmp_path):
    expected = [table.caption for table in tables_of(depthprobe.load(run))]
    assert captions_after(lambda pair: pair.pop("auc"), run, tmp_path) == expected


def test_a_profile_without_scores_is_judged_by_its_table(tmp_path):
    folder = shutil.copytree(RELEASE / "results", tmp_path / "results") / "quick"
    table = pd.read_csv(folder / "detection.csv", dtype=str, keep_default_na=False)
    row = table.index[(table["method"] == "probe") & (table["metric"] == "auc")][0]
    table.loc[row, "low"] = "0.45"
    table.to_csv(folder / "detection.csv", index=False)
    summary = tables_of(depthprobe.load(folder))[0].caption
    assert summary.count("is at chance") == 1
    assert f"The probe of {table.loc[row, 'model']} on " in summary


@pytest.mark.slow
def test_only_captions_that_show_the_probe_name_it(tmp_path):
    """One model is given a family of its own, and the sweep shows no such probe."""
    folder = shutil.copytree(ROOT / "results" / "study", tmp_path / "results" / "study")
    overview = json.loads((folder / "overview.json").read_bytes())
    weak = overview["pieces"][0]
    weak["auc"] = {"n": 598, "value": 0.55, "low": 0.45, "high": 0.65}
    for pair in overview["pieces"]:
        if pair["model"] == weak["model"]:
            pair["family"] = "weak"
    (folder / "overview.json").write_text(json.dumps(overview))
    captions = exported(folder, tmp_path / "export").captions
    named = {name for name, caption in captions.items() if "is at chance" in caption}
    # Saliency was measured on the model's other sets.
    of_its_family = {name for name in captions if name.startswith("weak_")} - {"weak_saliency"}
    of_all = {"finding", "robustness", "summary", "auc_by_condition", "detection", "claims"}
    assert "weak_delta_p" in of_its_family
    assert named == of_its_family | of_all


def test_an_export_names_what_pdflatex_cannot_set_and_is_still_written(export):
    assert "日 (U+65E5 CJK UNIFIED IDEOGRAPH-65E5), first in detection.tex" in export.text
    assert "XeLaTeX" in export.text
    assert "U+2265" not in export.text
    table = (export.folder / "detection.tex").read_text(encoding="utf-8")
    assert r"temp$\geq$0.7" in table
    assert r"$\lambda$$\leq$1 日本" in table


@pytest.mark.parametrize("name", ["Αθήνα", "Москва", "Wałęsa", "Hà Nội", "«x»", "Þór", "🙂", "⊈"])
def test_other_characters_are_kept_and_found(name):
    assert latex.escaped(name) == name
    assert latex.beyond_pdflatex(name)


@pytest.mark.parametrize("name", [NOISE, "β=0.1", "x⁴", "n≠∞", "Ro\u0308ntgen", "Łódź", "“a”…"])
def test_common_symbols_and_accents_need_no_warning(name):
    assert latex.beyond_pdflatex(latex.escaped(name)) == []


@needs_tex
def test_every_character_is_either_named_or_set_by_pdflatex(tmp_path):
    written = (latex.escaped(chr(code) + " " + chr(code) * 2) for code in range(0x21, 0x20000))
    singles = (latex.escaped(chr(code)) for code in range(0x21, 0x20000))
    lines = {text for text in (*written, *singles) if not latex.beyond_pdflatex(text)}
    assert r"$\geq$" in lines
    body = "\n\n".join(sorted(lines))
    source = f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "main.tex").write_text(source, encoding="utf-8")
    call = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "main.tex"]
    done = subprocess.run(
        call, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout
