"""`depthprobe export`: a run's or a profile's charts and main tables, for someone's own paper."""

import os
import sys
import unicodedata
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from depthprobe.charts import printing
from depthprobe.charts.canvas import Source, house_style, select
from depthprobe.charts.figures import CHARTS, charts_of, inputs_of
from depthprobe.errors import DepthprobeError
from depthprobe.lab import latex
from depthprobe.lab.paper_tables import pairs_in, tables_of, with_aucs, with_chance_warning
from depthprobe.lab.stored_results import StoredResults
from depthprobe.pipeline.plan import read_plan
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.hashing import digest
from depthprobe.store.own_files import OwnFiles
from depthprobe.store.paths import Folders
from depthprobe.store.storage import Row


class PrintSettings(ChartSettings):
    for_print: ClassVar[bool] = True
    width: Annotated[float, Field(ge=2.5, le=20)]


def export(results: StoredResults, out: Path, width: float) -> list[str]:
    """Returns the names of the files. `width` is in inches."""
    if out.is_file() or out.resolve() == results.folder:
        raise DepthprobeError(f"--out must name a folder for the export, and {out} is taken.")
    style = PrintSettings.given(_style(results) | {"width": width, "font_size": printing.FONT_SIZE})
    left_over = storage.drafts_in(out)
    files, pairs = {}, with_aucs(results)
    with house_style(style):
        for name, canvas in charts_of(Source(Folders(results.folder, results.folder), style)):
            caption = with_chance_warning(canvas.caption, _pairs_shown(name, results, pairs))
            files[f"{name}.caption.tex"] = latex.caption(caption)
            for part, figure in zip(_parts(name, len(canvas.figures)), canvas.figures, strict=True):
                for suffix, content in printing.files(figure).items():
                    files[f"{part}.{suffix}"] = content
    for table in tables_of(results):
        files[f"{table.name}.caption.tex"] = latex.caption(table.caption)
        pages = latex.tabulars(table, width)
        for part, page in zip(_parts(table.name, len(pages)), pages, strict=True):
            files[f"{part}.tex"] = page
    # One index for each source, so that two sources never replace each other's files. Its path
    # is relative, so a project can be moved.
    source = digest(os.fsencode(os.path.relpath(results.folder, out.resolve())))
    OwnFiles(out / f".depthprobe-{source}.json").replace(files)
    storage.remove(left_over)
    _warn_of_characters(files)
    return list(files)


def _pairs_shown(chart: str, results: StoredResults, pairs: list[Row]) -> list[Row]:
    """Returns the pairs whose probes a chart shows. Its name gives its family and its variant."""
    stem, _, variant = chart.partition(".")
    inputs = inputs_of(chart)
    frame = results.tables[inputs.tables[0]]
    if inputs.metric:
        frame = select(frame, metric=inputs.metric)
    if variant:
        frame = select(frame, variant=variant)
    names = {each.name for each in CHARTS}
    families = {stem.removesuffix(f"_{name}") for name in names if stem.endswith(f"_{name}")}
    # A chart of the whole profile has no family in its name.
    return [pair for pair in pairs_in(frame, pairs) if not families or pair["family"] in families]


def _warn_of_characters(files: dict[str, bytes]) -> None:
    holders: dict[str, str] = {}
    for name, content in files.items():
        if name.endswith(".tex"):
            for character in latex.beyond_pdflatex(content.decode()):
                holders.setdefault(character, name)
    if not holders:
        return
    lines = ["warning: pdfLaTeX may stop at these characters:"]
    for character, name in holders.items():
        described = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        lines.append(f"  {character} ({described}), first in {name}")
    lines.append(
        "Use XeLaTeX or LuaLaTeX with a font that has them, or rename the set, model or detector."
    )
    print("\n".join(lines), file=sys.stderr)


def _parts(name: str, count: int) -> list[str]:
    return [name, *(f"{name}-{number}" for number in range(2, count + 1))]


def _style(results: StoredResults) -> dict[str, object]:
    """The colours and bands with which the run, or the checkout's last plan, drew."""
    if "charts" in results.overview:
        return dict(results.overview["charts"])
    planned = read_plan(None, results.folder.parent.parent)["stages"]
    entry = planned.get(f"figures@{results.folder.name}")
    is_a_profile = results.folders.results == results.folder
    return dict(entry["parameters"]["charts"]) if entry and is_a_profile else {}
