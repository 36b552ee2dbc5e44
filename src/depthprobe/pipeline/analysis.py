"""The root's stages after the records: each profile's tables and figures, and the paper.

They read only what git holds. Each takes its lists as parameters, so that it never gathers a file
of a model that has left the profile.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from depthprobe.machine import Machine
from depthprobe.settings import ChartSettings, ClaimSettings, ControlSettings, Section
from depthprobe.store import storage
from depthprobe.store.charts import write_charts
from depthprobe.store.hashing import digest, file_digest
from depthprobe.store.paths import (
    FIGURES,
    PAPER,
    PUBLISHED_FIGURES,
    TABLES,
    Folders,
    Pair,
    PairVariant,
    SweepPoint,
    digests_of,
    files_in,
)

if TYPE_CHECKING:
    from depthprobe.reports.tables import FinishedPair
    from depthprobe.safety.tables import Sweep


class PlannedPair(Section):
    model: str
    dataset: str
    family: str
    label: str
    has_saliency: bool
    variants: list[str]
    variant_with_c_1: str | None = None
    world: str | None = None  # if it was drawn many times

    def read(self, folders: Folders) -> "FinishedPair | None":
        from depthprobe.pathways import flows
        from depthprobe.pathways.controls.comparisons import VARIANT_COLUMNS
        from depthprobe.pathways.records import read_pair
        from depthprobe.reports.tables import FinishedPair

        pair = Pair(folders, self.model, self.dataset)
        saliency = [pair.record("saliency.csv")] if self.has_saliency else []
        variants = {name: PairVariant(pair, name).table for name in self.variants}
        draws = [pair.record("draws.csv")] if self.world else []
        needed = [pair.record("scores.parquet"), *saliency, *variants.values(), *draws]
        if not all(map(storage.is_filled, needed)):
            return None
        return FinishedPair(
            *(self.model, self.family, self.dataset, self.label),
            read_pair(pair),
            [row for file in saliency for row in storage.read_table(file, flows.COLUMNS)],
            {name: storage.read_table(file, VARIANT_COLUMNS) for name, file in variants.items()},
            self.variant_with_c_1,
            self.world or "",
            [row for file in draws for row in storage.read_table(file, ["draw", *VARIANT_COLUMNS])],
        )


class PlannedSweep(Section):
    families: dict[str, str]  # of each model
    points: list[list[Any]]  # a model and a number of steps
    label: str
    pairs_label: str

    def read(self, folders: Folders) -> "Sweep | None":
        from depthprobe.safety.tables import Sweep, read_point

        points = [SweepPoint(folders, model, steps) for model, steps in self.points]
        judged = [point for point in points if point.record("verdicts.csv").exists()]
        if not judged:
            return None
        found = [read_point(point, self.families[point.model]) for point in judged]
        pairs_label = self.pairs_label if all(point.representations for point in found) else None
        return Sweep(
            self.label, storage.read_json(folders.prompts_summary)["prompts"], pairs_label, found
        )


class Tables(Section):
    """`method` has the settings with which the records were made, whatever params.yaml now says."""

    profile: str
    pairs: list[PlannedPair]
    sweep: PlannedSweep
    method: dict[str, Any]
    controls: ControlSettings
    claims: ClaimSettings

    def run(self, root: Path, machine: Machine) -> None:
        from depthprobe.claims.findings import findings
        from depthprobe.reports import tables
        from depthprobe.reports.example import worked_example
        from depthprobe.safety import tables as safety

        folders, threshold = Folders.of(self.profile, root), self.method["probes"]["threshold"]
        # One family may be run before another, so what has not been run is left out.
        pairs = [pair for planned in self.pairs if (pair := planned.read(folders))]
        sweep = self.sweep.read(folders)
        points = len(sweep.points) if sweep else 0
        if len(pairs) < len(self.pairs) or points < len(self.sweep.points):
            print(
                f"{self.profile} is not finished. Its tables have {len(pairs)} of "
                f"{len(self.pairs)} pairs, and {points} of {len(self.sweep.points)} sweep points.",
                file=sys.stderr,
            )
        built = tables.build(pairs, sweep, threshold, self.controls, self.claims)
        built["planted_worlds"] = tables.planted_worlds(pairs, threshold)
        overview = {
            "settings": self.method | {"claims": self.claims.model_dump()},
            "pieces": [tables.describe(pair) for pair in pairs],
            "sweep": sweep and safety.overview(sweep),
            "pieces_planned": len(self.pairs),
            "example": worked_example(pairs[0], threshold) if pairs else None,
            "records_digest": _records_digest(folders, pairs, sweep),
        }
        metrics = tables.metrics(pairs, built["pathways"]) | (
            safety.metrics(sweep) if sweep else {}
        )
        found = findings(self.profile, overview, built)
        tables.write(folders, built, TABLES)
        storage.write_json(folders.findings, found)
        storage.write_json(folders.overview, overview)
        storage.write_json(folders.metrics, metrics)
        written = [*map(folders.table, TABLES), folders.overview, folders.findings]
        digests = {file.name: file_digest(file) for file in written}
        storage.write_json(root / digests_of(self.profile), digests)


def _records_digest(folders: Folders, pairs: "list[FinishedPair]", sweep: "Sweep | None") -> str:
    """Names the records behind the tables. Close calls decide no value, and are left out."""
    finished: list[Pair | SweepPoint] = [Pair(folders, pair.key, pair.dataset) for pair in pairs]
    if sweep:
        finished += [SweepPoint(folders, point.key, point.steps) for point in sweep.points]
    files = [file for each in finished for file in files_in(each.record(""))]
    return digest("".join(file_digest(f) for f in files if f.suffix in (".parquet", ".csv")))


class Figures(Section):
    profile: str
    charts: ChartSettings

    def run(self, root: Path, machine: Machine) -> None:
        from depthprobe.charts.figures import draw_profile

        charts = draw_profile(Folders.of(self.profile, root).results, self.charts, ["png"])
        write_charts(root / FIGURES / self.profile, charts)


class PublishedFigures(Section):
    profiles: list[str]
    charts: ChartSettings

    def run(self, root: Path, machine: Machine) -> None:
        from depthprobe.charts.figures import draw_beside_published

        charts = draw_beside_published(root, with_tables(self.profiles, root), self.charts, ["png"])
        write_charts(root / FIGURES / PUBLISHED_FIGURES, charts)


class Paper(Section):
    """It shows nothing of the root profile, or `dvc repro paper` would run that one's models."""

    styles: dict[str, ChartSettings]  # of each profile that it shows
    charts: ChartSettings

    def run(self, root: Path, machine: Machine) -> None:
        from depthprobe.reports.paper import typeset

        storage.write_bytes(root / PAPER, typeset(root, self.draw(root)))

    def draw(self, root: Path) -> dict[str, dict[str, bytes]]:
        from depthprobe.charts.figures import draw_svgs

        styles = {name: self.styles[name] for name in with_tables(list(self.styles), root)}
        return draw_svgs(root, styles, self.charts)


def with_tables(profiles: list[str], root: Path = Path()) -> list[str]:
    return [name for name in profiles if Folders.of(name, root).overview.exists()]
