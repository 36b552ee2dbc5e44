"""Draws every chart that a profile's tables allow. A chart is one entry of `CHARTS`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from depthprobe.charts.canvas import Canvas, Source, house_style, select, warn_of_missing_glyphs
from depthprobe.charts.controls import draw_aucs, draw_controls, draw_detection
from depthprobe.charts.finding import draw_finding
from depthprobe.charts.layers import LAYER_CHARTS, draw_by_layer, draw_layers
from depthprobe.charts.one_mechanism import draw_curves, draw_logits
from depthprobe.charts.probe import draw_calibration, draw_transfer
from depthprobe.charts.published import draw_published
from depthprobe.charts.representations import draw_representations
from depthprobe.charts.robustness import draw_robustness
from depthprobe.charts.saliency import draw_saliency
from depthprobe.charts.steps import STEP_CHARTS, draw_steps
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import PUBLISHED, PUBLISHED_FIGURES, Folders, tables_in
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class Chart:
    """It is drawn for each family, as `<family>_<name>`, with the members that its table has."""

    name: str
    tables: tuple[str, ...]
    draw: Callable[[Source, list[Row]], Canvas]
    metric: str | None = None  # that a member must have: a model may be spared the challenges


CHARTS = (
    *(Chart(name, ("pathways",), partial(draw_by_layer, name), name) for name in LAYER_CHARTS),
    Chart("one_mechanism", ("one_mechanism",), draw_curves),
    Chart("knockout_logits", ("knockout_logits",), draw_logits),
    Chart("auc_by_condition", ("controls",), draw_aucs),
    Chart("controls", ("controls",), draw_controls),
    Chart("detection", ("detection",), draw_detection),
    Chart("calibration", ("calibration",), draw_calibration),
    Chart("transfer", ("transfer",), draw_transfer),
    Chart("saliency", ("saliency",), draw_saliency),
    *(Chart(name, ("safety",), partial(draw_steps, name)) for name in STEP_CHARTS),
    Chart("representations", ("representations", "safety"), draw_representations),
)


def draw_profile(
    tables: Path, settings: ChartSettings, suffixes: Sequence[str] = ("png", "svg")
) -> dict[str, bytes]:
    """Each chart's files, by name."""
    return _rendered(charts_of(Source(Folders(tables, tables), settings)), settings, suffixes)


def draw_beside_published(
    root: Path, profiles: list[str], style: ChartSettings, suffixes: Sequence[str]
) -> dict[str, bytes]:
    runs = {name: Folders.of(name, root) for name in profiles}
    return _rendered(draw_published(root / PUBLISHED, runs, style), style, suffixes)


def draw_svgs(
    root: Path, styles: Mapping[str, ChartSettings], style: ChartSettings
) -> dict[str, dict[str, bytes]]:
    """Every chart, by its folder in figures/. Git holds no SVG, so they are drawn when needed."""
    drawn = {
        name: draw_profile(Folders.of(name, root).results, own, ["svg"])
        for name, own in styles.items()
    }
    return drawn | {PUBLISHED_FIGURES: draw_beside_published(root, list(styles), style, ["svg"])}


def _rendered(
    charts: Iterator[tuple[str, Canvas]], settings: ChartSettings, suffixes: Sequence[str]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    with house_style(settings):
        for name, canvas in charts:
            for suffix, content in canvas.files(suffixes).items():
                files[f"{name}.{suffix}"] = content
    return files


def charts_of(source: Source) -> Iterator[tuple[str, Canvas]]:
    pairs, sweep = source.overview["pieces"], source.overview["sweep"]
    swept = sweep["models"] if sweep else []
    named, shown = [*pairs, *swept, sweep or {}], ("model", "label", "pairs", "judge")
    warn_of_missing_glyphs(each[key] for each in named for key in shown if each.get(key))
    written = tables_in(source.folders.results, source.overview)
    for chart in (chart for chart in CHARTS if chart.tables[0] in written):
        rows = storage.read_table(source.folders.table(chart.tables[0]), ["model"])
        rows = [row for row in rows if chart.metric in (None, row.get("metric"))]
        for family, members in _by_family([*pairs, *swept], rows).items():
            yield f"{family}_{chart.name}", chart.draw(source, members)
    if pairs and "planted_worlds" in written:
        found = storage.read_json(source.folders.findings)
        if found["predictions"]:
            yield "finding", draw_finding(source, pairs, found)
    if "variants" in written:
        yield from _of_variants(source, pairs)


def _of_variants(source: Source, pairs: list[Row]) -> Iterator[tuple[str, Canvas]]:
    claims = source.frame("robustness")
    if claims["value"].notna().any():
        yield "robustness", draw_robustness(claims, pairs, source.settings)
    for name in source.settings.variants:
        table = select(source.frame("variants"), variant=name)
        for family, own in _by_family(pairs, table.to_dict("records")).items():
            for metric in ("delta_p", "answer_accuracy"):
                chart = draw_layers(metric, table, own, source, f"Variant {name}. ")
                yield f"{family}_{metric}.{name}", chart


def _by_family(described: list[Row], rows: Sequence[Mapping[Any, Any]]) -> dict[str, list[Row]]:
    """Those that have any of the rows. A sweep's model has no data set."""
    measured = {(row["model"], row.get("dataset", row.get("tested_on"))) for row in rows}
    families: dict[str, list[Row]] = {}
    for each in described:
        if (each["model"], each.get("dataset")) in measured:
            families.setdefault(each["family"], []).append(each)
    return families
