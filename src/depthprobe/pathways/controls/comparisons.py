"""One pair's controls and detectors, each beside its placebos' range.

All that the records allow is measured, and `is_wanted` then applies the switches. So a switch
reaches the variants' tables too, whose records git does not hold.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from depthprobe.pathways import delta_p
from depthprobe.pathways.controls import quality
from depthprobe.pathways.controls.catalogue import BY_NAME, CONTROLS
from depthprobe.pathways.controls.detectors import (
    BASELINE,
    COMBINED,
    GAIN_OVER_LOGITS_MIN,
    LEAST_LOG_PROBABILITY,
    PUBLISHED_DETECTORS,
    Detector,
)
from depthprobe.pathways.controls.measures import Key
from depthprobe.pathways.controls.probe_scores import ProbeScores, ScoresOfProbes
from depthprobe.settings import ControlSettings
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.store.records import Records
from depthprobe.store.storage import Cells, Row, as_cells

_MEASURED = ("n", "value", "low", "high", "placebo_low", "placebo_high")
COLUMNS = {
    "pathways": delta_p.COLUMNS,
    "controls": (*Key._fields, *_MEASURED),
    "detection": ("method", "metric", *_MEASURED),
}
VARIANT_COLUMNS = ("table", "layer", "method", "metric", "group", "within", *_MEASURED)
K = TypeVar("K", bound=tuple[str, ...])
Measured = tuple[K, Estimate, tuple[float, float]]  # the last is the placebos' range


def pair_tables(
    samples: Records,
    probabilities: Records,
    scores: Records,
    threshold: float,
    detectors: Sequence[Detector] = PUBLISHED_DETECTORS,
) -> dict[str, list[Cells]]:
    """`scores` has the challenges' fields too. Without the probes' own, there are no controls."""
    by_layer = delta_p.Probabilities.of(probabilities, threshold)
    tables = {"pathways": delta_p.layer_rows(by_layer, samples), "controls": [], "detection": []}
    if "abstains" in scores:
        tables["pathways"] += delta_p.abstention_rows(by_layer, scores["abstains"])
    if "clean" in scores:
        probes = ScoresOfProbes.of(scores, samples, probabilities["best_layer"], threshold)
        tables["controls"] = _rows("controls", _controls(probes))
        detected = _measure(partial(_detection, detectors=detectors), probes.real, probes.placebos)
        tables["detection"] = _rows("detection", detected)
    return {name: list(map(as_cells, rows)) for name, rows in tables.items()}


def detection_rows(probe: ProbeScores, detectors: Sequence[Detector]) -> list[Cells]:
    """With no placebos."""
    measured = _measure(partial(_detection, detectors=detectors), probe)
    return list(map(as_cells, _rows("detection", measured)))


def in_one_table(tables: dict[str, list[Cells]]) -> list[Cells]:
    """As git keeps a variant's."""
    blank = dict.fromkeys(VARIANT_COLUMNS, "")
    return [blank | {"table": name} | row for name, rows in tables.items() for row in rows]


def is_wanted(table: str, row: Cells, wanted: ControlSettings) -> bool:
    if table == "detection":
        return wanted.detection
    if row.get("within") == "verdict_and_confidence":
        return wanted.matched_accuracy
    control = BY_NAME.get(row["metric"])
    return not (control and control.switch) or bool(getattr(wanted, control.switch))


def placebo_range(placebos: Sequence[Estimate]) -> tuple[float, float]:
    """One more placebo would pass either end at most once in 20 times: of 20, the extremes.

    A placebo whose groups are too small for an interval is left out.
    """
    values = sorted(each.value for each in placebos if not math.isnan(each.low))
    rank = max((len(values) + 1) // 20, 1)
    return (values[rank - 1], values[-rank]) if values else (math.nan, math.nan)


def _rows(table: str, measured: Iterator[Measured[K]]) -> list[Row]:
    return [
        dict(zip(COLUMNS[table], (*key, *estimate.row().values(), *ends), strict=True))
        for key, estimate, ends in measured
    ]


def _controls(probes: ScoresOfProbes) -> Iterator[Measured[Key]]:
    real = probes.real
    for control in (control for control in CONTROLS if control.needs in real.scores):
        placebos = probes.placebos if "placebos" in control.replicated else []
        refits = probes.refits if "refits" in control.replicated else []
        found = [*_measure(control.rows, real, placebos, refits), *_measure(control.sides, real)]
        for key, estimate, ends in found:
            yield key, estimate.within(control.bounds_of(key.group)), ends
    for placebo in probes.placebos[:1]:
        yield Key("shuffled_auc"), quality.auc(placebo), placebo_range([])


def _measure(
    control: Callable[[ProbeScores], Iterator[tuple[K, Estimate]]],
    real: ProbeScores,
    placebos: Sequence[ProbeScores] = (),
    refits: Sequence[ProbeScores] = (),
) -> Iterator[Measured[K]]:
    """Runs one control on the real probe, and on each of its replicates."""
    of_placebos, of_refits = ([dict(control(each)) for each in own] for own in (placebos, refits))
    for key, estimate in control(real):
        if refits:
            estimate = estimates.with_refits(estimate, np.array([r[key].value for r in of_refits]))
        yield key, estimate, placebo_range([each[key] for each in of_placebos if key in each])


def _detection(
    probe: ProbeScores, detectors: Sequence[Detector]
) -> Iterator[tuple[tuple[str, str], Estimate]]:
    found = {detector: detector.score(probe) for detector in detectors}
    for detector, values in found.items():
        if values is not None:
            auc = estimates.auc(probe.labels, values, cross_fitted=detector.is_trained)
            yield (detector.name, "auc"), auc
            if detector != BASELINE:
                gain = estimates.auc(probe.labels, values, found[BASELINE], cross_fitted=True)
                yield (detector.name, "gain"), gain
            if detector == COMBINED:
                other_part = LEAST_LOG_PROBABILITY.score(probe)
                gain = estimates.auc(probe.labels, values, other_part, cross_fitted=True)
                yield (detector.name, GAIN_OVER_LOGITS_MIN), gain
