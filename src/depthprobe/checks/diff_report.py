"""Writes a diff as one self-contained page, as Markdown, and as a comment for a pull request."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from depthprobe.checks.compare import RowChange, number
from depthprobe.checks.diff import STYLE_ONLY, Diff, FigureChange
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.reports import pages
from depthprobe.store import baseline, storage
from depthprobe.store.storage import Cells

_SHOWN_VALUES, _SHOWN_PASSAGES = 5, 30
_MOVE_COLUMNS = ("Value", "Before", "After", "Old band", "Left it")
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
        count = f"{len(diff.figures)} figure{'' if len(diff.figures) == 1 else 's'}"
        if all(figure.kind == STYLE_ONLY for figure in diff.figures):
            return f"Only the style changed, in {count}. Every result is as it was."
        return f"{count} changed. Every result is as it was."
    if diff.parameters:
        return "Parameters changed, and no figure or table has."
    return "No figure, table or parameter changed."


def write_reports(diff: Diff, out: Path, repository_url: str | None = None) -> None:
    summary = [
        _parameters(diff),
        _claims(diff),
        _claims_under_variants(diff),
        Table("Stale stages", ("Cause", "Stages"), [*diff.stale.items()]),
    ]
    shared = {"diff": diff, "headline": headline(diff), "summary": summary, "moves": _moves}
    storage.write_bytes(out / "report.html", pages.render("diff.html", **shared))
    for figure in diff.figures:
        for side, picture in figure.pictures.items():
            storage.write_bytes(out / _beside_report(figure, side), picture)
    revisions = {"before": diff.revision, "after": "HEAD"}
    commits = {side: baseline.resolve(name) for side, name in revisions.items() if repository_url}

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
    parameters, *verdicts, stale = summary
    tables = [parameters, _charts(diff), _largest_moves(diff), *verdicts, stale]
    comment = pages.render("comment.md", headline=headline(diff), tables=tables)
    storage.write_bytes(out / "comment.md", comment)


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


def _charts(diff: Diff) -> Table:
    names: dict[tuple[str, str], list[str]] = {}
    for figure in diff.figures:
        path = Path(figure.path)
        names.setdefault((figure.kind, path.parent.as_posix()), []).append(path.stem)
    rows: list[tuple[object, ...]] = [
        (folder, ", ".join(names[why, folder]), why)
        for why, folder in sorted(names, key=lambda key: key[0] == STYLE_ONLY)
    ]
    return Table("Charts that changed", ("In", "Charts", "Why"), rows)


def _largest_moves(diff: Diff) -> Table:
    """Charts have different units, so each gives one move."""
    largest = [(Path(each.path), each.values[0]) for each in diff.figures if each.values]
    largest.sort(key=lambda found: not found[1].left_band)
    rows: list[tuple[object, ...]] = [
        (f"{path.parent.name}/{path.stem}", *_move(row)) for path, row in largest
    ]
    return Table("Each chart's largest move", ("Chart", *_MOVE_COLUMNS), rows)


def _claims(diff: Diff) -> Table:
    return _new_verdicts("Claims with a new verdict", diff.claims)


def _claims_under_variants(diff: Diff) -> Table:
    changes = {
        Path(table).parent.name: rows
        for table, rows in diff.tables.items()
        if Path(table).stem == "robustness"
    }
    return _new_verdicts("New verdicts under the variants", changes)


def _new_verdicts(title: str, by_profile: dict[str, list[RowChange]]) -> Table:
    rows: list[tuple[object, ...]] = []
    for profile, changes in by_profile.items():
        for change in (c for c in changes if c.before and c.after and "verdict" in c.columns):
            cells = change.after
            place = (cells[column] for column in ("variant", "model", "dataset") if column in cells)
            statement = STATEMENTS.get(cells["claim"], cells["claim"])
            where = f"{profile}: {', '.join(place)}"
            rows.append((statement, where, _verdict(change.before), _verdict(cells)))
    return Table(title, ("Claim", "Where", "Before", "After"), sorted(rows, key=str))


def _verdict(cells: Cells) -> str:
    value, low, high = (f"{number(cells[name]):.3g}" for name in ("value", "low", "high"))
    estimate = f": {value}" if cells["value"] else ""
    return cells["verdict"] + estimate + (f" ({low} to {high})" if cells["low"] else "")


def _moves(rows: list[RowChange]) -> Table:
    left = sum(bool(row.left_band) for row in rows)
    is_of_verdicts = all(row.columns == ["verdict"] for row in rows)
    shown = f"Values that left their old band: {left}. The largest moves:"
    return Table(
        f"Rows changed: {len(rows)}. {'Only their verdicts:' if is_of_verdicts else shown}",
        _MOVE_COLUMNS,
        [_move(row) for row in rows[:_SHOWN_VALUES]],
    )


def _move(row: RowChange) -> tuple[object, ...]:
    band = f"{row.before['low']} to {row.before['high']}" if row.before.get("low") else ""
    sides = (_what_changed(cells, row.columns) for cells in (row.before, row.after))
    return row.name, *sides, band, _BAND[row.left_band]


def _what_changed(cells: Cells, columns: list[str]) -> str:
    if not cells:
        return "none"
    if "verdict" in columns:
        return _verdict(cells)
    if "value" in columns:
        return cells.get("value") or "none"
    return ", ".join(f"{column} {cells.get(column) or 'none'}" for column in columns)
