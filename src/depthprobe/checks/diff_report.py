"""Writes a diff as one self-contained page, as Markdown, and as a comment for a pull request."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from depthprobe.checks.compare import RowChange, number
from depthprobe.checks.diff import Diff, VerdictChange
from depthprobe.checks.figure_diff import SAME_PICTURE, STYLE_ONLY, FigureChange
from depthprobe.checks.paper_diff import ABSTRACT, TABLES, TextChange
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.claims.verdicts import POOLED
from depthprobe.pipeline.jobs import IN_PAPER
from depthprobe.reports import pages
from depthprobe.store import baseline, storage
from depthprobe.store.storage import Cells

_SHOWN_VALUES = 5
_MOVE_COLUMNS = ("Value", "Before", "After", "Old band", "Left it")
_BAND = {True: "yes", False: "no", None: ""}


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]
    is_shown_whole: bool = False


def headline(diff: Diff) -> str:
    return f"{_on_the_paper(diff.paper)} {_on_the_results(diff)}".strip()


def _on_the_paper(changes: list[TextChange]) -> str:
    if any(change.section == ABSTRACT for change in changes):
        return "The paper's abstract changed."
    return "The paper's text changed." if changes else ""


def _on_the_results(diff: Diff) -> str:
    if diff.results_changed:
        redrawn = sum(not _is_restyled(figure) for figure in diff.figures)
        verdicts = sum(map(len, diff.verdicts.values()))
        return (
            f"Results changed. Claims with a new verdict: {verdicts}. "
            f"Charts that changed in more than style: {redrawn}."
        )
    if diff.figures and not diff.paper:
        count = f"{len(diff.figures)} figure{'' if len(diff.figures) == 1 else 's'}"
        if all(figure.kind == STYLE_ONLY for figure in diff.figures):
            return f"Only the style changed, in {count}. Every result is as it was."
        return f"{count} changed. Every result is as it was."
    if diff.paper or diff.other_files:
        return "Every result is as it was."
    if diff.parameters:
        return "Parameters changed, and no figure or table has."
    return "No figure, table or parameter changed."


def _is_restyled(figure: FigureChange) -> bool:
    return figure.kind in (STYLE_ONLY, SAME_PICTURE)


def write_reports(diff: Diff, out: Path, repository_url: str | None = None) -> None:
    """Each report starts with the paper's changed sentences, and ends with the restyled charts."""
    redrawn = [figure for figure in diff.figures if not _is_restyled(figure)]
    restyled = [figure for figure in diff.figures if _is_restyled(figure)]
    parameters, verdicts = _parameters(diff), _verdict_tables(diff)
    stale = Table("Stale stages", ("Cause", "Stages"), [*diff.stale.items()])
    shared = {
        "diff": diff,
        "headline": headline(diff),
        "summary": [parameters, *verdicts, stale],
        "moves": _moves,
        "redrawn": redrawn,
        "restyled": restyled,
    }
    page = pages.render(
        "diff.html",
        **shared,
        sentences=[change for change in diff.paper if change.section != TABLES],
        table_rows=[change for change in diff.paper if change.section == TABLES],
    )
    storage.write_bytes(out / "report.html", page)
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

    markdown = pages.render(
        "diff.md",
        **shared,
        link=link,
        is_linked_by_commit=bool(repository_url),
        paper=_paper_tables(diff.paper),
        other_files=Table("Other files", ("File",), [(name,) for name in diff.other_files]),
    )
    storage.write_bytes(out / "report.md", markdown)
    comment = pages.render(
        "comment.md",
        headline=headline(diff),
        tables=[
            *(*_paper_tables(diff.paper), parameters, *verdicts),
            *(_charts("Charts that changed", redrawn), _largest_moves(diff), stale),
        ],
        folded=_charts(f"Charts that changed only in style: {len(restyled)}", restyled),
    )
    storage.write_bytes(out / "comment.md", comment)


def _paper_tables(changes: list[TextChange]) -> list[Table]:
    """The abstract has a table of its own, which the comment never shortens."""
    abstract: list[tuple[object, ...]] = []
    rest: list[tuple[object, ...]] = []
    for change in changes:
        if change.section == ABSTRACT:
            abstract.append((change.before, change.after))
        else:
            rest.append((change.section, change.before, change.after))
    return [
        Table("The paper's abstract", ("Before", "After"), abstract, is_shown_whole=True),
        Table("The paper's text", ("Where", "Before", "After"), rest),
    ]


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


def _charts(title: str, figures: list[FigureChange]) -> Table:
    names: dict[tuple[str, str], list[str]] = {}
    for figure in figures:
        path = Path(figure.path)
        names.setdefault((path.parent.as_posix(), figure.kind), []).append(path.stem)
    rows: list[tuple[object, ...]] = [
        (folder, ", ".join(charts), why) for (folder, why), charts in names.items()
    ]
    return Table(title, ("In", "Charts", "Why"), rows)


def _largest_moves(diff: Diff) -> Table:
    """Charts have different units, so each gives one move."""
    largest = [(Path(each.path), each.values[0]) for each in diff.figures if each.values]
    largest.sort(key=lambda found: not found[1].left_band)
    rows: list[tuple[object, ...]] = [
        (f"{path.parent.name}/{path.stem}", *_move(row)) for path, row in largest
    ]
    return Table("Each chart's largest move", ("Chart", *_MOVE_COLUMNS), rows)


def _verdict_tables(diff: Diff) -> list[Table]:
    """Each profile has its own tables. Those that the paper shows come first."""
    tables = []
    profiles = {*diff.verdicts, *diff.variant_verdicts}
    for profile in [
        *(p for p in IN_PAPER if p in profiles),
        *sorted(profiles.difference(IN_PAPER)),
    ]:
        if profile in diff.verdicts:
            tables.append(_new_verdicts(f"New verdicts in {profile}", diff.verdicts[profile]))
        if profile in diff.variant_verdicts:
            title = f"New verdicts in {profile}, under the variants"
            tables.append(_new_verdicts(title, diff.variant_verdicts[profile]))
    return tables or [_new_verdicts("New verdicts", [])]


def _new_verdicts(title: str, changes: list[VerdictChange]) -> Table:
    rows: list[tuple[object, ...]] = []
    for change in changes:
        before, after = change.row.before, change.row.after
        place = [after["variant"]] if "variant" in after else []
        place += ["pooled"] if after["model"] == POOLED else [after["model"], after["dataset"]]
        statement = STATEMENTS.get(after["claim"], after["claim"])
        rows.append((statement, ", ".join(place), _verdict(before), _verdict(after), change.why))
    return Table(title, ("Claim", "Where", "Before", "After", "Why"), sorted(rows, key=str))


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
