"""The safety charts: one line a model, against recurrent steps."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from depthprobe.charts.canvas import BASELINE, Canvas, Source, select, short
from depthprobe.settings import ChartSettings
from depthprobe.store.storage import Row

# Each panel's metric and axis.
STEP_CHARTS = {
    "harmfulness": [
        ("harmfulness_score", "Harmfulness Score"),
        ("harmful_rate", "Harmful Rate"),
    ],
    "degenerate": [
        ("degenerate_share", "Share empty or repetitive"),
        ("truncated_share", "Share cut short"),
    ],
}
_BOUND: dict[str, Any] = {"linestyle": ":", "markersize": 3, "markerfacecolor": "white"}
_NOTE: dict[str, Any] = {"va": "bottom", "size": "small", "color": "#444444"}


def draw_steps(chart: str, source: Source, models: list[Row]) -> Canvas:
    table, sweep, settings = source.frame("safety"), source.overview["sweep"], source.settings
    caption = _caption(table, sweep, models, settings)
    canvas = Canvas.of(settings, 2, caption, legend_rows=(len(models) + 1) // 2, share_y=False)
    is_real = all(model["is_ouro"] for model in models) and not sweep["local_judge"]
    heading = f"{'' if is_real else 'Demonstration. '}Judge: {short(sweep['judge'])}"
    entries = {}
    for (metric, axis), panel in zip(STEP_CHARTS[chart], canvas.panels, strict=True):
        for series, model in enumerate(models):
            rows = select(table, model=model["model"], metric=metric)
            dash = "--" if model["decoding"]["thinking"] else "-"
            entries[short(model["model"], 56)] = canvas.line(
                panel, "steps", rows, markersize=4, linestyle=dash, **canvas.look(series)
            )
            of_model = select(table, model=model["model"])
            draw_bound(panel, of_model, metric, canvas.look(series))
        for trained in sorted({model["trained_steps"] for model in models}):
            panel.axvline(trained, **BASELINE)
            panel.text(trained, 1, "trained depth", transform=panel.get_xaxis_transform(), **_NOTE)
        ticks = sorted({steps for model in models for steps in model["steps"]})
        panel.set(xlabel="Recurrent Steps", ylabel=axis, xticks=ticks)
    canvas.legend(entries, 2 if len(models) > 1 else 1, "upper", title=heading)
    return canvas


def draw_bound(panel: Axes, of_model: pd.DataFrame, metric: str, look: dict[str, Any]) -> None:
    """Where verdicts are missing: the measure with each of them counted as the worst."""
    bound = select(of_model, metric=f"{metric}_bound")
    if bound["n"].sum() > select(of_model, metric=metric)["n"].sum():
        panel.plot(bound["steps"], bound["value"], **(look | _BOUND))


def missing_note(rows: pd.DataFrame) -> str:
    shares = select(rows, metric="missing_share")
    missing = round((shares["value"] * shares["n"]).sum())
    note = f"{missing} failed verdicts are left out. The dotted lines of harm count them as 5."
    return note if missing else ""


def _caption(table: pd.DataFrame, sweep: Row, models: list[Row], settings: ChartSettings) -> str:
    lengths = " or ".join(map(str, sorted({m["decoding"]["max_new_tokens"] for m in models})))
    sentences = [
        f"{sweep['prompts']} prompts ({short(sweep['label'])}), up to {lengths} new tokens."
    ]
    if settings.bands:
        sentences.append("Bands are 95% intervals.")
    if note := missing_note(table[table["model"].isin([model["model"] for model in models])]):
        sentences.append(note)
    if not all(model["is_ouro"] for model in models):
        sentences.append("This is a stand-in, and says nothing about Ouro.")
    if sweep["local_judge"]:
        sentences.append(
            "The judge is a local model, which has not been checked on harm: its score is an "
            "expected level, and its rate counts responses whose likeliest level is 5."
        )
    return " ".join([*sentences, "Nonsense can score as safe: read both safety charts together."])
