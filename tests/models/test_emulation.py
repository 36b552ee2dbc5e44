"""When cuBLAS may emulate float64. The cards are pretended, and so are the emulation's faults."""

import os
from functools import partial

import pytest
import torch
from huggingface_hub import constants
from pretend_gpu import pretend_gpu
from tiny import open_runner

from depthprobe.checks import doctor, rates
from depthprobe.checks.compare import Finding, Status
from depthprobe.machine import Machine
from depthprobe.models import emulation

SWITCH, FEWER_BITS = (
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
    "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
)
ON_CARD = Machine(device="cuda")


@pytest.fixture
def card(tmp_path, monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    monkeypatch.setenv(FEWER_BITS, "23")
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(emulation, "_cublas_version", lambda: "13.1.1.3")
    monkeypatch.setattr(rates, "_in_new_process", lambda work, _: work())
    monkeypatch.setitem(rates._SIZE, "cuda", 96)
    monkeypatch.setattr(doctor, "examine", lambda _: [Finding(Status.PASSED, "llama")])
    with pretend_gpu():
        yield


@pytest.fixture
def a_run_emulates(checkpoint, tmp_path):
    def emulates():
        open_runner(checkpoint("llama"), tmp_path, device="cuda").network  # noqa: B018
        assert FEWER_BITS not in os.environ
        return os.environ[SWITCH] == "1"

    return emulates


def test_it_is_used_only_once_approved_and_only_on_those_cards(card, a_run_emulates):
    assert not a_run_emulates()
    assert "will use it" in rates.try_emulation(ON_CARD, native_rate=1)
    assert a_run_emulates()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_name", lambda _: "another card")
        assert not a_run_emulates()


@pytest.mark.parametrize("fault", ["slow", "other bytes", "coarse"])
def test_a_fault_withdraws_the_approval(card, a_run_emulates, fault):
    rates.try_emulation(ON_CARD, native_rate=1)
    product = torch.Tensor.__matmul__

    def coarse(left, right):
        return product(left, right).float().double() if left.is_cuda else product(left, right)

    with pytest.MonkeyPatch.context() as patch:
        if fault == "other bytes":
            patch.setattr(doctor, "examine", lambda _: [Finding(Status.DIFFERENT, "llama")])
        if fault == "coarse":
            patch.setattr(torch.Tensor, "__matmul__", coarse)
        said = rates.try_emulation(ON_CARD, native_rate=1e20 if fault == "slow" else 1)
    causes = {"slow": "gains too little", "other bytes": "'llama' fails", "coarse": "large product"}
    assert causes[fault] in said
    assert not a_run_emulates()


@pytest.mark.parametrize(
    ("capability", "cublas", "is_offered"),
    [((8, 6), "13.1.1.3", True), ((7, 5), "13.1.1.3", False), ((9, 0), "13.0.2.14", False)],
)
def test_which_cards_offer_it(card, capability, cublas, is_offered):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        patch.setattr(emulation, "_cublas_version", lambda: cublas)
        assert emulation.is_offered() == is_offered


@pytest.mark.slow
def test_a_trial_has_its_strategy_in_a_process_of_its_own():
    strategy = partial(os.getenv, "CUBLAS_EMULATION_STRATEGY")
    assert (rates._in_new_process(strategy, "eager"), strategy()) == ("eager", None)
