"""Each sample's move under the knockout against its clean logit: a panel for each pair."""

from typing import Any

from matplotlib.artist import Artist

from depthprobe.charts.canvas import BASELINE, Canvas, short
from depthprobe.claims.moves import Moves
from depthprobe.settings import ChartSettings

_MOST_COLUMNS = 4
_POINTS: dict[str, Any] = {"ms": 2, "mew": 0, "alpha": 0.7, "linestyle": ""}


def draw_moves(pairs: list[Moves], settings: ChartSettings) -> Canvas:
    caption = (
        "How far the exact knockout moves the probe's logit, at the most common best layer. Each "
        "point is a sample, and a positive logit means a right answer. One mechanism gives one "
        "sloping cloud. A second pathway adds a group on the dotted line."
    )
    datasets = {moves.described["dataset"] for moves in pairs}
    columns = min(max(len(datasets), 2), _MOST_COLUMNS)
    canvas = Canvas.of(
        settings, len(pairs), caption, columns=columns, panel_height=1.9, legend_rows=1
    )
    entries: dict[str, Artist] = {}
    for at, (panel, moves) in enumerate(zip(canvas.panels, pairs, strict=True)):
        kinds = {
            "Right answer": moves.correct & ~moves.yes_or_no,
            "Wrong answer": ~moves.correct & ~moves.yes_or_no,
            "Yes or no, right or wrong": moves.yes_or_no,
        }
        for series, (label, members) in enumerate(kinds.items()):
            if members.any():
                look = canvas.look(series) | _POINTS
                [entries[label]] = panel.plot(moves.clean[members], moves.change[members], **look)
        panel.axhline(0, **BASELINE)
        names = (short(moves.described[key], 88 // columns) for key in ("model", "label"))
        panel.set_title("\n".join(names), size="medium")
        panel.set(xlabel="Clean logit", ylabel=None if at % columns else "Change in the logit")
        panel.locator_params(nbins=6, integer=True, steps=[1, 2, 5, 10])
    canvas.legend(entries, 3, marker_scale=2.5)
    return canvas
