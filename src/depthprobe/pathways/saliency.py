"""Saliency: how much the probe's loss depends on the attention to the exact question tokens.

An attention weight A scores |A · ∂L/∂A|, where L is the log-loss of the sample's own probe at its
best layer. A *flow* is the mean score over the heads, the layers up to that one, and its pairs of
query and key.
"""

import gc
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from transformers import Cache

from depthprobe.machine import Machine, progress
from depthprobe.models import hardware
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.reference import Reference
from depthprobe.pathways.flows import FLOWS
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.samples import Sample, draw
from depthprobe.settings import ActivationSettings
from depthprobe.stats import logistic
from depthprobe.store import storage
from depthprobe.store.records import Records
from depthprobe.store.rounding import CloseCalls

_BATCH_TOKENS = 384  # enough that reading the weights costs little beside the products
# About how many hidden states a layer keeps for the gradients: of a token, and of a prefix's token.
_KEPT_STATES, _CACHED_STATES = 40, 4


@dataclass(frozen=True)
class OwnProbe:
    """The mean of the probes that held a sample out, one for each seed."""

    layer: int
    weights: np.ndarray  # of the raw activations
    error: float  # |label - probability|, which is the size of ∂L/∂logit


def saliency_rows(
    checkpoint: Checkpoint,
    machine: Machine,
    samples: list[Sample],
    probes: dict[int, OwnProbe],
    probed: ActivationSettings,
    calls: CloseCalls,
) -> list[storage.Row]:
    """A row for each sample that has one of the `probes`."""
    reference, shared = Reference(checkpoint, machine), _shared_prefix(samples)
    prefix = reference.prefill(shared) if shared else None
    lengths = {at: _cost_in_tokens(probed_tokens(samples[at], probed), shared) for at in probes}
    # A batch costs as much as its deepest probe and its longest sample, so like goes with like.
    order = sorted(probes, key=lambda at: (probes[at].layer, lengths[at]))
    found: dict[int, dict[str, float]] = {}
    with progress(f"{checkpoint.spec.name}: saliency", len(probes)) as bar:
        for batch in _batches(order, lengths, _batch_tokens(checkpoint, reference)):
            own = [samples[at] for at in batch], [probes[at] for at in batch]
            found.update(zip(batch, flows(reference, *own, probed, prefix), strict=True))
            bar.update(len(batch))
    del reference, prefix
    gc.collect()  # on several GPUs, accelerate's hooks hold the model in a cycle
    hardware.release()
    return [_row(samples[at], probe, found[at], calls) for at, probe in probes.items()]


def _cost_in_tokens(tokens: tuple[int, ...], shared: tuple[int, ...]) -> int:
    """Each sample also gets a copy of the prefix's keys and values, which is far smaller."""
    return len(tokens) - len(shared) + len(shared) * _CACHED_STATES // _KEPT_STATES


def _batch_tokens(checkpoint: Checkpoint, reference: Reference) -> int:
    """Returns the tokens that a batch may have. The gradients need every layer's values."""
    device, config = next(reference.model.parameters()).device, checkpoint.config
    if device.type != "cpu":  # the weights may leave a card little room
        return 1
    token_bytes = _KEPT_STATES * config.num_hidden_layers * config.hidden_size * 8
    return min(_BATCH_TOKENS, hardware.free_bytes(device)[0] // 4 // int(token_bytes))


def _batches(order: list[int], lengths: dict[int, int], max_tokens: int) -> Iterator[list[int]]:
    """Padding counts toward `max_tokens`. A sample that is longer gets a batch to itself."""
    batch: list[int] = []
    for at in order:
        longest = max(lengths[each] for each in [*batch, at])
        if batch and longest * (len(batch) + 1) > max_tokens:
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch


def flows(
    reference: Reference,
    samples: list[Sample],
    probes: list[OwnProbe],
    probed: ActivationSettings,
    prefix: Cache | None = None,
) -> list[dict[str, float]]:
    """Returns each sample's flows. No sample's loss depends on another, so one pass serves all."""
    sequences = [probed_tokens(sample, probed) for sample in samples]
    start = prefix.get_seq_length() if prefix else 0
    with torch.enable_grad():
        found, losses = reference.run_batch(sequences, probed.site, prefix), []
        for row, (tokens, probe) in enumerate(zip(sequences, probes, strict=True)):
            activation = found.activations[probe.layer][row, len(tokens) - start - 1]
            logit = activation @ torch.from_numpy(probe.weights).to(activation)
            losses.append(probe.error * logit)
        attention = found.attention[: max(probe.layer for probe in probes) + 1]
        gradients = torch.autograd.grad(losses, attention)
    by_layer = [
        (weights.detach() * gradient).abs().mean(dim=1).cpu().numpy()
        for weights, gradient in zip(attention, gradients, strict=True)
    ]
    measured = []
    for sample, tokens, probe, scores in zip(
        samples, sequences, probes, np.stack(by_layer, axis=1), strict=True
    ):
        unpadded = scores[: probe.layer + 1, : len(tokens) - start, : len(tokens)]
        measured.append(_flows_of(sample, unpadded.mean(axis=0)))
    return measured


def _flows_of(sample: Sample, pooled: np.ndarray) -> dict[str, float]:
    """`pooled` is [query, key]. A flow with no pair before the probed token is left out."""
    keys = np.arange(pooled.shape[1])
    queries = keys[-len(pooled) :, None]
    later = np.isin(keys, sample.exact_tokens) & (queries > keys)
    in_answer = (queries >= sample.answer_start) & (queries <= sample.last_exact_answer_token)
    pairs = {"to_answer": later & in_answer, "to_later": later}
    return {name: float(pooled[own].mean()) for name, own in pairs.items() if own.any()}


def own_probes(
    clean: np.ndarray,
    correct: np.ndarray,
    c: np.ndarray,
    folds: np.ndarray,
    probabilities: Records,
    size: int,
) -> dict[int, OwnProbe]:
    """Of a balanced `size` samples, fitted again from the probes' penalties and folds."""
    best, probability = probabilities["best_layer"], probabilities["clean"]
    count = c.shape[1] // len(folds)
    train = (folds[:, None] != np.arange(count)[:, None]).reshape(-1, len(correct))

    @cache
    def weights(at: int) -> np.ndarray:
        layer = logistic.Layer(clean[:, at])
        return layer.weights(layer.fit(correct, train, c[at])).reshape(len(folds), count, -1)

    return {
        at: OwnProbe(
            int(best[at]),
            weights(best[at])[np.arange(len(folds)), folds[:, at]].mean(axis=0),
            abs(float(correct[at]) - float(probability[at, best[at]])),
        )
        for at in draw(correct.tolist(), size)
    }


def _shared_prefix(samples: list[Sample]) -> tuple[int, ...]:
    """No attention weight before the question is in a flow."""
    openings = [sample.tokens[: sample.question_tokens[0]] for sample in samples]
    return tuple(os.path.commonprefix(openings))  # noqa: RUF071


def _row(
    sample: Sample, probe: OwnProbe, found: dict[str, float], calls: CloseCalls
) -> storage.Row:
    """Flows span many powers of ten, so it is their logarithms that are rounded."""
    cells = dict.fromkeys(FLOWS, "")
    for name, value in found.items():
        key = f"{sample.id} {name}"
        kept = 10 ** logistic.rounded(np.log10([value]), key, calls).item() if value else 0.0
        cells[name] = f"{kept:.3e}"
    described = {"id": sample.id, "correct": int(sample.correct), "layer": probe.layer}
    return {**described, "error": f"{probe.error:.6f}", **cells}
