"""Float32 drafts give float64's tokens, also where a near tie or a large error is planted."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import reference
import safetensors.torch
import torch
from passes import INPUTS, PROMPTS
from tiny import KINDS, open_runner, save_adapter
from torch.utils._python_dispatch import TorchDispatchMode

from depthprobe.models import greedy
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.network import Network
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.knockout import Input

TASK = Generate(4, ())
MANY = [tuple(prompt) for prompt in np.random.default_rng(2).integers(6, 512, (60, 5)).tolist()]


def tokens_of(runner, task, prompts):
    return [Completion.of(r).tokens for r in runner.collect(task, list(map(Input, prompts)))]


def drafts_of(runner, prompts):
    return tokens_of(runner, greedy.drafted(runner, TASK), prompts)


class Products(TorchDispatchMode):
    """Counts the values that products give, in each dtype."""

    def __init__(self):
        super().__init__()
        self.values = {torch.float32: 0, torch.float64: 0}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if any(name in str(operation) for name in ("mm.", "matmul", "linear")):
            self.values[result.dtype] += result.numel()
        return result


@pytest.mark.parametrize("weights", ["wide", "narrow"])
@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
def test_a_draft_is_all_float32_and_is_confirmed(checkpoint, tmp_path, kind, weights):
    with open_runner(checkpoint(kind), tmp_path, weights=weights) as runner:
        expected = tokens_of(runner, TASK, PROMPTS)
        with Products() as products:
            runner.collect(greedy.drafted(runner, TASK), INPUTS[:2])
        assert greedy.decode(runner, TASK, PROMPTS) == expected
    assert (products.values[torch.float32] > 0, products.values[torch.float64]) == (True, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"use_dora": True},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"modules_to_save": ["embed_tokens", "lm_head", "input_layernorm"]},
    ],
)
def test_an_adapter_is_drafted_too(checkpoint, tmp_path, options):
    save_adapter(tmp_path / "tuned", checkpoint("mistral"), tmp_path / "merged", **options)
    with open_runner(tmp_path / "tuned", tmp_path) as runner:
        found = greedy.decode(runner, TASK, PROMPTS)
    merged = reference.stock(tmp_path / "merged")
    assert found == [reference.greedy(merged, prompt, 4) for prompt in PROMPTS]


def test_few_answers_are_read_in_float64(checkpoint, tmp_path):
    with open_runner(checkpoint("mistral"), tmp_path) as runner, Products() as products:
        greedy.decode(runner, TASK, MANY)
    assert 0 < products.values[torch.float64] < products.values[torch.float32] / 4


@pytest.mark.parametrize(("weights", "width"), [("wide", 4), ("narrow", 2)])
def test_both_precisions_use_one_copy_of_the_weights(checkpoint, tmp_path, weights, width):
    with open_runner(checkpoint("llama"), tmp_path, weights=weights) as runner:
        greedy.decode(runner, TASK, PROMPTS)
        held = sum(each.nbytes for each in runner.network.model.parameters() if each.dim() > 1)
    stored = [shape.numel() for shape in runner.checkpoint.shapes.values() if len(shape) > 1]
    assert held == width * sum(stored)


def test_a_near_tie_goes_the_way_of_float64(checkpoint, tmp_path):
    """Each odd token's logit is a billionth more than the even one's before it."""
    folder = shutil.copytree(checkpoint("mistral"), tmp_path / "model")
    model = reference.stock(folder).double()
    with torch.no_grad():
        model.lm_head.weight[1::2] = model.lm_head.weight[::2] * (1 + 1e-9)
    model.save_pretrained(folder)
    assert safetensors.torch.load_file(folder / "model.safetensors")["lm_head.weight"].itemsize == 8
    with open_runner(folder, tmp_path) as runner:
        drafts, found = drafts_of(runner, PROMPTS), greedy.decode(runner, TASK, PROMPTS)
    assert found == [reference.greedy(model, prompt, 4) for prompt in PROMPTS]
    assert (set(np.ravel(found) % 2), 0 in np.ravel(drafts) % 2) == ({1}, True)


def plant_error(monkeypatch, size):
    """Adds noise to a draft's last norm, as a faulty kernel would."""
    drafting = Network.drafting

    @contextmanager
    def noisy(network):
        def disturb(_module, _given, state):
            return state + size * torch.sin(1e3 * state)

        with drafting(network), network.parts.body.norm.register_forward_hook(disturb):
            yield

    monkeypatch.setattr(Network, "drafting", noisy)


@pytest.mark.parametrize("size", [0.2, np.nan])
def test_an_error_past_the_margin_widens_it(checkpoint, tmp_path, monkeypatch, size):
    plant_error(monkeypatch, size)
    with open_runner(checkpoint("mistral"), tmp_path) as runner:
        expected = tokens_of(runner, TASK, MANY)
        assert greedy.decode(runner, TASK, MANY) == expected
        if size > 0:  # the least margin alone would let wrong tokens through
            monkeypatch.setattr(greedy, "SAFETY", 0)
            assert greedy.decode(runner, TASK, MANY) != expected


def test_tf32_is_switched_off(checkpoint, tmp_path):
    torch.set_float32_matmul_precision("high")
    open_runner(checkpoint("llama"), tmp_path).network  # noqa: B018
    assert torch.backends.cuda.matmul.fp32_precision == "ieee"


def test_neither_sampling_nor_another_precision_is_drafted(checkpoint, tmp_path):
    portable, narrow = (
        open_runner(checkpoint("llama"), tmp_path, precision)
        for precision in ("portable", "bfloat16")
    )
    assert greedy.drafted(portable, TASK).draft
    assert not greedy.drafted(portable, Generate(4, (), temperature=1.0)).draft
    assert not greedy.drafted(narrow, TASK).draft
