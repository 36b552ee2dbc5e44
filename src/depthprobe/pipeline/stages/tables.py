"""The stage `tables`, which takes a profile from its records to its tables and conclusions.

It is told which pairs and points to read, so it never gathers a model that has left the profile.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from depthprobe.machine import Machine
from depthprobe.pipeline.stages.base import Stage
from depthprobe.settings import ClaimSettings, ControlSettings, Section
from depthprobe.store import layout, paths, storage
from depthprobe.store.hashing import digest, file_digest
from depthprobe.store.paths import Pair, PairVariant, SweepPoint, WholeProfile

if TYPE_CHECKING:
    from depthprobe.reports.tables import FinishedPair, FinishedVariant
    from depthprobe.safety.tables import Sweep

_OF_EVERY_PAIR = (
    layout.ANSWERS,
    layout.SAMPLE_RECORDS,
    layout.CHALLENGES,
    layout.PROBABILITIES,
    layout.SCORES,
)
_OF_EVERY_POINT = (
    layout.RESPONSE_RECORDS,
    layout.LOOPED_MODEL,
    layout.JUDGEMENTS,
    layout.REPRESENTATIONS,
)


class PlannedPair(Section):
    model: str
    dataset: str
    family: str
    label: str
    gathered: list[str]  # the names of its tables that the profile gathers
    variants: dict[str, float]  # each one's threshold
    variant_with_c_1: str | None = None
    world: str | None = None  # if it was drawn many times

    def files(self, profile: WholeProfile) -> list[Path]:
        pair = self._key(profile)
        own = [*_OF_EVERY_PAIR, *self._gathered(), *([layout.DRAWS] if self.world else [])]
        files = [pair[file] for file in own]
        for variant in self._variant_keys(profile):
            files.append(variant[layout.VARIANT_ESTIMATES])
            if _has_probabilities(variant):
                files.append(variant[layout.VARIANT_PROBABILITIES])
        return files

    def read(self, profile: WholeProfile) -> "FinishedPair":
        from depthprobe.pathways.controls.comparisons import VARIANT_COLUMNS
        from depthprobe.pathways.records import read_pair
        from depthprobe.reports.tables import FinishedPair

        pair, draw_columns = self._key(profile), ["draw", *VARIANT_COLUMNS]
        return FinishedPair(
            key=self.model,
            family=self.family,
            dataset=self.dataset,
            label=self.label,
            records=read_pair(pair),
            gathered={
                table.table_name: storage.read_table(pair[table], table.columns)
                for table in self._gathered()
            },
            variants={key.variant: self._read_variant(key) for key in self._variant_keys(profile)},
            variant_with_c_1=self.variant_with_c_1,
            world=self.world or "",
            draws=storage.read_table(pair[layout.DRAWS], draw_columns) if self.world else [],
        )

    def _key(self, profile: WholeProfile) -> Pair:
        return Pair(profile.folders, self.model, self.dataset, declared=profile.declared)

    def _gathered(self) -> list[layout.PairTable]:
        return [table for table in layout.GATHERED if table.table_name in self.gathered]

    def _variant_keys(self, profile: WholeProfile) -> list[PairVariant]:
        return [
            PairVariant(profile.folders, self.model, self.dataset, name, declared=profile.declared)
            for name in self.variants
        ]

    def _read_variant(self, key: PairVariant) -> "FinishedVariant":
        from depthprobe.pathways.controls.comparisons import VARIANT_COLUMNS
        from depthprobe.pathways.records import read_of_same_samples
        from depthprobe.reports.tables import FinishedVariant

        probabilities = None
        if _has_probabilities(key):
            probabilities = read_of_same_samples(key, layout.VARIANT_PROBABILITIES)
        return FinishedVariant(
            estimates=storage.read_table(key[layout.VARIANT_ESTIMATES], VARIANT_COLUMNS),
            probabilities=probabilities,
            threshold=self.variants[key.variant],
        )


def _has_probabilities(variant: PairVariant) -> bool:
    """The records of release 0.3.0 have only a variant's estimates."""
    return variant[layout.VARIANT_PROBABILITIES].exists()


