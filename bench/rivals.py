"""The job as a researcher would write it. Nothing here imports depthprobe.

Each rival is handed the tokens and the positions to knock out, which we work out on the clock.
"""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, StaticCache

BATCH = 16
Tokens = list[int]
Row = tuple[Tokens, list[int]]  # tokens, and the positions knocked out


def by_length(items: list[Any], length: Callable[[Any], int], size: int) -> Iterator[list[int]]:
    order = sorted(range(len(items)), key=lambda at: length(items[at]))
    for start in range(0, len(order), size):
        yield order[start : start + size]


class Transformers:
    """Length-sorted padded batches, hooks, and one pass for all layers."""

    batch = BATCH

    def __init__(self, folder: str) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def answers(self, prompts: list[Tokens], stops: Tokens, limit: int) -> list[Tokens]:
        answers: dict[int, Tokens] = {}
        shared = self.share(prompts)
        for batch in by_length(prompts, len, self.batch):
            width = max(len(prompts[at]) for at in batch)
            gapped = [
                p[:shared] + [-1] * (width - len(p)) + p[shared:]
                for p in (prompts[at] for at in batch)
            ]
            ids = torch.tensor(gapped)
            options = {"max_new_tokens": limit, "eos_token_id": stops, "pad_token_id": stops[0]}
            output = self.generate(ids.clamp(0), (ids >= 0).long(), do_sample=False, **options)
            for at, new in zip(batch, output[:, width:].tolist(), strict=True):
                answers[at] = new[
                    : next((n + 1 for n, token in enumerate(new) if token in stops), None)
                ]
        return [answers[at] for at in range(len(prompts))]

    def activations(self, rows: list[Row]) -> np.ndarray:
        results: dict[int, Tensor] = {}
        for batch in by_length(rows, lambda row: len(row[0]), self.batch):
            width = max(len(rows[at][0]) for at in batch)
            ids = torch.tensor([rows[at][0] + [0] * (width - len(rows[at][0])) for at in batch])
            mask = torch.ones_like(ids)
            for line, at in enumerate(batch):
                mask[line, rows[at][1]] = 0
            last = torch.tensor([len(rows[at][0]) - 1 for at in batch])
            results.update(zip(batch, torch.stack(self.read(ids, mask, last), dim=1), strict=True))
        return torch.stack([results[at] for at in range(len(rows))]).numpy()

    def share(self, _prompts: list[Tokens]) -> int:
        return 0

    def generate(self, ids: Tensor, mask: Tensor, **options: Any) -> Tensor:
        return self.model.generate(ids, attention_mask=mask, **options)

    def read(self, ids: Tensor, mask: Tensor, last: Tensor, cache: Any = None) -> list[Tensor]:
        layers, lines = [], torch.arange(len(ids))
        hooks = [
            layer.mlp.register_forward_hook(lambda _m, _i, out: layers.append(out[lines, last]))
            for layer in self.model.model.layers
        ]
        self.model.model(
            ids, attention_mask=mask, past_key_values=cache, use_cache=cache is not None
        )
        for hook in hooks:
            hook.remove()
        return layers


class PrefixCached(Transformers):
    """The same, with the prompts' common prefix computed once."""

    def share(self, prompts: list[Tokens]) -> int:
        self.shared = next(
            at for at, tokens in enumerate(zip(*prompts, strict=False)) if len(set(tokens)) > 1
        )
        self.prefix = self.model.model(torch.tensor([prompts[0][: self.shared]])).past_key_values
        return self.shared

    def cache(self, size: int) -> Any:
        cache = copy.deepcopy(self.prefix)
        cache.batch_repeat_interleave(size)
        return cache

    def generate(self, ids: Tensor, mask: Tensor, **options: Any) -> Tensor:
        return super().generate(ids, mask, past_key_values=self.cache(len(ids)), **options)

    def read(self, ids: Tensor, mask: Tensor, last: Tensor, cache: Any = None) -> list[Tensor]:
        return super().read(ids[:, self.shared :], mask, last - self.shared, self.cache(len(ids)))


class Static(Transformers):
    """A bare decoding loop on a static cache, with none of `generate`'s own work."""

    def decode(self, prompts: list[Tokens], steps: int) -> tuple[list[Tokens], float]:
        """The tokens, and the mean seconds of a step."""
        cache = StaticCache(self.model.config, max_cache_len=len(prompts[0]) + steps)
        ids, tokens, times = torch.tensor(prompts), [], []
        for _ in range(steps):
            ids = self.model(ids, past_key_values=cache, logits_to_keep=1).logits.argmax(-1)
            tokens.append(ids)
            times.append(time.perf_counter())
        return torch.cat(tokens, dim=1).tolist(), float(np.diff(times).mean())


class Nnsight(Transformers):
    def __init__(self, folder: str) -> None:
        import nnsight

        self.model = nnsight.TransformersModel(
            folder, task="text-generation", dispatch=True, dtype=torch.float32
        )

    def generate(self, ids: Tensor, mask: Tensor, **options: Any) -> Tensor:
        with self.model.generate({"input_ids": ids, "attention_mask": mask}, **options) as tracer:
            output = tracer.result.save()
        return output

    def read(self, ids: Tensor, mask: Tensor, last: Tensor, cache: Any = None) -> list[Tensor]:
        layers, lines = [], torch.arange(len(ids))
        positions = torch.arange(ids.shape[1]).expand_as(ids)
        given = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        with self.model.trace(given, use_cache=False) as tracer:
            for layer in self.model.model.layers:
                layers.append(layer.mlp.output[lines, last])
            tracer.stop()  # no logits
        return layers


class TransformerLens(Transformers):
    def __init__(self, folder: str) -> None:
        from transformer_lens.model_bridge import TransformerBridge

        self.model = TransformerBridge.boot_transformers(folder, device="cpu", dtype=torch.float32)

    def generate(self, ids: Tensor, mask: Tensor, **options: Any) -> Tensor:
        return self.model.hf_generate(ids, attention_mask=mask, return_type="tokens", **options)

    def read(self, ids: Tensor, mask: Tensor, last: Tensor, cache: Any = None) -> list[Tensor]:
        layers, lines, count = [], torch.arange(len(ids)), self.model.cfg.n_layers
        hooks = [
            (f"blocks.{k}.mlp.hook_out", lambda out, hook: layers.append(out[lines, last]))
            for k in range(count)
        ]
        positions = torch.arange(ids.shape[1]).expand_as(ids)
        self.model.run_with_hooks(
            ids, attention_mask=mask, position_ids=positions, fwd_hooks=hooks, stop_at_layer=count
        )
        return layers


RIVALS = {
    "transformers": Transformers,
    "prefix_cached": PrefixCached,
    "static_cache": Static,
    "nnsight": Nnsight,
    "transformer_lens": TransformerLens,
}
