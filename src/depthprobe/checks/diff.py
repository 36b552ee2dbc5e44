"""How the parameters, claims, figures and paper differ from a git revision."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from pypdf import PdfReader
from pypdf.errors import PyPdfError

from depthprobe import params
from depthprobe.charts import overlay
from depthprobe.charts.figures import CHARTS
from depthprobe.checks import compare
from depthprobe.checks.compare import RowChange
from depthprobe.claims.published import nearest_profile
from depthprobe.errors import DepthprobeError
from depthprobe.pipeline.status import Status, by_cause
from depthprobe.settings import ChartSettings, leaves
from depthprobe.store import baseline, storage
from depthprobe.store.paths import (
    FIGURES,
    PAPER,
    PARAMS,
    PUBLISHED,
    PUBLISHED_FIGURES,
    RESULTS,
    Folders,
)

_CONTEXT_WORDS = 6
STYLE_ONLY = "style only"
_NO_RESULTS = ("plan.json", "recertified.json")
_PREVIEW_WIDTH = 640


@dataclass(frozen=True)
class ParameterChange:
    key: str
    before: Any
    after: Any
    unreached: list[str]  # the profiles that have their own value


@dataclass(frozen=True)
class FigureChange:
    path: str
    kind: str
    pictures: dict[str, bytes]  # some of before, after and overlay
    values: list[RowChange]


@dataclass(frozen=True)
class TextChange:
    lead: str
    before: str
    after: str
    tail: str


@dataclass(frozen=True)
class Diff:
    revision: str
    parameters: list[ParameterChange]
    stale: dict[str, str]  # a cause, and its stages
    figures: list[FigureChange]
    claims: dict[str, list[RowChange]]  # by profile
    tables: dict[str, list[RowChange]]
    paper: list[TextChange]
    other_files: list[str]
    results_changed: bool


def diff(revision: str) -> Diff:
    """From `revision` to the working tree, for every profile."""
    params.require(PARAMS)
    if revision != "HEAD" or not baseline.built_from():
        baseline.resolve(revision)
    with baseline.committed() if revision == "HEAD" else baseline.revision(revision) as old:
        versions = (_Version(old), _Version(Path()))
        files = sorted(baseline.outputs(old) | baseline.outputs(Path()))
        changed = [file for file in files if _content(old / file) != _content(file)]
        joined = [f for f in changed if f.suffix == ".csv" and f.parent.parent == RESULTS]
        tables = {f: rows for f in joined if (rows := compare.row_changes(old / f, f))}
        pictures = [f for f in changed if f.suffix == ".png" and f.is_relative_to(FIGURES)]
        figures = [_figure(file, tables, *versions) for file in pictures]
        paper = list(_text_changes(old / PAPER, PAPER)) if PAPER in changed else []
    shown = {*tables, *pictures}
    return Diff(
        revision,
        list(_parameter_changes(*versions)),
        _stale(),
        figures,
        {file.parent.name: rows for file, rows in tables.items() if file.stem == "claims"},
        {
            f.as_posix(): _charted(f, rows, *versions)
            for f, rows in tables.items()
            if f.stem != "claims"
        },
        paper,
        [file.as_posix() for file in changed if file not in shown],
        any(f.is_relative_to(RESULTS) and f.name not in _NO_RESULTS for f in changed),
    )


class _Version:
    """Its parameters are not validated, since an old revision may have other keys."""

    def __init__(self, root: Path) -> None:
        read = params.read_yaml(root / PARAMS) if (root / PARAMS).exists() else None
        sections = read.items() if isinstance(read, dict) else ()
        self.root = root
        self.values = dict(leaves({k: v for k, v in sections if k not in params.SELECTORS}))

    def min_group(self, profile: str) -> int:
        found = (self.values.get(f"{at}charts.min_group") for at in (f"profiles.{profile}.", ""))
        return next((size for size in found if isinstance(size, int)), ChartSettings().min_group)

    def plotted(self, figure: Path) -> pd.DataFrame:
        profile = figure.parent.name
        return overlay.plotted(self.root / RESULTS / profile, figure.stem, self.min_group(profile))


def _parameter_changes(old: _Version, new: _Version) -> Iterator[ParameterChange]:
    for key in old.values | new.values:
        if (before := old.values.get(key)) != (after := new.values.get(key)):
            own = (
                re.fullmatch(rf"profiles\.([^.]+)\.{re.escape(key)}", name) for name in new.values
            )
            unreached = [match[1] for match in own if match and new.values[match[0]] != after]
            yield ParameterChange(key, before, after, unreached)


def _stale() -> dict[str, str]:
    try:
        stale = Status(params.load()).of_all()
    except (DepthprobeError, OSError) as error:
        return {str(error): "not known"}
    return {
        f"{profile or 'tables and figures'}: {cause}": stages
        for profile, own in stale.items()
        for cause, stages in by_cause(own).items()
    }


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _charted(table: Path, rows: list[RowChange], old: _Version, new: _Version) -> list[RowChange]:
    """Groups too small to chart move the most, and mean the least, so they go last.

    A new verdict goes first.
    """
    fewest = max(version.min_group(table.parent.name) for version in (old, new))
    return sorted(
        rows,
        key=lambda row: (
            any(compare.number(side.get("n")) < fewest for side in (row.before, row.after)),
            "verdict" not in row.columns,
        ),
    )


def _figure(
    file: Path, tables: dict[Path, list[RowChange]], old: _Version, new: _Version
) -> FigureChange:
    name, sides = file.as_posix(), {"before": _content(old.root / file), "after": _content(file)}
    pictures = {side: content for side, content in sides.items() if content is not None}
    if len(pictures) == 1:
        return FigureChange(name, "added" if file.exists() else "removed", pictures, [])
    if not compare.changed_pixels(old.root / file, file).any():
        return FigureChange(name, "a new encoding of the same picture", {}, [])
    source = overlay.source(file.stem)
    if file.parent.name == PUBLISHED_FIGURES or not source:  # these have no overlay
        read = _tables_behind(file)
        if changed := [t.name for t in read if _content(old.root / t) != _content(t)]:
            return FigureChange(name, f"redrawn, as {' and '.join(changed)} changed", pictures, [])
    else:
        _, table, keys = source
        if rows := tables.get(RESULTS / file.parent.name / f"{table}.csv"):
            before, after = old.plotted(file), new.plotted(file)
            was, now = _values(before, keys), _values(after, keys)
            if was != now:
                pictures["overlay"] = overlay.draw_overlay(before, after)
                in_both = was.keys() & now.keys()
                moved = [row for row in rows if tuple(map(row.after.get, keys)) in in_both]
                return FigureChange(name, "its values changed", pictures, moved)
    return FigureChange(name, STYLE_ONLY, {k: _preview(png) for k, png in pictures.items()}, [])


def _tables_behind(figure: Path) -> list[Path]:
    if figure.parent.name == PUBLISHED_FIGURES:
        overviews = {f.parent.name: storage.read_json(f) for f in RESULTS.glob("*/overview.json")}
        profile = nearest_profile(figure.stem, overviews)
        tables = ["safety"] if figure.stem.startswith("ouro") else ["pathways", "variants"]
        return [PUBLISHED, *(Folders.of(profile).table(table) for table in tables if profile)]
    if figure.stem == "finding":
        folders = Folders.of(figure.parent.name)
        return [folders.table("one_mechanism"), folders.findings]
    tables = [table for c in CHARTS if figure.stem.endswith(f"_{c.name}") for table in c.tables]
    tables = ["variants"] if "." in figure.stem else tables or ["robustness"]
    return [Folders.of(figure.parent.name).table(table) for table in tables]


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


def _text_changes(before: Path, after: Path) -> Iterator[TextChange]:
    """Word by word, so that text that only moves to another line or page is no change."""
    old, new = _words(before), _words(after)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for lead, *changes in matcher.get_grouped_opcodes(_CONTEXT_WORDS):
        edits = [step for step in (lead, *changes) if step[0] != "equal"]
        (_, first, _, start, _), (_, _, last, _, end) = edits[0], edits[-1]
        parts = (old[max(0, first - _CONTEXT_WORDS) : first], old[first:last], new[start:end])
        yield TextChange(*map(" ".join, (*parts, old[last : last + _CONTEXT_WORDS])))


def _words(pdf: Path) -> list[str]:
    try:
        pages = [page.extract_text() for page in PdfReader(pdf).pages] if pdf.exists() else []
    except PyPdfError as error:
        raise storage.damaged(PAPER, error) from None
    text = " ".join(page.removesuffix(str(number)) for number, page in enumerate(pages, 1))
    return re.sub(r"\xad\s*", "", text).split()
