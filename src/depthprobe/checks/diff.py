"""How the parameters, claims, figures and paper differ from a git revision."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depthprobe import params
from depthprobe.checks import compare
from depthprobe.checks.compare import RowChange
from depthprobe.checks.figure_diff import FigureChange, Version, figure_change
from depthprobe.checks.paper_diff import TextChange, text_changes
from depthprobe.claims.verdicts import Verdict
from depthprobe.errors import DepthprobeError
from depthprobe.pipeline.status import Status, by_cause
from depthprobe.store import baseline
from depthprobe.store.paths import (
    FIGURES,
    PAPER,
    PARAMS,
    RESULTS,
)

_NO_RESULTS = ("plan.json", "recertified.json")


@dataclass(frozen=True)
class ParameterChange:
    key: str
    before: Any
    after: Any
    unreached: list[str]  # the profiles that have their own value


@dataclass(frozen=True)
class VerdictChange:
    row: RowChange
    why: str


@dataclass(frozen=True)
class Diff:
    revision: str
    parameters: list[ParameterChange]
    stale: dict[str, str]  # a cause, and its stages
    figures: list[FigureChange]
    verdicts: dict[str, list[VerdictChange]]  # by profile
    variant_verdicts: dict[str, list[VerdictChange]]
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
        before, after = versions = Version(old), Version(Path())
        files = sorted(baseline.outputs(old) | baseline.outputs(Path()))
        changed = [file for file in files if before.content(file) != after.content(file)]
        joined = [f for f in changed if f.suffix == ".csv" and f.parent.parent == RESULTS]
        tables = {f: rows for f in joined if (rows := compare.row_changes(old / f, f))}
        pictures = [f for f in changed if f.suffix == ".png" and f.is_relative_to(FIGURES)]
        figures = [figure_change(file, tables, *versions) for file in pictures]
        paper = text_changes(old / PAPER, PAPER) if PAPER in changed else []
    shown = {*tables, *pictures}
    return Diff(
        revision,
        list(_parameter_changes(*versions)),
        _stale(),
        figures,
        _new_verdicts(tables, "claims", before, after),
        _new_verdicts(tables, "robustness", before, after),
        {
            f.as_posix(): _charted(f, rows, *versions)
            for f, rows in tables.items()
            if f.stem != "claims"
        },
        paper,
        [file.as_posix() for file in changed if file not in shown],
        any(f.is_relative_to(RESULTS) and f.name not in _NO_RESULTS for f in changed),
    )


def _parameter_changes(old: Version, new: Version) -> Iterator[ParameterChange]:
    for key in old.values | new.values:
        if (before := old.values.get(key)) != (after := new.values.get(key)):
            own = (
                re.fullmatch(rf"profiles\.([^.]+)\.{re.escape(key)}", name) for name in new.values
            )
            unreached = [match[1] for match in own if match and new.values[match[0]] != after]
            yield ParameterChange(key, before, after, unreached)


def _new_verdicts(
    tables: dict[Path, list[RowChange]], table: str, old: Version, new: Version
) -> dict[str, list[VerdictChange]]:
    by_profile: dict[str, list[VerdictChange]] = {}
    for file, rows in tables.items():
        profile = file.parent.name
        rates = old.false_discovery_rate(profile), new.false_discovery_rate(profile)
        for row in rows:
            if file.stem == table and row.before and row.after and "verdict" in row.columns:
                by_profile.setdefault(profile, []).append(VerdictChange(row, _why(row, *rates)))
    return by_profile


def _why(row: RowChange, old_rate: float | None, new_rate: float | None) -> str:
    """Says which of the things that decide a verdict has changed."""
    verdicts = (row.before["verdict"], row.after["verdict"])
    if Verdict.NOT_RUN in verdicts:
        return "It is now run." if verdicts[0] == Verdict.NOT_RUN else "It is no longer run."
    if Verdict.AT_CHANCE in verdicts:
        is_now = verdicts[1] == Verdict.AT_CHANCE
        return f"The pair's probe is {'now' if is_now else 'no longer'} at chance."
    reasons = []
    if {"value", "low", "high"}.intersection(row.columns):
        reasons.append("Its estimate changed.")
    old_q, new_q = row.before.get("q"), row.after.get("q")
    if old_q and new_q and old_q != new_q:
        cause = "" if reasons else ", because other tests of its family changed"
        reasons.append(f"Its q-value went from {old_q} to {new_q}{cause}.")
    if old_rate and new_rate and old_rate != new_rate:
        of_row = f", and its q-value is {new_q}" if new_q else ""
        reasons.append(f"The false discovery rate went from {old_rate} to {new_rate}{of_row}.")
    return " ".join(reasons) or "Its estimate is as it was, so the rule or the other tests changed."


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


def _charted(table: Path, rows: list[RowChange], old: Version, new: Version) -> list[RowChange]:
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
