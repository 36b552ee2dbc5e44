"""Commands in real processes that share one pretend card, which only one of them may hold."""

import os
import signal
from functools import partial
from pathlib import Path

import pytest
import tiny
from pretend_gpu import exclusive_card_in_every_process, hold
from support import commit, editing, empty_checkout, finish, replace, start

from depthprobe import DepthprobeError
from depthprobe.checks.processes import in_new_process
from depthprobe.store import storage

pytestmark = pytest.mark.slow


@pytest.fixture
def card(tmp_path):
    places = {"HF_HOME": str(tmp_path / "hub"), "DVC_SITE_CACHE_DIR": str(tmp_path / "site")}
    return exclusive_card_in_every_process(tmp_path / "card") | places


def test_a_second_process_finds_the_card_busy(card, tmp_path):
    with hold(tmp_path / "card"):
        process = start("doctor", **card)
        said = process.communicate()[0]
    assert (process.returncode, "Traceback" in said) == (2, False)
    assert "busy or unavailable" in said


def test_the_doctor_can_try_emulation(card):
    said = finish(start("doctor", **card))
    assert "Emulated float64 gives our bytes" in said
    assert "PASSED: on CUDA" in said


def test_a_checkouts_commands_leave_the_card_to_their_stages(
    card, checkpoint, tmp_path, monkeypatch
):
    monkeypatch.chdir(empty_checkout(tmp_path / "checkout"))
    card["PYTHONPATH"] = f"{Path('src').resolve()}{os.pathsep}{card['PYTHONPATH']}"
    rows = tiny.partly_known([checkpoint("llama")], tmp_path, tiny.CITIES[:40])
    with editing() as loaded:
        loaded["models"]["tiny"] = {"source": str(checkpoint("llama"))}
        loaded["datasets"]["quiz"] = {"file": str(tiny.write_jsonl(Path("inputs/q.jsonl"), rows))}
        quick = loaded["profiles"]["quick"]
        quick.update(models=["tiny"], datasets=["quiz"], samples=20, skip_challenges=["tiny"])
        quick["safety"].update(models=[], steps=[])
        loaded["answers"].update(tiny.ANSWERS)
        loaded["probes"].update(folds=2, seeds=1)
        loaded["charts"]["dpi"] = 50

    said = finish(start("reproduce", **card))
    assert "`depthprobe doctor` passes here" in said
    note = storage.read_json(Path("build/provenance/quick/answers@tiny-quiz.json"))
    assert note["machine"]["device"] == "cuda"
    commit(Path())
    assert "2 identical.\nPASSED" in finish(start("verify", "--spot", 2, **card))
    assert "The pilot ran every stage" in finish(start("reproduce", "--pilot", **card))
    replace("src/depthprobe/models/engine/loading.py", '"highest"', 'precision="highest"')
    assert "Recertified 2 stages, and refused 0" in finish(start("recertify", "quick", **card))


def test_a_new_process_passes_its_error_on(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        in_new_process((tmp_path / "absent").read_text)
    assert caught.value.filename == str(tmp_path / "absent")


def test_a_new_process_that_is_killed_is_reported():
    with pytest.raises(DepthprobeError, match="ended with status -9"):
        in_new_process(partial(signal.raise_signal, signal.SIGKILL))
