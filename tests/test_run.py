"""`depthprobe run`: its files, users' text, and runs that survive."""

import errno
import json
import shutil
import signal
import time
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
import tiny
from filelock import FileLock
from sklearn.metrics import roc_auc_score
from support import command, contents, start

import depthprobe
from depthprobe.common import storage
from depthprobe.common.paths import Folders, Piece
from depthprobe.models.network import Network
from depthprobe.pathways.samples import labels, read_samples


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
    piece, table = (
        Piece(Folders(out / "work", out / "work"), "model", "questions"),
        pd.read_csv(out / "pathways.csv"),
    )
    assert ",".join(table.columns) == "model,dataset,layer,group,metric,n,value,low,high"
    value = table[table.layer == 2].set_index(["group", "metric"]).value
    samples = pd.DataFrame(
        {n: storage.read_array(piece.probabilities, n)[:, 2] for n in ("clean", "exact", "random")}
    )
    correct = labels(read_samples(piece.samples))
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
    assert len(list(tiny_run[1].glob("*.png"))) == len(list(tiny_run[1].glob("*.svg"))) == 4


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


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_continues_to_the_same_bytes(tiny_run, tmp_path, passes, stop):
    arguments, expected = tiny_run
    process = start(*arguments, "--out", tmp_path / "out", DEPTHPROBE_BATCH_TOKENS="8")
    shard = tmp_path / "out/work/pathways/model/questions/activations/0000.safetensors"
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
    assert resumed < 0.25 * (sum(passes) - resumed)


def test_a_full_disk_and_a_damaged_batch_cost_only_themselves(
    tiny_run, tmp_path, monkeypatch, passes
):
    arguments, expected = tiny_run
    write = Path.write_bytes

    def fills_up(path, content):
        if len(passes) >= 4:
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


def test_a_second_run_on_one_folder_is_refused(tiny_run, tmp_path):
    with FileLock(tmp_path / "work/lock"):
        result = command(*tiny_run[0], "--out", tmp_path)
    assert (result.code, "another run is writing" in result.text) == (2, True)


def test_the_question_file_is_never_overwritten(tmp_path):
    (tmp_path / "answers.csv").write_text("question,answer\nA?,b\n")
    result = command("run", "--questions", tmp_path / "answers.csv", "--out", tmp_path)
    assert (result.code, "would be overwritten" in result.text) == (2, True)
