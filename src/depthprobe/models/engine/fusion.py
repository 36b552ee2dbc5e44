"""Fewer and larger operations for the fast runner. The reference keeps transformers' modules.

A GPU that decodes spends most of its time waiting for the next operation to be launched.
"""

import gc
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import SiLUActivation

from depthprobe.models.architectures import WINDOW, Parts
from depthprobe.models.casting import CastingLinear
from depthprobe.models.engine import kernels
from depthprobe.models.engine.attention import Packed, refuse_unknown


def fuse(model: Any, head_dim: int) -> None:
    """Rewires a model where it lies, one layer at a time, so that memory never holds two copies."""
    parts = Parts(model)
    row = parts.architecture
    for block in set(parts.blocks):
        if row.has_plain_attention:
            block.self_attn = FusedAttention(block.self_attn, head_dim, WINDOW in row.honours)
        mlp: Any = parts.site(block, "mlp")
        if hasattr(mlp, "gate_proj") and isinstance(mlp.act_fn, SiLUActivation | nn.SiLU):
            fused = kernels.PackedMLP if kernels.packs(mlp.gate_proj) else FusedMLP
            block.set_submodule(row.mlp, fused(mlp))
        for parent in list(block.modules()):
            for name, child in parent.named_children():
                is_norm = type(child).__name__.endswith("RMSNorm") and not row.norm_offset
                setattr(parent, name, _fused_norm(child) if is_norm else kernels.faster(child))
        if hasattr(block, "_hf_hook"):  # on several GPUs, hooks hold the replaced layers in cycles
            gc.collect()
    model.set_submodule(row.head, kernels.faster(parts.head))


class FusedAttention(nn.Module):
    """Llama's attention, with one product for queries, keys and values, and one rotation."""

    def __init__(self, stock: Any, head_dim: int, has_window: bool) -> None:
        super().__init__()
        self.qkv_proj, self.o_proj = _joined(stock.q_proj, stock.k_proj, stock.v_proj), stock.o_proj
        config = stock.config
        self._heads, self._kv_heads = config.num_attention_heads, config.num_key_value_heads
        self._head_dim, self._scaling = head_dim, stock.scaling
        # In Qwen and Ministral each layer has its own window. Mistral has one for the model.
        self._window = getattr(stock, WINDOW, getattr(config, WINDOW)) if has_window else None

    def forward(
        self,
        hidden_states: Float[Tensor, "1 token width"],
        position_embeddings: tuple[Tensor, Tensor],
        packed: Packed,
        **others: Any,
    ) -> tuple[Float[Tensor, "1 token width"], None]:
        refuse_unknown(others)
        tokens, half = hidden_states.shape[1], self._head_dim // 2
        if (device := hidden_states.device) not in packed.rotations:
            cos, sin = position_embeddings
            packed.rotations[device] = cos, torch.cat([-sin[..., :half], sin[..., half:]], dim=-1)
        cos, signed_sin = packed.rotations[device]
        heads = self.qkv_proj(hidden_states).view(1, tokens, -1, self._head_dim).transpose(1, 2)
        rotated = heads.narrow(1, 0, self._heads + self._kv_heads)
        swapped = rotated.roll(half, dims=-1)
        rotated.mul_(cos).addcmul_(swapped, signed_sin)
        query, keys_values = heads.split_with_sizes([self._heads, 2 * self._kv_heads], dim=1)
        mixed = packed.attend(query, keys_values, self._scaling, self._window)
        return self.o_proj(mixed.flatten(2)), None


class FusedMLP(nn.Module):
    """down(silu(gate) * up), with one product for gate and up."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.gate_up_proj, self.down_proj = _joined(stock.gate_proj, stock.up_proj), stock.down_proj
        if isinstance(self.gate_up_proj, CastingLinear):
            self.gate_up_proj.is_contiguous = False

    def forward(self, state: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        gate, up = self.gate_up_proj(state).chunk(2, dim=-1)
        output: Tensor = self.down_proj(functional.silu(gate, inplace=True).mul_(up))
        return output


def _joined(*linears: Any) -> nn.Module:
    """One layer that gives these layers' outputs side by side."""
    if isinstance(linears[0], CastingLinear):
        return CastingLinear(*linears)
    weight, has_bias = torch.cat([each.weight for each in linears]), linears[0].bias is not None
    joined = nn.Linear(weight.shape[1], len(weight), has_bias, device="meta")
    joined.weight = nn.Parameter(weight, requires_grad=False)
    if has_bias:
        joined.bias = nn.Parameter(torch.cat([each.bias for each in linears]), requires_grad=False)
    return joined


def _fused_norm(stock: Any) -> nn.Module:
    norm = nn.RMSNorm(stock.weight.shape, stock.variance_epsilon, device="meta")
    norm.weight = stock.weight
    return norm
