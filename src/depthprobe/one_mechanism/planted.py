"""Planted worlds, which show what our two tests say when the number of pathways is known.

A world keeps a pair's real clean logits and labels, and replaces the logits after the knockout.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from depthprobe.one_mechanism.model import Knockout
from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.storage import Cells, as_cells

METRICS = ("accuracy_gap", "recentred_gap", "excess_gap", "delta_p_error")
COLUMNS = ("world", *METRICS)
RECORDS = "records"  # in place of a world's name: the real logits, for comparison
DRAWS = 20
# The logit to which the knockout takes a sample that is on the question's pathway.
FALLEN_MEAN, FALLEN_DEVIATION = -1.5, 0.5


@dataclass(frozen=True)
class World:
    name: str
    label: str
    pathways: int
    plant: Callable[[Knockout, np.random.Generator], np.ndarray]


def _one_mechanism(real: Knockout, rng: np.random.Generator) -> np.ndarray:
    line = real.fit()
    return rng.normal(line.at(real.before), line.noise)


def _shuffled(real: Knockout, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(real.after)


def _two_pathways(
    of_right: float, of_wrong: float, real: Knockout, rng: np.random.Generator
) -> np.ndarray:
    """These shares of the right and the wrong answers need the question. The others do not move."""
    size = len(real.clean)
    needs_question = rng.random(size) < np.where(real.correct, of_right, of_wrong)
    return np.where(needs_question, rng.normal(FALLEN_MEAN, FALLEN_DEVIATION, size), real.before)


def _two_noisy_pathways(real: Knockout, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(_two_pathways(0.8, 0.2, real, rng), real.fit().noise)


WORLDS = (
    World("one_mechanism", "One mechanism", 1, _one_mechanism),
    World("shuffled", "Shuffled logits", 1, _shuffled),
    World("two_pathways_80_20", "Two pathways, 80/20", 2, partial(_two_pathways, 0.8, 0.2)),
    World("two_pathways_80_20_noisy", "Two pathways, 80/20, noisy", 2, _two_noisy_pathways),
    World("two_pathways_65_35", "Two pathways, 65/35", 2, partial(_two_pathways, 0.65, 0.35)),
    World("two_pathways_50_50", "Two pathways, 50/50", 2, partial(_two_pathways, 0.5, 0.5)),
)


def world_rows(real: Knockout, best_layers: np.ndarray, pair: str) -> Iterator[Cells]:
    """A row for the real records, and then one for each world, with its means over the draws."""
    yield as_cells({"world": RECORDS, **measure(real, best_layers)})
    for world in WORLDS:
        draws = []
        for draw in range(DRAWS):
            after = world.plant(real, keyed_rng(0, "planted", pair, world.name, draw))
            draws.append(measure(real.with_after(after), best_layers))
        means = {metric: _mean([draw[metric] for draw in draws]) for metric in METRICS}
        yield as_cells({"world": world.name, **means})


def measure(knockout: Knockout, best_layers: np.ndarray) -> dict[str, float]:
    observed, predicted, accuracy = knockout.observed(), knockout.predicted(), knockout.accuracy
    return {
        "accuracy_gap": observed.gap(accuracy),
        "recentred_gap": _recentred(knockout, best_layers).observed().gap(accuracy),
        "excess_gap": observed.gap(accuracy) - predicted.gap(accuracy),
        "delta_p_error": observed.mean_delta_p("Q") - predicted.mean_delta_p("Q"),
    }


def _recentred(knockout: Knockout, best_layers: np.ndarray) -> Knockout:
    """Re-centres with the code that judged the registered prediction."""
    logits = {"clean": knockout.before, "exact": knockout.after, "random": knockout.before}
    probe = ProbeScores(logits | {"best_layer": best_layers}, {}, knockout.threshold)
    return replace(knockout, exact=probe.recentred.exact)


def _mean(values: list[float]) -> float:
    """A draw in which a group is empty has no value, and is left out."""
    known = [value for value in values if not math.isnan(value)]
    return fmean(known) if known else math.nan
