"""The reference: stock transformers, with a dense attention function.

It shares no packing, cache or attention with the fast runner, which is checked against it. It is in
portable precision, and gradients flow through it.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, Cache, DynamicCache
from transformers.masking_utils import eager_mask

from depthprobe.machine import Machine
from depthprobe.models import sites
from depthprobe.models.architectures import Parts
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import loading
from depthprobe.models.engine.attention import refuse_unknown
from depthprobe.models.knockout import Knockout
from depthprobe.models.precision import make_portable
from depthprobe.models.weights import read_weights
from depthprobe.settings import Site

IMPLEMENTATION = "depthprobe_reference"
_NO_KNOCKOUT = Knockout()


@dataclass
class Pass:
    """What a pass is given, and what it leaves: a tensor for each layer."""

    knockout: Knockout
    attention: list[Float[Tensor, "batch head query key"]] = field(default_factory=list)
    activations: list[Float[Tensor, "batch token width"]] = field(default_factory=list)


def dense_attention(
    module: nn.Module,
    query: Float[Tensor, "batch head token head_dim"],
    key: Float[Tensor, "batch kv_head key head_dim"],
    value: Float[Tensor, "batch kv_head key head_dim"],
    attention_mask: Float[Tensor, "batch 1 token key"],
    *,
    scaling: float,
    this_pass: Pass,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Float[Tensor, "batch token head head_dim"], None]:
    """`attention_mask` is transformers' own, with causality and the `sliding_window`."""
    refuse_unknown(others)
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], dim=1) for x in (key, value))
    scores = scaling * query @ key.mT
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    scores = scores + attention_mask
    queries, keys = scores.shape[-2:]
    blocked = torch.zeros(keys, keys, dtype=torch.bool, device=scores.device)
    for position in this_pass.knockout.positions:
        blocked[position + 1 :, position : position + 1] = True
    blocked = blocked[-queries:]  # the earlier rows are a cached prefix's
    if this_pass.knockout.form == "mask":
        weights = scores.masked_fill(blocked, -torch.inf).softmax(-1)
    else:
        weights = scores.softmax(-1).masked_fill(blocked, 0)
    this_pass.attention.append(weights)
    return (weights @ value).transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION, dense_attention)
AttentionMaskInterface.register(IMPLEMENTATION, eager_mask)


class Reference:
    """With no `machine` it is on the CPU, and upcasts its weights as it uses them.

    It then fits wherever the runner does, and shares no layout of the weights with it.
    """

    def __init__(self, checkpoint: Checkpoint, machine: Machine | None = None) -> None:
        if machine:
            self.model, _ = loading.load(checkpoint, "portable", machine, IMPLEMENTATION)
        else:
            self.model = read_weights(checkpoint, "auto", IMPLEMENTATION)
            make_portable(self.model, checkpoint.head_dim)

    def run(
        self,
        sequences: Sequence[tuple[int, ...]],
        site: Site,
        knockout: Knockout = _NO_KNOCKOUT,
        *,
        last: int = 1,
        prefix: Cache | None = None,
    ) -> tuple[Pass, Float[Tensor, "batch last vocabulary"]]:
        """Returns the pass, and the log-probabilities after each of the `last` positions.

        A shorter sequence is padded at its end, which none of its own tokens can attend to. With a
        `prefix`, only the tokens after it are computed. Where gradients are enabled, they can be
        taken with respect to the attention weights.
        """
        start, cache = 0, None
        if prefix is not None:
            start, cache = prefix.get_seq_length(), copy.deepcopy(prefix)
            cache.batch_repeat_interleave(len(sequences))
        longest = max(map(len, sequences))
        padded = [tokens + tokens[-1:] * (longest - len(tokens)) for tokens in sequences]
        embedded = self._embed([tokens[start:] for tokens in padded])
        this_pass = Pass(knockout)
        with sites.recording(self.model, site, this_pass.activations.append):
            output = self.model(
                inputs_embeds=embedded.requires_grad_(torch.is_grad_enabled()),
                cache=cache,
                use_cache=cache is not None,
                logits_to_keep=last,
                this_pass=this_pass,
            )
        return this_pass, output.logits.log_softmax(-1)

    @torch.no_grad()
    def prefill(self, tokens: Sequence[int]) -> Cache:
        """The keys and values of a prefix that many inputs share."""
        cache = DynamicCache()  # with no configuration it keeps every key, in a window or not
        self.model(
            inputs_embeds=self._embed([tokens]),
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
            this_pass=Pass(_NO_KNOCKOUT),
        )
        return cache

    def _embed(self, sequences: Sequence[Sequence[int]]) -> Float[Tensor, "batch token width"]:
        embedding = Parts(self.model).embedding
        device = next(embedding.parameters()).device
        embedded: Tensor = embedding(torch.tensor(sequences, device=device))
        return embedded
