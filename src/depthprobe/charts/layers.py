"""The pathway charts: one panel a model, and a line for each group and data set."""

import math
from dataclasses import dataclass

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from depthprobe.charts.canvas import (
    BASELINE,
    DASHED,
    Canvas,
    Source,
    select,
    short,
    without_small_groups,
)
from depthprobe.settings import ChartSettings
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class LayerChart:
    axis: str
    caption: str
    groups: tuple[str, ...] = ("Q", "A")
    baseline: float = 0
    limits: tuple[float, float] | None = None
    # A rare event's bands are far taller than its lines. So they are pale, and may be cut off.
    is_rare: bool = False


# A group's colour, in a chart whose colours do not stand for data sets.
GROUP_SERIES = {"Q": 0, "A": 2}
LAYER_CHARTS = {
    "delta_p": LayerChart(
        "ΔP",
        "Exact knockout: the change, in points, of the probability of the probe's first verdict. "
        "Q-Anchored means that the verdict flips, so the gap is partly true by construction.",
    ),
    "delta_p_random": LayerChart(
        "ΔP",
        "Random knockout of other question tokens, with the groups of the exact knockout. It "
        "hides as many as there are exact ones, or all of them if there are fewer. Its axis is "
        "not the exact knockout's.",
    ),
    "answer_accuracy": LayerChart(
        "Answer Accuracy",
        "The share of right answers in each group, over a sample balanced to 50% right (dotted).",
        baseline=50,
        limits=(-3, 103),
    ),
    "abstention": LayerChart(
        "I-Don't-Know Rate",
        "The share of each group that says “I don't know” when asked again with leave to. Each "
        "panel has its own axis, and a band may run past its top.",
        is_rare=True,
    ),
    "probe_auc": LayerChart(
        "Probe AUC",
        "How well each layer's cross-fitted probe tells right from wrong. Chance is dotted.",
        groups=("all",),
        baseline=0.5,
    ),
}


def draw_by_layer(metric: str, source: Source, pairs: list[Row]) -> Canvas:
    return draw_layers(metric, source.frame("pathways"), pairs, source)


def draw_layers(
    metric: str, table: pd.DataFrame, pairs: list[Row], source: Source, lead: str = ""
) -> Canvas:
    chart, settings = LAYER_CHARTS[metric], source.settings
    models = list(dict.fromkeys(pair["model"] for pair in pairs))
    labels = dataset_labels(pairs)
    columns = min(len(labels), 4) if len(labels) > 1 else 2
    legend_rows = math.ceil(len(labels) * len(chart.groups) / columns)
    caption = lead + _caption(metric, pairs, settings)
    canvas = Canvas.of(
        settings, len(models), caption, legend_rows=legend_rows, share_y=not chart.is_rare
    )
    entries: dict[str, Artist] = {}
    for model, panel in zip(models, canvas.panels, strict=True):
        for dataset, label in labels.items():
            for group in chart.groups:
                rows = select(table, model=model, dataset=dataset, group=group, metric=metric)
                rows = without_small_groups(rows, settings.min_group)
                look = DASHED if group == "A" else {}
                name = label if group == "all" else f"{group}-Anchored ({label})"
                entries[name] = canvas.line(
                    panel,
                    "layer",
                    rows,
                    band_opacity=0.03 if chart.is_rare else 0.15,
                    markersize=2.4,
                    markeredgewidth=0.6,
                    **canvas.look(source.series(dataset)),
                    **look,
                )
        panel.set_title(short(model))
        frame_layers(panel, chart.baseline, select(table, model=model)["layer"].max())
        if chart.limits:
            panel.set_ylim(chart.limits)
        if chart.is_rare:
            rows = without_small_groups(
                select(table, model=model, metric=metric), settings.min_group
            )
            if highest := max(rows["value"].dropna(), default=0):
                panel.set_ylim(-0.05 * highest, min(1.3 * highest, 103))
    for panel in canvas.panels[:: canvas.columns]:
        panel.set_ylabel(chart.axis)
    canvas.legend(entries, columns)
    return canvas


def frame_layers(panel: Axes, baseline: float, last_layer: int) -> None:
    panel.axhline(baseline, zorder=1.5, **BASELINE)
    panel.set(xlabel="Layer", xlim=(-0.5, last_layer + 0.5))
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def dataset_labels(pairs: list[Row]) -> dict[str, str]:
    """By key. Sets whose labels would look alike go by their keys."""
    labels = {pair["dataset"]: short(pair["label"], 28) for pair in pairs}
    shown = list(labels.values())
    return {key: label if shown.count(label) == 1 else key for key, label in labels.items()}


def _caption(metric: str, pairs: list[Row], settings: ChartSettings) -> str:
    chart, labels = LAYER_CHARTS[metric], dataset_labels(pairs)
    sizes = sorted({pair["samples"] for pair in pairs})
    size = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    sentences = [chart.caption, f"{size} samples for each model and set."]
    if settings.bands:
        sentences.append("Bands are 95% intervals over the samples.")
    if len(chart.groups) > 1:
        sentences.append(f"A gap is a group of fewer than {settings.min_group}.")
    if metric == "answer_accuracy":
        by_model: dict[str, list[str]] = {}
        for pair in pairs:
            accuracy = f"{pair['accuracy']:.1f}% ({labels[pair['dataset']]})"
            by_model.setdefault(pair["model"], []).append(accuracy)
        listed = "; ".join(
            f"{short(model)} {', '.join(parts)}" for model, parts in by_model.items()
        )
        sentences.append(f"True accuracy of the graded answers: {listed}.")
    return " ".join(sentences)
