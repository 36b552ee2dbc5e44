"""The one attention function: causality, window, soft cap, knockout, shared prefix and cache."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend
from transformers import AttentionInterface

from depthprobe.errors import DepthprobeError
from depthprobe.models.engine.packing import Batch, Block

IMPLEMENTATION = "depthprobe"
# Small blocks stay in a processor's cache; a GPU wants few, large ones.
BLOCK_AREA = {"cpu": 2**13, "cuda": 2**20}
# Not cuDNN's, which builds a plan for each new length.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_MANY_KEYS = 256
# transformers passes these along, and they have done their work before attention.
_SPENT_OPTIONS = {"position_ids", "use_cache"}


@dataclass(frozen=True)
class Keys:
    """What a block's queries attend to, on one device."""

    slots: Int[Tensor, " key"]
    start: int | None  # if the slots are consecutive
    hidden: Float[Tensor, "query key"] | None  # minus infinity or 0, to add to the scores
    zeroed: Bool[Tensor, "query key"] | None

    @classmethod
    def of(cls, block: Block, window: int | None, like: Tensor) -> "Keys":
        def placed(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(like.device)

        first, last = block.slots[[0, -1]].tolist()
        hidden = (block.distance < 0) | (block.distance >= (window or np.inf))
        return cls(
            placed(block.slots),
            first if last - first + 1 == len(block.slots) else None,
            like.new_zeros(hidden.shape).masked_fill_(placed(hidden), -torch.inf)
            if hidden.any()
            else None,
            placed(block.zeroed) if block.zeroed.any() else None,
        )

    def read(self, stored: Tensor) -> tuple[Tensor, ...]:
        """The keys and the values. Consecutive slots are read where they lie."""
        if self.start is None:
            return stored.index_select(2, self.slots).chunk(2, dim=1)
        return stored.narrow(2, self.start, len(self.slots)).chunk(2, dim=1)


class Packed:
    """One pass's layout, which all its layers share. Not a dict, which accelerate would copy."""

    def __init__(self, batch: Batch, device: torch.device) -> None:
        self._batch, self._blocks = batch, batch.blocks(BLOCK_AREA[device.type])
        self._placed: dict[object, tuple[Tensor, list[Keys]]] = {}
        # Counted by call, not by layer: a looped model calls a layer once a step.
        self._layer_passes = itertools.count()
        self.rotations: dict[torch.device, tuple[Tensor, Tensor]] = {}  # for `fusion`

    def attend(
        self,
        query: Float[Tensor, "1 head token head_dim"],
        keys_values: Float[Tensor, "1 key_then_value_head token head_dim"],
        scaling: float,
        window: int | None = None,
        cap: float | None = None,
    ) -> Float[Tensor, "1 token head head_dim"]:
        if (where := (query.device, window)) not in self._placed:
            slots = torch.tensor(self._batch.slots, device=query.device)
            self._placed[where] = slots, [Keys.of(each, window, query) for each in self._blocks]
        slots, keys = self._placed[where]
        stored = self._batch.cache.store(next(self._layer_passes), slots, keys_values)
        if len(keys) == 1:
            return attend(query, stored, keys[0], scaling, cap).transpose(1, 2)
        queries = query.split_with_sizes([block.size for block in self._blocks], dim=2)
        outputs = [attend(q, stored, k, scaling, cap) for q, k in zip(queries, keys, strict=True)]
        return torch.cat(outputs, dim=2).transpose(1, 2)


def attend(
    query: Float[Tensor, "1 head query head_dim"],
    stored: Float[Tensor, "1 key_then_value_head slot head_dim"],
    seen: Keys,
    scaling: float,
    cap: float | None,
) -> Float[Tensor, "1 head query head_dim"]:
    (_, heads, queries, head_dim), (keys, values) = query.shape, seen.read(stored)
    # A CPU's fused kernel reads a long cache at under half the memory's speed.
    streams = query.is_cpu and queries == 1 and len(seen.slots) >= _MANY_KEYS
    if cap is None and seen.zeroed is None and not streams:
        return functional.scaled_dot_product_attention(
            query, keys, values, seen.hidden, scale=scaling, enable_gqa=heads != keys.shape[1]
        )
    grouped = (query * scaling).reshape(1, keys.shape[1], -1, head_dim)
    products = (keys @ grouped.mT).mT if streams else grouped @ keys.mT
    scores = soft_capped(products.reshape(heads, queries, -1), cap)
    if seen.hidden is not None:
        scores += seen.hidden
    weights = scores.softmax(-1, dtype=torch.promote_types(query.dtype, torch.float32))
    if seen.zeroed is not None:
        weights.masked_fill_(seen.zeroed, 0)
    weights = weights.to(query.dtype)
    if streams:
        return _weighted_values(weights[:, 0], stored, seen.slots).view(query.shape)
    return (weights.view(*grouped.shape[:-1], -1) @ values).view(query.shape)


def _weighted_values(
    weights: Float[Tensor, "head key"],
    stored: Float[Tensor, "1 key_then_value_head slot head_dim"],
    slots: Int[Tensor, " key"],
) -> Float[Tensor, "head head_dim"]:
    """One query's product with the values, as a weighted sum of the cache's rows."""
    heads, kv_heads = len(weights), stored.shape[1] // 2
    value_heads = kv_heads + torch.arange(heads) // (heads // kv_heads)
    rows = value_heads[:, None] * stored.shape[2] + slots
    table = stored.view(-1, stored.shape[-1])
    return functional.embedding_bag(rows, table, mode="sum", per_sample_weights=weights)


def soft_capped(scores: Tensor, cap: float | None) -> Tensor:
    return scores if cap is None else (scores / cap).tanh() * cap


def refuse_unknown(options: dict[str, Any]) -> None:
    """An option that is set and not applied would give wrong values with no sign of it."""
    for name, value in options.items():
        is_off = value is None or (name == "dropout" and not value)
        if not is_off and name not in _SPENT_OPTIONS:
            raise DepthprobeError(f"this model's attention uses '{name}', which is not supported.")


def packed_attention(
    module: nn.Module,
    query: Float[Tensor, "1 head token head_dim"],
    key: Float[Tensor, "1 kv_head token head_dim"],
    value: Float[Tensor, "1 kv_head token head_dim"],
    attention_mask: Tensor | None,
    *,
    scaling: float,
    packed: Packed,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Float[Tensor, "1 token head head_dim"], None]:
    """As transformers' attention modules call it."""
    refuse_unknown(others | {"attention_mask": attention_mask})
    keys_values = torch.cat([key, value], dim=1)
    return packed.attend(query, keys_values, scaling, sliding_window, softcap), None


AttentionInterface.register(IMPLEMENTATION, packed_attention)
