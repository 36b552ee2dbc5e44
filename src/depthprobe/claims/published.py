"""The four published charts: their rough readings, and which of our runs stands beside each.

The readings come from a model's descriptions of the images. Straight lines join them.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from depthprobe.claims.findings import is_unfinished_scale
from depthprobe.store import storage
from depthprobe.store.storage import Row

# Each chart's metrics. The description of the first does not say which knockout it shows.
CHARTS = {
    "mistral_delta_p": ("delta_p_random", "delta_p"),
    "llama_answer_accuracy": ("answer_accuracy",),
    "mistral_answer_accuracy": ("answer_accuracy",),
    "ouro_harmfulness": ("harmfulness_score", "harmful_rate"),
}
OURO_CHART = "ouro_harmfulness"
STAND_INS = ("scale", "study", "quick")  # the one with the largest model first
_NEARER_TO_STUDY = "Llama-3.2-1B"  # in size, this is nearer to the study's models than to `scale`'s
_LAYERS = {"Mistral-7B-v0.1": 32, "Mistral-7B-v0.3": 32, "Llama-3.2-1B": 16, "Llama-3.2-3B": 28}
_KEYS = ("chart", "model", "dataset", "group", "metric")
_NUMBERS = ("layer", "steps", "until", "value", "low", "high")


def shown_in(chart: str, profile: str, overview: Row) -> list[Row]:
    """Returns the profile's pairs, or its sweep's models, that may stand beside a chart."""
    members = overview["pieces"]
    if chart == OURO_CHART:
        members = overview["sweep"]["models"] if overview["sweep"] else []
    if profile == "paper":
        return [each for each in members if each["family"] == chart.partition("_")[0]]
    if is_unfinished_scale(profile, overview):
        return []  # the captions promise a mean over the benchmarks, and some are still missing
    return list(members) if profile in STAND_INS else []


def nearest_profile(chart: str, overviews: Mapping[str, Row], model: str = "") -> str | None:
    """Returns the profile that stands beside a chart, or beside one published `model` in it."""
    for name in ("paper", *STAND_INS):
        if name == "scale" and model == _NEARER_TO_STUDY:
            continue
        if name in overviews and shown_in(chart, name, overviews[name]):
            return name
    return None


def profiles_beside(chart: str, overviews: Mapping[str, Row]) -> list[str]:
    """Returns every profile that a chart shows."""
    family = chart.partition("_")[0]
    models = [model for model in _LAYERS if model.lower().startswith(family)]
    found = {nearest_profile(chart, overviews, model) for model in ["", *models]}
    return sorted(name for name in found if name)


def read_readings(path: Path) -> pd.DataFrame:
    columns = [*_KEYS, *_NUMBERS]
    frame = pd.DataFrame(storage.read_table(path, columns), columns=columns)
    try:
        return frame.assign(**{name: pd.to_numeric(frame[name]) for name in _NUMBERS})
    except ValueError as error:
        raise storage.damaged(path, error) from None


def mean_curve(rows: pd.DataFrame) -> pd.DataFrame:
    """Joins the readings of one model, metric and group into a curve.

    `x` is a number of steps, or the depth as a fraction. `value` is the mean over the data sets.
    A reading that gives a range counts as its middle.
    """
    rows = rows.assign(value=rows["value"].fillna((rows["low"] + rows["high"]) / 2))
    start = rows["layer"].fillna(rows["steps"])
    points = pd.concat([rows.assign(x=start), rows.assign(x=rows["until"]).dropna(subset="x")])
    last = points["model"].map(_LAYERS).to_numpy(float) - 1
    # A description may count to one layer past the end.
    x = np.where(np.isnan(last), points["x"], np.minimum(points["x"] / last, 1))
    ordered = points.assign(x=x).sort_values("x", kind="stable")
    lines = [line for _, line in ordered.groupby("dataset")]
    grid = np.unique(x)
    values = pd.DataFrame([np.interp(grid, line["x"], line["value"]) for line in lines])
    return pd.DataFrame({"x": grid, "value": values.mean()}).round(6)
