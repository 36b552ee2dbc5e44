"""`depthprobe run`: its files, users' text, and runs that survive."""

import errno
import html
import json
import re
import shutil
import signal
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import tiny
from filelock import FileLock
from sklearn.metrics import roc_auc_score
from support import command, contents, finish, replace, start

import depthprobe
from depthprobe.charts.figures import draw_profile
from depthprobe.models.engine.network import Network
from depthprobe.models.knockout import Input
from depthprobe.pathways.samples import labels, read_samples
from depthprobe.settings import ChartSettings
from depthprobe.store import layout, records, storage
from depthprobe.store.paths import Folders, Pair


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each forward pass."""
    sizes, forward = [], Network.forward

    def counted(self, batch, rows):
        sizes.append(len(batch.tokens))
        return forward(self, batch, rows)

    monkeypatch.setattr(Network, "forward", counted)
    return sizes


def test_the_table_follows_from_the_stored_probabilities(tiny_run):
    out = tiny_run[1]
    pair, table = (
        Pair(Folders(out / "work", out / "work"), "model", "questions"),
        pd.read_csv(out / "pathways.csv"),
    )
    assert ",".join(table.columns) == "model,dataset,layer,group,metric,n,value,low,high"
    value = table[table.layer == 2].set_index(["group", "metric"]).value
    samples = pd.DataFrame(
        {n: records.read(pair[layout.PROBABILITIES])[n][:, 2] for n in ("clean", "exact", "random")}
    )
    correct = labels(read_samples(pair[layout.SAMPLES]))
    first_class = samples.where(samples.clean >= 0.5, 1 - samples, axis=0)
    for group, members in {"Q": first_class.exact < 0.5, "A": first_class.exact >= 0.5}.items():
        moved = 100 * first_class[members].mean()
        assert value[group, "delta_p"] == pytest.approx(moved.exact - moved.clean, abs=1e-4)
        assert value[group, "delta_p_random"] == pytest.approx(moved.random - moved.clean, abs=1e-4)
        assert value[group, "answer_accuracy"] == pytest.approx(
            100 * correct[members].mean(), abs=1e-4
        )
    assert value["all", "probe_auc"] == pytest.approx(
        roc_auc_score(correct, samples.clean), abs=1e-4
    )


def test_every_question_has_a_row(tiny_run):
    answers = pd.read_csv(tiny_run[1] / "answers.csv")
    sampled = answers.dropna(subset="group")
    assert (len(answers), len(sampled)) == (160, 120)
    assert ((sampled.p_clean >= 0.5) != (sampled.p_exact >= 0.5)).tolist() == (
        sampled.group == "Q"
    ).tolist()
    assert len(list(tiny_run[1].glob("*.png"))) == len(list(tiny_run[1].glob("*.svg"))) == 7


def test_users_text_stays_text(checkpoint, tmp_path):
    model = shutil.copytree(checkpoint("qwen3"), tmp_path / "=$x^{$ <b>")
    questions = [
        depthprobe.Question(f"=1+{n} <marquee>{q.subject}?", ())
        for n, q in enumerate(tiny.CITIES[:60])
    ]
    file = tiny.write_jsonl(
        tmp_path / r"$\bad$ <i>.jsonl", tiny.partly_known([model], tmp_path, questions)
    )
    outputs = depthprobe.run(
        tmp_path / "out", model=model, questions=file, samples=20, params={"answers": tiny.ANSWERS}
    )
    cells = [
        cell
        for path in (outputs.answers, outputs.pathways)
        for row in storage.read_table(path)
        for cell in row.values()
    ]
    assert any(cell.startswith("'=1+") for cell in cells)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(outputs.report.read_text())
    assert "td" in tags
    assert not tags & {"marquee", "b", "i"}


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_continues_to_the_same_bytes(tiny_run, tmp_path, passes, stop):
    arguments, expected = tiny_run
    process = start(*arguments, "--out", tmp_path / "out", DEPTHPROBE_BATCH_TOKENS="8")
    shard = tmp_path / "out/work/next/pathways/model/questions/activations/0000.safetensors"
    while not shard.exists() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(stop)
    printed = process.communicate()[0]
    assert "Traceback" not in printed
    assert ("The same command continues" in printed) == (stop != signal.SIGKILL)
    assert process.returncode in (-signal.SIGKILL, 130)
    assert command(*arguments, "--out", tmp_path / "out").code == 0
    resumed = sum(passes)
    assert contents(tmp_path / "out") == contents(expected)
    command(*arguments, "--out", tmp_path / "whole")
    whole = sum(passes) - resumed
    # The passes that score every answer come after the kill, so no progress could spare them.
    (tmp_path / "whole/work/done/every_answer@model@questions").unlink()
    command(*arguments, "--out", tmp_path / "whole")
    scoring = sum(passes) - resumed - whole
    assert resumed - scoring < 0.25 * (whole - scoring)


def test_a_full_disk_and_a_damaged_batch_cost_only_themselves(
    tiny_run, tmp_path, monkeypatch, passes
):
    arguments, expected = tiny_run
    write = Path.write_bytes

    def fills_up(path, content):
        if len(passes) >= 9:  # the parity check takes five
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fills_up)
        result = command(*arguments, "--out", tmp_path)
    assert (result.code, "No space left" in result.text) == (2, True)
    assert not list(tmp_path.rglob("*.partial"))
    saved = next((tmp_path / "work/resume").glob("*/*"))
    saved.write_bytes(saved.read_bytes()[:-3] + b"bad")
    assert command(*arguments, "--out", tmp_path).code == 0
    assert contents(tmp_path) == contents(expected)


def test_only_what_changed_or_was_damaged_runs_again(tiny_run, tmp_path, passes):
    arguments, expected = tiny_run
    out = shutil.copytree(expected, tmp_path / "out")
    (tmp_path / "params.yaml").write_text(
        json.dumps({"answers": tiny.ANSWERS, "probes": {"c": 0.01}})
    )
    assert command(*arguments, "--params", tmp_path / "params.yaml", "--out", out).code == 0
    assert (out / "pathways.csv").read_bytes() != (expected / "pathways.csv").read_bytes()
    assert not passes
    next(out.rglob("0001.safetensors")).write_bytes(b"damaged")
    assert command(*arguments, "--out", out).code == 0
    assert contents(out) == contents(expected)


@pytest.fixture(scope="module")
def two_models(checkpoint, tmp_path_factory):
    """Two folders of one name, and a file with its own answers and labels."""
    root = tmp_path_factory.mktemp("two")
    kinds = ("llama", "mistral")
    models = [shutil.copytree(checkpoint(kind), root / kind / "final") for kind in kinds]
    rows = [
        {"question": q.question, "subject": q.subject, "notes": "x"}
        | {"model_answer": q.answers[0], "correct": ["no", "yes"][at % 2]}
        for at, q in enumerate(tiny.CITIES[:70])
    ]
    arguments = ["run", "--questions", tiny.write_jsonl(root / "own.jsonl", rows), "--samples", 60]
    (root / "params.yaml").write_text("probes: {folds: 2, seeds: 1}\ncharts: {dpi: 50}")
    arguments += ["--params", root / "params.yaml"]
    both = [word for model in models for word in ("--model", model)]
    result = command(*arguments, *both, "--controls", "--out", root / "out")
    assert result.code == 0, result.text
    return SimpleNamespace(
        arguments=arguments, models=models, out=root / "out", text=result.text, rows=rows
    )


def test_two_models_share_a_chart_and_each_is_as_it_is_alone(two_models, tmp_path):
    names, out = ["llama/final", "mistral/final"], two_models.out
    drawing = (out / "pathways_delta_p.svg").read_text()
    assert all(f"<!-- {name} -->" in drawing for name in names)
    assert two_models.text.count("of plain transformers") == 2
    claims = pd.read_csv(out / "claims.csv")
    assert set(claims.model) == {*names, "all"}
    assert "not run" not in set(claims[claims.claim == "patching_flips_q_more"].verdict)

    shutil.copytree(out, tmp_path / "out")
    again = [*two_models.arguments, "--model", two_models.models[1], "--out", tmp_path / "out"]
    assert command(*again).code == 0
    both, alone = (pd.read_csv(each / "pathways.csv") for each in (out, tmp_path / "out"))
    second = both[(both.model == names[1]) & (both.metric != "abstention")]
    assert alone.drop(columns="model").equals(second.drop(columns="model").reset_index(drop=True))
    assert not [f for f in (tmp_path / "out").iterdir() if re.search("claims|contr|detec", f.name)]


def test_the_page_has_the_settings_the_warning_and_the_exact_tokens(two_models):
    page = html.unescape((two_models.out / "report.html").read_text())
    for said in ("probes.folds</code></td><td>2<", "Mixture-of-Probes", "Patching flips Q more"):
        assert said in page
    warning = "The probe of llama/final cannot be told from chance"  # its labels mean nothing
    assert warning in page
    assert warning in two_models.text
    samples = depthprobe.load(two_models.out).samples
    data = json.loads(re.search('id="samples">(.*)</script>', page)[1])
    marked = pd.DataFrame(data["rows"], columns=data["fields"]).query("group != ''")["parts"]
    assert list(map("".join, marked)) == list(samples.question)
    for parts, subject in zip(marked, samples.subject, strict=True):
        assert any(subject in part for part in parts[1::2])
        assert "which" in "".join(parts[::2])


def test_a_files_answers_and_labels_are_used_and_named(two_models):
    given = {row["question"]: row for row in two_models.rows}
    for sample in depthprobe.load(two_models.out).samples.itertuples():
        row = given[sample.question]
        assert (sample.answer, sample.correct) == (row["model_answer"], row["correct"] == "yes")
    assert re.search(r"model_answer.*correct.*\n.*ignored: .notes", two_models.text)
    page = html.unescape((two_models.out / "report.html").read_text())
    assert "Their labels are the file's own" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "a/b", "--model", "a/b"], "two models would be named a/b"),
        (["--model", "a", "--model", "b", "--revision", "main"], "2 models and 1 revisions"),
        (["--model", ""], "needs a Hub id or a folder"),
    ],
)
def test_models_that_cannot_be_told_apart_are_refused(tmp_path, arguments, message):
    result = command("run", *arguments, "--out", tmp_path)
    assert (result.code, message in result.text) == (2, True)


def test_a_model_that_differs_from_transformers_stops_the_run_first(
    tiny_run, tmp_path, monkeypatch
):
    kept = Input.kept
    monkeypatch.setattr(Input, "kept", lambda given: kept(Input(given.tokens)))
    result = command(*tiny_run[0], "--out", tmp_path)
    assert (result.code, "differs from plain transformers" in result.text) == (2, True)
    assert not list(tmp_path.rglob("samples.jsonl"))


def test_a_run_stops_early_when_nearly_every_answer_is_dropped(checkpoint, tmp_path):
    result = command("run", "--model", checkpoint("qwen3"), "--out", tmp_path)
    assert result.code == 2
    assert re.search(r"\d+ asked, \d+ dropped", result.text)
    assert re.search(r"of the first 100 answers were dropped \(\d+ cut short.*such as", result.text)


def test_a_label_that_the_font_lacks_is_named(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run[1], tmp_path / "out")
    replace(folder / "overview.json", '"label": "cities"', '"label": "Города 城市"')
    draw_profile(folder, ChartSettings(dpi=50))
    assert re.findall("lacks characters of '(.*)', and", capsys.readouterr().err) == ["Города 城市"]


def test_a_second_run_on_one_folder_is_refused(tiny_run, tmp_path):
    with FileLock(tmp_path / "work/lock"):
        result = command(*tiny_run[0], "--out", tmp_path)
    assert (result.code, "another run is writing" in result.text) == (2, True)


def test_the_question_file_is_never_overwritten(tmp_path):
    (tmp_path / "answers.csv").write_text("question,answer\nA?,b\n")
    result = command("run", "--questions", tmp_path / "answers.csv", "--out", tmp_path)
    assert (result.code, "would be overwritten" in result.text) == (2, True)


def test_it_draws_whatever_backend_a_notebook_has_named(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    (out / "pathways_delta_p.png").unlink()
    finish(
        start(*tiny_run[0], "--out", out, MPLBACKEND="module://matplotlib_inline.backend_inline")
    )
    assert contents(out) == contents(tiny_run[1])


def test_it_needs_neither_git_nor_dvc(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    for name in ["dvc", *(name for name in sys.modules if name.startswith("dvc."))]:
        monkeypatch.setitem(sys.modules, name, None)
    assert command(*tiny_run[0], "--out", "out").code == 0
    assert [file.name for file in tmp_path.iterdir()] == ["out"]
