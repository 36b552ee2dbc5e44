"""Prompts for the tiny models, and ways to compare what a runner gives for them."""

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input, Knockout
from depthprobe.store.rounding import five_decimals, float16

_rng = np.random.default_rng(0)
PREFIX = tuple(_rng.integers(6, 512, 7).tolist())
PROMPTS = [PREFIX + tuple(_rng.integers(6, 512, size).tolist()) for size in (3, 0, 150, 9, 1)] + [
    (9,)
]
INPUTS = list(map(Input, PROMPTS))


def assert_close(ours, theirs, tolerance=2e-3):
    np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


def results(runner):
    with runner:
        grids = {Activations("mlp"): float16, Generate(12, (), 1.0, top_p=0.9): five_decimals}
        return [grids[task](r).tobytes() for task in grids for r in runner.collect(task, INPUTS)]


def dtypes_yielded(runner):
    """A view of the weights computes nothing. Nor does the embedding, which looks up their rows."""
    seen, looking_up = set(), []
    for module in runner.network.model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.register_forward_pre_hook(lambda *_: looking_up.append(True))
            module.register_forward_hook(lambda *_: looking_up.clear(), prepend=True)
    weights = {each.untyped_storage().data_ptr() for each in runner.network.model.parameters()}

    def is_computed(part):
        return torch.is_tensor(part) and part.untyped_storage().data_ptr() not in weights

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **(kwargs or {}))
            parts = result if isinstance(result, tuple | list) else [result]
            if not looking_up:
                seen.update(part.dtype for part in parts if is_computed(part))
            return result

    with runner, Watch():
        runner.collect(Generate(2, (), 1.0), [Input(PREFIX, Knockout((1,), "zero"))])
        runner.collect(Activations("mlp"), INPUTS[:2])
    return seen
