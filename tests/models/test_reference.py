"""The source's reference path, against unmodified transformers and finite differences."""

import numpy as np
import pytest
import reference as plain
import torch
from tiny import KINDS

from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.knockout import Knockout
from depthprobe.models.reference import Reference
from depthprobe.settings import ModelSpec

TOKENS = tuple(np.random.default_rng(0).integers(6, 512, 16).tolist())


def opened(folder):
    return Reference(Checkpoint(ModelSpec(source=str(folder))))


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_plain_transformers(checkpoint, kind):
    ours, stock = opened(checkpoint(kind)), plain.stock(checkpoint(kind))
    for knockout in (Knockout(), Knockout((0, 13), "mask"), Knockout((2, 14), "zero")):
        if knockout.form not in plain.knockout_forms(kind):
            continue
        found, _ = ours.run([TOKENS], "mlp", knockout)
        for k, layer in enumerate(found.activations):
            expected = plain.knocked_out(stock, TOKENS, knockout.positions, knockout.form, k)
            assert layer.dtype == torch.float64
            np.testing.assert_allclose(
                layer[0, -1].detach(), expected, atol=2e-3 * abs(expected).max()
            )


@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_a_prefix_changes_no_value_or_gradient(checkpoint, kind, weights):
    spec = ModelSpec(source=str(checkpoint(kind)))
    model = Reference(Checkpoint(spec), Machine(device="cpu", weights=weights))

    def last_rows(prefix):
        found, [log_probabilities] = model.run([TOKENS], "mlp", Knockout((12,)), prefix=prefix)
        gradients = torch.autograd.grad(log_probabilities[0, 7], found.attention)
        return log_probabilities.detach(), torch.stack(gradients)[..., -6:, :]

    whole = last_rows(None)
    assert all(layer.abs().max() > 0 for layer in whole[1])
    torch.testing.assert_close(last_rows(model.prefill(TOKENS[:10])), whole, atol=1e-10, rtol=0)


def test_an_attention_weights_gradient_is_its_finite_difference(checkpoint, monkeypatch):
    model, entry = opened(checkpoint("llama")), (0, 1, 12, 5)

    def loss():
        found, _ = model.run([TOKENS], "mlp")
        return found.activations[-1][0, -1].sum(), found.attention[0]

    def nudged(size):
        calls = iter([size])

        def softmax(scores, dim, softmax=torch.Tensor.softmax):
            weights = softmax(scores, dim)
            weights[entry] += next(calls, 0)
            return weights

        with monkeypatch.context() as patch, torch.no_grad():
            patch.setattr(torch.Tensor, "softmax", softmax)
            return loss()[0].item()

    [gradient] = torch.autograd.grad(*loss())
    assert abs(gradient[entry]) > 1e-4
    assert gradient[entry].item() == pytest.approx((nudged(1e-6) - nudged(-1e-6)) / 2e-6, rel=1e-5)
