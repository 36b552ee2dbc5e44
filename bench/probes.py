"""Times one layer's probes on one core: python -m bench.probes RACE FOLDER SAMPLES"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

WIDTH, FOLDS, SEEDS, C = 4096, 5, 5, 1.0


def world(samples: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Activations with a falling spectrum, labels that they partly tell, and the training masks."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(samples, 256))
    features = factors / np.sqrt(np.arange(1, 257)) @ rng.normal(size=(256, WIDTH))
    features = (features + rng.normal(size=features.shape)).astype(np.float16)
    labels = factors[:, :8].sum(axis=1) + 2 * rng.normal(size=samples) > 0
    dealt = [rng.permutation(samples) % FOLDS for _ in range(SEEDS)]
    return features, labels, np.array([each != fold for each in dealt for fold in range(FOLDS)])


def ours(features: np.ndarray, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    from depthprobe.stats.logistic import Layer

    layer = Layer(features)
    return layer.logits(layer.fit(labels, train, C))


def release(features: np.ndarray, labels: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Its solver, on features standardised as ours are, so that the fits are the same."""
    from depthprobe.pathways.probes import _solve

    wide = features.astype(np.float64)
    standard = (wide - wide.mean(axis=0)) / wide.std(axis=0)
    fits = [_solve(standard[own], labels[own], C) for own in train]
    return np.array([standard @ weights + bias for weights, bias in fits])


def stages(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """All that `probes` fits in a layer, and in one that is some sample's best."""
    from depthprobe.pathways.controls.replicates import Replicates
    from depthprobe.pathways.controls.scores import Scorer
    from depthprobe.pathways.interventions import CONDITIONS
    from depthprobe.settings import ControlSettings, ProbeSettings
    from depthprobe.stats.folds import CrossFit
    from depthprobe.stats.probes import fit_probes
    from depthprobe.store.rounding import CloseCalls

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


def timed(name: str, folder: Path, samples: int) -> dict[str, float]:
    if name == "stages":
        return stages(*world(samples)[:2])
    for size in (100, samples):  # the first is a check, and imports
        given, started = world(size), time.perf_counter()
        logits = {"ours": ours, "release": release}[name](*given)
        seconds = time.perf_counter() - started
        if not (file := folder / f"logits-{size}.npy").exists():
            np.save(file, logits)
        if not np.abs(logits - np.load(file)).max() < 1e-4:
            sys.exit(f"error: {name}'s logits differ from ours.")
    return {"seconds": seconds, "peak_memory": peak_memory()}


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


if __name__ == "__main__":
    with threadpool_limits(1):
        print(json.dumps(timed(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))))
