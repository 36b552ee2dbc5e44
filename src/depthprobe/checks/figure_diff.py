"""Why a figure changed: because of its values, or only because of its style."""

import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from PIL import Image

from depthprobe import params
from depthprobe.charts import overlay
from depthprobe.charts.figures import inputs_of
from depthprobe.charts.inputs import Inputs, charted_part
from depthprobe.charts.published import inputs_beside
from depthprobe.checks import compare
from depthprobe.checks.compare import RowChange
from depthprobe.claims.published import profiles_beside
from depthprobe.settings import ChartSettings, leaves
from depthprobe.store import storage
from depthprobe.store.paths import PARAMS, PUBLISHED, PUBLISHED_FIGURES, RESULTS, Folders

STYLE_ONLY, SAME_PICTURE = "style only", "a new encoding of the same picture"
_PREVIEW_WIDTH = 560
ChangedRows = Mapping[Path, list[RowChange]]  # by table


@dataclass(frozen=True)
class FigureChange:
    path: str
    kind: str
    pictures: dict[str, bytes]  # some of before, after and overlay
    values: list[RowChange]


class Version:
    """One side of a diff. Its parameters are not validated, since they may have older keys."""

    def __init__(self, root: Path) -> None:
        read = params.read_yaml(root / PARAMS) if (root / PARAMS).exists() else None
        sections = read.items() if isinstance(read, dict) else ()
        self.root = root
        self.values = dict(leaves({k: v for k, v in sections if k not in params.SELECTORS}))
        files = sorted((root / RESULTS).glob("*/overview.json"))
        self.overviews = {file.parent.name: storage.read_json(file) for file in files}

    def content(self, path: Path) -> bytes | None:
        return (self.root / path).read_bytes() if (self.root / path).exists() else None

    def min_group(self, profile: str) -> int:
        for key in (f"profiles.{profile}.charts.min_group", "charts.min_group"):
            if isinstance(size := self.values.get(key), int):
                return size
        return ChartSettings().min_group

    def false_discovery_rate(self, profile: str) -> float | None:
        """The rate that made the profile's verdicts. The first releases did not note it."""
        settings = self.overviews.get(profile, {}).get("settings", {})
        rate: float | None = settings.get("claims", {}).get("false_discovery_rate")
        return rate

    def charted(self, profile: str) -> storage.Row | None:
        return charted_part(self.overviews[profile]) if profile in self.overviews else None

    def plotted(self, figure: Path) -> pd.DataFrame:
        profile = figure.parent.name
        return overlay.plotted(self.root / RESULTS / profile, figure.stem, self.min_group(profile))


def figure_change(file: Path, tables: ChangedRows, old: Version, new: Version) -> FigureChange:
    name, sides = file.as_posix(), {"before": old.content(file), "after": new.content(file)}
    pictures = {side: content for side, content in sides.items() if content is not None}
    if len(pictures) == 1:
        return FigureChange(name, "added" if file.exists() else "removed", pictures, [])
    if not compare.changed_pixels(old.root / file, file).any():
        return FigureChange(name, SAME_PICTURE, {}, [])
    changed = list(dict.fromkeys(_changed_inputs(file, tables, old, new)))
    if not changed:
        previews = {side: _preview(png) for side, png in pictures.items()}
        return FigureChange(name, STYLE_ONLY, previews, [])
    return _with_overlay(file, pictures, tables, old, new) or FigureChange(
        name, f"redrawn, as {' and '.join(changed)} changed", pictures, []
    )


def _changed_inputs(figure: Path, tables: ChangedRows, old: Version, new: Version) -> Iterator[str]:
    """Names each thing that the chart declares, and that differs."""
    profile = figure.parent.name
    if profile != PUBLISHED_FIGURES:
        yield from _changed_in(profile, inputs_of(figure.stem), tables, old, new)
        return
    if old.content(PUBLISHED) != new.content(PUBLISHED):
        yield PUBLISHED.name
    beside = profiles_beside(figure.stem, new.overviews)
    if beside != profiles_beside(figure.stem, old.overviews):
        yield "the profile beside it"
        return
    for shown in beside:
        yield from _changed_in(shown, inputs_beside(figure.stem), tables, old, new)


def _changed_in(
    profile: str, inputs: Inputs, tables: ChangedRows, old: Version, new: Version
) -> Iterator[str]:
    folders = Folders.of(profile)
    for path in (file.path(folders) for file in inputs.files):
        if inputs.metric:
            rows = [change.after or change.before for change in tables.get(path, [])]
            is_changed = any(row["metric"] == inputs.metric for row in rows)
        else:
            is_changed = old.content(path) != new.content(path)
        if is_changed:
            yield path.name
    if old.charted(profile) != new.charted(profile):
        yield folders.overview.name


def _with_overlay(
    file: Path, pictures: dict[str, bytes], tables: ChangedRows, old: Version, new: Version
) -> FigureChange | None:
    """Draws the old and the new values on one axis, for a chart that has such an overlay."""
    source = overlay.source(file.stem)
    if not source or file.parent.name == PUBLISHED_FIGURES:
        return None
    _, table, keys = source
    rows = tables.get(Folders.of(file.parent.name).table(table))
    if not rows:
        return None
    before, after = old.plotted(file), new.plotted(file)
    was, now = _values(before, keys), _values(after, keys)
    if was == now:
        return None
    in_both = was.keys() & now.keys()
    moved = [row for row in rows if tuple(map(row.after.get, keys)) in in_both]
    pictures = pictures | {"overlay": overlay.draw_overlay(before, after)}
    return FigureChange(file.as_posix(), "its values changed", pictures, moved)


def _preview(png: bytes) -> bytes:
    """A change of style reaches every chart, and at full size they would take many megabytes."""
    with Image.open(io.BytesIO(png)) as picture:
        small = picture.convert("RGB")
    small.thumbnail((_PREVIEW_WIDTH, small.height), Image.Resampling.LANCZOS)
    small.quantize(128, Image.Quantize.FASTOCTREE).save(file := io.BytesIO(), "png")
    return file.getvalue()


def _values(rows: pd.DataFrame, keys: tuple[str, ...]) -> dict[tuple[str | None, ...], str]:
    return {
        tuple(str(row[key]) for key in keys): repr([row["value"], row["low"], row["high"]])
        for row in rows.to_dict("records")
        if not math.isnan(row["value"])
    }
