"""A chart's old and new values on the same axes, for a reviewer."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from depthprobe.charts.canvas import (
    KEYS,
    Canvas,
    house_style,
    read_frame,
    select,
    short,
    without_small_groups,
)
from depthprobe.charts.controls import in_panels
from depthprobe.charts.layers import LAYER_CHARTS
from depthprobe.charts.steps import STEP_CHARTS
from depthprobe.settings import ChartSettings
from depthprobe.store import storage

_TABLES = {
    **dict.fromkeys(LAYER_CHARTS, "pathways"),
    **dict.fromkeys(STEP_CHARTS, "safety"),
    **dict.fromkeys(["controls", "auc_by_condition"], "controls"),
    "detection": "detection",
}
_OLD: dict[str, Any] = {"linestyle": ":", "markerfacecolor": "white", "alpha": 0.8}


def source(figure: str) -> tuple[str, str, tuple[str, ...]] | None:
    """From a figure's name: its chart, its table, and the columns that name a row."""
    found = (chart for chart in _TABLES if figure.endswith(f"_{chart}"))
    return next(((chart, _TABLES[chart], KEYS[_TABLES[chart]]) for chart in found), None)


def plotted(results: Path, figure: str, min_group: int) -> pd.DataFrame:
    """The rows that a figure shows, each with its `panel` and `series`. A gap has no value."""
    found = source(figure)
    assert found
    chart, table, _ = found
    overview = storage.read_json(results / "overview.json")
    described = overview["pieces"] + (overview["sweep"] or {}).get("models", [])
    models = [each["model"] for each in described if f"{each['family']}_{chart}" == figure]
    rows = read_frame(results / f"{table}.csv")
    rows = rows[rows["model"].isin(models)].copy()
    if chart in STEP_CHARTS:
        titles = dict(STEP_CHARTS[chart])
        rows = rows.assign(panel=rows["metric"].map(titles), series=rows["model"])
        return rows.dropna(subset="panel")
    pair = rows["model"] + ", " + rows["dataset"]
    if chart in LAYER_CHARTS:
        rows = without_small_groups(rows, min_group).assign(panel=pair, series=rows["group"])
        return rows[(rows["metric"] == chart) & rows["group"].isin(LAYER_CHARTS[chart].groups)]
    if chart == "detection":
        return rows.assign(panel=rows["metric"], series=pair + ": " + rows["method"])
    if chart == "auc_by_condition":
        is_shown = rows["metric"].str.fullmatch("probe_auc|auc_clean_minus_.*|auc_(?!.*minus).*")
        return rows.assign(panel=pair, series=rows["metric"])[is_shown]
    return in_panels(rows.assign(series=pair + ": " + rows["within"]))


def draw_overlay(old: pd.DataFrame, new: pd.DataFrame) -> bytes:
    """A PNG in the default style, whatever style the two versions have."""
    settings, both = ChartSettings(width=8.0, dpi=130), pd.concat([new, old])
    titles, names = (list(dict.fromkeys(both[column])) for column in ("panel", "series"))
    x = next((column for column in ("layer", "steps") if column in both), None)
    caption = "Before: open marks, with their 95% interval. After: filled marks."
    height = 1.9 if x else 0.6 + 0.16 * len(names)
    with house_style(settings):
        canvas = Canvas.of(
            settings,
            len(titles),
            caption,
            columns=2 if x else 3,
            panel_height=height,
            share_y="steps" not in both,
        )
        for title, panel in zip(titles, canvas.panels, strict=True):
            panel.set_title(short(title, 60), size="medium")
            sides = (select(old, panel=title), select(new, panel=title))
            if x:
                _lines(canvas, panel, x, names, *sides)
            else:
                _dots(canvas, panel, names, *sides)
        entries: dict[str, Any] = {}
        for number, name in enumerate(names if x else [""]):
            label, look = f"{short(name)}, " if name else "", canvas.look(number)
            entries[f"{label}before"] = Line2D([], [], markersize=3, **look, **_OLD)
            entries[f"{label}after"] = Line2D([], [], markersize=3, **look)
        canvas.legend(entries, min(len(entries), 2 if x == "steps" else 4))
        return canvas.files(["png"])["png"]


def _lines(
    canvas: Canvas, panel: Axes, x: str, names: list[str], old: pd.DataFrame, new: pd.DataFrame
) -> None:
    for number, name in enumerate(names):
        look, after = canvas.look(number), select(new, series=name)
        canvas.line(panel, x, select(old, series=name), markersize=3, **look, **_OLD)
        panel.plot(after[x], after["value"], markersize=2.2, **look)
    panel.set_xlabel(x.capitalize())
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def _dots(
    canvas: Canvas, panel: Axes, names: list[str], old: pd.DataFrame, new: pd.DataFrame
) -> None:
    look = canvas.look(0)
    before, after = (list(map(names.index, rows["series"])) for rows in (old, new))
    panel.hlines(before, old["low"], old["high"], color=look["color"], alpha=0.25, linewidth=3)
    panel.plot(
        old["value"], before, markersize=5, linestyle="none", markerfacecolor="white", **look
    )
    panel.plot(new["value"], after, markersize=3, linestyle="none", **look)
    panel.set_yticks(range(len(names)), [short(name, 64) for name in names], size="x-small")
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.locator_params(axis="x", nbins=3)
