"""Checks the runner against plain transformers, one sample at a time, on the real weights."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from depthprobe.common.machine import Machine
from depthprobe.common.settings import ModelSpec, Precision
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.decoding import Completion, Generate
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tasks import Activations

PROMPTS = (
    "Q: Which river flows through Zürich?\nA:",
    "Q: Which planet is nearest to the Sun?\nA:",
    "Water freezes at zero degrees Celsius and, at sea level, boils at",
)
# The reference is float32.
TOLERANCE: dict[Precision, float] = {"portable": 5e-3, "float32": 5e-3, "bfloat16": 0.25}


def check_parity(spec: ModelSpec, precision: Precision, machine: Machine) -> float:
    """Returns the largest disagreement, and raises if it is past the tolerance."""
    with Runner(spec, precision, machine, job="parity") as runner:
        prompts = [Input(runner.tokenizer.encode(prompt)) for prompt in PROMPTS]
        activations = runner.collect(Activations("mlp"), prompts)
        completions = [Completion.of(result) for result in runner.collect(Generate(4, ()), prompts)]
    stock = _stock_model(runner.checkpoint)
    worst = max(
        _disagreement(stock, *sample)
        for sample in zip(prompts, activations, completions, strict=True)
    )
    if not worst <= TOLERANCE[precision]:
        raise runner.checkpoint.error(
            f"the runner differs from plain transformers by {worst:.2g}, past the tolerance of "
            f"{TOLERANCE[precision]}. Its results would be wrong."
        )
    return worst


class _Upcast(nn.Module):
    def forward(self, weights: torch.Tensor) -> torch.Tensor:
        return weights.float()


def _stock_model(checkpoint: Checkpoint) -> Any:
    """On the CPU, with weights upcast as they are used, so it fits wherever the runner does."""
    model = checkpoint.architecture.from_pretrained(
        checkpoint.fetch_weights(), dtype="auto", attn_implementation="eager", use_kernels=False
    )
    for module in list(model.modules()):
        for name, _ in list(module.named_parameters(recurse=False)):
            parametrize.register_parametrization(module, name, _Upcast(), unsafe=True)
    return model


@torch.inference_mode()
def _disagreement(stock: Any, prompt: Input, ours: np.ndarray, completion: Completion) -> float:
    last = len(prompt.tokens) - 1
    layers: list[np.ndarray] = []
    hooks = [
        layer.mlp.register_forward_hook(lambda _m, _i, out: layers.append(out[0, last].numpy()))
        for layer in stock.model.layers
    ]
    tokens = torch.tensor([prompt.tokens + completion.tokens[:-1]])
    theirs = stock(tokens).logits[0, last:].log_softmax(-1).numpy()
    for hook in hooks:
        hook.remove()
    chosen = theirs[np.arange(len(theirs)), completion.tokens]
    relative = np.linalg.norm(np.stack(layers) - ours, axis=1) / np.linalg.norm(layers, axis=1)
    # A near tie may go either way, so our token must be almost, not exactly, their likeliest.
    gaps = [relative, np.abs(chosen - completion.log_probabilities), theirs.max(axis=1) - chosen]
    return float(np.concatenate(gaps).max())
