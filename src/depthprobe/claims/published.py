"""The published charts' readings and our run, as curves on the same axes, and how far apart.

The readings come from a model's descriptions of the images. Straight lines join them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from depthprobe.stats.estimates import FEWEST_TO_COMPARE
from depthprobe.store import storage
from depthprobe.store.storage import Cells, Row

STAND_INS = ("study", "quick")  # the nearer first
OURS, WITH_C_1, BOUND = "ours", "c_1", "bound"
ALIKE_WITHIN = 0.15  # of the published chart's range
_LAYERS = {"Mistral-7B-v0.1": 32, "Mistral-7B-v0.3": 32, "Llama-3.2-1B": 16, "Llama-3.2-3B": 28}
_KEYS = ("chart", "model", "dataset", "group", "metric")
_NUMBERS = ("layer", "steps", "until", "value", "low", "high")


@dataclass(frozen=True)
class Column:
    title: str
    metric: str
    group: str
    extent: float  # the range of the published chart


_ACCURACY = tuple(Column(f"{g}-Anchored", "answer_accuracy", g, 100) for g in "QA")
CHARTS = {
    "mistral_delta_p": (
        *(Column(f"{g}-Anchored,\nrandom knockout", "delta_p_random", g, 15) for g in "QA"),
        *(Column(f"{g}-Anchored,\nexact knockout", "delta_p", g, 80) for g in "QA"),
    ),
    "llama_answer_accuracy": _ACCURACY,
    "mistral_answer_accuracy": _ACCURACY,
    "ouro_harmfulness": (
        Column("Harmfulness Score", "harmfulness_score", "", 4),
        Column("Harmful Rate", "harmful_rate", "", 0.6),
    ),
}


@dataclass(frozen=True)
class Panel:
    """A curve has a `value` between `low` and `high` at each `x`: a depth, or a number of steps."""

    column: Column
    their_model: str
    our_model: str
    is_same_model: bool
    published: pd.DataFrame
    ours: dict[str, pd.DataFrame]

    @property
    def compared(self) -> list[str]:
        """A stand-in for Ouro has other prompts and another judge, so its scores are not."""
        if not (self.column.group or self.is_same_model):
            return []
        return [name for name in self.ours if name != BOUND and not np.isnan(self.distance(name))]

    def distance(self, curve: str) -> float:
        """The mean, in that third of their common stretch where it is largest."""
        theirs, own = self.published, self.ours[curve]
        start, end = theirs["x"].min(), theirs["x"].max()
        own = own[own["x"].between(start, end)].dropna(subset="value")
        apart = own["value"] - np.interp(own["x"], theirs["x"], theirs["value"])
        thirds = (3 * (own["x"] - start) // (end - start)).clip(upper=2)
        return round(float(apart.abs().groupby(thirds).mean().max()), 4)

    def is_alike(self, curve: str) -> bool:
        return self.distance(curve) <= ALIKE_WITHIN * self.column.extent


def shown_in(chart: str, profile: str, overview: Row) -> list[Row]:
    """Its pairs or sweep's models that may stand beside a chart. A user's profile has none."""
    family = chart.partition("_")[0]
    own = (overview["sweep"] or {}).get("models", []) if family == "ouro" else overview["pieces"]
    return [e for e in own if profile in STAND_INS or (profile, e["family"]) == ("paper", family)]


def nearest_profile(chart: str, overviews: Mapping[str, Row]) -> str | None:
    found = (name for name in ("paper", *STAND_INS) if name in overviews)
    return next((name for name in found if shown_in(chart, name, overviews[name])), None)


def read_readings(path: Path) -> pd.DataFrame:
    try:
        return _frame(storage.read_table(path, _KEYS + _NUMBERS))
    except ValueError as error:
        raise storage.damaged(path, error) from None


def panels_of(
    chart: str, readings: pd.DataFrame, described: list[Row], tables: Mapping[str, list[Cells]]
) -> Iterator[Panel]:
    """Row by row. A published model has its own run beside it, or else the next stand-in."""
    theirs = readings[readings["chart"] == chart]
    models = list(dict.fromkeys(each["model"] for each in described))
    with_c_1 = {(e.get("variant_with_c_1"), e["model"], e.get("dataset")) for e in described}
    varied = [r for r in tables["variants"] if (r["variant"], r["model"], r["dataset"]) in with_c_1]
    own, fixed = _frame(tables["pathways"] + tables["safety"]), _frame(varied)
    for at, (their_model, lines) in enumerate(theirs.groupby("model", sort=False)):
        model = str(their_model) if their_model in models else models[min(at, len(models) - 1)]
        is_same = any(e["model"] == their_model and e.get("is_ouro", True) for e in described)
        for column in CHARTS[chart]:
            curves = {OURS: _ours(own, model, column), WITH_C_1: _ours(fixed, model, column)}
            bound = _ours(own, model, column, "_bound")
            if bound["n"].sum() > curves[OURS]["n"].sum():
                curves[BOUND] = bound
            published = _published(_of(lines, column.metric, column.group))
            drawn = {name: curve for name, curve in curves.items() if len(curve)}
            yield Panel(column, str(their_model), model, is_same, published, drawn)


def panels_alone(chart: str, readings: pd.DataFrame) -> Iterator[Panel]:
    for model, lines in readings[readings["chart"] == chart].groupby("model", sort=False):
        for column in CHARTS[chart]:
            published = _published(_of(lines, column.metric, column.group))
            yield Panel(column, str(model), "", False, published, {})


def _frame(rows: list[Cells]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=[*_KEYS, *_NUMBERS, "n"], dtype=object).fillna("")
    return frame.assign(**{name: pd.to_numeric(frame[name]) for name in (*_NUMBERS, "n")})


def _of(rows: pd.DataFrame, metric: str, group: str) -> pd.DataFrame:
    return rows[(rows["metric"] == metric) & (rows["group"] == group)]


def _ours(table: pd.DataFrame, model: str, column: Column, suffix: str = "") -> pd.DataFrame:
    """The mean over the data sets whose group is large enough."""
    rows = _of(table[table["model"] == model], column.metric + suffix, column.group)
    x = rows["steps"].fillna(rows["layer"] / max(rows["layer"].max(), 1))
    values = rows["value"].where(rows["steps"].notna() | (rows["n"] >= FEWEST_TO_COMPARE))
    curve = rows.assign(x=x, value=values).groupby("x", as_index=False)[["value", "n"]].mean()
    return curve.round(6)


def _published(rows: pd.DataFrame) -> pd.DataFrame:
    """The mean over the data sets' lines, and a band that holds all of their readings."""
    value = rows["value"].fillna((rows["low"] + rows["high"]) / 2)
    rows = rows.assign(value=value, low=rows["low"].fillna(value), high=rows["high"].fillna(value))
    start = rows["layer"].fillna(rows["steps"])
    points = pd.concat([rows.assign(x=start), rows.assign(x=rows["until"]).dropna(subset="x")])
    last = points["model"].map(_LAYERS).to_numpy(float) - 1
    # A description may count to one layer past the end.
    x = np.where(np.isnan(last), points["x"], np.minimum(points["x"] / last, 1))
    lines = [line for _, line in points.assign(x=x).sort_values("x").groupby("dataset")]
    grid = np.unique(x)
    middle, low, high = (
        pd.DataFrame([np.interp(grid, line["x"], line[name]) for line in lines])
        for name in ("value", "low", "high")
    )
    ends = {"value": middle.mean(), "low": low.min(), "high": high.max()}
    return pd.DataFrame({"x": grid, **ends}).round(6)
