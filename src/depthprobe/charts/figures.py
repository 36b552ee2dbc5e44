"""Draws every chart that a profile's tables allow."""

from collections.abc import Iterator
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
from depthprobe.common import storage
from depthprobe.common.paths import PUBLISHED_FIGURES, Folders, Project, profiles_run
from depthprobe.common.settings import ChartSettings
from depthprobe.pathways import flows


def write_figures(
    project: Project, settings: ChartSettings, overridden: dict[str, ChartSettings]
) -> None:
    """Leaves the charts of the profiles that have been run, the published ones, and no other."""
    figures, drawn = project.figures, []
    for name in profiles_run(project.results):
        own = overridden.get(name, settings)
        drawn += draw_profile(project.results / name, figures / name, own)
        drawn += _save(_of_records(Folders.of(name, project.root), own), figures / name, own)
    published = draw_published(project.published, project.results, settings)
    drawn += _save(published, figures / PUBLISHED_FIGURES, settings)
    figures.mkdir(exist_ok=True)
    for file in {*figures.glob("*/*.png"), *figures.glob("*/*.svg")} - set(drawn):
        file.unlink()


def draw_profile(
    tables: Path, folder: Path, settings: ChartSettings, *, controls: bool = True
) -> list[Path]:
    return _save(_charts(tables, settings, controls), folder, settings)


def _save(
    charts: Iterator[tuple[str, Canvas]], folder: Path, settings: ChartSettings
) -> list[Path]:
    drawn = []
    with house_style(settings):
        for name, canvas in charts:
            for suffix, content in canvas.files().items():
                drawn.append(folder / f"{name}.{suffix}")
                storage.write_bytes(drawn[-1], content)
    return drawn


def _charts(tables: Path, settings: ChartSettings, controls: bool) -> Iterator[tuple[str, Canvas]]:
    overview, piece = storage.read_json(tables / "overview.json"), ("model", "dataset", "metric")
    sweep = overview["sweep"]
    named = [*overview["pieces"], *([sweep, *sweep["models"]] if sweep else [])]
    keys = ("model", "label", "pairs", "judge")
    warn_of_missing_glyphs(each[key] for each in named for key in keys if each.get(key))
    for family, pieces in _by_family(overview["pieces"]).items():
        pathways = read_frame(tables / "pathways.csv", (*piece, "layer", "group"))
        for metric in LAYER_CHARTS:
            # A model may be spared the challenges.
            measured = set(select(pathways, metric=metric)["model"])
            if own := [each for each in pieces if each["model"] in measured]:
                yield f"{family}_{metric}", draw_layers(metric, pathways, own, settings)
        if controls:
            gaps = read_frame(tables / "controls.csv", (*piece, "group", "within"))
            yield f"{family}_controls", draw_controls(gaps, pieces, settings)
            if len(detection := read_frame(tables / "detection.csv", (*piece, "method"))):
                yield f"{family}_detection", draw_detection(detection, pieces, settings)
    if controls:
        yield from _extras(Folders(tables, tables), overview["pieces"], settings)
    if sweep:
        safety = read_frame(tables / "safety.csv", ("model", "steps", "metric"))
        for family, models in _by_family(sweep["models"]).items():
            for chart in STEP_CHARTS:
                yield f"{family}_{chart}", draw_steps(chart, safety, sweep, models, settings)
            if sweep.get("pairs"):
                panels = draw_representations(
                    Folders(tables, tables), safety, sweep, models, settings
                )
                yield f"{family}_representations", panels


def _extras(
    folders: Folders, pieces: list[storage.Row], settings: ChartSettings
) -> Iterator[tuple[str, Canvas]]:
    """Saliency and the variants, which some pieces or all may lack."""
    saliency, robustness = folders.table("saliency"), folders.table("robustness")
    rows = storage.read_table(saliency, flows.COLUMNS) if saliency.exists() else []
    measured = {(row["model"], row["dataset"]) for row in rows}
    for family, own in _by_family(_among(pieces, measured)).items():
        yield f"{family}_saliency", draw_saliency(rows, own, settings)
    if not robustness.exists():
        return
    claims = read_frame(
        robustness, ("variant", "claim", "model", "dataset", "verdict"), sizes=False
    )
    if claims["value"].notna().any():
        yield "robustness", draw_robustness(claims, pieces, settings)
    keys = ("variant", "model", "dataset", "metric", "layer", "group")
    for name in settings.variants:
        table = select(read_frame(folders.table("variants"), keys), variant=name)
        measured = set(zip(table["model"], table["dataset"], strict=True))
        for family, own in _by_family(_among(pieces, measured)).items():
            for metric in ("delta_p", "answer_accuracy"):
                chart = draw_layers(metric, table, own, settings, f"Variant {name}. ")
                yield f"{family}_{metric}.{name}", chart


def _of_records(folders: Folders, settings: ChartSettings) -> Iterator[tuple[str, Canvas]]:
    pairs = list(read_moves(folders))
    for family, own in _by_family([moves.described for moves in pairs]).items():
        yield f"{family}_moves", draw_moves([m for m in pairs if m.described in own], settings)


def _among(pieces: list[storage.Row], places: set[tuple[str, str]]) -> list[storage.Row]:
    return [piece for piece in pieces if (piece["model"], piece["dataset"]) in places]


def _by_family(described: list[storage.Row]) -> dict[str, list[storage.Row]]:
    families: dict[str, list[storage.Row]] = {}
    for each in described:
        families.setdefault(each["family"], []).append(each)
    return families
