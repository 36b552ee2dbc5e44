"""How the figures, the numbers and the parameters differ from a git revision."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from depthprobe import params, storage
from depthprobe.artifact import changes, reference
from depthprobe.artifact.changes import RowChange
from depthprobe.charts.layers import LAYER_CHARTS
from depthprobe.charts.steps import STEP_CHARTS
from depthprobe.layout import FIGURES, PARAMS, RESULTS

# Each chart's table and metrics; no metrics means all of them.
_SOURCES: dict[str, tuple[str, list[str]]] = {
    **{chart: ("pathways", [chart]) for chart in LAYER_CHARTS},
    **{chart: ("safety", [panel[0] for panel in panels]) for chart, panels in STEP_CHARTS.items()},
    **{table: (table, []) for table in ("controls", "detection")},
}


@dataclass(frozen=True)
class FigureChange:
    path: str
    kind: str
    pictures: dict[str, bytes]  # some of before, after and changes
    values: list[RowChange]


@dataclass(frozen=True)
class Diff:
    revision: str
    commit: str
    parameters: list[tuple[str, Any, Any]]
    figures: list[FigureChange]
    verdicts: list[tuple[str, RowChange]]  # with the profile
    tables: dict[str, list[RowChange]]
    other_files: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.parameters or self.figures or self.tables or self.other_files)


def diff(revision: str) -> Diff:
    """From `revision` to the working tree, for every profile."""
    after = _parameters(PARAMS)
    with reference.revision(revision) as old:
        files = sorted(reference.outputs(old) | reference.outputs(Path()))
        changed = [file for file in files if _content(old / file) != _content(file)]
        joined = [f for f in changed if f.suffix == ".csv" and f.parent.parent == RESULTS]
        tables = {f.as_posix(): rows for f in joined if (rows := changes.row_changes(old / f, f))}
        pictures = [f for f in changed if f.suffix == ".png" and f.is_relative_to(FIGURES)]
        min_group = cache(lambda: params.load().charts.min_group)
        figures = [_figure(old, file, tables, min_group) for file in pictures]
        before = _parameters(old / PARAMS) if (old / PARAMS).exists() else {}
    verdicts = [
        (Path(name).parent.name, row)
        for name, rows in tables.items()
        for row in rows
        if row.before and row.after and "verdict" in row.columns
    ]
    shown = {*map(Path, tables), *pictures, *(file.with_suffix(".svg") for file in pictures)}
    others = [file.as_posix() for file in changed if file not in shown]
    parameters = changes.value_changes(before, after)
    return Diff(
        revision, reference.resolve(revision), parameters, figures, verdicts, tables, others
    )


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _parameters(path: Path) -> storage.Row:
    """Not validated, since an old revision may have other keys. Selecting a profile is no edit."""
    params.require(path)
    read = params.read_yaml(path)
    if not isinstance(read, dict):
        return {}
    return {key: value for key, value in read.items() if key not in ("profile", "anchors")}


def _figure(
    old: Path, file: Path, tables: dict[str, list[RowChange]], min_group: Callable[[], int]
) -> FigureChange:
    sides = {"before": _content(old / file), "after": _content(file)}
    pictures = {side: content for side, content in sides.items() if content is not None}
    if len(pictures) == 1:
        return FigureChange(file.as_posix(), "added" if file.exists() else "removed", pictures, [])
    mask, values = changes.changed_pixels(old / file, file), _plotted(file, tables, min_group)
    if not mask.any():
        return FigureChange(file.as_posix(), "a new encoding of the same picture", {}, values)
    pictures["changes"] = _highlight(changes.read_picture(file), mask)
    return FigureChange(
        file.as_posix(), f"{mask.sum():,} of {mask.size:,} pixels changed", pictures, values
    )


def _plotted(
    file: Path, tables: dict[str, list[RowChange]], min_group: Callable[[], int]
) -> list[RowChange]:
    results = RESULTS / file.parent.name
    chart = next((chart for chart in _SOURCES if file.stem.endswith(f"_{chart}")), None)
    if not chart or not (results / "overview.json").exists():
        return []
    overview, (table, metrics) = storage.read_json(results / "overview.json"), _SOURCES[chart]
    described = overview["pieces"] + (overview["sweep"] or {}).get("models", [])
    elsewhere = {d["model"] for d in described if f"{d['family']}_{chart}" != file.stem}
    fewest = min_group() if chart in LAYER_CHARTS else 0
    return [
        row
        for row in tables.get((results / f"{table}.csv").as_posix(), [])
        if (cells := row.after or row.before)["model"] not in elsewhere
        and (not metrics or cells["metric"] in metrics)
        and any(changes.number(side.get("n")) >= fewest for side in (row.before, row.after))
    ]


def _highlight(picture: np.ndarray, mask: np.ndarray) -> bytes:
    """The new picture, faded, with each changed pixel in magenta."""
    canvas = np.full((*mask.shape, 3), 255, dtype=np.uint8)
    canvas[: picture.shape[0], : picture.shape[1]] = (
        192 + picture[..., :3].min(axis=2, keepdims=True) // 4
    )
    canvas[mask] = (200, 0, 130)
    file = io.BytesIO()
    Image.fromarray(canvas).save(file, "png")
    return file.getvalue()
