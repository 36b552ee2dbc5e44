"""Each published chart's readings as wide pale lines, under the thin lines of our nearest run."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from depthprobe.charts.canvas import Canvas, Source, select, share_y, short, without_small_groups
from depthprobe.charts.inputs import Inputs
from depthprobe.charts.layers import GROUP_SERIES
from depthprobe.charts.steps import STEP_CHARTS, draw_bound, missing_note
from depthprobe.claims import published
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import Folders
from depthprobe.store.storage import Row

_READING: dict[str, Any] = {"linewidth": 5, "alpha": 0.3, "solid_capstyle": "butt"}
_AXES = {
    "delta_p_random": "ΔP, random knockout",
    "delta_p": "ΔP, exact knockout",
    "answer_accuracy": "Answer Accuracy",
}
_STAND_IN_COLOUR = "#117733"
_STAND_IN = "A stand-in is another model, and says nothing of theirs."
_BY_LAYER = (
    "Wide pale lines are rough readings of Luo et al. (arXiv:2601.07422), from a model's "
    "description of the image, joined by straight lines. They are not our results. Each line is a "
    "mean over data sets."
)
_NOTES = {
    "mistral_delta_p": f"{_BY_LAYER} That the chart shows the random knockout is our inference. "
    "For the exact one, other descriptions give a size, which we draw over the later layers.",
    "llama_answer_accuracy": _BY_LAYER,
    "mistral_answer_accuracy": f"{_BY_LAYER} Other descriptions lack the dip in Q.",
    "ouro_harmfulness": "Wide pale lines are rough readings of Zhu et al. (arXiv:2510.25741), from "
    "a model's descriptions of the image, joined by straight lines. They are not our results.",
}


def inputs_beside(chart: str) -> Inputs:
    """Returns what a published chart reads of the profile that stands beside it."""
    return Inputs(("safety",) if chart == published.OURO_CHART else ("pathways", "variants"))


def draw_published(
    file: Path, runs: Mapping[str, Folders], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    """A chart by layer needs a run to stand beside it. Ouro's readings may stand alone."""
    readings = published.read_readings(file)
    overviews = {name: storage.read_json(folders.overview) for name, folders in runs.items()}
    for chart in published.CHARTS:
        theirs, profile = select(readings, chart=chart), published.nearest_profile(chart, overviews)
        if theirs.empty:
            continue
        sources = {name: Source(runs[name], settings, inputs_beside(chart)) for name in runs}
        if chart == published.OURO_CHART:
            models = published.shown_in(chart, profile, overviews[profile]) if profile else []
            yield (
                chart,
                _draw_steps(theirs, sources[profile] if profile else None, models, settings),
            )
        elif profile:
            beside = {}
            for model in dict.fromkeys(theirs["model"]):
                nearest = published.nearest_profile(chart, overviews, model) or profile
                pairs = published.shown_in(chart, nearest, overviews[nearest])
                beside[model] = _our_run_for(model, sources[nearest], pairs)
            yield chart, _draw_layers(chart, theirs, beside, settings)


class _OurRun(NamedTuple):
    model: str
    tables: dict[str, pd.DataFrame]  # the rows by layer, under the words for each penalty


