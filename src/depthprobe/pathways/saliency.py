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
from depthprobe.models.engine import memory
from depthprobe.models.reference import Reference
from depthprobe.pathways.flows import FLOWS
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.samples import Sample, draw
from depthprobe.settings import ActivationSettings, Site
from depthprobe.stats import logistic
from depthprobe.store import storage
from depthprobe.store.records import Records
from depthprobe.store.rounding import CloseCalls


@dataclass(frozen=True)
class OwnProbe:
    """The mean of the probes that held a sample out, one for each seed."""

    layer: int
    weights: np.ndarray  # of the raw activations
    error: float  # |label - probability|, which is the size of ∂L/∂logit


@dataclass(frozen=True)
class ProbedSample:
    """A sample, its tokens up to the one that the probe reads, and that probe."""

    sample: Sample
    tokens: tuple[int, ...]
    probe: OwnProbe


def saliency_rows(
    checkpoint: Checkpoint,
    machine: Machine,
    samples: list[Sample],
    probes: dict[int, OwnProbe],
    probed: ActivationSettings,
    calls: CloseCalls,
) -> list[storage.Row]:
    """Returns a row for each sample that has one of the `probes`."""
    reference, shared = Reference(checkpoint, machine), _shared_prefix(samples)
    prefix = reference.prefill(shared) if shared else None
    chosen = [
        ProbedSample(samples[at], probed_tokens(samples[at], probed), probe)
        for at, probe in probes.items()
    ]
    device = next(reference.model.parameters()).device
    found: dict[str, dict[str, float]] = {}
    with progress(f"{checkpoint.spec.name}: saliency", len(chosen)) as bar:
        for batch in _batches(chosen, len(shared), memory.gradient_budget(checkpoint, device)):
            ids = [each.sample.id for each in batch]
            found.update(zip(ids, flows(reference, batch, probed.site, prefix), strict=True))
            bar.update(len(batch))
    del reference, prefix
    gc.collect()  # on several GPUs, accelerate's hooks hold the model in a cycle
    hardware.release()
    return [_row(each.sample, each.probe, found[each.sample.id], calls) for each in chosen]


def _batches(
    chosen: list[ProbedSample], prefix_length: int, max_tokens: int
) -> Iterator[list[ProbedSample]]:
    """Padding counts toward `max_tokens`. A sample that is longer gets a batch to itself."""
    batch: list[ProbedSample] = []
    # A batch costs as much as its deepest probe and its longest sample, so like goes with like.
    for new in sorted(chosen, key=lambda each: (each.probe.layer, len(each.tokens))):
        longest = max(len(each.tokens) for each in [*batch, new])
        if batch and memory.gradient_cost(longest, prefix_length) * (len(batch) + 1) > max_tokens:
            yield batch
            batch = []
        batch.append(new)
    if batch:
        yield batch


def flows(
    reference: Reference, batch: list[ProbedSample], site: Site, prefix: Cache | None = None
) -> list[dict[str, float]]:
    """Returns each sample's flows. No sample's loss depends on another, so one pass serves all."""
    start = prefix.get_seq_length() if prefix else 0
    with torch.enable_grad():
        found, _ = reference.run([each.tokens for each in batch], site, prefix=prefix)
        losses = []
        for row, each in enumerate(batch):
            activation = found.activations[each.probe.layer][row, len(each.tokens) - start - 1]
            logit = activation @ torch.from_numpy(each.probe.weights).to(activation)
            losses.append(each.probe.error * logit)
        attention = found.attention[: max(each.probe.layer for each in batch) + 1]
        gradients = torch.autograd.grad(losses, attention)
    by_layer = [
        (weights.detach() * gradient).abs().mean(dim=1).cpu().numpy()
        for weights, gradient in zip(attention, gradients, strict=True)
    ]
    measured = []
    for each, scores in zip(batch, np.stack(by_layer, axis=1), strict=True):
        unpadded = scores[: each.probe.layer + 1, : len(each.tokens) - start, : len(each.tokens)]
        measured.append(_flows_of(each.sample, unpadded.mean(axis=0)))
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
