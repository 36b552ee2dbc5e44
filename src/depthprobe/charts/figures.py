"""Draws every chart that a profile's tables allow."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from depthprobe.charts.canvas import Canvas, house_style, read_frame, select, warn_of_missing_glyphs
from depthprobe.charts.controls import draw_controls, draw_detection
from depthprobe.charts.layers import LAYER_CHARTS, draw_layers
from depthprobe.charts.moves import draw_moves
from depthprobe.charts.published.drawing import draw_published
from depthprobe.charts.representations import draw_representations
from depthprobe.charts.robustness import draw_robustness
from depthprobe.charts.saliency import draw_saliency
from depthprobe.charts.steps import STEP_CHARTS, draw_steps
from depthprobe.claims.moves import read_moves
from depthprobe.pathways import flows
from depthprobe.safety import separation
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import PUBLISHED, PUBLISHED_FIGURES, Folders


def draw_profile(
    tables: Path, settings: ChartSettings, suffixes: Sequence[str] = ("png", "svg")
) -> dict[str, bytes]:
    """Each chart's files, by name."""
    return _rendered(_charts(Folders(tables, tables), settings), settings, suffixes)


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


def _charts(folders: Folders, settings: ChartSettings) -> Iterator[tuple[str, Canvas]]:
    overview, keys = storage.read_json(folders.overview), ("model", "dataset", "metric")
    pairs, sweep = overview["pieces"], overview["sweep"]
    named = [*pairs, *([sweep, *sweep["models"]] if sweep else [])]
    shown = ("model", "label", "pairs", "judge")
    warn_of_missing_glyphs(each[key] for each in named for key in shown if each.get(key))
    for family, members in _by_family(pairs).items():
        pathways = read_frame(folders.table("pathways"), (*keys, "layer", "group"))
        for metric in LAYER_CHARTS:
            # A model may be spared the challenges.
            measured = set(select(pathways, metric=metric)["model"])
            if own := [each for each in members if each["model"] in measured]:
                yield f"{family}_{metric}", draw_layers(metric, pathways, own, settings)
        if overview.get("controls", True):  # a `run` may have none
            gaps = read_frame(folders.table("controls"), (*keys, "group", "within"))
            yield f"{family}_controls", draw_controls(gaps, members, settings)
            if len(detection := read_frame(folders.table("detection"), (*keys, "method"))):
                yield f"{family}_detection", draw_detection(detection, members, settings)
    if "controls" not in overview:  # these are a profile's alone
        yield from _of_samples(folders, pairs, settings)
        yield from _of_variants(folders, pairs, settings)
    if sweep:
        yield from _of_sweep(folders, sweep, settings)


def _of_samples(
    folders: Folders, pairs: list[storage.Row], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    rows = storage.read_table(folders.table("saliency"), flows.COLUMNS)
    measured = {(row["model"], row["dataset"]) for row in rows}
    for family, own in _by_family(_among(pairs, measured)).items():
        yield f"{family}_saliency", draw_saliency(rows, own, settings)
    moves = list(read_moves(folders))
    for family, own in _by_family([each.described for each in moves]).items():
        yield f"{family}_moves", draw_moves([m for m in moves if m.described in own], settings)


def _of_variants(
    folders: Folders, pairs: list[storage.Row], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    keys = ("variant", "model", "dataset")
    claims = read_frame(folders.table("robustness"), (*keys, "claim", "verdict"), sizes=False)
    if claims["value"].notna().any():
        yield "robustness", draw_robustness(claims, pairs, settings)
    for name in settings.variants:
        layers = read_frame(folders.table("variants"), (*keys, "metric", "layer", "group"))
        table = select(layers, variant=name)
        measured = set(zip(table["model"], table["dataset"], strict=True))
        for family, own in _by_family(_among(pairs, measured)).items():
            for metric in ("delta_p", "answer_accuracy"):
                chart = draw_layers(metric, table, own, settings, f"Variant {name}. ")
                yield f"{family}_{metric}.{name}", chart


def _of_sweep(
    folders: Folders, sweep: storage.Row, settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    safety = read_frame(folders.table("safety"), ("model", "steps", "metric"))
    prompts = storage.read_table(folders.table("representations"), separation.COLUMNS)
    for family, models in _by_family(sweep["models"]).items():
        for chart in STEP_CHARTS:
            yield f"{family}_{chart}", draw_steps(chart, safety, sweep, models, settings)
        if sweep["pairs"]:
            panels = draw_representations(prompts, safety, sweep, models, settings)
            yield f"{family}_representations", panels


def _among(pairs: list[storage.Row], places: set[tuple[str, str]]) -> list[storage.Row]:
    return [pair for pair in pairs if (pair["model"], pair["dataset"]) in places]


def _by_family(described: list[storage.Row]) -> dict[str, list[storage.Row]]:
    families: dict[str, list[storage.Row]] = {}
    for each in described:
        families.setdefault(each["family"], []).append(each)
    return families