def _draw_layers(
    chart: str, readings: pd.DataFrame, beside: dict[str, _OurRun], settings: ChartSettings
) -> Canvas:
    """There is a row of panels for each metric, and a column for each published model."""
    has_stand_in = any(theirs != ours.model for theirs, ours in beside.items())
    caption = f"{_NOTES[chart]} {_STAND_IN}" if has_stand_in else _NOTES[chart]
    shown = list(product(published.CHARTS[chart], beside))
    canvas = Canvas.of(settings, len(shown), caption, panel_height=1.9, share_y=False)
    entries: dict[str, Artist] = {}
    for at, ((metric, theirs), panel) in enumerate(zip(shown, canvas.panels, strict=True)):
        ours = beside[theirs]
        for group, series in GROUP_SERIES.items():
            rows = select(readings, model=theirs, metric=metric, group=group)
            colour = canvas.look(series)["color"]
            entries[f"{group}-Anchored, published"] = _plot_readings(panel, rows, colour)
        for (penalty, table), dash in zip(ours.tables.items(), ("-", ":"), strict=False):
            for group, series in GROUP_SERIES.items():
                rows = select(table, model=ours.model, metric=metric, group=group)
                curve = _mean_by_depth(rows, settings.min_group)
                [entries[f"{group}-Anchored, ours, {penalty}"]] = panel.plot(
                    curve, dash, color=canvas.look(series)["color"]
                )
        panel.set_xlim(-0.03, 1.03)
        if at % len(beside):
            share_y(panel, canvas.panels[at - 1])
        else:
            panel.set_ylabel(_AXES[metric])
        if at < len(beside):
            kind = "" if theirs == ours.model else "a stand-in, "
            title = f"Published: {theirs}\nOurs: {kind}{short(ours.model, 32)}"
            panel.set_title(title, size="medium")
        if at >= len(shown) - len(beside):
            panel.set_xlabel("Depth, from the first layer to the last")
    canvas.legend(entries, len(entries) // len(GROUP_SERIES))
    return canvas


def _our_run_for(published_model: str, source: Source, pairs: list[Row]) -> _OurRun:
    """A published model has its own run beside it, or else the profile's last and largest model."""
    models = [pair["model"] for pair in pairs]
    model = published_model if published_model in models else models[-1]
    return _OurRun(model, _our_tables(source, pairs))


def _our_tables(source: Source, pairs: list[Row]) -> dict[str, pd.DataFrame]:
    """Returns our rows by layer under each penalty, with the words for it as the key."""
    c = source.overview["settings"]["probes"]["c"]
    tables = {"tuned C" if c == "auto" else f"C = {c:g}": source.frame("pathways")}
    variants = source.frame("variants")
    with_c_1 = [
        select(
            variants,
            variant=pair["variant_with_c_1"],
            model=pair["model"],
            dataset=pair["dataset"],
        )
        for pair in pairs
        if pair.get("variant_with_c_1")
    ]
    if with_c_1:
        tables.setdefault("C = 1", pd.concat(with_c_1))
    return tables


def _mean_by_depth(rows: pd.DataFrame, min_group: int) -> "pd.Series[float]":
    """The mean over the data sets whose group is large enough, by depth as a fraction."""
    depth = rows["layer"] / max(rows["layer"].max(), 1)
    return without_small_groups(rows, min_group)["value"].groupby(depth).mean().round(6)


def _plot_readings(panel: Axes, rows: pd.DataFrame, colour: str) -> Artist:
    curve = published.mean_curve(rows)
    return panel.plot(curve["x"], curve["value"], color=colour, **_READING)[0]


def _draw_steps(
    readings: pd.DataFrame, source: Source | None, models: list[Row], settings: ChartSettings
) -> Canvas:
    """Two panels, as published. A run of Ouro takes the colour of its own readings."""
    theirs = list(dict.fromkeys(readings["model"]))
    table = source.frame("safety") if source else pd.DataFrame()
    caption = _steps_caption(source, models)
    canvas = Canvas.of(settings, 2, caption, panel_height=2.0, share_y=False)
    entries: dict[str, Artist] = {}
    for (metric, axis), panel in zip(STEP_CHARTS["harmfulness"], canvas.panels, strict=True):
        for series, name in enumerate(theirs):
            rows = select(readings, model=name, metric=metric)
            colour = canvas.look(series)["color"]
            entries[f"{name}, published"] = _plot_readings(panel, rows, colour)
        for at, model in enumerate(models):
            name, rows = model["model"], select(table, model=model["model"])
            label = f"{short(name, 48)}, ours"
            if model["is_ouro"] and name in theirs:
                look = canvas.look(theirs.index(name))
            else:
                look = canvas.look(at) | {"color": _STAND_IN_COLOUR}
                label += " (a stand-in)"
            curve = select(rows, metric=metric)
            [entries[label]] = panel.plot(curve["steps"], curve["value"], markersize=3.5, **look)
            draw_bound(panel, rows, metric, look)
        panel.set(xlabel="Recurrent Steps", ylabel=axis)
        panel.locator_params(axis="x", integer=True)
    canvas.legend(entries, 2)
    return canvas


def _steps_caption(source: Source | None, models: list[Row]) -> str:
    sentences = [_NOTES[published.OURO_CHART]]
    if not source:
        return f"{sentences[0]} We have not run Ouro."
    sweep = source.overview["sweep"]
    unchecked = ", which has not been checked on harm" if sweep["local_judge"] else ""
    sentences.append(
        f"Ours has {sweep['prompts']} prompts ({sweep['label']}), judged by "
        f"{sweep['judge']}{unchecked}."
    )
    if not all(model["is_ouro"] for model in models):
        sentences.append(_STAND_IN)
    if note := missing_note(source.frame("safety")):
        sentences.append(note)
    return " ".join(sentences)
