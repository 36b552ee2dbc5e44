"""What all charts share: the style, the frame, a line with its band, and bytes that repeat."""

import io
import json
import logging
import math
import re
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from depthprobe.charts import printing
from depthprobe.charts.inputs import Inputs, charted_part
from depthprobe.settings import ChartSettings
from depthprobe.store import paths, storage
from depthprobe.store.paths import Folders, Result, UndeclaredFileError

_PANEL_HEIGHT = 2.3
_MARKERS = "osD^vP<>"
_NUMBERS = {
    *("layer", "steps", "n", "value", "low", "high"),
    *("observed", "predicted", "before", "after", "fitted"),
}
KEYS = {
    "pathways": ("model", "dataset", "layer", "group", "metric"),
    "variants": ("variant", "model", "dataset", "layer", "group", "metric"),
    "controls": ("model", "dataset", "metric", "group", "within"),
    "detection": ("model", "dataset", "method", "metric"),
    "robustness": ("variant", "claim", "model", "dataset"),
    "safety": ("model", "steps", "metric"),
    "calibration": ("model", "dataset", "predicted"),
    "transfer": ("model", "trained_on", "tested_on"),
    "one_mechanism": ("model", "dataset", "layer", "group", "metric"),
    "knockout_logits": ("model", "dataset", "id", "group"),
}
_ESTIMATE = ("n", "value", "low", "high")
_OTHER_VALUES = {
    "robustness": ("verdict", "value", "low", "high"),
    "one_mechanism": ("observed", "predicted"),
    "knockout_logits": ("before", "after", "fitted"),
}
BASELINE: dict[str, Any] = {"color": "#666666", "linewidth": 0.8, "linestyle": ":"}
DASHED: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"}


def read_frame(path: Path) -> pd.DataFrame:
    """Reads a table's values, with the columns that name its rows."""
    columns = [*KEYS[path.stem], *_OTHER_VALUES.get(path.stem, _ESTIMATE)]
    frame = pd.DataFrame(storage.read_table(path, columns), columns=columns)
    # This table's `layer` may be "best".
    numeric = _NUMBERS - {"layer"} if path.stem == "one_mechanism" else _NUMBERS
    try:
        return frame.assign(**{c: pd.to_numeric(frame[c]) for c in columns if c in numeric})
    except ValueError as error:
        raise storage.damaged(path, error) from None


@dataclass(frozen=True)
class Source:
    """What a profile's or a run's charts are drawn from.

    A chart is given a source that holds only the `inputs` that it declares.
    """

    folders: Folders
    settings: ChartSettings
    inputs: Inputs | None = None

    @cached_property
    def overview(self) -> storage.Row:
        return charted_part(storage.read_json(self.folders.overview))

    @cached_property
    def findings(self) -> storage.Row:
        return storage.read_json(self._path(paths.FINDINGS))

    def series(self, dataset: str) -> int:
        """A set keeps its colour in a chart that lacks some of the others."""
        return list(dict.fromkeys(p["dataset"] for p in self.overview["pieces"])).index(dataset)

    def frame(self, table: str) -> pd.DataFrame:
        frame = read_frame(self._path(paths.table(table)))
        if self.inputs and self.inputs.metric:
            return select(frame, metric=self.inputs.metric)
        return frame

    def rows(self, table: str, columns: Sequence[str]) -> list[storage.Cells]:
        """Reads a table that holds no estimates, with every cell as text."""
        return storage.read_table(self._path(paths.table(table)), columns)

    def _path(self, file: Result) -> Path:
        if self.inputs and file not in self.inputs.files:
            raise UndeclaredFileError(f"the chart does not declare {file.template}.")
        return file.path(self.folders)


