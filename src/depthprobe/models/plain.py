"""Plain transformers: its own eager attention, masks, norms, rotary embedding and soft caps.

No module is replaced. The weights stay as they are stored, and each module's are upcast only while
it runs, so a model needs the size of its files and of one upcast matrix.
"""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from depthprobe.models import sites
from depthprobe.models.architectures import Parts
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.weights import read_whole
from depthprobe.settings import Site

_MOST_FLOAT64_VALUES = 2**27  # a larger matrix, such as a vocabulary's, runs in float32


class Plain:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.model = read_whole(checkpoint, "auto", "eager")
        for module in self.model.modules():
            if any(True for _ in module.parameters(recurse=False)):
                _upcast_while_running(module)
            if hasattr(module, "embed_scale") and isinstance(module, nn.Embedding):
                # Loading rounded Gemma's to the weights' dtype.
                module.embed_scale = torch.tensor(module.scalar_embed_scale, dtype=torch.float64)
            if hasattr(module, "reorder_and_upcast_attn"):
                # GPT-2's guard against overflow in float16, which fails on float64.
                module.reorder_and_upcast_attn = False

    def frequencies(self, layer_type: str | None) -> Float[Tensor, " pair"]:
        name = f"{layer_type}_inv_freq" if layer_type else "inv_freq"
        found: Tensor = Parts(self.model).rotary.get_buffer(name)
        return found

    @torch.no_grad()
    def run(
        self, tokens: Sequence[int], site: Site
    ) -> tuple[Float[Tensor, "layer token width"], Float[Tensor, "token vocabulary"]]:
        """The site's activations, and the log-probabilities after each token."""
        layers: list[Tensor] = []
        with sites.recording(self.model, site, layers.append):
            output = self.model(input_ids=torch.tensor([tokens]), use_cache=False)
        return torch.cat(layers), output.logits[0].log_softmax(-1)


def _upcast_while_running(module: nn.Module) -> None:
    stored = {tensor: tensor.data for tensor in module.parameters(recurse=False)}
    is_large = max(tensor.numel() for tensor in stored) > _MOST_FLOAT64_VALUES
    dtype = torch.float32 if is_large else torch.float64

    def upcast(_module: nn.Module, given: tuple[Any, ...]) -> tuple[Any, ...]:
        for tensor, narrow in stored.items():
            tensor.data = narrow.to(dtype)
        return tuple(each.to(dtype) if each.is_floating_point() else each for each in given)

    def restore(_module: nn.Module, _given: tuple[Any, ...], output: Tensor) -> Tensor:
        for tensor, narrow in stored.items():
            tensor.data = narrow
        return output.double()

    module.register_forward_pre_hook(upcast)
    module.register_forward_hook(restore)
