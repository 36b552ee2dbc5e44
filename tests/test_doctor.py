import re

import pytest
from support import OTHER_KERNELS, command, finish, start

from depthprobe.checks import doctor
from depthprobe.models import precision
from depthprobe.models.architectures import ARCHITECTURES
from depthprobe.models.engine import decoding

pytestmark = pytest.mark.slow


def test_it_passes_under_other_kernels_with_no_checkout_or_download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "PATH": ""}
    printed = finish(start("doctor", DEPTHPROBE_BATCH_TOKENS="200", **offline, **OTHER_KERNELS))
    text_models = {row.text_model or kind for kind, row in ARCHITECTURES.items()}
    assert set(re.findall(r"(?m)^passed +(\w+)$", printed)) == text_models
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
    assert re.search(r"different +out of memory", result.text)
