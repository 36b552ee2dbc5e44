"""Passes answers through the model for the two things that a score is made of.

They are the activation that the probe reads, and the least log-probability of the answer's tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import ReadInLayer
from depthprobe.models.knockout import Answered, Input, Probed
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways.activations import to_stored
from depthprobe.pathways.bare_answers import FULL_STOPS
from depthprobe.pathways.interventions import knockouts, probed_tokens
from depthprobe.pathways.samples import Sample
from depthprobe.settings import ActivationSettings
from depthprobe.store.rounding import CloseCalls


@dataclass(frozen=True)
class Features:
    activations: dict[str, np.ndarray]  # [answer, width] for each condition
    min_log_probabilities: np.ndarray
    words_read: list[str]


def inputs_of(
    tokenizer: Tokenizer, sample: Sample, settings: ActivationSettings, conditions: Sequence[str]
) -> list[Input]:
    """Returns an input for the answer's log-probabilities, and then one for each condition."""
    tokens = sample.tokens
    # A final full stop is no part of the answer, so "Paris." scores as "Paris" does.
    if len(tokens) > sample.answer_start + 1 and tokenizer.decode(tokens[-1:]) in FULL_STOPS:
        tokens = tokens[:-1]
    shown = knockouts(sample, settings, seed=0)
    probed = [Probed(shown[c].tokens, shown[c].knockout, settings.site) for c in conditions]
    return [Answered(tokens, start=sample.answer_start), *probed]


def read_features(
    runner: Runner,
    samples: Sequence[Sample],
    settings: ActivationSettings,
    layer: int,
    conditions: Sequence[str],
    calls: CloseCalls,
) -> Features:
    inputs = []
    for sample in samples:
        inputs += inputs_of(runner.tokenizer, sample, settings, conditions)
    results = iter(runner.collect(ReadInLayer(layer), inputs))
    least, activations = [], {condition: list[np.ndarray]() for condition in conditions}
    for sample in samples:
        log_probabilities = np.array(Completion.of(next(results)).log_probabilities)
        least.append(calls.log_probabilities(log_probabilities, sample.id).min())
        for condition in conditions:
            activations[condition].append(
                to_stored(next(results), f"{sample.id} {condition}", calls)
            )
    return Features(
        activations={condition: np.stack(own) for condition, own in activations.items()},
        min_log_probabilities=np.array(least),
        words_read=[_word_read(runner.tokenizer, sample, settings) for sample in samples],
    )


def _word_read(tokenizer: Tokenizer, sample: Sample, settings: ActivationSettings) -> str:
    """Returns the word that ends in the probed token. It is empty if that is before the answer."""
    words = tokenizer.decode(probed_tokens(sample, settings)[sample.answer_start :]).split()
    return words[-1] if words else ""
