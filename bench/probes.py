"""Times all the probes of one layer, at a 7B model's width and on one core."""

import json
import time

import numpy as np
from threadpoolctl import threadpool_limits

from depthprobe.pathways.controls.replicates import Replicates
from depthprobe.pathways.controls.scores import Scorer
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.settings import ControlSettings, ProbeSettings
from depthprobe.stats.folds import CrossFit
from depthprobe.stats.probes import fit_probes
from depthprobe.store.rounding import CloseCalls

SAMPLES, WIDTH, FOLDS, SEEDS = 1000, 4096, 5, 5


def world() -> tuple[np.ndarray, np.ndarray]:
    """Activations with a falling spectrum, and labels that they partly tell."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(SAMPLES, 256))
    features = factors / np.sqrt(np.arange(1, 257)) @ rng.normal(size=(256, WIDTH))
    features = (features + rng.normal(size=features.shape)).astype(np.float16)
    return features, factors[:, :8].sum(axis=1) + 2 * rng.normal(size=SAMPLES) > 0


def stages(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """All that `probes` fits in a layer, and in one that is some sample's best."""

    plan = CrossFit.of(labels, np.arange(len(labels)), FOLDS, range(SEEDS), 0)
    # Each knockout mixes in another sample, so that some predictions flip.
    mixed = {name: (features + np.roll(features, n, 0)) / 2 for n, name in enumerate(CONDITIONS)}
    activations = {name: values[:, None] for name, values in mixed.items()}
    settings, calls, times = ProbeSettings(), CloseCalls(), [time.perf_counter()]
    fitted = fit_probes(activations, plan, settings, calls, "probes")
    replicates = Replicates.of(plan, ControlSettings().placebos)
    for best in (np.full_like(fitted.best_layer, -1), fitted.best_layer):
        times.append(time.perf_counter())
        Scorer(activations, replicates, fitted.c, best, settings, True, calls)._read(0)
    probes, other, best_layer = np.diff([*times, time.perf_counter()]).tolist()
    return {"layer_seconds": probes + other, "best_layer_seconds": probes + best_layer}


if __name__ == "__main__":
    with threadpool_limits(1):
        print(json.dumps(stages(*world())))
