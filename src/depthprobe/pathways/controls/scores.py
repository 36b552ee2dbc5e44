"""All that the controls need of the activations, as a record for each sample.

A fold's probes, layer and groups are all fitted without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from depthprobe.common import storage
from depthprobe.common.hashing import digest, keyed_rng
from depthprobe.common.machine import Machine, progress
from depthprobe.common.paths import Piece
from depthprobe.common.rounding import recorded_in
from depthprobe.common.settings import ProbeSettings
from depthprobe.pathways import logistic, shards
from depthprobe.pathways.probes import read_with_probes
from depthprobe.pathways.samples import labels, read_samples

SEEDS = 3


@dataclass(frozen=True)
class Evidence:
    """Activations as [sample, layer, width], and each sample's label and fold key."""

    clean: np.ndarray
    exact: np.ndarray
    correct: np.ndarray
    keys: Sequence[str]


def write_scores(
    piece: Piece,
    machine: Machine,
    settings: ProbeSettings,
    seed: int,
    detection: bool,
    self_awareness: bool,
    shuffled_labels: bool,
) -> None:
    samples, layers = (
        read_samples(piece.samples),
        storage.read_array(piece.probabilities, "best_layer"),
    )
    clean, exact = (shards.read(piece.activations, n, len(samples)) for n in ("clean", "exact"))
    evidence = Evidence(clean, exact, labels(samples), [sample.fold_key for sample in samples])
    fields = challenge_fields(piece, len(samples))
    for condition in storage.read_json(piece.behaviour)["conditions"]:
        edited = read_with_probes(
            piece.probes, shards.read(piece.challenges, condition, len(layers))
        )
        fields[condition] = edited[np.arange(len(layers)), layers].tolist()

    runs, repeats = [], SEEDS if detection else int(self_awareness)
    with (
        recorded_in(piece.close_calls("scores")) as calls,
        logistic.workers(machine.threads),
        progress(f"{piece.name}: scores", repeats) as bar,
    ):
        fit = partial(logistic.fit, c=settings.c, calls=calls)
        for repeat in range(repeats):
            known = None if repeat else layers
            runs.append(trained_scores(evidence, fit, settings, seed + repeat, known))
            bar.update()
        if shuffled_labels:
            fields |= _shuffled(evidence, fit, settings, seed, layers)
    for name in runs[0] if runs else ():
        fields[name] = np.stack([run[name] for run in runs], axis=1).tolist()
    storage.write_records(
        piece.score_records,
        (
            {"id": sample.id, **{name: values[at] for name, values in fields.items()}}
            for at, sample in enumerate(samples)
        ),
    )


def challenge_fields(piece: Piece, samples: int) -> dict[str, list[object]]:
    """What the challenges found for each sample, and a digest for a spot check to compare."""
    fields = storage.read_json(piece.behaviour)
    if "donors" in fields:
        fields = {"donor": fields.pop("donors"), **fields}
    for condition in fields.pop("conditions"):
        activations = shards.read(piece.challenges, condition, samples).astype("<f2")
        fields[f"{condition}_digest"] = [digest(values.tobytes()) for values in activations]
    return fields


def _shuffled(
    evidence: Evidence, fit: logistic.Fit, settings: ProbeSettings, seed: int, layers: np.ndarray
) -> dict[str, list[object]]:
    """A probe of shuffled labels, which should do no better than chance."""
    shuffled = keyed_rng(seed, "shuffled labels").permutation(evidence.correct)
    folds = logistic.assign_folds(evidence.keys, shuffled, settings.folds, seed)
    features = evidence.clean[:, np.bincount(layers).argmax()]
    predicted = logistic.cross_predict(features, shuffled, folds, fit)
    return {"shuffled_label": shuffled.tolist(), "shuffled_probe": predicted.tolist()}


def trained_scores(
    evidence: Evidence,
    fit: logistic.Fit,
    settings: ProbeSettings,
    seed: int,
    layers: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Each sample's score from `probe`, `mixture` and `random_gate`, and the `gate` itself.

    `layers` may give the best layers that the probes stage chose with this seed.
    """
    clean, correct = evidence.clean, evidence.correct
    folds = logistic.assign_folds(evidence.keys, correct, settings.folds, seed)
    if layers is None:
        layers = logistic.best_layers(clean, correct, evidence.keys, folds, fit, seed)
    probe, gate, q_expert, a_expert = np.empty((4, len(correct)))
    for train, held in logistic.splits(folds):
        layer = layers[held][0]
        features, known, scored = clean[train, layer], correct[train], clean[held, layer]
        inner = logistic.assign_folds(
            list(compress(evidence.keys, train)), known, settings.folds, seed
        )
        q_anchored = _groups(
            features, evidence.exact[train, layer], known, inner, fit, settings.threshold
        )
        probe[held] = fit(features, known).predict(scored)
        gate[held] = fit(features, q_anchored).predict(scored)
        for expert, members in [(q_expert, q_anchored), (a_expert, ~q_anchored)]:
            expert[held] = fit(features[members], known[members]).predict(scored)
    coin = np.array([keyed_rng(seed, "gate", key).integers(2) for key in evidence.keys])
    return {
        "probe": probe,
        "mixture": gate * q_expert + (1 - gate) * a_expert,
        "random_gate": coin * q_expert + (1 - coin) * a_expert,
        "gate": gate,
    }


def _groups(
    clean: np.ndarray,
    exact: np.ndarray,
    correct: np.ndarray,
    folds: np.ndarray,
    fit: logistic.Fit,
    threshold: float,
) -> np.ndarray:
    """Which training samples are Q-Anchored, by probes cross-fitted among them alone."""
    flips = np.empty(len(correct), dtype=bool)
    for train, held in logistic.splits(folds):
        probe = fit(clean[train], correct[train])
        before, after = (probe.predict(each[held]) >= threshold for each in (clean, exact))
        flips[held] = before != after
    return flips
