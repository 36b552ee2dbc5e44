"""Faster linear layers for the CPU."""

import platform
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 512
_FEW_ROWS, _TILE = 16, 64


class PackedLinear(nn.Module):
    """Float32: oneDNN's products, on weights laid out for them once."""

    def __init__(self, linear: nn.Linear | Conv1D) -> None:
        super().__init__()
        weight = linear.weight.T.contiguous() if isinstance(linear, Conv1D) else linear.weight
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
        self.bias = linear.bias

    @staticmethod
    def is_available() -> bool:
        return bool(torch.backends.mkldnn.is_available()) and platform.machine() == "x86_64"

    def forward(
        self, state: Float[Tensor, "... width"], then: str = "none"
    ) -> Float[Tensor, "... out"]:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            state, self.packed, self.bias, then, [], ""
        )
        return output


class PackedMLP(nn.Module):
    """down(silu(gate) * up), with the activation and the product fused into the kernels."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = map(
            PackedLinear, (mlp.gate_proj, mlp.up_proj, mlp.down_proj)
        )

    def forward(self, state: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        gate, up = self.gate(state, "swish"), self.up
        output: Tensor = self.down(
            torch.ops.mkldnn._linear_pointwise.binary(state, gate, up.packed, up.bias, "mul")
        )
        return output


class TiledLinear(nn.Module):
    """Float64: with a few rows, as in decoding, small tiles of the weights go up to 70% faster."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, state: Float[Tensor, "... width"]) -> Float[Tensor, "... out"]:
        rows, (outputs, width) = state.shape[:-1], self.weight.shape
        if rows.numel() > _FEW_ROWS or outputs % _TILE:
            return functional.linear(state, self.weight, self.bias)
        tiles = self.weight.view(-1, _TILE, width).mT
        products = torch.bmm(state.reshape(1, -1, width).expand(len(tiles), -1, -1), tiles)
        output = products.transpose(0, 1).reshape(*rows, outputs)
        return output if self.bias is None else output + self.bias


def packs(module: nn.Module) -> bool:
    return _is_on_cpu(module, torch.float32) and PackedLinear.is_available()


def faster(module: nn.Module) -> nn.Module:
    """The module itself, unless it is a linear layer that one of these suits."""
    if packs(module):
        return PackedLinear(module)  # type: ignore[arg-type]
    if isinstance(module, nn.Linear) and _is_on_cpu(module, torch.float64):
        return TiledLinear(module)
    return module


def _is_on_cpu(module: nn.Module, dtype: torch.dtype) -> bool:
    is_linear = isinstance(module, nn.Linear | Conv1D)
    return is_linear and all(each.is_cpu and each.dtype == dtype for each in module.parameters())
