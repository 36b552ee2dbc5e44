"""Fits a probe for each fold and layer, and reads every sample with probes that never saw it."""

from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np

from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.machine import Machine, progress
from depthprobe.common.paths import Piece
from depthprobe.common.rounding import recorded_in
from depthprobe.common.settings import ProbeSettings
from depthprobe.pathways import logistic, shards
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pathways.logistic import Probe
from depthprobe.pathways.samples import labels, read_samples

_PARTS = [part.name for part in fields(Probe)]


def write_probes(piece: Piece, machine: Machine, settings: ProbeSettings, seed: int) -> None:
    samples = read_samples(piece.samples)
    correct, keys = labels(samples), [sample.fold_key for sample in samples]
    clean = shards.read(piece.activations, "clean", len(samples))
    folds = logistic.assign_folds(keys, correct, settings.folds, seed)
    _check_folds(piece, folds, correct, settings.folds)
    fitted = []
    with (
        recorded_in(piece.close_calls("probes")) as calls,
        logistic.workers(machine.threads),
        progress(f"{piece.name}: probes", settings.folds + 1) as bar,
    ):
        fit = partial(logistic.fit, c=settings.c, calls=calls)
        for train, _ in logistic.splits(folds):
            fitted.append(logistic.by_layer(fit, clean[train], correct[train]))
            bar.update()
        best = logistic.best_layers(clean, correct, keys, folds, fit, seed)
        bar.update()
    stacked = {
        part: np.array([[getattr(probe, part) for probe in fold] for fold in fitted])
        for part in _PARTS
    }
    storage.write_arrays(piece.probes, {**stacked, "folds": folds})
    probabilities = {
        condition: read_with_probes(
            piece.probes, shards.read(piece.activations, condition, len(folds))
        )
        for condition in CONDITIONS
    }
    storage.write_arrays(
        piece.probabilities,
        {**probabilities, "best_layer": best, "threshold": np.array(settings.threshold)},
    )


def read_with_probes(path: Path, activations: np.ndarray) -> np.ndarray:
    """The probability of "right" as [sample, layer], from the stored probes of its fold."""
    parts = [storage.read_array(path, part) for part in _PARTS]
    probabilities = np.empty(activations.shape[:2])
    for fold, (_, held) in enumerate(logistic.splits(storage.read_array(path, "folds"))):
        for layer in range(activations.shape[1]):
            probe = Probe(*(part[fold, layer] for part in parts))
            probabilities[held, layer] = probe.predict(activations[held, layer])
    return probabilities


def _check_folds(piece: Piece, folds: np.ndarray, correct: np.ndarray, wanted: int) -> None:
    classes = [len(set(correct[train])) for train, _ in logistic.splits(folds)]
    if len(classes) < wanted or min(classes) < 2:
        raise DepthprobeError(
            f"{piece.name}: the samples have too few different subjects for {wanted} folds that "
            "each train on right and wrong answers. Lower probes.folds, or add subjects."
        )
