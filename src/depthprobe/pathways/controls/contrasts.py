"""The controls that compare: one knockout with another, late layers with early, and Q with A."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from depthprobe.pathways.controls.readings import Reading
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate

_CONFIDENCE_BINS = 3


class Key(NamedTuple):
    """Names a row of controls.csv."""

    metric: str
    group: str = "all"
    within: str = "all"


Rows = Iterator[tuple[Key, Estimate]]


def contrasts(reading: Reading) -> Rows:
    yield from _knockouts(reading)
    best = reading.best
    for metric, values in _outcomes(reading).items():
        known = ~np.isnan(values)
        for within, given in {"all": known, **best.predictions()}.items():
            yield Key(metric, "Q-A", within), _gap(reading, values, known & given)
        yield Key(metric, "Q-A", "verdict"), _gap(reading, values, known, best.predicted_right)
    correct = reading.samples["correct"]
    gap = _gap(reading, 100.0 * correct, np.ones_like(correct), _confidence_strata(reading))
    yield Key("answer_accuracy", "Q-A", "verdict_and_confidence"), gap


def sides(reading: Reading) -> Rows:
    """The means whose differences `contrasts` gives."""
    best = reading.best
    for knockout in ("exact", "random"):
        moves = _moves(reading, knockout)[reading.as_many("random")]
        yield Key(f"{knockout}_move"), estimates.mean(moves)
    yield (
        Key("matched_move"),
        estimates.mean(_moves(reading, "matched")[reading.as_many("matched")]),
    )
    for metric, values in _outcomes(reading).items():
        known = ~np.isnan(values)
        is_share = np.isin(values[known], (0, 100)).all()
        for within, given in {"all": known, **best.predictions()}.items():
            for group, members in best.groups().items():
                own = values[known & given & members]
                estimate = estimates.share(own > 0, 100) if is_share else estimates.mean(own)
                yield Key(metric, group, within), estimate


def _knockouts(reading: Reading) -> Rows:
    """Over all samples: within the Q group, the exact knockout wins by selection alone."""
    for control in ("random", "matched"):
        lead = _moves(reading, "exact") - _moves(reading, control)
        yield Key(f"exact_minus_{control}"), estimates.mean(lead[reading.as_many(control)])
    if "exact_deepening" in reading.scores:
        exact, random = (reading.scores[f"{name}_deepening"] for name in ("exact", "random"))
        as_many = reading.as_many("random")
        yield Key("late_minus_early"), estimates.mean(exact)
        yield Key("late_minus_early_random"), estimates.mean(random[as_many])
        yield Key("late_minus_early_beyond_random"), estimates.mean((exact - random)[as_many])


def _moves(reading: Reading, knockout: str) -> np.ndarray:
    return np.asarray(np.abs(reading.best.delta_p(reading.probability(knockout))))


def _outcomes(reading: Reading) -> dict[str, np.ndarray]:
    """What the groups are compared on. NaN marks a sample that has no value."""
    best, scores, found = reading.best, reading.scores, {}
    for patch in ("patched", "patched_other"):
        if patch in scores:
            flips = 100.0 * best.flips(reading.probability(patch))
            is_fair = reading.as_many("random") if patch == "patched_other" else True
            kept = scores["donor"].astype(bool) & is_fair
            found[f"{patch}_flips"] = np.where(kept, flips, math.nan)
    if "answer_only" in scores:
        found["answer_only_drop"] = -best.delta_p(reading.probability("answer_only"))
    if "abstains" in scores:
        found["abstention"] = 100.0 * scores["abstains"]
    found["answer_accuracy"] = 100.0 * reading.samples["correct"]
    popularity = reading.samples["popularity"].astype(float)
    if not np.isnan(popularity).all():
        found |= {"popularity": popularity, "log_popularity": np.log10(1 + popularity).round(9)}
    return found


def _gap(
    reading: Reading, values: np.ndarray, kept: np.ndarray, strata: np.ndarray | None = None
) -> Estimate:
    strata = np.zeros(len(values)) if strata is None else strata
    return estimates.difference(values[kept], reading.best.q_anchored[kept], strata[kept])


def _confidence_strata(reading: Reading) -> np.ndarray:
    """Samples with the same first prediction, in the same third of its confidence."""
    strata = np.zeros(len(reading.best.clean))
    for number, given in enumerate(reading.best.predictions().values()):
        confidence = reading.best.clean[given]
        below = np.searchsorted(np.sort(confidence), confidence)
        strata[given] = _CONFIDENCE_BINS * number + _CONFIDENCE_BINS * below // max(1, given.sum())
    return strata
