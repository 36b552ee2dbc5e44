"""The pathway charts: one panel a model, and a line for each group and data set."""

import math
from dataclasses import dataclass

import pandas as pd
from matplotlib.artist import Artist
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


_KNOCKOUTS = ("delta_p", "delta_p_random")
LAYER_CHARTS = {
    "delta_p": LayerChart(
        "ΔP",
        "Exact knockout: the change, in points, of the probability of the probe's first verdict. "
        "Q-Anchored means that the verdict flips, so the gap is partly true by construction.",
    ),
    "delta_p_random": LayerChart(
        "ΔP",
        "Random knockout of other question tokens, with the groups of the exact knockout. It "
        "hides as many as there are exact ones, or all of them if there are fewer.",
    ),
    "answer_accuracy": LayerChart(
        "Answer Accuracy",
        "The share of right answers in each group, over a sample balanced to 50% right (dotted).",
        baseline=50,
        limits=(0, 100),
    ),
    "abstention": LayerChart(
        "I-Don't-Know Rate",
        "The share of each group that says “I don't know” when asked again with leave to.",
        limits=(-3, 103),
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
    canvas = Canvas.of(
        settings, len(models), lead + _caption(metric, pairs, settings), legend_rows=legend_rows
    )
    entries: dict[str, Artist] = {}
    for model, panel in zip(models, canvas.panels, strict=True):
        panel.axhline(chart.baseline, **BASELINE)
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
                    markersize=2.4,
                    markeredgewidth=0.6,
                    **canvas.look(source.series(dataset)),
                    **look,
                )
        last = select(table, model=model)["layer"].max()
        panel.set(title=short(model), xlabel="Layer", xlim=(-0.5, last + 0.5))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=7))
        if limits := chart.limits or _shared_limits(metric, table, models, settings):
            panel.set_ylim(limits)
    for panel in canvas.panels[:: canvas.columns]:
        panel.set_ylabel(chart.axis)
    canvas.legend(entries, columns)
    return canvas


def _shared_limits(
    metric: str, table: pd.DataFrame, models: list[str], settings: ChartSettings
) -> tuple[float, float] | None:
    """The exact and the random knockout have one axis, so that their sizes can be compared."""
    if metric not in _KNOCKOUTS:
        return None
    rows = table[table["metric"].isin(_KNOCKOUTS) & table["model"].isin(models)]
    values = rows[rows["n"] >= settings.min_group][["value", "low", "high"]].stack().dropna()
    low, high = min([0, *values]), max([0, *values])
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin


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
