"""The paper's worked example: a real sample of each group."""

import numpy as np

from depthprobe.pathways.delta_p import Probabilities
from depthprobe.reports.tables import FinishedPair
from depthprobe.store import storage


def worked_example(pair: FinishedPair, threshold: float) -> storage.Row | None:
    """Each group's first right answer that the probe called right, or None if one has none."""
    samples, layers = pair.records.samples, pair.records.probabilities["best_layer"]
    best = Probabilities.of(pair.records.probabilities, threshold).at(layers)
    shown, found = samples["correct"] & best.predicted_right, {}
    for group in "QA":
        for at in np.flatnonzero(shown & best.groups()[group])[:1]:
            found[group] = {
                "id": samples["id"][at],
                "layer": int(layers[at]),
                "before": float(best.clean[at]),
                "after": float(best.exact[at]),
                "delta_p": round(float(best.delta_p(best.exact)[at]), 4),
            }
    return found if len(found) == 2 else None
