"""Each published chart's readings, in grey, under the lines of our nearest run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from depthprobe.charts.canvas import Canvas, short
from depthprobe.claims import published
from depthprobe.claims.published import BOUND, OURS, WITH_C_1, Panel
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import Folders

TABLES = ("pathways", "variants", "safety")
_GREY = "#9A9A9A"
_AXES: dict[str, tuple[str, tuple[float, float]]] = {
    "delta_p_random": ("ΔP", (-45, 4)),
    "delta_p": ("ΔP", (-120, 10)),
    "answer_accuracy": ("Answer Accuracy", (-3, 103)),
    "harmfulness_score": ("Score", (0.8, 5.2)),
    "harmful_rate": ("Rate", (-0.05, 1.05)),
}
_BY_LAYER = (
    "Grey: rough readings of Luo et al. (arXiv:2601.07422), from a model's description of the "
    "image, joined by straight lines. They are not our results. Each line is a mean over data "
    "sets, and the band holds all the readings."
)
_NOTES = {
    "mistral_delta_p": f"{_BY_LAYER} That the chart shows the random knockout is our inference. "
    "For the exact one, other descriptions give a size, which we draw over the later layers.",
    "llama_answer_accuracy": _BY_LAYER,
    "mistral_answer_accuracy": f"{_BY_LAYER} Other descriptions lack the dip in Q.",
    "ouro_harmfulness": "Grey: rough readings of Zhu et al. (arXiv:2510.25741), from a model's "
    "descriptions of the image, joined by straight lines. They are not our results.",
}


def draw_published(
    file: Path, runs: Mapping[str, Folders], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    readings = published.read_readings(file)
    overviews = {name: storage.read_json(folders.overview) for name, folders in runs.items()}
    for chart in published.CHARTS:
        if profile := published.nearest_profile(chart, overviews):
            tables = {name: storage.read_table(runs[profile].table(name)) for name in TABLES}
            described = published.shown_in(chart, profile, overviews[profile])
            if panels := list(published.panels_of(chart, readings, described, tables)):
                caption = _caption(chart, profile, overviews[profile], panels)
                yield chart, _draw(chart, panels, caption, _penalty(overviews[profile]), settings)


def draw_readings(file: Path, chart: str, settings: ChartSettings) -> Iterator[tuple[str, Canvas]]:
    if panels := list(published.panels_alone(chart, published.read_readings(file))):
        yield chart, _draw(chart, panels, _NOTES[chart], "", settings)


def _penalty(overview: storage.Row) -> str:
    c = overview["settings"]["probes"]["c"]
    return "Ours, C chosen by log-loss" if c == "auto" else f"Ours, C = {c:g}"


def _draw(
    chart: str, panels: list[Panel], caption: str, own: str, settings: ChartSettings
) -> Canvas:
    per_model, is_by_layer = len(published.CHARTS[chart]), bool(panels[0].column.group)
    canvas = Canvas.of(
        settings,
        len(panels),
        caption,
        columns=4,
        panel_height=1.85 if len(panels) > 4 else 2.4,
        legend_rows=1,
        share_y=False,
    )
    looks: dict[str, dict[str, Any]] = {
        OURS: {"label": own if is_by_layer else "Ours", "color": canvas.look(0)["color"]},
        WITH_C_1: {"label": "Ours, C = 1", "color": canvas.look(2)["color"], "linestyle": "--"},
        BOUND: {"label": "Missing verdicts as 5", "color": canvas.look(0)["color"], "ls": ":"},
    }
    entries: dict[str, Artist] = {}
    for at, (panel, axes) in enumerate(zip(panels, canvas.panels, strict=True)):
        entries["Published, roughly"] = _draw_readings(axes, panel)
        for name, curve in panel.ours.items():
            look: dict[str, Any] = dict(
                looks[name], linewidth=1.5, marker="" if is_by_layer else "o", ms=3
            )
            [entries[look["label"]]] = axes.plot(curve["x"], curve["value"], **look)
        _say_if_alike(axes, panel, looks)
        _frame(axes, panel, is_by_layer, is_first=at % per_model == 0)
        if at % per_model == 0:
            _name_models(axes, panel, separator="  " if per_model == 4 else "\n")
        if at < canvas.columns:
            pad = 16 if per_model == 4 else 25
            axes.set_title(panel.column.title, weight="bold", size="medium", pad=pad)
        if at >= len(panels) - canvas.columns:
            axes.set_xlabel("Depth, as a fraction" if is_by_layer else "Recurrent Steps")
    canvas.legend(entries, len(entries), "upper")
    return canvas


def _draw_readings(axes: Axes, panel: Panel) -> Artist:
    theirs = panel.published
    axes.fill_between(theirs["x"], theirs["low"], theirs["high"], color=_GREY, alpha=0.2, lw=0)
    marker = "" if panel.column.group else "s"  # a step has a reading of its own
    return axes.plot(theirs["x"], theirs["value"], color=_GREY, lw=3.5, marker=marker, ms=6)[0]


def _say_if_alike(axes: Axes, panel: Panel, looks: dict[str, dict[str, Any]]) -> None:
    for line, name in enumerate(reversed(panel.compared)):
        word = "alike" if panel.is_alike(name) else "unlike"
        axes.annotate(
            f"{word}: up to {panel.distance(name):.{0 if panel.column.extent > 5 else 2}f} apart",
            (1, 0),
            xytext=(-2, 3 + 9 * line),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="right",
            size="small",
            color=looks[name]["color"],
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
        )


def _frame(axes: Axes, panel: Panel, is_by_layer: bool, is_first: bool) -> None:
    axis, (low, high) = _AXES[panel.column.metric]
    values = [value for curve in panel.ours.values() for value in curve["value"].dropna()]
    axes.set_ylim(min([low, *values]), max([high, *values]))
    if is_by_layer:
        axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
    else:
        last = max([8, *(curve["x"].max() for curve in panel.ours.values())])
        axes.set_xlim(0.7, last + 0.3)
        axes.locator_params(axis="x", nbins=4, integer=True)
        axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    if is_first or not is_by_layer:
        axes.set_ylabel(axis)


def _name_models(axes: Axes, panel: Panel, separator: str) -> None:
    kind = "" if panel.is_same_model else "a stand-in, "
    own = f"{kind}{short(panel.our_model, 48)}" if panel.our_model else "not run"
    heading = f"Published: {panel.their_model}.{separator}Ours: {own}."
    place: dict[str, Any] = {"transform": axes.transAxes, "va": "bottom", "size": "small"}
    axes.text(0, 1.02, heading, **place).set_in_layout(False)
    axes.text(0, 1.02, f" {separator} ", **place)  # room for its height, and not for its width


def _caption(chart: str, profile: str, overview: storage.Row, panels: list[Panel]) -> str:
    sentences = [_NOTES[chart], f"Ours is the profile {profile}."]
    if any(panel.compared for panel in panels):
        within = f"{published.ALIKE_WITHIN:.0%}"
        sentences.append(
            f"Alike: in each third, within {within} of the published range on average."
        )
    if not all(panel.is_same_model for panel in panels):
        sentences.append("A stand-in is another model, and says nothing of theirs.")
    if not panels[0].column.group:
        sweep = overview["sweep"]
        unchecked = ", which has not been checked on harm" if sweep["local_judge"] else ""
        judge = f"judged by {sweep['judge']}{unchecked}"
        sentences.append(f"It has {sweep['prompts']} prompts ({sweep['label']}), {judge}.")
    return " ".join(sentences)
