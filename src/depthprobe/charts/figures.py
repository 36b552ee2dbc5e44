"""Draws every chart that a profile's tables allow. A chart is one entry of `CHARTS`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from depthprobe.charts.canvas import Canvas, Source, house_style, select, warn_of_missing_glyphs
from depthprobe.charts.controls import draw_aucs, draw_controls, draw_detection
from depthprobe.charts.finding import draw_finding
from depthprobe.charts.inputs import Inputs
from depthprobe.charts.layers import LAYER_CHARTS, draw_by_layer, draw_layers
from depthprobe.charts.one_mechanism import draw_curves, draw_logits
from depthprobe.charts.probe import draw_calibration, draw_transfer
from depthprobe.charts.published import draw_published
from depthprobe.charts.representations import draw_representations
from depthprobe.charts.robustness import draw_robustness
from depthprobe.charts.saliency import draw_saliency
from depthprobe.charts.steps import STEP_CHARTS, draw_steps
from depthprobe.settings import ChartSettings
from depthprobe.store import paths, storage
from depthprobe.store.layout import TABLES, tables_in
from depthprobe.store.paths import PUBLISHED, PUBLISHED_FIGURES, File, Folders
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class Chart:
    """It is drawn for each family, as `<family>_<name>`, with the members that its table has."""

    name: str
    inputs: Inputs
    draw: Callable[[Source, list[Row]], Canvas]


CHARTS = (
    *(
        Chart(name, Inputs(("pathways",), metric=name), partial(draw_by_layer, name))
        for name in LAYER_CHARTS
    ),
    Chart("one_mechanism", Inputs(("one_mechanism",)), draw_curves),
    Chart("knockout_logits", Inputs(("knockout_logits",)), draw_logits),
    Chart("auc_by_condition", Inputs(("controls",)), draw_aucs),
    Chart("controls", Inputs(("controls",)), draw_controls),
    Chart("detection", Inputs(("detection",)), draw_detection),
    Chart("calibration", Inputs(("calibration",)), draw_calibration),
    Chart("transfer", Inputs(("transfer",)), draw_transfer),
    Chart("saliency", Inputs(("saliency",)), draw_saliency),
    *(Chart(name, Inputs(("safety",)), partial(draw_steps, name)) for name in STEP_CHARTS),
    Chart("representations", Inputs(("representations", "safety")), draw_representations),
)
# These are drawn once for a whole profile, and the last once for each variant that is asked for.
_FINDING = Inputs(("one_mechanism",), findings=True)
_ROBUSTNESS = Inputs(("robustness",))
_VARIANT = Inputs(("variants",))


def files_read() -> tuple[File, ...]:
    """Returns every file of a profile that any chart reads. Some tables are only a run's."""
    declared = [*(chart.inputs for chart in CHARTS), _FINDING, _ROBUSTNESS, _VARIANT]
    read = {paths.OVERVIEW, *(file for inputs in declared for file in inputs.files)}
    of_a_profile = [*map(paths.table, TABLES), paths.OVERVIEW, paths.FINDINGS]
    return tuple(file for file in of_a_profile if file in read)


def inputs_of(figure: str) -> Inputs:
    """Takes a figure's name without its suffix. One that no chart draws could read anything."""
    if "." in figure:
        return _VARIANT
    for chart in CHARTS:
        if figure.endswith(f"_{chart.name}"):
            return chart.inputs
    named = {"finding": _FINDING, "robustness": _ROBUSTNESS}
    return named.get(figure, Inputs(TABLES, findings=True))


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
    written = tables_in(source.folders.results, storage.read_json(source.folders.overview))
    for chart in CHARTS:
        table, metric = chart.inputs.tables[0], chart.inputs.metric
        if table not in written:
            continue
        own = replace(source, inputs=chart.inputs)
        rows = [row for row in own.rows(table, ["model"]) if metric in (None, row.get("metric"))]
        for family, members in _by_family([*pairs, *swept], rows).items():
            yield f"{family}_{chart.name}", chart.draw(own, members)
    if pairs and "one_mechanism" in written:
        own = replace(source, inputs=_FINDING)
        if own.findings["predictions"]:
            yield "finding", draw_finding(own, pairs)
    if "variants" in written:
        yield from _of_variants(source, pairs)


def _of_variants(source: Source, pairs: list[Row]) -> Iterator[tuple[str, Canvas]]:
    claims = replace(source, inputs=_ROBUSTNESS).frame("robustness")
    if claims["value"].notna().any():
        yield "robustness", draw_robustness(claims, pairs, source.settings)
    source = replace(source, inputs=_VARIANT)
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
