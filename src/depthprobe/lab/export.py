"""`depthprobe export`: a run's or a profile's charts and main tables, for someone's own paper."""

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from depthprobe.charts import printing
from depthprobe.charts.canvas import Source, house_style
from depthprobe.charts.figures import charts_of
from depthprobe.errors import DepthprobeError
from depthprobe.lab import latex
from depthprobe.lab.paper_tables import tables_of
from depthprobe.pipeline.plan import jobs_in, read_plan
from depthprobe.results import Results
from depthprobe.settings import ChartSettings
from depthprobe.store.hashing import digest
from depthprobe.store.own_files import OwnFiles
from depthprobe.store.paths import Folders


class PrintSettings(ChartSettings):
    for_print: ClassVar[bool] = True
    width: Annotated[float, Field(ge=2.5, le=20)]


def export(results: Results, out: Path, width: float) -> list[str]:
    """Returns the names of the files. `width` is in inches."""
    if out.is_file() or out.resolve() == results.folder:
        raise DepthprobeError(f"--out must name a folder for the export, and {out} is taken.")
    style = PrintSettings.given(_style(results) | {"width": width, "font_size": printing.FONT_SIZE})
    files = {}
    with house_style(style):
        for name, canvas in charts_of(Source(Folders(results.folder, results.folder), style)):
            files[f"{name}.caption.tex"] = latex.caption(canvas.caption)
            for part, figure in zip(_parts(name, len(canvas.figures)), canvas.figures, strict=True):
                for suffix, content in printing.files(figure).items():
                    files[f"{part}.{suffix}"] = content
    for table in tables_of(results):
        files[f"{table.name}.caption.tex"] = latex.caption(table.caption)
        pages = latex.tabulars(table, width)
        for part, page in zip(_parts(table.name, len(pages)), pages, strict=True):
            files[f"{part}.tex"] = page
    # One index for each source, so that two sources never replace each other's files.
    source = digest(results.folder.name.encode(errors="replace"))
    OwnFiles(out / f".depthprobe-{source}.json").replace(files)
    return list(files)


def _parts(name: str, count: int) -> list[str]:
    return [name, *(f"{name}-{number}" for number in range(2, count + 1))]


def _style(results: Results) -> dict[str, object]:
    """The colours and bands with which the run, or the checkout's last plan, drew."""
    if "charts" in results.overview:
        return dict(results.overview["charts"])
    planned = {
        job.name: job for job in jobs_in(read_plan(None, results.folder.parent.parent), None)
    }
    job = planned.get(f"figures@{results.folder.name}")
    return dict(job.stage.charts) if job and results.folders.results == results.folder else {}
