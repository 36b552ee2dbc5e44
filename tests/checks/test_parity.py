"""The parity check passes every architecture, and notices what a faulty runner would drop."""

import shutil
from dataclasses import replace

import pytest
import torch
from tiny import KINDS, edit_json

from depthprobe import DepthprobeError
from depthprobe.checks.parity import check_parity
from depthprobe.machine import Machine
from depthprobe.models import plain, precision, rotary
from depthprobe.models.architectures import ARCHITECTURES
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import attention
from depthprobe.models.knockout import Input
from depthprobe.settings import ModelSpec


def check(folder):
    return check_parity(ModelSpec(source=str(folder)), "portable", Machine(device="cpu"))


def assert_noticed(folder, message="differs from plain transformers"):
    with pytest.raises(DepthprobeError, match=message):
        check(folder)


@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
def test_every_architecture_passes(checkpoint, kind):
    assert check(checkpoint(kind)) < 1e-4


@pytest.mark.parametrize(
    "kind",
    [
        "mistral-window",
        "qwen2",
        "gemma2",
        "gemma3-vision",
        "phi3",
        "ministral",
        "olmo3",
        "smollm3-long",
    ],
)
def test_a_lost_window_is_noticed_however_long(checkpoint, tmp_path, monkeypatch, kind):
    folder = shutil.copytree(checkpoint(kind), tmp_path / "model")
    config = Checkpoint(ModelSpec(source=str(folder))).stored_config
    config.get_text_config().sliding_window = 900
    config.save_pretrained(folder)
    assert check(folder) < 1e-4
    keys_of = attention.Keys.of
    monkeypatch.setattr(attention.Keys, "of", lambda block, _, like: keys_of(block, None, like))
    assert_noticed(folder)


@pytest.mark.parametrize("lost", [2.0, 3.0], ids=["attention", "logits"])
def test_a_lost_soft_cap_is_noticed(checkpoint, monkeypatch, lost):
    capped = attention.soft_capped
    monkeypatch.setattr(attention, "soft_capped", lambda x, c: x if c == lost else capped(x, c))
    assert_noticed(checkpoint("gemma2"))


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        ("gemma2", {"norm_offset": 0}),
        ("gemma2", {"scales_embedding": False}),
        ("granite", {"honours": ()}),
        ("smollm3", {"has_plain_attention": True}),
    ],
)
def test_a_mistake_in_the_table_is_noticed(checkpoint, monkeypatch, kind, mistake):
    monkeypatch.setitem(ARCHITECTURES, kind, replace(ARCHITECTURES[kind], **mistake))
    assert_noticed(checkpoint(kind))


def test_a_norm_that_the_reference_loses_too_is_noticed(checkpoint, monkeypatch):
    forward = precision.Float64Norm.forward

    def skipping_the_keys(norm, state):
        return state if state.shape[-1] == 16 else forward(norm, state)

    monkeypatch.setattr(precision.Float64Norm, "forward", skipping_the_keys)
    assert_noticed(checkpoint("olmo2"))


def test_a_lost_knockout_is_noticed(checkpoint, monkeypatch):
    kept = Input.kept
    monkeypatch.setattr(Input, "kept", lambda given: kept(Input(given.tokens)))
    assert_noticed(checkpoint("llama"))


@pytest.mark.parametrize("kind", ["llama", "gemma3", "phi3-long", "olmo3", "smollm3-long"])
def test_lost_rotary_scaling_is_noticed(checkpoint, monkeypatch, kind):
    scaled = rotary.frequencies
    monkeypatch.setattr(
        rotary, "frequencies", lambda r, *sizes: scaled(r | {"rope_type": "default"}, *sizes)
    )
    assert_noticed(checkpoint(kind), "rotary frequencies differ")


@pytest.mark.parametrize("kind", ["olmo3", "smollm3-long"])
def test_yarns_lost_attention_factor_is_noticed(checkpoint, monkeypatch, kind):
    monkeypatch.setattr(rotary, "_amplitude", lambda *_: 1)
    assert_noticed(checkpoint(kind))


def test_gpt2_with_reordered_attention_passes(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("gpt2"), tmp_path / "model")
    edit_json(folder / "config.json", reorder_and_upcast_attn=True)
    assert check(folder) < 1e-4


def test_plain_transformers_upcasts_one_module_at_a_time(checkpoint, monkeypatch):
    monkeypatch.setattr(plain, "_MOST_FLOAT64_VALUES", 512 * 32 - 1)
    opened, wide = plain.Plain(Checkpoint(ModelSpec(source=str(checkpoint("gemma2"))))), []

    def note(*_):
        wide.append([t.dtype for t in opened.model.parameters() if t.dtype != torch.bfloat16])

    for module in opened.model.modules():
        module.register_forward_pre_hook(note)
    opened.run((5, 6, 7), "mlp")
    assert (max(map(len, wide)), wide[-1]) == (1, [torch.float32])
    assert check(checkpoint("gemma2")) < 1e-4