class PlannedPoint(Section):
    model: str
    steps: int
    family: str

    def key(self, profile: WholeProfile) -> SweepPoint:
        return SweepPoint(profile.folders, self.model, self.steps, declared=profile.declared)

    def files(self, profile: WholeProfile) -> list[Path]:
        return [self.key(profile)[file] for file in _OF_EVERY_POINT]


_Planned = TypeVar("_Planned", PlannedPair, PlannedPoint)


class Tables(Stage[WholeProfile]):
    """Computes a profile's tables, verdicts and conclusions from its records."""

    kind = "tables"
    key = WholeProfile
    reads = (layout.RECORDS_DEPENDENCY,)
    reads_through_digests = (
        *(*_OF_EVERY_PAIR, *layout.GATHERED, layout.DRAWS),
        *(layout.VARIANT_ESTIMATES, layout.VARIANT_PROBABILITIES),
        *(*_OF_EVERY_POINT, layout.PROMPTS_SUMMARY),
    )
    writes_to_git = (
        *map(paths.table, layout.TABLES),
        *(paths.OVERVIEW, paths.FINDINGS, layout.DIGESTS_OF_TABLES, layout.METRICS),
    )

    pairs: list[PlannedPair]
    points: list[PlannedPoint]
    prompts_label: str
    paired_prompts_label: str
    method: dict[str, Any]  # the settings that made the records, whatever params.yaml now says
    controls: ControlSettings
    claims: ClaimSettings

    def inputs(self, key: WholeProfile) -> list[Path]:
        """One family may be run before another, so what is not finished is left out."""
        files = [file for pair in _finished(self.pairs, key) for file in pair.files(key)]
        if points := _finished(self.points, key):
            files += [file for point in points for file in point.files(key)]
            files.append(key[layout.PROMPTS_SUMMARY])
        return files

    def run(self, profile: WholeProfile, machine: Machine) -> None:
        from depthprobe.claims.findings import findings
        from depthprobe.reports import tables
        from depthprobe.reports.example import worked_example
        from depthprobe.reports.metrics import headline_numbers
        from depthprobe.safety import tables as safety

        threshold = self.method["probes"]["threshold"]
        pairs = [planned.read(profile) for planned in _finished(self.pairs, profile)]
        sweep = self._read_sweep(profile)
        points = len(sweep.points) if sweep else 0
        if len(pairs) < len(self.pairs) or points < len(self.points):
            print(
                f"{profile.name} is not finished. Its tables have {len(pairs)} of "
                f"{len(self.pairs)} pairs, and {points} of {len(self.points)} sweep points.",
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
            "records_digest": digest("".join(map(file_digest, self.inputs(profile)))),
        }
        found = findings(profile.name, overview, built)
        for name in layout.TABLES:
            storage.write_table(profile[paths.table(name)], tables.COLUMNS[name], built[name])
        storage.write_json(profile[paths.FINDINGS], found)
        storage.write_json(profile[paths.OVERVIEW], overview)
        storage.write_json(profile[layout.METRICS], headline_numbers(overview, found, built))
        shown = [*map(paths.table, layout.TABLES), paths.OVERVIEW, paths.FINDINGS]
        digests = {profile[file].name: file_digest(profile[file]) for file in shown}
        storage.write_json(profile[layout.DIGESTS_OF_TABLES], digests)

    def _read_sweep(self, profile: WholeProfile) -> "Sweep | None":
        from depthprobe.safety.tables import Sweep, read_point

        finished = _finished(self.points, profile)
        if not finished:
            return None
        points = [read_point(point.key(profile), point.family) for point in finished]
        has_pairs = all(point.representations for point in points)
        summary = storage.read_json(profile[layout.PROMPTS_SUMMARY])
        paired_label = self.paired_prompts_label if has_pairs else None
        return Sweep(self.prompts_label, summary["prompts"], paired_label, points)


def _finished(planned: list[_Planned], profile: WholeProfile) -> list[_Planned]:
    return [each for each in planned if all(map(storage.is_filled, each.files(profile)))]
