"""Where private text may lie, and the container's entry point, which needs no container here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, command, commit, copy_checkout, editing, git, staged_text, stand_in_image

from depthprobe import DepthprobeError, params
from depthprobe.pipeline import privacy

MARK = "a marked prompt"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = copy_checkout(
        tmp_path / "checkout", ["params.yaml", ".gitignore", "pipelines/analysed.yaml"]
    )
    commit(folder)
    monkeypatch.chdir(folder)
    return folder


def plant(path, key="file"):
    file = Path(path, "category_1.csv") if key == "categories" else Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(MARK)
    with editing() as loaded:
        loaded["prompt_sets"]["mine"] = {key: str(path)}


@pytest.mark.parametrize("key", ["file", "categories"])
@pytest.mark.parametrize(
    "place", ["inputs/mine.txt", "mine.txt", "data/x/mine.txt", "src/mine.txt"]
)
@pytest.mark.parametrize("arguments", [["reproduce"], ["update", "paper"], ["fetch", "paper"]])
def test_prompts_that_could_be_staged_are_refused(checkout, key, place, arguments):
    plant(place, key)
    result = command(*arguments)
    assert (result.code, "Move it to private/" in result.text) == (2, True), result.text
    assert MARK not in result.text


@pytest.mark.parametrize("place", ["private/mine.txt", "../mine.txt", "ignored/mine.txt"])
def test_prompts_may_lie_where_neither_git_nor_the_image_takes_them(checkout, place):
    with Path(".git/info/exclude").open("a") as file:
        file.write("/ignored/\n")
    plant(place)
    privacy.check_private_places(params.load())
    assert MARK.encode() not in staged_text(checkout)


def test_the_images_build_refuses_prompts_that_only_git_ignores(checkout):
    Path(".gitignore").write_text("mine.txt\n")
    plant("inputs/mine.txt")
    step = "python -B -m depthprobe.pipeline.privacy"
    assert step in (ROOT / "Dockerfile").read_text()
    done = subprocess.run([sys.executable, *step.split()[1:]], capture_output=True, check=False)
    assert (done.returncode, b"the image" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["DEPTHPROBE_DATA", "DEPTHPROBE_RESUME", "HF_HOME"])
def test_a_folder_for_data_or_responses_is_refused_before_it_is_filled(checkout, monkeypatch, name):
    for place in ("mine", ".", "results/mine"):
        monkeypatch.setenv(name, place)
        with pytest.raises(DepthprobeError, match=name):
            privacy.check_private_places(params.load())
    monkeypatch.setenv(name, "private/mine")
    privacy.check_private_places(params.load())


def test_the_check_knows_each_folder_of_the_image():
    listed = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"]
    assert {name for name in listed if (ROOT / name).is_dir()} == set(privacy.IN_IMAGE)


def test_a_runs_folder_keeps_its_questions_out_of_git(checkout, tiny_run):
    Path("results/mine").mkdir(parents=True)
    Path("results/mine/.gitignore").write_bytes(b"*.log\r\n")
    for _ in range(2):
        assert command(*tiny_run[0], "--out", "results/mine").code == 0
    assert b"In which country" in Path("results/mine/answers.csv").read_bytes()
    assert b"In which country" not in staged_text(checkout)
    assert "results/mine/pathways.csv" in git("ls-files")
    assert Path("results/mine/.gitignore").read_text().split().count("/work/") == 1
    assert Path("results/mine/.gitignore").read_text().startswith("*.log")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return stand_in_image(ROOT, tmp_path_factory.mktemp("image"), without=["results", "figures"])


@pytest.mark.parametrize("name", ["out", "my results", "inputs/deep/er"])
def test_nothing_in_a_containers_folder_can_be_staged(checkout, image, name):
    (out := checkout / name).mkdir(parents=True)
    assert image(out, "true").returncode == 0
    for file in ("workspace/results/a.txt", "huggingface/b.csv", "my-prompts.txt"):
        (out / file).parent.mkdir(exist_ok=True)
        (out / file).write_text(MARK)
    assert git("status", "--porcelain", "--untracked-files=all") == ""


def test_a_folder_that_git_would_not_ignore_is_refused_untouched(checkout, image):
    done = image(checkout, "true")
    assert (done.returncode, "Mount a new folder" in done.stdout) == (2, True)
    assert git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("words", "called"),
    [
        ("", "reproduce"),
        ("paper ouro --no-judge", "reproduce paper ouro --no-judge"),
        ("doctor", "doctor"),
        ("diff HEAD", "diff HEAD"),
        ("verify --spot 3", "verify --spot 3"),
        ("depthprobe verify", "verify"),
        ("--help", "--help"),
        ("echo called: a program", "a program"),
        ("misspelt", "reproduce misspelt"),
    ],
)
def test_the_first_word_is_a_profile_a_command_or_a_program(image, tmp_path, words, called):
    """The stand-in for `depthprobe` asks the real one only which commands it has."""
    real = Path(sys.executable).with_name("depthprobe")
    (tmp_path / "depthprobe").write_text(
        f'#!/bin/sh\n[ "$2" = --help ] && exec "{real}" "$@"\necho called: "$@"\n'
    )
    (tmp_path / "depthprobe").chmod(0o755)
    (out := tmp_path / "out").mkdir()
    done = image(out, *words.split(), PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert done.stdout == f"called: {called}\n"
