"""One pair's controls and detectors, each beside its placebos' range.

All that the records allow is measured, and `is_wanted` then applies the switches. So a switch
reaches the variants' tables too, whose records git does not hold.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from depthprobe.pathways import delta_p
from depthprobe.pathways.controls.contrasts import Key, Rows, contrasts, sides
from depthprobe.pathways.controls.detectors import BASELINE, DETECTORS
from depthprobe.pathways.controls.quality import quality
from depthprobe.pathways.controls.readings import Reading, Readings
from depthprobe.pathways.controls.untouched import untouched_share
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


def pair_tables(
    samples: Records, probabilities: Records, scores: Records, threshold: float
) -> dict[str, list[Cells]]:
    """`scores` has the challenges' fields too. Without the probes' own, there are no controls."""
    by_layer = delta_p.Probabilities.of(probabilities, threshold)
    tables = {"pathways": delta_p.layer_rows(by_layer, samples), "controls": [], "detection": []}
    if "abstains" in scores:
        tables["pathways"] += delta_p.abstention_rows(by_layer, scores["abstains"])
    if "clean" in scores:
        readings = Readings.of(scores, samples, threshold)
        tables["controls"] = _named("controls", _controls(readings))
        detected = _measure(_detection, readings.real, readings.placebos)
        tables["detection"] = _named("detection", detected)
    return {name: list(map(as_cells, rows)) for name, rows in tables.items()}


def in_one_table(tables: dict[str, list[Cells]]) -> list[Cells]:
    """As git keeps a variant's."""
    blank = dict.fromkeys(VARIANT_COLUMNS, "")
    return [blank | {"table": name} | row for name, rows in tables.items() for row in rows]


def is_wanted(table: str, row: Cells, wanted: ControlSettings) -> bool:
    if table == "detection":
        return wanted.detection
    if row["metric"] in ("popularity", "log_popularity"):
        return wanted.popularity
    if row["metric"] == "self_awareness_auc":
        return wanted.self_awareness
    return wanted.matched_accuracy or row.get("within") != "verdict_and_confidence"


def placebo_range(placebos: Sequence[Estimate]) -> tuple[float, float]:
    """One more placebo would pass either end at most once in 20 times: of 20, the extremes.

    A placebo whose groups are too small for an interval is left out.
    """
    values = sorted(each.value for each in placebos if not math.isnan(each.low))
    rank = max((len(values) + 1) // 20, 1)
    return (values[rank - 1], values[-rank]) if values else (math.nan, math.nan)


def _named(table: str, rows: Iterator[tuple[object, ...]]) -> list[Row]:
    return [dict(zip(COLUMNS[table], row, strict=True)) for row in rows]


def _controls(readings: Readings) -> Iterator[tuple[object, ...]]:
    real, placebos = readings.real, readings.placebos
    yield from _measure(quality, real)
    yield from _measure(contrasts, real, placebos, readings.refits)
    yield from _measure(_pathways, real, placebos)
    yield from _measure(sides, real)
    if placebos:
        yield from _measure(_shuffled, placebos[0])


def _measure(
    control: Callable[[Reading], Iterator[tuple[K, Estimate]]],
    real: Reading,
    placebos: Sequence[Reading] = (),
    refits: Sequence[Reading] = (),
) -> Iterator[tuple[object, ...]]:
    """Runs one control on every reading, and gives its rows."""
    of_placebos, of_refits = ([dict(control(each)) for each in own] for own in (placebos, refits))
    for key, estimate in control(real):
        if refits:
            estimate = estimates.with_refits(estimate, np.array([r[key].value for r in of_refits]))
        ends = placebo_range([each[key] for each in of_placebos if key in each])
        yield (*key, *estimate.row().values(), *ends)


def _pathways(reading: Reading) -> Rows:
    scores = reading.scores
    yield Key("untouched_share"), untouched_share(scores["common_clean"], scores["common_exact"])
    if "gate" in scores:
        awareness = estimates.auc(reading.best.q_anchored, scores["gate"], cross_fitted=True)
        yield Key("self_awareness_auc"), awareness


def _shuffled(placebo: Reading) -> Rows:
    chance = estimates.auc(placebo.labels, placebo.scores["clean"], cross_fitted=True)
    yield Key("shuffled_auc"), chance


def _detection(reading: Reading) -> Iterator[tuple[tuple[str, str], Estimate]]:
    found = {detector: detector.score(reading) for detector in DETECTORS}
    for detector, values in found.items():
        if values is not None:
            auc = estimates.auc(reading.labels, values, cross_fitted=detector.is_trained)
            yield (detector.name, "auc"), auc
            if detector != BASELINE:
                gain = estimates.auc(reading.labels, values, found[BASELINE], cross_fitted=True)
                yield (detector.name, "gain"), gain
