"""The one-mechanism model's charts: its curves by layer, and the line that it fits."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy.special import logit

from depthprobe.charts.canvas import BASELINE, Canvas, Source, select, share_y, short
from depthprobe.charts.layers import GROUP_SERIES, LAYER_CHARTS, dataset_labels, frame_layers
from depthprobe.one_mechanism.tables import BEST
from depthprobe.store.storage import Row

_METRICS = ("delta_p", "answer_accuracy")
_POINTS: dict[str, Any] = {"linestyle": "none", "markersize": 2.8, "markeredgewidth": 0.6}
_GROUP_POINTS: dict[str, dict[str, Any]] = {"Q": {}, "A": {"markerfacecolor": "white"}}
_GROUP_LINES = {"Q": "-", "A": "--"}


def draw_curves(source: Source, pairs: list[Row]) -> Canvas:
    """Each model has a row of panels for ΔP, and another for Answer Accuracy."""
    caption = (
        "Points are observed under the exact knockout. Lines are predicted by a model with one "
        "mechanism, which has three numbers a layer and uses no labels. A gap is a group of fewer "
        f"than {source.settings.min_group}."
    )
    table, labels = source.frame("one_mechanism"), dataset_labels(pairs)
    shown = [
        (pair, metric)
        for model in dict.fromkeys(pair["model"] for pair in pairs)
        for metric in _METRICS
        for pair in pairs
        if pair["model"] == model
    ]
    columns = min(len(labels), 4) if len(labels) > 1 else 2
    height = 1.45 if columns > 2 else 1.9
    canvas = Canvas.of(
        source.settings,
        len(shown),
        caption,
        columns=columns,
        panel_height=height,
        legend_rows=1,
        share_y=False,
    )
    first_of_metric: dict[str, Axes] = {}
    entries: dict[str, Artist] = {}
    for at, ((pair, metric), panel) in enumerate(zip(shown, canvas.panels, strict=True)):
        for group, series in GROUP_SERIES.items():
            curve = curve_of(table, pair, group, metric, source.settings.min_group)
            points, line = plot_curve(panel, curve, group, canvas.look(series), "black")
            entries[f"{group}-Anchored, observed"] = points
            entries[f"{group}-Anchored, predicted"] = line
        frame_layers(panel, LAYER_CHARTS[metric].baseline, curve["layer"].max())
        panel.set_title(_title(pair, labels), size="small")
        if at % canvas.columns == 0 or metric != shown[at - 1][1]:
            panel.set_ylabel(LAYER_CHARTS[metric].axis)
        if not canvas.is_at_bottom(panel):
            panel.set_xlabel("")
        if metric in first_of_metric:
            share_y(panel, first_of_metric[metric])
        first_of_metric.setdefault(metric, panel)
    canvas.legend(entries, 4)
    return canvas


def curve_of(
    table: pd.DataFrame, pair: Row, group: str, metric: str, min_group: int
) -> pd.DataFrame:
    """Takes one group's rows by layer from one_mechanism.csv. A small group has no values."""
    rows = select(table, model=pair["model"], dataset=pair["dataset"], group=group)
    rows = rows[rows["layer"] != BEST].astype({"layer": int})
    shares = select(rows, metric="share")["observed"].to_numpy()
    curve = select(rows, metric=metric).copy()
    is_small = np.round(shares / 100 * pair["samples"]) < min_group
    curve.loc[is_small, ["observed", "predicted"]] = np.nan
    return curve


def plot_curve(
    panel: Axes, curve: pd.DataFrame, group: str, look: dict[str, Any], line_colour: str
) -> tuple[Artist, Artist]:
    """Returns the observed points, and the predicted line that is drawn over them."""
    layers, dash = curve["layer"], _GROUP_LINES[group]
    [points] = panel.plot(layers, curve["observed"], **look, **_POINTS, **_GROUP_POINTS[group])
    [line] = panel.plot(layers, curve["predicted"], dash, color=line_colour, linewidth=0.8)
    return points, line


def draw_logits(source: Source, pairs: list[Row]) -> Canvas:
    caption = (
        "Each point is a sample at its best layer. A logit above the threshold (dotted) means that "
        "the probe calls the answer right, so a sample flips if it lies in the upper left or the "
        "lower right. The solid line is fitted by least squares. A knockout with no effect would "
        "leave every sample on the dashed line."
    )
    table, labels = source.frame("knockout_logits"), dataset_labels(pairs)
    threshold = round(float(logit(source.overview["settings"]["probes"]["threshold"])), 6)
    canvas = Canvas.of(
        source.settings,
        len(pairs),
        caption,
        columns=4,
        panel_height=1.6 if len(pairs) > 2 else 2.3,
        legend_rows=1,
    )
    entries: dict[str, Artist] = {}
    for at, (pair, panel) in enumerate(zip(pairs, canvas.panels, strict=True)):
        rows = select(table, model=pair["model"], dataset=pair["dataset"])
        # The default sort leaves ties in an order that depends on the processor.
        rows = rows.sort_values("before", kind="stable")
        entries = _draw_samples(panel, rows, canvas.look(GROUP_SERIES["Q"])["color"])
        panel.axhline(threshold, **BASELINE)
        panel.axvline(threshold, **BASELINE)
        panel.locator_params(integer=True)
        panel.set_title(_title(pair, labels), size="small")
        if at % canvas.columns == 0:
            panel.set_ylabel("Logit after")
        if canvas.is_at_bottom(panel):
            panel.set_xlabel("Logit before")
    canvas.legend(entries, 4)
    return canvas


def _draw_samples(panel: Axes, rows: pd.DataFrame, colour: str) -> dict[str, Artist]:
    """`rows` are in the order of `before`. Returns the legend's entries."""
    flipped, kept, ends = select(rows, group="Q"), select(rows, group="A"), rows.iloc[[0, -1]]
    dots: dict[str, Any] = {"linestyle": "none", "markersize": 2, "markeredgewidth": 0.5}
    [kept_dots] = panel.plot(
        kept["before"], kept["after"], marker="o", color="#AAAAAA", fillstyle="none", **dots
    )
    [flipped_dots] = panel.plot(
        flipped["before"], flipped["after"], marker="x", color=colour, **dots
    )
    [no_effect] = panel.plot(ends["before"], ends["before"], "--", color="#666666", linewidth=0.7)
    [fitted] = panel.plot(ends["before"], ends["fitted"], color="black", linewidth=1.2)
    return {
        "Flipped: Q-Anchored": flipped_dots,
        "Not flipped: A-Anchored": kept_dots,
        "Fitted line": fitted,
        "No effect": no_effect,
    }


def _title(pair: Row, labels: dict[str, str]) -> str:
    parts = [short(pair["model"], 28), labels[pair["dataset"]]]
    return ", ".join(parts) if len(", ".join(parts)) <= 26 else "\n".join(parts)
