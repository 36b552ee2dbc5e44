"""A run loses none of a user's files, and never leaves a mix of two runs."""

import json
import shutil
from pathlib import Path

import pytest
from support import RELEASE, command, contents, replace
from tiny import edit_json

import depthprobe
from depthprobe import DepthprobeError
from depthprobe.lab.folder import RunFolder
from depthprobe.store import storage


@pytest.mark.parametrize(
    "name",
    [
        *("answers.csv", "report.html", "overview.json", "pathways_delta_p.png"),
        *("probe.safetensors", "work/questions/questions.jsonl", "work/next/notes.txt", "work"),
    ],
)
def test_a_users_own_file_is_refused_before_any_work(tiny_run, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    result = command(*tiny_run[0], "--out", tmp_path)
    assert (result.code, "overwritten" in result.text) == (2, True)
    assert contents(tmp_path) == {name: b'{"mine": 1}'}


def test_other_files_stay_and_are_not_taken_for_results(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    own = dict.fromkeys(("claims.csv", "metrics.json", "pathways_controls.png"), b"mine")
    for name, content in own.items():
        (out / name).write_bytes(content)
    assert command(*tiny_run[0], "--out", out).code == 0
    assert contents(out) == contents(tiny_run[1]) | own
    assert set(depthprobe.load(out).tables) == {
        "pathways",
        "calibration",
        "answers",
        "one_mechanism",
        "one_mechanism_fit",
        "knockout_logits",
    }
    assert len(depthprobe.load(out).samples) == 120
    assert (
        "claims.csv is not an earlier result"
        in command(*tiny_run[0], "--controls", "--out", out).text
    )


def test_a_result_that_was_edited_is_the_users(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    replace(out / "answers.csv", ",wrong,", ",right,")
    assert "answers.csv has been edited" in command(*tiny_run[0], "--out", out).text


def test_a_run_that_fails_leaves_the_last_one_whole(tiny_run, checkpoint, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    before, samples = contents(out, "resume"), depthprobe.load(out).samples
    rows = [
        {"question": f"Who owns plot {n}?", "model_answer": n, "correct": n % 2} for n in range(24)
    ]
    rows[0]["question"] = "Who owns " + "zq " * 150
    short = shutil.copytree(checkpoint("llama"), tmp_path / "short")
    edit_json(short / "config.json", max_position_embeddings=400)
    with pytest.raises(DepthprobeError, match="too long"):
        depthprobe.run(out, model=[checkpoint("mistral"), short], questions=rows, samples=20)
    assert list(out.glob("work/next/records/pathways/model/*/scores.parquet"))
    assert contents(out, "next", "resume") == before
    assert depthprobe.load(out).samples.equals(samples)


@pytest.mark.parametrize("step", range(5))
def test_an_interrupted_swap_is_refused_and_then_finished(tiny_run, tmp_path, monkeypatch, step):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    (out / "work/next").mkdir()
    folder = RunFolder(out)
    folder.start_draft()
    for name in ("overview.json", "pathways.csv"):
        storage.write_bytes(folder.shown / name, (out / name).read_bytes() + b"\n")
    moves, rename, write = [], Path.rename, storage.write_bytes

    def stopping(action):
        def attempt(path, other):
            if path.name != ".depthprobe.json":
                moves.append(path)
            if len(moves) > step + (step == 4):
                raise KeyboardInterrupt
            return action(path, other)

        return attempt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", stopping(rename))
        patch.setattr(storage, "write_bytes", stopping(write))
        with pytest.raises(KeyboardInterrupt):
            folder.publish()
    with pytest.raises(DepthprobeError, match="neither a finished run"):
        depthprobe.load(out)
    assert command(*tiny_run[0], "--out", out).code == 0
    assert contents(out) == contents(tiny_run[1])


def test_results_that_were_opened_before_another_run_say_so(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    results = depthprobe.load(out)
    replace(out / "overview.json", '"seed": 0', '"seed": 1')
    with pytest.raises(DepthprobeError, match="another run has been made"):
        _ = results.samples


def test_a_mix_that_an_earlier_release_left_is_refused(tmp_path):
    out = shutil.copytree(RELEASE / "second/out", tmp_path / "out")
    replace(next(out.rglob("counts.json")), "tiny-mistral", "another")
    with pytest.raises(DepthprobeError, match="tables of tiny-mistral and the samples of another"):
        _ = depthprobe.load(out).samples


def test_a_profiles_overrides_are_not_dropped_silently(tmp_path):
    (tmp_path / "p.yaml").write_text(json.dumps({"profiles": {"quick": {"probes": {"c": 1.0}}}}))
    result = command("run", "--params", tmp_path / "p.yaml", "--model", "", "--out", tmp_path)
    assert "a run ignores them: `profiles`" in result.text


def test_a_first_run_that_could_write_nothing_goes_on(tiny_run, tmp_path):
    """A full disk leaves the folders, and a kill also leaves a draft."""
    (tmp_path / "work/next/questions").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "work/next/questions"):
        (folder / f".{'0a' * 16}.partial").touch()
    assert command(*tiny_run[0], "--out", tmp_path).code == 0
    assert contents(tmp_path) == contents(tiny_run[1])
