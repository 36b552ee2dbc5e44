"""Runs `probes` or `variants` again on one layer of the real activations, and compares it."""

from pathlib import Path

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.pathways.controls.comparisons import in_one_table, pair_tables
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pipeline import dvc_calls
from depthprobe.pipeline.jobs import Job
from depthprobe.pipeline.stages.pathways import Variants
from depthprobe.store import layout, records, storage
from depthprobe.store.paths import ARTIFACTS, files_in
from depthprobe.store.records import Records

# These scores depend on every layer, so one layer cannot give them again.
_OF_ALL_LAYERS = ("_retrained", "_deepening")


def has_own_artifacts(job: Job) -> bool:
    """Whether the artifacts that the job read and wrote are here, and are not another run's."""
    needed = [path for path in job.inputs + job.in_cache if path.is_relative_to(ARTIFACTS)]
    return dvc_calls.are_as_locked(job.key.folders.results.name, needed)


def check_one_layer(job: Job, again: Job, machine: Machine) -> int:
    """`again` is the job in a scratch folder. Returns the layer that is best for most samples."""
    probabilities, scores = _fit_of(job)
    layer = int(np.bincount(probabilities["best_layer"]).argmax())
    for source, target in zip(job.inputs, again.inputs, strict=True):
        _copy_one_layer(source, target, layer)
    again.run(machine)
    new_probabilities, new_scores = _fit_of(again)
    for name in CONDITIONS:
        _check_equal(name, layer, probabilities[name][:, layer], new_probabilities[name][:, 0])
    is_read_there = probabilities["best_layer"] == layer
    for name in scores:
        if not name.endswith(_OF_ALL_LAYERS):
            refitted = new_scores[name][is_read_there] if name in new_scores else np.array([])
            _check_equal(name, layer, scores[name][is_read_there], refitted)
    if isinstance(job.stage, Variants):
        _check_estimates(job, probabilities, scores, job.stage.variant.probes.threshold)
    return layer


def _fit_of(job: Job) -> tuple[Records, Records]:
    if isinstance(job.stage, Variants):
        return (
            records.read(job.key[layout.VARIANT_PROBABILITIES]),
            records.read(job.key[layout.VARIANT_SCORES]),
        )
    return records.read(job.key[layout.PROBABILITIES]), records.read(job.key[layout.SCORES])


def _copy_one_layer(source: Path, target: Path, layer: int) -> None:
    """A folder holds shards of activations. Any other file is copied whole."""
    if not source.is_dir():
        storage.copy(source, target)
        return
    for shard in files_in(source):
        if shard.suffix == ".safetensors":
            arrays = storage.read_arrays(shard)
            one_layer = {name: values[:, [layer]] for name, values in arrays.items()}
            storage.write_arrays(target / shard.name, one_layer)


def _check_equal(name: str, layer: int, recorded: np.ndarray, refitted: np.ndarray) -> None:
    if not np.array_equal(recorded, refitted):
        raise DepthprobeError(f"refitted on the real layer {layer}, it gives another `{name}`.")


def _check_estimates(job: Job, probabilities: Records, scores: Records, threshold: float) -> None:
    samples, table = records.read(job.key[layout.SAMPLE_RECORDS]), job.key[layout.VARIANT_ESTIMATES]
    estimates = in_one_table(pair_tables(samples, probabilities, scores, threshold))
    if estimates != storage.read_table(table):
        raise DepthprobeError(f"{table} comes out otherwise.")
