import contextlib
import re

import pytest
import torch
from support import OTHER_KERNELS, command, finish, start

from depthprobe import DepthprobeError
from depthprobe.checks import doctor, preflight
from depthprobe.checks.compare import Finding, Status
from depthprobe.machine import Machine
from depthprobe.models import precision
from depthprobe.models.architectures import ARCHITECTURES
from depthprobe.models.engine import attention, decoding

pytestmark = pytest.mark.slow


def test_it_passes_under_other_kernels_with_no_checkout_or_download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "PATH": ""}
    printed = finish(start("doctor", DEPTHPROBE_BATCH_TOKENS="200", **offline, **OTHER_KERNELS))
    text_models = {row.text_model or kind for kind, row in ARCHITECTURES.items()}
    assert set(re.search(r"architectures \((.*?)\)", printed)[1].split(", ")) == text_models
    assert "No real model, data set, table or figure was checked" in printed
    assert re.search(r"On the CPU: [\d,]+ GFLOP/s in float64", printed)
    assert "PASSED" in printed


@pytest.fixture
def afresh(monkeypatch):
    monkeypatch.setattr(doctor, "examine", doctor.examine.__wrapped__)
    monkeypatch.setattr(doctor, "CONFIGS", {k: doctor.CONFIGS[k] for k in ("mistral", "ouro")})


def test_it_fails_where_one_operation_is_float32_or_recovery_is_wrong(afresh, monkeypatch):
    forward, preempt = precision.Float64Norm.forward, decoding.Scheduler._preempt

    def forgetting(scheduler):
        scheduler.active[-1].tokens[-1:] = [7]
        preempt(scheduler)

    monkeypatch.setattr(precision.Float64Norm, "forward", lambda *a: forward(*a).float().double())
    monkeypatch.setattr(decoding.Scheduler, "_preempt", forgetting)
    result = command("doctor")
    assert result.code == 1
    assert re.search(r"different +mistral\n +its \w+ have other values", result.text)
    assert re.search(r"wrong +out of memory", result.text)


@pytest.mark.parametrize(
    ("status", "is_portable", "stops"),
    [(Status.DIFFERENT, True, True), (Status.DIFFERENT, False, False), (Status.WRONG, False, True)],
)
def test_a_run_may_waive_only_the_checks_of_bytes(monkeypatch, status, is_portable, stops):
    monkeypatch.setattr(doctor, "examine", lambda _: [Finding(status, "a check", "Its cause.")])
    with pytest.raises(DepthprobeError, match="Its cause") if stops else contextlib.nullcontext():
        preflight._consult_doctor(Machine(), is_portable)


def test_wrong_bfloat16_decoding_stops_a_bfloat16_run(afresh, monkeypatch):
    attend = attention.attend

    def wrong_when_decoding(query, *rest):
        is_hit = query.dtype == torch.bfloat16 and query.shape[2] == 1
        return attend(query, *rest) * (-8 if is_hit else 1)

    monkeypatch.setattr(attention, "attend", wrong_when_decoding)
    with pytest.raises(DepthprobeError, match="long decoding: in bfloat16"):
        preflight._consult_doctor(Machine(device="cpu"), is_portable=False)