def select(frame: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    for column, value in wanted.items():
        frame = frame[frame[column] == value]
    return frame


def share_x(panel: Axes, other: Axes) -> None:
    """Give two drawn panels one axis. `sharex` alone keeps the other's limits, and hides points."""
    panel.sharex(other)
    panel.autoscale(axis="x")


def share_y(panel: Axes, other: Axes) -> None:
    """Does what `share_x` does, for the other axis."""
    panel.sharey(other)
    panel.autoscale(axis="y")


def without_small_groups(rows: pd.DataFrame, min_group: int) -> pd.DataFrame:
    rows = rows.copy()
    rows.loc[rows["n"] < min_group, ["value", "low", "high"]] = math.nan
    return rows


@contextmanager
def house_style(settings: ChartSettings) -> Iterator[None]:
    """Starts from matplotlib's defaults and own fonts, whatever the machine has."""
    rules: dict[Any, Any] = {
        "font.family": "DejaVu Sans",
        "font.size": settings.font_size,
        "axes.titlesize": "large",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#E6E6E6",
        "grid.linewidth": 0.5,
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "text.parse_math": False,  # a user's "$" is a dollar
        "svg.hashsalt": "depthprobe",
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
    fonts = font_manager.fontManager
    installed = fonts.ttflist
    fonts.ttflist = [font for font in installed if font.fname.startswith(mpl.get_data_path())]
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        with style.context(["default", rules]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        fonts.ttflist = installed


@dataclass(frozen=True)
class Canvas:
    """For print, a tall chart has several `figures`, and none holds the `caption`."""

    settings: ChartSettings
    figures: list[Figure]
    panels: list[Axes]
    columns: int
    caption: str
    _body: Any = None

    @classmethod
    def of(
        cls,
        settings: ChartSettings,
        panels: int,
        caption: str,
        *,
        columns: int = 2,
        panel_height: float | None = None,
        legend_rows: int = 2,
        share_y: bool = True,
    ) -> "Canvas":
        columns = min(columns, panels)
        if settings.for_print:
            columns = printing.columns_that_fit(columns, settings.width)
            height = panel_height or printing.PANEL_HEIGHT
            figures, grid = printing.lay_out(settings.width, panels, columns, height, share_y)
            return cls(settings, figures, grid, columns, caption)
        rows, line_height = math.ceil(panels / columns), settings.font_size / 72 * 1.5
        lines = textwrap.wrap(caption, int(settings.width * 156 / settings.font_size))
        heights = [
            rows * (panel_height or _PANEL_HEIGHT) + (legend_rows + 1) * line_height,
            len(lines) * 0.8 * line_height,
        ]
        figure = Figure((settings.width, round(sum(heights), 1)), layout="constrained")
        body, foot = figure.subfigures(2, 1, squeeze=False, height_ratios=heights).flat
        foot.text(0.01, 0.95, "\n".join(lines), va="top", size="small", color="#444444")
        grid = list(body.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
        for spare in grid[panels:]:
            spare.remove()
        return cls(settings, [figure], grid[:panels], columns, caption, body)

    def is_at_bottom(self, panel: Axes) -> bool:
        """Whether no panel lies under this one on its page."""
        on_page = [each for each in self.panels if each.figure is panel.figure]
        return panel in on_page[-self.columns :]

    def look(self, series: int) -> dict[str, Any]:
        """A series has one colour and one marker, so that it can be told in greyscale."""
        colours = self.settings.colours
        return {"color": colours[series % len(colours)], "marker": _MARKERS[series % len(_MARKERS)]}

    def line(
        self, panel: Axes, x: str, rows: pd.DataFrame, band_opacity: float = 0.15, **look: Any
    ) -> Artist:
        """A NaN value leaves a gap."""
        if self.settings.bands:
            band = {"color": look["color"], "alpha": band_opacity, "linewidth": 0}
            panel.fill_between(rows[x], rows["low"], rows["high"], **band)
        return panel.plot(rows[x], rows["value"], **look)[0]

    def legend(
        self,
        entries: Mapping[str, Artist],
        columns: int,
        place: str = "lower",
        title: str | None = None,
        marker_scale: float = 1.0,
    ) -> None:
        labels = [f" {label}" for label in entries]  # matplotlib hides a label that starts with _
        look: dict[str, Any] = {
            "loc": f"outside {place} center",
            "title_fontproperties": {"weight": "bold"},
            "markerscale": marker_scale,
            "handlelength": 2.6,
            "handletextpad": 0.3,
            "columnspacing": 1.0,
        }
        if self.settings.for_print:
            for figure in self.figures:
                printing.add_legend(figure, list(entries.values()), labels, title, columns, look)
        else:
            self._body.legend(entries.values(), labels, ncols=columns, title=title, **look)

    def files(self, suffixes: Sequence[str]) -> dict[str, bytes]:
        """As "png", "svg" or both, with no date or version inside."""
        [figure] = self.figures
        figure.set_dpi(self.settings.dpi)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for panel in self.panels:  # the solver's last bits vary from run to run
            left, bottom, width, height = (round(v, 4) for v in panel.get_position().bounds)
            panel.set_position((left, bottom, width, height))
        # With this, the paper crops the small print.
        described = {"chart_height": round(self._body.bbox_relative.height, 4)}
        metadata = {
            "png": {"Software": None},
            "svg": {"Creator": None, "Date": None, "Description": json.dumps(described)},
        }
        files = {}
        for suffix in suffixes:
            file = io.BytesIO()
            figure.savefig(file, format=suffix, dpi=self.settings.dpi, metadata=metadata[suffix])
            content = file.getvalue()
            files[suffix] = _number_clip_paths(content) if suffix == "svg" else content
        return files


def _number_clip_paths(svg: bytes) -> bytes:
    """Matplotlib names each by a hash of its corners, whose last bits vary with the processor."""
    for number, name in enumerate(re.findall(rb'<clipPath id="(\w+)"', svg)):
        svg = svg.replace(name, b"clip%d" % number)
    return svg


def warn_of_missing_glyphs(labels: Iterable[str]) -> None:
    """Charts have one font, so that they are the same everywhere. Call this in `house_style`."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    for label in dict.fromkeys(labels):
        if not all(font.get_char_index(ord(character)) for character in short(label)):
            print(
                f"warning: the charts' font lacks characters of '{label}', and shows empty boxes "
                "for them. Give it a `label` in Latin, Greek or Cyrillic letters, or rename its "
                "file or folder.",
                file=sys.stderr,
            )


def short(text: str, width: int = 44) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else f"{text[: width - 1]}…"
