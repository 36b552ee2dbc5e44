"""What findings.json says of the one-mechanism model, over the pairs whose probe beats chance."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean, stdev
from typing import NamedTuple

from depthprobe.claims.catalogue import Claim
from depthprobe.claims.predictions import SMALL_EXCESS, Outcome, outcome
from depthprobe.claims.table import Place, estimate_of
from depthprobe.claims.verdicts import Evidence, pool
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism.tables import BEST
from depthprobe.stats.estimates import FEWEST_TO_COMPARE, POSITIVE, Estimate, student
from depthprobe.store.storage import Cells, Row

_EXCESS = Claim("excess_gap", "The accuracy gap exceeds what one mechanism predicts")
Tables = Mapping[str, list[Cells]]


class _Error(NamedTuple):
    size: float  # observed minus predicted
    dataset: str
    is_early: bool  # it lies in the first third of the layers


def measures(pairs: list[Row], tables: Tables) -> Row:
    """The pooled estimates that a prediction may be about."""
    fits, with_c_1 = tables["one_mechanism_fit"], _fits_with_c_1(pairs, tables)
    found = {
        "excess_gap": pooled_excess_gap(fits),
        "held_out_delta_p_error": _pooled_delta_p_error(fits),
    }
    if with_c_1:
        found["excess_gap_c_1"] = pooled_excess_gap(with_c_1)
        found["held_out_delta_p_error_c_1"] = _pooled_delta_p_error(with_c_1)
    return found


def _fits_with_c_1(pairs: list[Row], tables: Tables) -> list[Cells]:
    """Returns no rows unless every pair has them, so that both penalties pool the same pairs."""
    variant_with_c_1 = {_place(pair): pair.get("variant_with_c_1") for pair in pairs}
    varied = tables.get("one_mechanism_variants", [])
    rows = [row for row in varied if row["variant"] == variant_with_c_1.get(_place(row))]
    return rows if set(map(_place, rows)) == set(variant_with_c_1) else []


def pooled_excess_gap(fits: list[Cells]) -> Row:
    """Takes the rows of one_mechanism_fit.csv.

    Its numbers are None if no pair has a probe above chance and two groups to compare.
    """
    pooled = pool(_EXCESS, _evidence(fits)).estimate
    return _interval(pooled or Estimate(0))


def _pooled_delta_p_error(fits: list[Cells]) -> Row:
    """A pair's error has no interval of its own, so this one is Student's over the data sets."""
    by_metric = _values_by_dataset(fits, "metric", "value", _pooled_places(fits))
    errors = by_metric.get("held_out_delta_p_error_Q", [])
    if len(errors) < 2:
        return _interval(Estimate(len(errors), *errors))
    value = fmean(errors)
    reach = student(len(errors) - 1) * stdev(errors) / math.sqrt(len(errors))
    return _interval(Estimate(len(errors), value, value - reach, value + reach).within(POSITIVE))


def summary(pairs: list[Row], tables: Tables) -> Row:
    fits = tables["one_mechanism_fit"]
    evidence, places = _evidence(fits), _pooled_places(fits)
    counted = [each for each in evidence if each.is_testable]
    sizes = {(pair["model"], pair["dataset"]): pair["samples"] for pair in pairs}
    return {
        "excess_is": _size_of(pooled_excess_gap(fits)),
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
        **_pooled_fits(pairs, tables),
        "by_model": _by_model(pairs, tables),
        "curves": _curve_errors(tables["one_mechanism"], {place: sizes[place] for place in places}),
        "planted_worlds": _planted_worlds(tables.get("planted_worlds", []), places),
    }


def _pooled_fits(pairs: list[Row], tables: Tables) -> Row:
    """Returns each metric's pooled value, with the profile's own probes and with C = 1."""
    fits = {"fit": tables["one_mechanism_fit"], "fit_c_1": _fits_with_c_1(pairs, tables)}
    return {
        name: _pooled_values(rows, "metric", "value", _pooled_places(rows))
        for name, rows in fits.items()
    }


def _by_model(pairs: list[Row], tables: Tables) -> Row:
    """Pools each model's pairs apart from the other models'."""
    found = {}
    for model in dict.fromkeys(pair["model"] for pair in pairs):
        own = {
            name: [row for row in tables.get(name, []) if row["model"] == model]
            for name in ("one_mechanism_fit", "one_mechanism_variants")
        }
        own_pairs = [pair for pair in pairs if pair["model"] == model]
        found[model] = measures(own_pairs, own) | _pooled_fits(own_pairs, own)
    return found


def _place(row: Row) -> Place:
    return row["model"], row["dataset"]


def _pooled_places(fits: list[Cells]) -> list[Place]:
    return [(each.model, each.dataset) for each in _evidence(fits) if each.is_testable]


def _evidence(rows: list[Cells]) -> list[Evidence]:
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
    by_dataset = _values_by_dataset(rows, key, column, places)
    return {name: _mean(values) for name, values in by_dataset.items()}


def _values_by_dataset(
    rows: list[Cells], key: str, column: str, places: list[Place]
) -> dict[str, list[float]]:
    """For each `key`, each data set's mean over the models."""
    values: dict[str, dict[str, list[float]]] = {}
    for row in rows:
        if _place(row) in places and row[column]:
            by_dataset = values.setdefault(row[key], {})
            by_dataset.setdefault(row["dataset"], []).append(float(row[column]))
    return {
        name: [fmean(models) for models in by_dataset.values()]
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
