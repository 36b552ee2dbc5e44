"""A checkpoint's weights on a device, and one pass over a packed batch."""

import gc
import itertools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models import hardware, sites
from depthprobe.models.architectures import LOGIT_CAP, LOGIT_DIVISOR, Parts
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import attention, fusion, loading
from depthprobe.models.engine.cache import PrefixCache
from depthprobe.models.engine.packing import Batch
from depthprobe.settings import Precision, Site


class Network:
    def __init__(
        self, checkpoint: Checkpoint, precision: Precision, machine: Machine, new_tokens: int = 0
    ) -> None:
        self.model, self.plan = loading.load(
            checkpoint, precision, machine, attention.IMPLEMENTATION, new_tokens
        )
        if not checkpoint.adapter:  # peft's layers stay as they are
            fusion.fuse(self.model, checkpoint.head_dim)
            hardware.release()
        self.parts, self._checkpoint = Parts(self.model), checkpoint
        self.device: torch.device = next(self.parts.embedding.parameters()).device
        body = self.parts.body.children()  # GPT-2 embeds its positions too
        self._embeddings = {self.parts.embedding, *(m for m in body if isinstance(m, nn.Embedding))}
        self._context = checkpoint.context
        self._recorded_rows: list[list[int]] = []
        self._logit_cap: float | None = getattr(checkpoint.config, LOGIT_CAP, None)
        self._logit_divisor: float | None = None
        if LOGIT_DIVISOR in checkpoint.architecture.honours:
            self._logit_divisor = getattr(checkpoint.config, LOGIT_DIVISOR)
        self.batch_tokens, self.cache_tokens = self.plan.batch_tokens, self.plan.cache_tokens

    def shrink(self, longest: int = 0) -> None:
        """After the GPU ran out of memory. The cache keeps room for one longest sequence."""
        least = min(self.cache_tokens, max(longest, self.plan.longest))
        if self.batch_tokens == 1 and self.cache_tokens == least:
            raise DepthprobeError(
                "the GPU runs out of memory on a single sequence. Stop what else is using it, or "
                "lower max_new_tokens. The same command continues from here."
            )
        self.batch_tokens = max(1, self.batch_tokens // 2)
        self.cache_tokens = max(least, self.cache_tokens * 9 // 10)
        gc.collect()
        hardware.release()
        print(f"Out of GPU memory: now {self.batch_tokens} tokens a batch.", file=sys.stderr)

    def new_cache(self) -> PrefixCache:
        return PrefixCache(limit=self.cache_tokens)

    @torch.inference_mode()
    def forward(self, batch: Batch, rows: list[int]) -> Float[Tensor, "row width"]:
        """The final state at the given rows."""
        if max(batch.positions) >= self._context:
            raise self._checkpoint.error(
                f"a sequence is past its context of {self._context} tokens."
            )
        read = sorted({*rows, *itertools.chain(*self._recorded_rows)}) or [0]
        with sdpa_kernel(attention.KERNELS), self._last_mlp_only_at(read):
            output = self.parts.body(
                input_ids=torch.tensor([batch.tokens], device=self.device),
                position_ids=torch.tensor([batch.positions], device=self.device),
                use_cache=False,
                packed=attention.Packed(batch, self.device),
            )
        states: Tensor = output.last_hidden_state[0, rows]
        return states

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """Passes run in float32. A portable model's modules compute in their input's dtype."""
        with ExitStack() as hooks:
            for module in self._embeddings:
                hooks.enter_context(module.register_forward_hook(lambda _m, _i, out: out.float()))
            yield

    @contextmanager
    def _last_mlp_only_at(self, rows: list[int]) -> Iterator[None]:
        """No later token reads what it gives, so the other rows are left at zero."""
        mlp, order = self.parts.site(self.parts.blocks[-1], "mlp"), self._checkpoint.layer_order
        calls_left, shape = order.count(order[-1]), torch.Size()

        def narrow(_mlp: nn.Module, given: tuple[Tensor]) -> Tensor | None:
            nonlocal calls_left, shape
            calls_left, shape = calls_left - 1, given[0].shape
            return None if calls_left else given[0][:, rows]

        def widen(_mlp: nn.Module, _given: tuple[Tensor], output: Tensor) -> Tensor:
            if calls_left:
                return output
            whole = output.new_zeros(shape)
            whole[:, rows] = output
            return whole

        with mlp.register_forward_pre_hook(narrow), mlp.register_forward_hook(widen, prepend=True):
            yield

    @torch.inference_mode()
    def log_probabilities(
        self, states: Float[Tensor, "row width"]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Over the vocabulary, a few rows at a time to bound the memory.

        With them comes each row's normaliser, which turns them back into raw logits.
        """
        for part in states.split(max(1, self.batch_tokens // 4)):
            logits = self._logits(part)
            found = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
            yield found, logits[:, 0] - found[:, 0]

    def _logits(self, states: Float[Tensor, "row width"]) -> Float[Tensor, "row vocabulary"]:
        logits = self.parts.head(states)
        if self._logit_divisor is not None:
            logits = logits / self._logit_divisor
        return attention.soft_capped(logits, self._logit_cap)

    @contextmanager
    def recording(self, site: Site, rows: list[int]) -> Iterator[list[Tensor]]:
        """Collects the site's output at the given rows, one tensor for each layer passed."""
        found: list[Tensor] = []
        index = torch.tensor(rows, device=self.device)

        def record(output: Tensor) -> None:
            found.append(output[0, index.to(output.device)].to(self.device))

        self._recorded_rows.append(rows)
        try:
            with sites.recording(self.model, site, record):
                yield found
        finally:
            self._recorded_rows.pop()
