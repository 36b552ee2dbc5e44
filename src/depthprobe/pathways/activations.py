"""Computes and stores the probed token's activations in every layer, under each condition."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.hashing import digest
from depthprobe.common.machine import Machine, progress
from depthprobe.common.paths import Piece
from depthprobe.common.rounding import CloseCalls, float16, recorded_in, root_mean_square
from depthprobe.common.settings import ActivationSettings, ModelSpec, Precision, Site
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tasks import Activations
from depthprobe.pathways import shards
from depthprobe.pathways.interventions import knockouts
from depthprobe.pathways.samples import read_samples
from depthprobe.pathways.shards import DIGEST_COLUMNS, digest_rows


def write_activations(
    piece: Piece,
    machine: Machine,
    model: ModelSpec,
    precision: Precision,
    settings: ActivationSettings,
    seed: int,
) -> None:
    samples = read_samples(piece.samples)
    inputs = [knockouts(sample, settings, seed) for sample in samples]
    label = f"{piece.name}: activations"
    with (
        Runner(model, precision, machine, job=label) as runner,
        recorded_in(piece.close_calls("activations")) as calls,
    ):
        write_shards(runner, piece.activations, inputs, settings.site, label, calls)
    digests = [
        row
        for file, part in shards.split(piece.activations, samples)
        for row in digest_rows(part, {name: storage.read_array(file, name) for name in inputs[0]})
    ]
    storage.write_table(piece.digests, DIGEST_COLUMNS, digests)


def write_shards(
    runner: Runner,
    folder: Path,
    inputs: list[dict[str, Input]],
    site: Site,
    label: str,
    calls: CloseCalls | None = None,
) -> None:
    """`inputs` has each sample's conditions. Memory holds one shard at a time."""
    shards.clear(folder)
    with progress(label, sum(map(len, inputs))) as runner.bar:
        for file, part in shards.split(folder, inputs):
            storage.write_arrays(file, compute(runner, part, site, calls))


def compute(
    runner: Runner, inputs: Sequence[dict[str, Input]], site: Site, calls: CloseCalls | None = None
) -> dict[str, np.ndarray]:
    """For each condition, float16 [sample, layer, width]."""
    names, calls = list(inputs[0]), calls or CloseCalls()
    flat = [each[name] for each in inputs for name in names]
    results = zip(flat, runner.collect(Activations(site), flat), strict=True)
    stored = [to_stored(values, digest(repr(given)), calls) for given, values in results]
    return {name: np.stack(stored[at :: len(names)]) for at, name in enumerate(names)}


def to_stored(values: np.ndarray, key: str, calls: CloseCalls) -> np.ndarray:
    stored = calls.round(values, float16, key, root_mean_square(values))
    if not np.isfinite(stored).all():
        raise DepthprobeError(
            f"an activation of size {np.abs(values).max():.3g} does not fit float16, in which "
            "activations are stored. Choose another activations.site or activations.token."
        )
    return stored
