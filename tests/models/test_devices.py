"""Which device a model gets when a pretend card is old, small or held by another process."""

import pytest
import torch
from passes import results
from pretend_gpu import hold, pretend_gpu
from support import ROOT, command
from tiny import open_runner

from depthprobe import DepthprobeError, params
from depthprobe.checks import doctor, preflight, rates
from depthprobe.checks.compare import Finding, Status
from depthprobe.models import hardware
from depthprobe.models.engine.cluster import Worker
from depthprobe.pipeline.jobs import record_jobs
from depthprobe.settings import ModelSpec

ROOMY, SMALL = 2**35, 2**28
V100, T4 = (7, 0), (7, 5)


@pytest.fixture(params=["old", "small", "busy"])
def unfit_card(request, tmp_path):
    """Gives the words in which its fault must be named."""
    if request.param == "old":
        with pretend_gpu(capabilities=[V100]):
            yield "compute capability 7.0, and torch needs 7.5"
    elif request.param == "small":
        with pretend_gpu(SMALL):
            yield "0.2 "
    else:
        with hold(tmp_path), pretend_gpu(locks=tmp_path):
            yield "another process holds it"


def test_auto_takes_the_cpu_and_says_why_once(checkpoint, tmp_path, unfit_card, capsys):
    for _ in range(2):
        with open_runner(checkpoint("llama"), tmp_path, device="auto") as runner:
            assert runner.network.device.type == "cpu"
    said = capsys.readouterr().err
    assert (said.count(unfit_card), said.count("The CPU is used instead")) == (1, 1)


def test_a_run_that_needs_a_gpu_is_refused_with_the_cause(checkpoint, tmp_path, unfit_card):
    with pytest.raises(DepthprobeError, match=unfit_card):
        open_runner(checkpoint("llama"), tmp_path, device="cuda").load()


def test_a_ray_worker_reports_why_it_took_the_cpu(checkpoint, tmp_path, unfit_card):
    runner, worker = open_runner(checkpoint("llama"), tmp_path, device="auto"), Worker()
    for file in runner.checkpoint.fetch_files():
        worker.receive(file.name, file.read_bytes())
    assert unfit_card in worker.load(runner.checkpoint.spec, 1, "portable", runner.machine, 0)


@pytest.fixture
def examined(monkeypatch):
    """Gives the devices on which the doctor was asked to make its checks."""
    devices = []

    def examine(machine):
        devices.append(machine.device)
        return [Finding(Status.PASSED, "plain transformers")]

    monkeypatch.setattr(doctor, "examine", examine)
    monkeypatch.setattr(rates, "describe", lambda _: [])
    monkeypatch.setattr("depthprobe.checks.processes.in_new_process", lambda work: work())
    return devices


def test_the_doctor_examines_the_cpu_and_says_so(unfit_card, examined):
    result = command("doctor")
    assert (result.code, examined) == (0, ["cpu"])
    assert unfit_card in result.text
    assert "PASSED: on CPU" in result.text


@pytest.mark.parametrize("profile", ["quick", "known", "study", "scale", "paper"])
def test_the_preflight_passes_every_profile_but_paper(checkpoint, unfit_card, examined, profile):
    loaded = params.load(ROOT / "params.yaml").of(profile)
    for key in loaded.profile.models:
        loaded.models[key] = ModelSpec(source=str(checkpoint("llama")))
    jobs = [job for job in record_jobs(loaded) if job.kind == "answers"][:1]
    if profile == "paper":
        with pytest.raises(DepthprobeError, match=unfit_card):
            preflight.preflight(loaded, jobs)
    else:
        preflight.preflight(loaded, jobs)
        assert examined == ["cpu"]


@pytest.mark.parametrize(
    ("sizes", "capabilities", "used"),
    [
        ((ROOMY, ROOMY), [V100, T4], 1),
        ((ROOMY, ROOMY), [T4, V100], 0),
        ((SMALL, ROOMY), [T4, T4], 1),
        ((ROOMY, 2 * ROOMY), [T4, T4], 0),
    ],
)
def test_of_two_cards_the_first_fit_one_is_used(checkpoint, tmp_path, sizes, capabilities, used):
    expected = results(open_runner(checkpoint("llama"), tmp_path))
    with pretend_gpu(*sizes, capabilities=capabilities) as cards:
        assert results(open_runner(checkpoint("llama"), tmp_path, device="cuda")) == expected
    assert [card for card, peak in enumerate(cards.peak) if peak] == [used]


def test_a_model_too_large_for_the_cpu_too_is_refused(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: [1000])
    with pretend_gpu(), pytest.raises(DepthprobeError, match="GiB of memory"):
        open_runner(checkpoint("llama"), tmp_path, device="auto").load()


def test_the_pretend_old_card_has_no_kernels():
    with pretend_gpu(capabilities=[V100]), pytest.raises(RuntimeError, match="no kernel image"):
        torch.ones(2, device="cuda").sum()
