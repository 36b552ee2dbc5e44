"""Writes a diff as Markdown, for a pull request, and as one self-contained page."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from depthprobe.checks.compare import RowChange, number
from depthprobe.checks.diff import Diff, FigureChange
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.reports import pages
from depthprobe.store import baseline, storage
from depthprobe.store.storage import Cells

_SHOWN_VALUES, _SHOWN_PASSAGES = 5, 30
_BAND = {True: "yes", False: "no", None: ""}


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]


def headline(diff: Diff) -> str:
    if diff.results_changed:
        moved = sum("overlay" in figure.pictures for figure in diff.figures)
        claims = f"Claims with a new verdict: {len(_claims(diff).rows)}."
        return f"Results changed. Charts with an overlay of what moved: {moved}. {claims}"
    if diff.paper:
        return "The paper's text changed. Every result is as it was."
    if diff.figures or diff.other_files:
        return f"Only the style changed, in {len(diff.figures)} figures. Every result is as it was."
    if diff.parameters:
        return "Parameters changed, and no figure or table has."
    return "No figure, table or parameter changed."


def write_reports(diff: Diff, out: Path, repository_url: str | None = None) -> None:
    summary = [
        _parameters(diff),
        _claims(diff),
        Table("Stale stages", ("Cause", "Stages"), [*diff.stale.items()]),
    ]
    shared = {"diff": diff, "headline": headline(diff), "summary": summary, "moves": _moves}
    storage.write_bytes(out / "report.html", pages.render("diff.html", **shared))
    for figure in diff.figures:
        for side, picture in figure.pictures.items():
            storage.write_bytes(out / _beside_report(figure, side), picture)
    commits = {"before": diff.commit, "after": baseline.resolve("HEAD")}

    def link(figure: FigureChange, side: str) -> str:
        """A job's summary shows committed pictures alone, so these link those."""
        if repository_url:
            return f"{repository_url.rstrip('/')}/raw/{commits[side]}/{quote(figure.path)}"
        return quote(_beside_report(figure, side).as_posix())

    passages = Table(
        f"The paper's text: {len(diff.paper)} passages changed",
        ("Following", "Before", "After"),
        [(each.lead, each.before, each.after) for each in diff.paper[:_SHOWN_PASSAGES]],
    )
    markdown = pages.render(
        "diff.md",
        **shared,
        link=link,
        is_linked_by_commit=bool(repository_url),
        passages=passages,
        other_files=Table("Other files", ("File",), [(name,) for name in diff.other_files]),
    )
    storage.write_bytes(out / "report.md", markdown)


def _beside_report(figure: FigureChange, side: str) -> Path:
    return Path(figure.path).with_suffix(f".{side}.png")


def _parameters(diff: Diff) -> Table:
    return Table(
        "Changed parameters",
        ("Parameter", "Before", "After", "Does not reach"),
        [
            (
                c.key,
                *("not set" if v is None else v for v in (c.before, c.after)),
                ", ".join(c.unreached),
            )
            for c in diff.parameters
        ],
    )


def _claims(diff: Diff) -> Table:
    rows: list[tuple[object, ...]] = []
    for profile, changes in diff.claims.items():
        for change in (c for c in changes if c.before and c.after and "verdict" in c.columns):
            cells = change.after
            where = f"{profile}: {cells['model']}, {cells['dataset']}"
            statement = STATEMENTS.get(cells["claim"], cells["claim"])
            rows.append((statement, where, _verdict(change.before), _verdict(cells)))
    return Table(
        "Claims with a new verdict", ("Claim", "Where", "Before", "After"), sorted(rows, key=str)
    )


def _verdict(cells: Cells) -> str:
    value, low, high = (f"{number(cells[name]):.3g}" for name in ("value", "low", "high"))
    estimate = f": {value}" if cells["value"] else ""
    return cells["verdict"] + estimate + (f" ({low} to {high})" if cells["low"] else "")


def _moves(rows: list[RowChange]) -> Table:
    left = sum(bool(row.left_band) for row in rows)
    return Table(
        f"Rows changed: {len(rows)}. Values that left their old band: {left}. The largest moves:",
        ("Value", "Before", "After", "Old band", "Left it"),
        [
            (
                row.name,
                row.before.get("value") or "none",
                row.after.get("value") or "none",
                f"{row.before['low']} to {row.before['high']}" if row.before.get("low") else "",
                _BAND[row.left_band],
            )
            for row in rows[:_SHOWN_VALUES]
        ],
    )
