"""Each claim's estimate under each variant: a panel a claim, and a row a variant."""

import math
import textwrap
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from depthprobe.charts.canvas import BASELINE, Canvas, select, short
from depthprobe.charts.layers import dataset_labels
from depthprobe.claims.catalogue import PATHWAY_CLAIMS, Claim
from depthprobe.claims.verdicts import POOLED, Verdict
from depthprobe.pathways.variants import DEFAULT
from depthprobe.settings import ChartSettings
from depthprobe.store.storage import Row

_OPEN = "Inconclusive"
_HOLDS, _FAILS = "Holds", "Fails, or rules out the published effect"
_KINDS: dict[str, str] = {
    **dict.fromkeys([Verdict.HOLDS, Verdict.SMALLER], _HOLDS),
    **dict.fromkeys([Verdict.FAILS, Verdict.RULED_OUT], _FAILS),
}


def draw_robustness(table: pd.DataFrame, pairs: list[Row], settings: ChartSettings) -> Canvas:
    variants, labels = list(dict.fromkeys(table["variant"])), dataset_labels(pairs)
    claims = [c for c in PATHWAY_CLAIMS if select(table, claim=c.name)["value"].notna().any()]
    tested = table[table["model"] != POOLED]
    models = ", ".join(map(short, dict.fromkeys(tested["model"])))
    sets = ", ".join(labels[key] for key in dict.fromkeys(tested["dataset"]))
    is_pooled = len(tested[["model", "dataset"]].drop_duplicates()) > 1
    caption = (
        f"{models} on {sets}. Each claim's {'pooled ' * is_pooled}estimate and 95% interval under "
        f"each variant. {'A grey tick is one model on one set. ' * is_pooled}The claim lies on the "
        "shaded side of the dotted line. No point: no estimate. Units are points of ΔP or of "
        "accuracy, except for the popularity (log₁₀) and the AUCs."
    )
    height = (5.5 + 1.15 * len(variants)) * settings.font_size / 72
    canvas = Canvas.of(
        settings, len(claims), caption, columns=3, panel_height=height, legend_rows=1
    )
    looks = _looks(canvas)
    for claim, panel in zip(claims, canvas.panels, strict=True):
        rows = select(table, claim=claim.name)
        rows = rows.assign(height=rows["variant"].map(variants.index))
        if is_pooled:
            own = rows[rows["model"] != POOLED]
            panel.plot(own["value"], own["height"], "|", color="#999999", markersize=5)
        for row in select(rows, model=POOLED).to_dict("records"):
            look = looks[_KINDS.get(row["verdict"], _OPEN)]
            panel.hlines(row["height"], row["low"], row["high"], color=look["color"], linewidth=1)
            panel.plot(row["value"], row["height"], **look)
        _frame(panel, claim, canvas)
    names = [short(name.replace("_", " "), 20) for name in variants]
    canvas.panels[0].set_yticks(range(len(variants)), names)
    canvas.panels[0].set_ylim(len(variants) - 0.4, -0.6)
    for panel in canvas.panels:
        panel.axhline(variants.index(DEFAULT) + 0.5, color="#CCCCCC", linewidth=0.5)
    entries: dict[str, Artist] = {name: Line2D([], [], **look) for name, look in looks.items()}
    canvas.legend(entries, len(looks), title=models if settings.for_print else None)
    return canvas


def _looks(canvas: Canvas) -> dict[str, dict[str, Any]]:
    point = {"linestyle": "none", "markersize": 4}
    return {
        _HOLDS: point | canvas.look(0),
        _FAILS: point | canvas.look(2) | {"marker": "X", "markersize": 5},
        _OPEN: point | canvas.look(3) | {"marker": "o", "markerfacecolor": "white"},
    }


def _frame(panel: Axes, claim: Claim, canvas: Canvas) -> None:
    settings = canvas.settings
    panel.axvline(claim.null, **BASELINE)
    low, high = panel.get_xlim()
    panel.axvspan(claim.null, high if claim.side > 0 else low, color="#F2F2F2", zorder=0, lw=0)
    panel.set_xlim(low, high)
    width = math.floor(settings.width * 114 / max(canvas.columns, 1.2) / settings.font_size)
    panel.set_title(textwrap.fill(claim.statement, width), size="small")
    panel.locator_params(axis="x", nbins=4)
    panel.grid(visible=False)
    panel.tick_params(labelsize="small")
    panel.tick_params(axis="y", length=0)
