"""The README's steps for `paper`, from a real clone, with each stage in a process of its own.

The clone is of the last commit. Its `paper` profile gets tiny random checkpoints, and a judge on
loopback.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from support import (
    ALLOW_OUTDATED,
    ROOT,
    SECRET,
    asked,
    command,
    completion,
    editing,
    empty_checkout,
    git,
    serving,
    staged_text,
)

from depthprobe.store import storage

pytestmark = pytest.mark.slow
MODELS = {"mistral-7b-v0_1": "mistral", "llama-3_2-1b": "llama", "ouro-1_4b-thinking": "ouro"}


def readme_steps():
    section = (ROOT / "README.md").read_text().partition("## The four published charts")[2]
    block = re.search(r"(?ms)^```sh\n(.*?)^```", section)[1]
    return [line.partition("#")[0].strip() for line in block.splitlines()]


def start(line, **environment):
    identity = {
        f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    own = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(Path("src").resolve()),
    }
    return subprocess.Popen(
        ["bash", "-c", line],
        env=os.environ | identity | own | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run(line, **environment):
    process = start(line, **environment)
    text = process.communicate()[0]
    assert process.returncode == 0, f"{line}\n{text}"
    return text


def kill_at(line, stage):
    process = start(line)
    next(said for said in process.stdout if f"depthprobe.pipeline {stage}" in said)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def use_tiny_models(checkpoint, folder):
    with editing() as loaded:
        paper = loaded["profiles"]["paper"]
        paper.update(models=list(MODELS)[:2], datasets=["popqa"], samples=40, variants={})
        paper.update(saliency_samples=None, answers=tiny.ANSWERS, probes={"folds": 2, "seeds": 1})
        paper["safety"].update(models=list(MODELS)[2:], steps=[1, 4])
        for key, kind in MODELS.items():
            source = shutil.copytree(checkpoint(kind), folder / f"tiny-{key}")
            loaded["models"][key].update(source=str(source), revision=None)
        loaded["decoding"]["ouro-1_4b-thinking"].update(max_new_tokens=6, max_perplexity=1e9)


@pytest.mark.parametrize("family", ["mistral", "ouro"])
def test_a_pilot_of_one_family(checkpoint, tmp_path, monkeypatch, family):
    monkeypatch.chdir(empty_checkout(tmp_path / "checkout"))
    use_tiny_models(checkpoint, tmp_path)
    tiny.write_benchmarks(tmp_path / "data", [checkpoint("mistral"), checkpoint("llama")])
    given = {"DEPTHPROBE_DATA": tmp_path / "data", "DEPTHPROBE_DEVICE": "cpu"}
    with serving(lambda request: completion(f"{asked(request)['tag']}: 1")) as address:
        for name, value in (given | {"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": address}).items():
            monkeypatch.setenv(name, str(value))
        result = command("reproduce", "paper", family, "--pilot")
    assert result.code == 0, result.text
    assert list(Path("build/pilot/figures/paper").glob(f"{family}_*.png"))
    assert ("may suspend an organisation" in result.text) == (family == "ouro")
    if family == "ouro":
        assert re.search(r"The judge: 12 calls, 8,400 to 8,400 input .* 3,720 output", result.text)
        assert re.search(r"is asked: .*user.*\{request\}", result.text)


def test_from_a_clone_to_a_pull_request(checkpoint, tmp_path, monkeypatch):
    calls, outage = [], set()

    def judge(request):
        calls.append(case := asked(request))
        if case["request"] in outage:
            return completion("I must think about this.")
        return completion(f"{case['tag']}: {int(case['tag'][-4:], 16) % 5 + 1}")

    git("clone", ROOT, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    git("checkout", "-B", "main")
    use_tiny_models(checkpoint, tmp_path)
    tiny.write_benchmarks(tmp_path / "data", [checkpoint("mistral"), checkpoint("llama")])
    given = {"DEPTHPROBE_DATA": tmp_path / "data", "DEPTHPROBE_DEVICE": "cpu"}
    given |= {"DVC_SITE_CACHE_DIR": tmp_path / "site", "OPENAI_API_KEY": "key"}
    printed = {}
    with serving(judge) as address:
        for name, value in (given | {"OPENAI_BASE_URL": address}).items():
            monkeypatch.setenv(name, str(value))
        for line in readme_steps():
            before = len(calls)
            if line.endswith("llama"):
                kill_at(line, "activations@")
            if line.endswith("ouro"):
                outage.add(f"{SECRET} 0")
                assert "1 unreadable" in run(line)
                outage.clear()
                before = len(calls)
            printed[line] = run(line)
            if line.endswith(("--no-judge", "--pilot", "mistral", "llama")):
                assert len(calls) == before
            if line.endswith("ouro"):  # after the preflight's harmless test, only what was missing
                assert {case["request"] for case in calls[before + 1 :]} == {f"{SECRET} 0"}

    said = {line.split()[-1]: text for line, text in printed.items()}
    assert "PASSED" in said["doctor"]
    assert "The full run, in proportion" in said["--pilot"]
    assert "depthprobe.pipeline answers@" not in said["llama"]
    assert "2 stages wait for the judge" in said["--no-judge"]
    assert git("status", "--porcelain") == ""
    everything = staged_text(Path()) + "".join(printed.values()).encode()
    assert SECRET.encode() not in everything
    assert not [
        row for row in tiny.CITIES[:60] if row.question.encode() in staged_text(Path("results"))
    ]
    comment = Path("build/diff/comment.md").read_text().replace("\\", "")
    charts = [
        "mistral_delta_p_random",
        "mistral_answer_accuracy",
        "llama_answer_accuracy",
        "ouro_harmfulness",
    ]
    assert all(Path(f"figures/paper/{chart}.png").exists() for chart in charts)
    assert re.search(r"\| figures/paper \| finding, llama_.* \| added \|", comment)
    assert "redrawn, as the profile beside it changed" in comment
    safety = storage.read_table(Path("results/paper/safety.csv"))
    assert {row["value"] for row in safety if row["metric"] == "missing_share"} == {"0.0000"}

    git("clone", ".", tmp_path / "second")
    monkeypatch.chdir(tmp_path / "second")
    for name in ("data", *(f"tiny-{key}" for key in MODELS)):
        shutil.rmtree(tmp_path / name)
    audit = " ".join(["depthprobe", "verify", *ALLOW_OUTDATED])
    assert "PASSED: the same bytes" in run(audit, OPENAI_API_KEY="")
