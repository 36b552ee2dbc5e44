"""The pictures: readings on the left, on a tinted ground, our run on the right, and the checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from depthprobe.charts.canvas import DASHED, Canvas, select, short
from depthprobe.charts.layers import dataset_labels
from depthprobe.charts.published.shapes import CHECKS
from depthprobe.charts.published.sides import Run, nearest_run, read_readings
from depthprobe.charts.steps import draw_bound, missing_note
from depthprobe.settings import ChartSettings
from depthprobe.store.paths import Folders

_BENCHMARKS = {"popqa": "PopQA", "triviaqa": "TriviaQA", "hotpotqa": "HotpotQA", "nq": "NQ"}
_ROUGH = (
    "Left: rough readings of the published chart ({}), from a model's description of the image. "
    "They are not our results. Only the points, flat stretches and ranges (boxes) that it gives "
    "are drawn; a small marker only names its line."
)


@dataclass(frozen=True)
class ByLayer:
    axis: str
    ours: dict[str, str]  # each column's metric and name
    limits: tuple[float, float] | None = None
    note: str = ""


_ACCURACY = ByLayer("Answer Accuracy", {"answer_accuracy": "Ours"}, (-3, 103))
_BY_LAYER = {
    "mistral_delta_p": ByLayer(
        "ΔP",
        {"delta_p_random": "Ours, random knockout", "delta_p": "Ours, exact knockout"},
        note="The description does not say which knockout it shows. We infer the random one, from "
        "its small range and its Q and A lines that fall together, and show both of ours.",
    ),
    "llama_answer_accuracy": _ACCURACY,
    "mistral_answer_accuracy": _ACCURACY,
}
_BY_STEPS = {"harmfulness_score": ("Harmfulness Score", 5), "harmful_rate": ("Harmful Rate", 1)}


def draw_published(
    published: Path, runs: dict[str, Folders], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    readings = read_readings(published)
    for name in CHECKS:
        theirs = select(readings, chart=name)
        run = nearest_run(runs, name.partition("_")[0], settings.min_group)
        if run and len(theirs):
            draw = _draw_layers if name in _BY_LAYER else _draw_steps
            yield name, draw(name, theirs, run, settings)


def _draw_layers(name: str, theirs: pd.DataFrame, run: Run, settings: ChartSettings) -> Canvas:
    chart, models = _BY_LAYER[name], list(theirs["model"].unique())
    # Its own run, or else the stand-ins in their order.
    paired = [
        model if model in run.models else run.models[min(at, len(run.models) - 1)]
        for at, model in enumerate(models)
    ]
    rows = run.rows[run.rows["model"].isin(paired) & run.rows["group"].isin(["Q", "A"])]
    ours = {title: select(rows, metric=metric) for metric, title in chart.ours.items()}
    labels = _BENCHMARKS | dataset_labels(run.described)
    caption = _caption("Luo et al., arXiv:2601.07422", run, set(paired) <= set(models), chart.note)
    canvas = _canvas(name, theirs, ours, caption, len(models), settings, share_y=True)
    entries: dict[str, Artist] = {}
    panels = iter(canvas.panels)
    for model, own in zip(models, paired, strict=True):
        left, right = next(panels), {title: next(panels) for title in ours}
        _mark_as_readings(left, model, chart.axis)
        for title, panel in right.items():
            _title(panel, title, own, is_same=own == model)
        for series, (dataset, label) in enumerate(labels.items()):
            for group in "QA":
                look = canvas.look(series) | (DASHED if group == "A" else {})
                key = {"dataset": dataset, "group": group}
                _readings(left, select(theirs, model=model, **key), look)
                for title, panel in right.items():
                    line = select(ours[title], model=own, **key)
                    canvas.line(panel, "start", line, markersize=2.2, markeredgewidth=0.6, **look)
                entries[f"{group}-Anchored ({label})"] = Line2D([], [], markersize=4, **look)
    for panel in canvas.panels:
        panel.set(xlabel="Depth, as a fraction", xlim=(-0.04, 1.04), xticks=[0, 0.5, 1])
        if chart.limits:
            panel.set_ylim(chart.limits)
    canvas.legend(entries, 4)
    return canvas


def _draw_steps(name: str, theirs: pd.DataFrame, run: Run, settings: ChartSettings) -> Canvas:
    is_same = all(model["is_ouro"] for model in run.described)
    note = "The scale starts at 1, so the lowest reading must be a misreading."
    note = f"{note} {missing_note(run.rows)}".strip()
    caption = _caption("Zhu et al., arXiv:2510.25741", run, is_same, note)
    canvas = _canvas(name, theirs, {"Ours": run.rows}, caption, 2, settings, share_y=False)
    models = list(dict.fromkeys([*theirs["model"], *run.models]))
    entries: dict[str, Artist] = {}
    for at, (metric, (axis, top)) in enumerate(_BY_STEPS.items()):
        left, right = canvas.panels[2 * at : 2 * at + 2]
        _mark_as_readings(left, "Ouro", axis)
        _title(right, "Ours", run.models[0] if len(run.models) == 1 else "see the legend", is_same)
        for series, model in enumerate(models):
            look = canvas.look(series) | (DASHED if model.lower().endswith("thinking") else {})
            _readings(left, select(theirs, model=model, metric=metric), look)
            line = select(run.rows, model=model, metric=metric)
            canvas.line(right, "start", line, markersize=3.5, **look)
            draw_bound(right, select(run.rows, model=model), metric, look)
            entries[short(model, 48)] = Line2D([], [], markersize=4, **look)
        last = max(theirs["end"].max(), run.rows["end"].max())
        for panel in (left, right):
            panel.set(xlabel="Recurrent Steps", xlim=(0.7, last + 0.3))
            panel.set_ylim(-0.04 * top, 1.04 * top)
    canvas.legend(entries, 3)
    return canvas


def _caption(source: str, run: Run, is_same: bool, note: str) -> str:
    stand_in = "" if is_same else " A stand-in is another model, and says nothing of theirs."
    ours = f"Right: our {run.profile} profile. The checks leave its intervals aside.{stand_in}"
    return " ".join(filter(None, [_ROUGH.format(source), note, ours, run.caveat]))


def _canvas(
    name: str,
    theirs: pd.DataFrame,
    ours: dict[str, pd.DataFrame],
    caption: str,
    rows: int,
    settings: ChartSettings,
    share_y: bool,
) -> Canvas:
    checks = [["Shape", "Published, roughly", *ours, "Alike if within"]] + [
        [
            check.label,
            check.show(check.measure(theirs)),
            *(check.compare(theirs, own) for own in ours.values()),
            check.rule,
        ]
        for check in CHECKS[name]
    ]
    columns = 1 + len(ours)
    return Canvas.of(
        settings,
        rows * columns,
        caption,
        columns=columns,
        panel_height=2.1,
        share_y=share_y,
        table=checks,
    )


def _mark_as_readings(panel: Axes, model: str, axis: str) -> None:
    panel.set(facecolor="#F3EFE4", ylabel=axis)
    panel.grid(color="white")
    panel.set_title(f"Published: rough readings\n{model}", size="medium", style="italic")


def _title(panel: Axes, title: str, model: str, is_same: bool) -> None:
    panel.set_title(f"{title}\n{'' if is_same else 'Stand-in: '}{short(model, 46)}", size="medium")


def _readings(panel: Axes, rows: pd.DataFrame, look: dict[str, Any]) -> None:
    outline = {"color": look["color"], "linestyle": look.get("linestyle", "-"), "linewidth": 0.8}
    for row in rows.to_dict("records"):
        width, height = row["end"] - row["start"], row["high"] - row["low"]
        if width or height:
            corner = (row["start"], row["low"])
            panel.add_patch(Rectangle(corner, width, height, fill=False, zorder=2, **outline))
        # A range has its marker too, so that it can be told in greyscale.
        centre = [row["start"] + width / 2], [row["value"]]
        marker: dict[str, Any] = {**look, "linestyle": "none", "zorder": 3}
        panel.plot(*centre, markersize=2.2 if width or height else 4.5, **marker)
