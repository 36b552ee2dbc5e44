"""What findings.json says of the one-mechanism model, over the pairs whose probe beats chance."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from depthprobe.claims.catalogue import Claim
from depthprobe.claims.predictions import Outcome, outcome
from depthprobe.claims.table import Place, estimate_of
from depthprobe.claims.verdicts import Evidence, pool
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism.tables import BEST
from depthprobe.stats.estimates import FEWEST_TO_COMPARE, Estimate
from depthprobe.store.storage import Cells, Row

SMALL_EXCESS = 10  # in points of accuracy, on either side of 0
_EXCESS = Claim("excess_gap", "The accuracy gap exceeds what one mechanism predicts")
Tables = Mapping[str, list[Cells]]


class _Error(NamedTuple):
    size: float  # observed minus predicted
    dataset: str
    is_early: bool  # it lies in the first third of the layers


def pooled_excess_gap(tables: Tables) -> Row:
    """Its numbers are None if no pair has a probe above chance and two groups to compare."""
    pooled = pool(_EXCESS, _evidence(tables)).estimate
    return _interval(pooled or Estimate(0))


def summary(pairs: list[Row], tables: Tables) -> Row:
    evidence = _evidence(tables)
    counted = [each for each in evidence if each.is_testable and each.estimate]
    places = [(each.model, each.dataset) for each in counted]
    sizes = {(pair["model"], pair["dataset"]): pair["samples"] for pair in pairs}
    return {
        "excess_is": _size_of(pooled_excess_gap(tables)),
        "pairs_pooled": len(counted),
        "pairs_above_zero": sum(each.estimate.value > 0 for each in counted if each.estimate),
        "excess_gap_by_pair": [
            {
                "model": each.model,
                "dataset": each.dataset,
                **_interval(each.estimate or Estimate(0)),
                "probe_at_chance": each.probe_at_chance,
            }
            for each in evidence
        ],
        "fit": _pooled_values(tables["one_mechanism_fit"], "metric", "value", places),
        "curves": _curve_errors(tables["one_mechanism"], {place: sizes[place] for place in places}),
        "planted_worlds": _planted_worlds(tables.get("planted_worlds", []), places),
    }


def _place(row: Cells) -> Place:
    return row["model"], row["dataset"]


def _evidence(tables: Tables) -> list[Evidence]:
    rows = tables["one_mechanism_fit"]
    aucs = {_place(row): estimate_of(row) for row in rows if row["metric"] == "probe_auc"}
    return [
        Evidence(
            _EXCESS, *_place(row), estimate_of(row), probe_at_chance=not aucs[_place(row)].low > 0.5
        )
        for row in rows
        if row["metric"] == "excess_gap"
    ]


def _size_of(excess: Row) -> str:
    sizes = {
        Outcome.CONFIRMED: "small",
        Outcome.REFUTED: "large",
        Outcome.UNDECIDED: "undecided",
        Outcome.NOT_TESTED: "not tested",
    }
    return sizes[outcome(excess, (-SMALL_EXCESS, SMALL_EXCESS))]


def _pooled_values(rows: list[Cells], key: str, column: str, places: list[Place]) -> Row:
    """For each `key`, the mean over data sets of the mean over models, as every pooled value is."""
    values: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        if _place(row) in places and row[column]:
            by_dataset = values.setdefault(row[key], {})
            by_dataset.setdefault(row["dataset"], []).append(float(row[column]))
    return {
        name: _mean(fmean(models) for models in by_dataset.values())
        for name, by_dataset in values.items()
    }


def _planted_worlds(rows: list[Cells], places: list[Place]) -> Row:
    pathways = {world.name: world.pathways for world in planted.WORLDS}
    worlds: Row = {}
    for metric in planted.METRICS:
        for name, value in _pooled_values(rows, "world", metric, places).items():
            unmeasured = {"pathways": pathways.get(name), **dict.fromkeys(planted.METRICS)}
            worlds.setdefault(name, unmeasured)[metric] = value
    return worlds


def _curve_errors(rows: list[Cells], sizes: Mapping[Place, int]) -> Row:
    """Sums up each curve's errors, in the layers that have enough Q-Anchored samples."""
    rows = [row for row in rows if _place(row) in sizes and row["layer"] != BEST]
    depths = {_place(row): int(row["layer"]) + 1 for row in rows}  # the last layer comes last
    large_enough = {
        (_place(row), row["layer"])
        for row in rows
        if (row["group"], row["metric"]) == ("Q", "share")
        and round(float(row["observed"]) / 100 * sizes[_place(row)]) >= FEWEST_TO_COMPARE
    }
    errors: dict[str, list[_Error]] = {}
    for row in rows:
        if (_place(row), row["layer"]) in large_enough and row["observed"] and row["predicted"]:
            size = float(row["observed"]) - float(row["predicted"])
            is_early = 3 * int(row["layer"]) < depths[_place(row)]
            curve = f"{row['metric']}_{row['group']}"
            errors.setdefault(curve, []).append(_Error(size, row["dataset"], is_early))
    return {curve: _error_summary(own) for curve, own in errors.items()}


def _error_summary(errors: list[_Error]) -> Row:
    early = [error.size for error in errors if error.is_early]
    datasets = dict.fromkeys(error.dataset for error in errors)
    return {
        "layers": len(errors),
        "mean_absolute_error": _mean(abs(error.size) for error in errors),
        "by_dataset": {
            dataset: _mean(abs(error.size) for error in errors if error.dataset == dataset)
            for dataset in datasets
        },
        "early_bias": _mean(early) if early else None,
    }


def _mean(values: Iterable[float]) -> float:
    return round(fmean(values), 4) + 0.0


def _interval(estimate: Estimate) -> Row:
    """JSON has no NaN."""
    ends = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    return {name: None if math.isnan(end) else round(end, 4) + 0.0 for name, end in ends.items()}
