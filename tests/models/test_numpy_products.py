"""NumPy's products give torch's values, and are chosen only where they are faster."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from depthprobe import processor
from depthprobe.models import numpy_products
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input


@given(
    st.lists(st.integers(1, 70), min_size=1, max_size=3),
    st.sampled_from([torch.bfloat16, torch.float16, torch.float32]),
    st.sampled_from([torch.float32, torch.float64]),
    st.integers(1, 5),
    st.booleans(),
    st.sampled_from([0, 1, 19, 70]),
)
def test_any_split_gives_torchs_product(sizes, stored, computed, threads, is_transposed, rows):
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(size, 24, generator=generator).to(stored) for size in sizes]
    if is_transposed:  # as GPT-2 stores them
        weights = [weight.T.contiguous().T for weight in weights]
    state = torch.randn(rows, 48, generator=generator, dtype=computed)[:, :24]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: threads)
        patch.setattr(numpy_products, "_LEAST_WORK", 1)
        patch.setattr(numpy_products, "_SMALL_TILE_VALUES", 24 * 7)
        found = numpy_products.product(state, weights)
    expected = state @ torch.cat(weights).to(computed).T
    torch.testing.assert_close(found, expected, rtol=0, atol=200 * torch.finfo(computed).eps)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_both_libraries_give_a_models_activations(checkpoint, tmp_path, monkeypatch, kind, weights):
    calls, product, before = [], numpy_products.product, threadpool_info()
    monkeypatch.setattr(
        numpy_products, "product", lambda *given: calls.append(1) or product(*given)
    )
    found = {}
    for library in ("torch", "numpy"):
        with tiny.open_runner(
            checkpoint(kind), tmp_path, products=library, weights=weights
        ) as runner:
            found[library] = runner.collect(Activations("mlp"), [Input(tuple(range(7, 60)))])
        assert bool(calls) == (library == "numpy")
    np.testing.assert_allclose(found["numpy"], found["torch"], rtol=0, atol=1e-11)
    assert all(library in threadpool_info() for library in before)


@pytest.mark.parametrize(
    ("is_amd", "kernels", "torch_is_loaded", "is_set"),
    [
        (True, "", False, True),
        (True, "skylakex", False, True),
        (True, "Haswell", False, False),
        (True, "", True, False),
        (False, "", False, False),
    ],
)
def test_torchs_threads_are_left_alone_unless_numpy_will_be_used(
    monkeypatch, is_amd, kernels, torch_is_loaded, is_set
):
    pretended = {"OPENBLAS_CORETYPE": kernels}
    with monkeypatch.context() as patch:
        patch.setattr(processor, "os", SimpleNamespace(environ=pretended))
        patch.setattr(
            processor, "sys", SimpleNamespace(modules=["torch"] if torch_is_loaded else [])
        )
        patch.setattr(processor, "is_amd_with_avx512", lambda: is_amd)
        processor.let_idle_threads_sleep()
    assert pretended.pop("OPENBLAS_CORETYPE") == kernels
    assert list(pretended) == ([processor.SPIN_COUNT] if is_set else [])


def test_a_program_that_imports_torch_first_keeps_torchs_products():
    program = "import torch; from depthprobe.models.numpy_products import *; print(are_faster())"
    variables = {name: value for name, value in os.environ.items() if name != processor.SPIN_COUNT}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed == "False\n"
