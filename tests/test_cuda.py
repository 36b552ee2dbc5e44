import numpy as np
import pytest
import torch
from support import command, contents
from test_runner import INPUTS, assert_close, results
from tiny import KINDS, open_runner

from depthprobe.models.engine.tasks import Activations

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_portable_bytes_are_the_cpus(checkpoint, tmp_path, kind, weights):
    on_gpu = open_runner(checkpoint(kind), tmp_path, device="cuda", weights=weights)
    assert on_gpu.network.device.type == "cuda"
    assert results(on_gpu) == results(open_runner(checkpoint(kind), tmp_path))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.3)])
def test_narrower_precisions_come_close(checkpoint, tmp_path, precision, tolerance):
    def activations(**options):
        with open_runner(checkpoint("mistral"), tmp_path, **options) as runner:
            return np.stack(runner.collect(Activations("mlp"), INPUTS))

    assert_close(activations(device="cuda", precision=precision), activations(), tolerance)


def test_a_whole_run_has_the_cpus_bytes(tiny_run, tmp_path, monkeypatch):
    arguments, expected = tiny_run
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cuda")
    assert command(*arguments, "--out", tmp_path).code == 0
    assert contents(tmp_path) == contents(expected)


def test_the_doctor_passes(monkeypatch):
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cuda")
    result = command("doctor")
    assert (result.code, "PASSED: on CUDA" in result.text) == (0, True), result.text
