"""The controls and the detectors, as points with intervals: a row for each model and data set."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from depthprobe.charts.canvas import BASELINE, Canvas, select, short
from depthprobe.charts.layers import dataset_labels
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.settings import ChartSettings
from depthprobe.store.storage import Row

COMPARED = {
    "answer_accuracy": "Answer Accuracy (%)",
    "log_popularity": "Popularity (log₁₀)",
    "abstention": "“I don't know” (%)",
    "patched_flips": "Exact patch: flips (%)",
    "patched_other_flips": "Control patch: flips (%)",
    "answer_only_drop": "Answer only: \u2212ΔP",
}
WITHIN = {
    "all": "As published",
    "verdict": "Same probe verdict",
    "verdict_and_confidence": "Same verdict and confidence",
}


def draw_controls(table: pd.DataFrame, pairs: list[Row], settings: ChartSettings) -> Canvas:
    caption = (
        "Q-Anchored minus A-Anchored at the best layer, with 95% intervals. A gap that closes "
        "among samples with the same original verdict says no more than that verdict does. No "
        "point: not run. No interval: a group is too small, or all samples are alike."
    )
    gaps = select(table, group="Q-A")
    panels = {title: rows for m, title in COMPARED.items() if len(rows := select(gaps, metric=m))}
    return _dots(panels, ("within", WITHIN), pairs, caption, settings, baselines=[0] * len(panels))


def draw_detection(table: pd.DataFrame, pairs: list[Row], settings: ChartSettings) -> Canvas:
    caption = (
        "Telling right answers from wrong, with 95% intervals. Trained detectors are cross-fitted "
        "and averaged over seeds. The gain is paired by sample."
    )
    panels = {
        "AUC": select(table, metric="auc"),
        "Gain over the probe": select(table, metric="gain"),
    }
    names = {detector.name: detector.label for detector in DETECTORS}
    return _dots(panels, ("method", names), pairs, caption, settings, baselines=[0.5, 0])


def _dots(
    panels: dict[str, pd.DataFrame],
    series: tuple[str, dict[str, str]],
    pairs: list[Row],
    caption: str,
    settings: ChartSettings,
    baselines: list[float],
) -> Canvas:
    column, names = series
    height = 0.5 + len(pairs) * max(0.36, 0.085 * len(names))
    canvas = Canvas.of(
        settings, len(panels), caption, columns=3, panel_height=height, legend_rows=len(names) // 3
    )
    labels, entries = dataset_labels(pairs), {}
    place = {(pair["model"], pair["dataset"]): at for at, pair in enumerate(pairs)}
    for (title, table), panel, baseline in zip(
        panels.items(), canvas.panels, baselines, strict=True
    ):
        panel.axvline(baseline, **BASELINE)
        for number, (key, name) in enumerate(names.items()):
            rows = select(table, **{column: key}).dropna(subset="value")
            shift = 0.75 * ((number + 0.5) / len(names) - 0.5)
            keys = zip(rows["model"], rows["dataset"], strict=True)
            heights = {at: place[pair] + shift for at, pair in enumerate(keys) if pair in place}
            if heights:
                shown = rows.iloc[list(heights)]
                entries[name] = _points(panel, shown, list(heights.values()), canvas.look(number))
        for boundary in range(1, len(pairs)):
            panel.axhline(boundary - 0.5, color="#E6E6E6", linewidth=0.5)
        panel.set_title(title, size="medium")
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="y", visible=False)
        panel.tick_params(axis="y", length=0, labelsize="small")
    rows_named = [f"{short(model, 28)}\n{labels[dataset]}" for model, dataset in place]
    canvas.panels[0].set_yticks(range(len(pairs)), rows_named)
    canvas.panels[0].set_ylim(len(pairs) - 0.5, -0.5)
    canvas.legend({name: entries[name] for name in names.values() if name in entries}, 3)
    return canvas


def _points(panel: Axes, rows: pd.DataFrame, heights: list[float], look: dict[str, Any]) -> Artist:
    panel.hlines(heights, rows["low"], rows["high"], color=look["color"], linewidth=1)
    return panel.plot(rows["value"], heights, linestyle="none", markersize=3.5, **look)[0]
