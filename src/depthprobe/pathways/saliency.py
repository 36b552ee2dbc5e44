"""Saliency: how much the probe's loss depends on the attention to the exact question tokens.

An attention weight A scores |A · ∂L/∂A|, where L is the log-loss of the sample's own probe at its
best layer. A *flow* is the mean score over the heads, the layers up to that one, and its pairs of
query and key.
"""

import gc
import os
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from transformers import Cache

from depthprobe.machine import Machine, progress
from depthprobe.models import hardware
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.knockout import Input
from depthprobe.models.reference import Reference
from depthprobe.pathways.flows import FLOWS
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.samples import Sample, draw
from depthprobe.settings import ActivationSettings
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


def saliency_rows(
    checkpoint: Checkpoint,
    machine: Machine,
    samples: list[Sample],
    probes: dict[int, OwnProbe],
    probed: ActivationSettings,
    calls: CloseCalls,
) -> list[storage.Row]:
    """A row for each sample that has one of the `probes`."""
    reference, rows = Reference(checkpoint, machine), []
    prefix = reference.prefill(shared) if (shared := _shared_prefix(samples)) else None
    with progress(f"{checkpoint.spec.name}: saliency", len(probes)) as bar:
        for at, probe in probes.items():
            found = flows(reference, samples[at], probed, probe, prefix)
            rows.append(_row(samples[at], probe, found, calls))
            bar.update()
    del reference, prefix
    gc.collect()  # on several GPUs, accelerate's hooks hold the model in a cycle
    hardware.release()
    return rows


def flows(
    reference: Reference,
    sample: Sample,
    probed: ActivationSettings,
    probe: OwnProbe,
    prefix: Cache | None = None,
) -> dict[str, float]:
    """A flow with no pair before the probed token is left out."""
    tokens = probed_tokens(sample, probed)
    with torch.enable_grad():
        found, _ = reference.run(Input(tokens), probed.site, prefix=prefix)
        activation, attention = (
            found.activations[probe.layer][-1],
            found.attention[: probe.layer + 1],
        )
        loss = probe.error * (activation @ torch.from_numpy(probe.weights).to(activation))
        gradients = torch.autograd.grad(loss, attention)
    scores = [
        (a.detach() * g).abs()[0].mean(0).cpu() for a, g in zip(attention, gradients, strict=True)
    ]
    pooled = torch.stack(scores).mean(0).numpy()  # [query, key]
    queries, keys = np.arange(len(tokens))[-len(pooled) :, None], np.arange(len(tokens))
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
