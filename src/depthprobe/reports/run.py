"""What `depthprobe run` leaves for people: its tables, its charts and its page."""

import sys
from itertools import pairwise
from pathlib import Path

from depthprobe.charts.figures import draw_profile
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.records import PairRecords
from depthprobe.pathways.samples import Sample, read_samples
from depthprobe.questions.question import read_questions
from depthprobe.reports import tables
from depthprobe.reports.pages import render
from depthprobe.reports.tables import FinishedPair
from depthprobe.settings import ChartSettings, PathwaySettings, leaves
from depthprobe.stats import estimates
from depthprobe.store import storage
from depthprobe.store.paths import Folders, Outputs, Pair

COLUMNS = (
    *("id", "question", "gold_answers", "answer", "verdict", "flaw", "exact_tokens"),
    *("best_layer", "p_clean", "p_exact", "p_random", "group", "model"),
)
_CONTROL_TABLES = ("controls", "detection", "claims")
_LABELS = {True: "right", False: "wrong", None: "dropped"}


def present(
    pairs: dict[Pair, FinishedPair],
    weights: dict[Pair, storage.Row],
    settings: PathwaySettings,
    style: ChartSettings,
    out: Path,
    shown: storage.Row,
) -> Outputs:
    """`shown` has the run's `samples`, whether it has `controls`, and its file's `reading`."""
    folders, controls, threshold = Folders(out, out), shown["controls"], settings.probes.threshold
    _remove_earlier(folders)
    described = [tables.describe(pairs[pair]) | weights[pair] for pair in pairs]
    overview = {"settings": settings.method, "pieces": described, "sweep": None}
    storage.write_json(folders.overview, {**overview, "controls": controls})
    built = tables.build(list(pairs.values()), None, threshold, settings.controls, settings.claims)
    optional = _CONTROL_TABLES if controls else ()
    tables.write(folders, built, ("pathways", *optional))
    charts = draw_profile(out, style)
    for name, content in charts.items():
        storage.write_bytes(out / name, content)
    outputs = Outputs(
        *(folders.table("pathways"), folders.table("answers"), out / "report.html"),
        tuple(out / name for name in charts),
        *map(folders.table, optional),
    )
    rows = [row for pair in pairs for row in _question_rows(pair, pairs[pair].records, threshold)]
    storage.write_table(outputs.answers, COLUMNS, map(_for_spreadsheets, rows))
    aucs = [{"auc": _probe_auc(pair.records, threshold)} for pair in pairs.values()]
    unused = set() if controls else {"challenges", "controls", "claims"}
    listed = settings.model_dump(include=PathwaySettings.model_fields.keys() - unused)
    page = render(
        "run.html",
        models=[each | auc for each, auc in zip(described, aucs, strict=True)],
        reading=shown["reading"],
        settings={"samples": shown["samples"], **dict(leaves(listed))},
        charts={Path(name).stem: png for name, png in charts.items() if name.endswith(".png")},
        claims=_grid(outputs.claims, "claim", STATEMENTS),
        detection=_grid(outputs.detection, "method", {d.name: d.label for d in DETECTORS}),
        rows=[row for row in rows if row["verdict"] != "not asked"],
        questions=len(rows) // len(pairs),
    )
    storage.write_bytes(outputs.report, page)
    return outputs


def _remove_earlier(folders: Folders) -> None:
    """An earlier run's controls must not pass for this run's."""
    if folders.overview.exists() and storage.read_json(folders.overview).get("controls"):
        names = [f"{table}.csv" for table in _CONTROL_TABLES]
        for chart in ("controls", "auc_by_condition", "detection", "abstention"):
            names += [f"pathways_{chart}.png", f"pathways_{chart}.svg"]
        for name in names:
            (folders.results / name).unlink(missing_ok=True)


def _at_best_layer(records: PairRecords, threshold: float) -> Probabilities:
    return Probabilities.of(records.probabilities, threshold).at(
        records.probabilities["best_layer"]
    )


def _probe_auc(records: PairRecords, threshold: float) -> storage.Row:
    best, name = _at_best_layer(records, threshold), records.notes["model"]
    auc = estimates.auc(records.samples["correct"], best.clean, cross_fitted=True)
    warning = None
    if not auc.low > 0.5:
        warning = (
            f"The probe of {name} cannot be told from chance: its AUC is {auc.value:.2f} "
            f"({auc.low:.2f} to {auc.high:.2f}). Its groups and ΔP say nothing of truthfulness. "
            "More samples may help."
        )
        print(f"warning: {warning}", file=sys.stderr)
    return {**auc.row(), "warning": warning}


def _grid(
    table: Path | None, key: str, titles: dict[str, str]
) -> dict[str, dict[str, storage.Row]]:
    """The rows that were run, by their title and then their model."""
    grid: dict[str, dict[str, storage.Row]] = {}
    for row in storage.read_table(table) if table else ():
        if row.get("verdict") != "not run" and row.get("metric") != "gain":
            place = "" if row["dataset"] == "all" else row["model"]  # "" is the pooled row
            grid.setdefault(titles[row[key]], {})[place] = row
    return grid


def _question_rows(pair: Pair, records: PairRecords, threshold: float) -> list[storage.Row]:
    rows: dict[str, storage.Row] = {
        question.id(): dict.fromkeys(COLUMNS, "")
        | {
            "id": question.id(),
            "question": question.question,
            "gold_answers": " | ".join(question.answers),
            "verdict": "not asked",
            "model": records.notes["model"],
            "parts": [question.question],
        }
        for question in read_questions(pair.question_set.questions)
    }
    for reply in storage.read_lines(pair.bulk("replies.jsonl")):
        label = _LABELS[reply["correct"]]
        rows[reply["id"]].update(answer=reply["answer"], verdict=label, flaw=reply["flaw"] or "")
    best = _at_best_layer(records, threshold)
    layers, q_anchored = records.probabilities["best_layer"], best.q_anchored
    for at, sample in enumerate(read_samples(pair.bulk("samples.jsonl"))):
        rows[sample.id].update(
            exact_tokens=" | ".join(token.strip() for token in sample.exact_text),
            parts=_parts(sample),
            best_layer=int(layers[at]),
            p_clean=float(best.clean[at]),
            p_exact=float(best.exact[at]),
            p_random=float(best.random[at]),
            group="Q" if q_anchored[at] else "A",
        )
    return list(rows.values())


def _parts(sample: Sample) -> list[str]:
    """The question, cut so that every second part is a run of exact tokens."""
    text, cuts = sample.question, [0]
    for start, end in zip(sample.exact_spans[::2], sample.exact_spans[1::2], strict=True):
        if len(cuts) > 1 and start <= cuts[-1]:
            cuts[-1] = end
        else:
            cuts += [end - len(text[max(start, 0) : end].lstrip()), end]
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def _for_spreadsheets(row: storage.Row) -> storage.Row:
    return {k: storage.as_text(cell) if isinstance(cell, str) else cell for k, cell in row.items()}
