"""Charts for someone's own paper: an exact width, legible type, and at most a page's height."""

import io
import math
import textwrap
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

PANEL_HEIGHT = 1.75
FONT_SIZE, _LARGEST_FONT = 7.0, 8.0
_TALLEST = 7.0  # of the panels, which leaves a page room for the legend and a caption
_CHARACTERS_AN_INCH = 14
_METADATA = {
    "pdf": {"Creator": None, "Producer": None, "CreationDate": None},
    "svg": {"Creator": None, "Date": None},
}


def columns_that_fit(columns: int, width: float) -> int:
    """Of panels, in so many inches."""
    if width < 5:
        return 1
    return min(columns, 2) if width < 6.5 else columns


def lay_out(
    width: float, panels: int, columns: int, panel_height: float, share_y: bool
) -> tuple[list[Figure], list[Axes]]:
    rows = math.ceil(panels / columns)
    pages = math.ceil(rows / max(1, int(_TALLEST // panel_height)))
    most, figures, grid = math.ceil(rows / pages), [], list[Axes]()
    for start in range(0, rows, most):
        own = min(most, rows - start)
        figures.append(Figure((width, own * panel_height), layout="constrained"))
        grid += figures[-1].subplots(own, columns, squeeze=False).flat
    for spare in grid[panels:]:
        spare.remove()
    for at, panel in enumerate(grid[1:panels] if share_y else [], 1):
        panel.sharey(grid[0])
        panel.tick_params(labelleft=at % columns == 0)
    return figures, grid[:panels]


def add_legend(
    figure: Figure,
    handles: list[Artist],
    labels: list[str],
    title: str | None,
    most_columns: int,
    look: dict[str, Any],
) -> None:
    """In as many columns as fit. The figure grows by its height."""
    labels = [_wrapped(label, figure) for label in labels]
    title = title and _wrapped(title, figure)
    for columns in range(most_columns, 0, -1):
        legend = figure.legend(handles, labels, ncols=columns, title=title, **look)
        box = legend.get_window_extent()
        if columns == 1 or box.width < 0.98 * figure.bbox.width:
            figure.set_figheight(round(figure.get_figheight() + box.height / figure.dpi + 0.1, 2))
            return
        legend.remove()


def files(figure: Figure) -> dict[str, bytes]:
    """By suffix, with no date or version inside."""
    for text in figure.findobj(Text):
        text.set_fontsize(min(max(float(text.get_fontsize()), FONT_SIZE), _LARGEST_FONT))
        text.set_text(_wrapped(text.get_text(), figure))
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for panel in figure.axes:
        for title in (each for each in panel.get_children() if isinstance(each, Text)):
            _keep_inside(title, figure)
    found = {}
    for suffix, metadata in _METADATA.items():
        file = io.BytesIO()
        figure.savefig(file, format=suffix, metadata=metadata)
        found[suffix] = file.getvalue()
    return found


def _wrapped(text: str, figure: Figure) -> str:
    width = int(figure.get_figwidth() * _CHARACTERS_AN_INCH)
    lines = (textwrap.fill(line, width) if len(line) > width else line for line in text.split("\n"))
    return "\n".join(lines)


def _keep_inside(title: Text, figure: Figure) -> None:
    """The layout leaves a title's width aside, and a narrow panel lies near the edge."""
    if (excess := title.get_window_extent().x1 - 0.99 * figure.bbox.width) > 0:
        x = title.get_position()[0]
        unit = title.get_transform().transform([(0, 0), (1, 0)])
        title.set_x(x - excess / (unit[1, 0] - unit[0, 0]))
