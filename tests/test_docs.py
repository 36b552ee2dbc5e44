"""The examples of the README, the usage page and the walkthroughs, run as they are written.

`run` and the Python examples use a wheel, outside the checkout, and real GPT-2 and SmolLM2.
The checkout's commands run on a copy whose `quick` profile has one tiny model.
"""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from support import ROOT, commit, copy_checkout, editing, empty_checkout

from depthprobe.store import storage

pytestmark = pytest.mark.slow
# test_story.py runs the steps for `paper`.
README = re.sub(r"(?s)## The four published charts.*?\n## ", "", (ROOT / "README.md").read_text())
TEXT = README + (ROOT / "docs/usage.md").read_text()
BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", TEXT)


def commands_in(text):
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))
    return [line.partition("#")[0].strip() for line in blocks.replace("\\\n", "").splitlines()]


LINES = commands_in(TEXT)
# These follow `make reproduce`, which the README's lines have run.
WALKTHROUGHS = commands_in((ROOT / "docs/walkthroughs.md").read_text())
WALKTHROUGHS = WALKTHROUGHS[WALKTHROUGHS.index("make reproduce") + 1 :]
ANYWHERE = [line for line in LINES if re.match("depthprobe (run|questions|score|export)", line)]
# These need an engine, are this suite, and take hours.
NOT_RUN = ("docker ", "make test", "make reproduce PROFILE=study")


def shell(line, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "DEPTHPROBE_DEVICE": "cpu"} | environment
    done = subprocess.run(
        ["bash", "-c", line], cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Runs a line in a folder with a question file, where `depthprobe` is the wheel's."""
    source = copy_checkout(
        tmp_path_factory.mktemp("source"), ["src", "pyproject.toml", "README.md"]
    )
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("lab")
    shell(f"pip wheel -q --no-deps . && pip install -q --no-deps --target {site} *.whl", source)
    known = sorted(tiny.CITIES, key=lambda question: -question.popularity)
    for start, name in enumerate(("quiz", "exam", "new")):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            own = known[start:400:5]
            rows = [(q.question, " | ".join(q.answers), q.subject) for q in own]
            csv.writer(file).writerows([("Question", "Answer", "Subject"), *rows])
    with (folder / "rated.csv").open("w", newline="", encoding="utf-8") as file:
        responses = [[q.answers[0], "Peru"][at % 2] for at, q in enumerate(known[:40])]
        rows = [
            (q.question, q.answers[0], said, len(said))
            for q, said in zip(known, responses, strict=False)
        ]
        csv.writer(file).writerows([("Question", "Answer", "Response", "Confidence"), *rows])

    def run(line):
        return shell(line, folder, PYTHONPATH=str(site))

    assert str(site) in run("python -c 'import depthprobe; print(depthprobe.__file__)'")
    return run, folder


def test_the_commands_that_need_no_checkout(lab):
    run, folder = lab
    printed = "".join(map(run, dict.fromkeys(ANYWHERE)))
    assert len(re.findall(r'(?m)^\{"question"', printed)) == 80
    models = {row["model"] for row in storage.read_table(folder / "out/claims.csv")}
    assert models == {"gpt2", "SmolLM2-135M-Instruct", "all"}
    page = (folder / "out/report.html").read_text()
    assert len(re.findall("<code>[0-9a-f]{40}</code>", page)) == 2  # the revisions
    assert page.count("<img") == 11
    assert len(storage.read_table(folder / "probes/transfer.csv")) == 4
    compared = {row["method"] for row in storage.read_table(folder / "compared/detection.csv")}
    assert {"Confidence", "combined"} <= compared
    for name in ("scored.csv", "new-scored.csv"):
        assert len({row["p_correct"] for row in storage.read_table(folder / name)}) > 40
    [latex] = [block for language, block in BLOCKS if language == "latex"]
    included = re.findall(r"\{(paper-figures/.*?)\}", latex)
    assert [(folder / name).exists() for name in included] == [True] * 4


def test_the_python_examples(lab):
    run, folder = lab
    examples = [block for language, block in BLOCKS if language == "python"]
    (folder / "examples.py").write_text("\n".join(examples), encoding="utf-8")
    printed = run("python examples.py")
    assert "In which country" in printed
    wrong, right = (line.split() for line in printed.splitlines()[-2:])
    assert (wrong[0], right[0]) == ("Peru", "France")
    assert 0 < float(wrong[1]) < float(right[1]) < 1


def test_the_checkouts_commands(checkpoint, tmp_path, monkeypatch):
    folder = empty_checkout(tmp_path / "checkout", "Makefile", "pyproject.toml")
    monkeypatch.chdir(folder)
    rows = tiny.partly_known([checkpoint("llama")], tmp_path, tiny.CITIES[:40])
    with editing() as loaded:
        loaded["models"]["tiny"] = {"source": str(checkpoint("llama"))}
        loaded["datasets"]["quiz"] = {"file": str(tiny.write_jsonl(Path("inputs/q.jsonl"), rows))}
        loaded["profiles"]["quick"].update(
            models=["tiny"], datasets=["quiz"], samples=20, variants={}
        )
        loaded["profiles"]["quick"]["safety"].update(models=[], steps=[])
        loaded["answers"].update(tiny.ANSWERS)
        loaded["probes"].update(folds=2, seeds=1)
        loaded["charts"]["dpi"] = 50
    # This environment stands in for the one that make would install.
    Path(".venv").mkdir()
    Path(".venv/bin").symlink_to(Path(sys.executable).parent)
    Path(".venv/installed").touch()
    printed = {}
    for line in (x for x in [*LINES, "make figures"] if x not in ANYWHERE):
        if not line.startswith(NOT_RUN):
            printed[line.split()[1]] = shell(line, folder)
            if line == "make reproduce":
                commit(folder)
    assert "up to date" in printed["update"]
    assert "12 identical.\nPASSED" in printed["verify"]
    assert Path("build/diff/report.html").exists()
    assert shell("git status --porcelain", folder) == ""

    shell("git branch --move main && git config user.name t && git config user.email t", folder)
    printed = {line: shell(line, folder) for line in WALKTHROUGHS}
    assert "the parameter probes.c changed" in printed["depthprobe update --dry-run"]
    assert "Running stage 'probes@" in printed["dvc repro"]
    assert "Running stage 'activations@" not in printed["dvc repro"]
    report = Path("build/diff/report.md").read_text().replace("\\", "")
    assert "probes.c" in report
    assert "claims.false_discovery_rate" in report
    assert shell("git status --porcelain", folder) == ""
