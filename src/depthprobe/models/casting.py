"""A linear layer that computes in its input's dtype, on one copy of the weights."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from depthprobe.models import numpy_products

# Weights cast at one time: what a processor's cache holds, or enough to keep a GPU busy.
CAST_VALUES = {"cpu": 3 * 2**20, "cuda": 2**26}
_FEW_ROWS = 128  # these wait for memory rather than arithmetic, and gain from a third of that
_DECODING_ROWS, _DECODING_TILE = 16, 16  # on a CPU, so few rows go faster on many small tiles


class CastingLinear(nn.Module):
    """Several linear layers of one input are computed as one, with their outputs side by side."""

    def __init__(self, *linears: Any) -> None:
        super().__init__()
        self.weight, self.bias = linears[0].weight, linears[0].bias
        self._is_transposed = isinstance(linears[0], Conv1D)
        self.others = nn.ModuleList(map(CastingLinear, linears[1:]))
        self.uses_numpy: bool = getattr(linears[0], "uses_numpy", False)
        self.is_contiguous = True  # a caller that takes any layout saves a copy

    def forward(self, state: Float[Tensor, "... width"]) -> Float[Tensor, "... out"]:
        linears: list[Any] = [self, *self.others]
        weights = [each.weight.T if self._is_transposed else each.weight for each in linears]
        multiply = _Product.apply if state.requires_grad else _product
        output: Tensor = multiply(state.flatten(0, -2), weights, self.uses_numpy)
        output = output.unflatten(0, state.shape[:-1])
        if self.bias is not None:
            output = output + torch.cat([each.bias.to(state.dtype) for each in linears])
        return output.contiguous() if self.is_contiguous else output


class _Product(torch.autograd.Function):
    """Autograd itself would keep every cast weight."""

    @staticmethod
    def forward(context: Any, state: Tensor, weights: list[Tensor], uses_numpy: bool) -> Tensor:
        context.weights, context.uses_numpy = weights, uses_numpy
        return _product(state, weights, uses_numpy)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        parts = gradients[0].split_with_sizes(list(map(len, context.weights)), dim=1)
        total = parts[0].new_zeros(len(parts[0]), context.weights[0].shape[1])
        for part, weight in zip(parts, context.weights, strict=True):
            total += _product(part, [weight.T], context.uses_numpy)
        return total, None, None


def _product(
    state: Float[Tensor, "row width"], weights: list[Tensor], uses_numpy: bool
) -> Float[Tensor, "row out"]:
    if uses_numpy and state.is_cpu:
        return numpy_products.product(state, weights)
    tiles = _tiles(weights, state)
    sizes = [len(tile) for tile in tiles]
    output = state.new_empty(len(state), sum(sizes))
    if state.is_cpu and state.dtype == torch.float32:  # MKL is a sixth faster by columns
        output = output.view(sum(sizes), len(state)).T
    for tile, part in zip(tiles, output.split_with_sizes(sizes, dim=1), strict=True):
        cast = tile.to(state.dtype)
        if state.is_cpu and len(state) <= _DECODING_ROWS and len(tile) % _DECODING_TILE == 0:
            small = cast.unflatten(0, (-1, _DECODING_TILE)).mT
            products = torch.bmm(state.expand(len(small), -1, -1), small)
            part.unflatten(1, (-1, _DECODING_TILE)).copy_(products.transpose(0, 1))
        else:
            torch.mm(state, cast.T, out=part)
    return output


def _tiles(weights: list[Tensor], state: Tensor) -> list[Tensor]:
    if all(weight.dtype == state.dtype for weight in weights):
        return weights
    values = CAST_VALUES[state.device.type] // (3 if state.is_cpu and len(state) < _FEW_ROWS else 1)
    rows = max(1, values // weights[0].shape[1] // _DECODING_TILE) * _DECODING_TILE
    return [tile for weight in weights for tile in weight.split(rows)]
