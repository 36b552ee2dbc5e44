"""Points with intervals, in rows."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from depthprobe.charts.canvas import BASELINE


def dodge(number: int, count: int) -> float:
    return 0.75 * ((number + 0.5) / count - 0.5)


def frame_rows(panel: Axes, rows: int, baseline: float) -> None:
    panel.axvline(baseline, **BASELINE)
    for boundary in range(1, rows):
        panel.axhline(boundary - 0.5, color="#E6E6E6", linewidth=0.5)
    panel.set_ylim(rows - 0.5, -0.5)
    panel.locator_params(axis="x", nbins=4)
    panel.grid(axis="y", visible=False)
    panel.tick_params(axis="y", length=0)


def draw_points(
    panel: Axes, rows: pd.DataFrame, heights: list[float], look: dict[str, Any]
) -> Artist:
    panel.hlines(heights, rows["low"], rows["high"], color=look["color"], linewidth=1)
    return panel.plot(rows["value"], heights, linestyle="none", markersize=3.5, **look)[0]
