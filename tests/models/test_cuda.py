"""CUDA's branches: on a GPU if there is one, and otherwise on a pretend one."""

import contextlib
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from passes import INPUTS, assert_close, results
from pretend_gpu import pretend_gpu
from support import command, contents
from tiny import KINDS, open_runner

from depthprobe.checks import doctor, rates
from depthprobe.machine import Machine
from depthprobe.models.engine import memory
from depthprobe.models.engine.tasks import Activations

gpu = contextlib.nullcontext if torch.cuda.is_available() else pretend_gpu


@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_portable_bytes_are_the_cpus(checkpoint, tmp_path, kind, weights):
    expected = results(open_runner(checkpoint(kind), tmp_path))
    with gpu(), open_runner(checkpoint(kind), tmp_path, device="cuda", weights=weights) as on_gpu:
        assert on_gpu.network.device.type == "cuda"
        assert results(on_gpu) == expected


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-3), ("bfloat16", 0.3)])
def test_narrower_precisions_come_close(checkpoint, tmp_path, precision, tolerance):
    def activations(**options):
        with open_runner(checkpoint("mistral"), tmp_path, **options) as runner:
            return np.stack(runner.collect(Activations("mlp"), INPUTS))

    expected = activations()
    with gpu():
        assert_close(activations(device="cuda", precision=precision), expected, tolerance)


@pytest.mark.slow
def test_a_whole_run_has_the_cpus_bytes(tiny_run, tmp_path, monkeypatch):
    arguments, expected = tiny_run
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cuda")
    with gpu():
        assert command(*arguments, "--out", tmp_path).code == 0
    assert contents(tmp_path) == contents(expected)


@pytest.mark.slow
def test_the_doctor_passes(monkeypatch):
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cuda")
    if gpu is pretend_gpu:  # a GPU's products would take a CPU minutes
        monkeypatch.setattr(rates, "describe", lambda _: [])
    with gpu():
        result = command("doctor")
    assert (result.code, "PASSED: on CUDA" in result.text) == (0, True), result.text


@pytest.mark.slow
def test_the_doctor_reaches_the_attention_kernel_of_the_real_ouro(tmp_path):
    """Its heads are not grouped, so CUDA has a fused kernel for it with a mask too."""
    ouro = doctor._model(tmp_path, "ouro")
    with pretend_gpu() as cards:
        doctor._check_long_decoding(ouro, Machine(device="cuda"))
    assert cards.counts["attention: efficient"] > 0
    assert cards.counts["attention: flash"] > 0


def test_a_model_split_over_two_cards_has_the_cpus_bytes(checkpoint, tmp_path, monkeypatch):
    expected, plan = results(open_runner(checkpoint("ouro"), tmp_path)), memory.plan
    monkeypatch.setattr(memory, "plan", lambda *a: replace(plan(*a), card_of_layer=(0, 1, 1)))
    with pretend_gpu(2**32, 2**32) as cards:
        assert results(open_runner(checkpoint("ouro"), tmp_path, device="cuda")) == expected
    assert all(cards.peak)


def test_the_pretend_gpu_raises_where_cuda_would(monkeypatch):
    monkeypatch.delenv("TORCH_DISABLE_NATIVE_JIT")
    with pretend_gpu(2**10):
        on_card = torch.ones(1, 2, 1, device="cuda")
        with pytest.raises(RuntimeError, match="same device"):
            on_card + torch.ones(1, 2, 1)
        with pytest.raises(RuntimeError, match="C compiler"):
            torch.bmm(on_card, on_card.mT)
        with pytest.raises(TypeError):
            on_card.numpy()
        with pytest.raises(torch.OutOfMemoryError):
            torch.ones(2**10, device="cuda")


def test_torch_is_told_to_compile_nothing_before_it_is_imported():
    program = (
        "import os, sys, depthprobe\n"
        "assert (os.environ['TORCH_DISABLE_NATIVE_JIT'], 'torch' in sys.modules) == ('1', False)\n"
        "from torch._native.common_utils import check_native_jit_disabled\n"
        "assert check_native_jit_disabled()"
    )
    environment = {k: v for k, v in os.environ.items() if k != "TORCH_DISABLE_NATIVE_JIT"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
