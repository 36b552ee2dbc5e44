"""A run's `answers.csv`, and its page."""

import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.lab.evaluation import ProbedPair, chance_warning
from depthprobe.lab.question_sets import OwnSet
from depthprobe.pathways.controls.detectors import label_of
from depthprobe.pathways.samples import Sample
from depthprobe.questions.question import read_questions
from depthprobe.reports.pages import render
from depthprobe.settings import PathwaySettings, RunSettings, leaves
from depthprobe.store import layout, storage
from depthprobe.store.paths import Folders, Pair
from depthprobe.store.storage import Cells, Row

COLUMNS = (
    *("id", "question", "gold_answers", "answer", "verdict", "flaw", "exact_tokens"),
    *("best_layer", "p_clean", "p_exact", "p_random", "group", "model", "dataset", "p_correct"),
    *("p_probe", "min_log_probability", "read_at"),
)
_ON_THE_PAGE = (
    *("model", "dataset", "parts", "answer", "gold_answers", "verdict", "flaw", "best_layer"),
    *("p_correct", "p_probe", "min_log_probability", "p_clean", "p_exact", "p_random", "group"),
    *("read_at", "exact_tokens", "before", "after"),
)
_SCORES = ("p_correct", "p_probe", "min_log_probability", "read_at")
_MOST_CONFIDENT = 10
VERDICTS = {True: "right", False: "wrong", None: "dropped"}


def write_answers_and_page(
    shown: Folders,
    pairs: Mapping[Pair, ProbedPair],
    sets: Mapping[Pair, OwnSet],
    settings: RunSettings,
    charts: dict[str, bytes],
    summary: Sequence[str],
) -> None:
    """`shown` has the run's overview and its other tables."""
    rows = [row for pair, own in pairs.items() for row in _question_rows(pair, own)]
    storage.write_table(shown.table("answers"), COLUMNS, map(_for_spreadsheets, rows))
    overview = storage.read_json(shown.overview)
    tables = {name: storage.read_table(shown.table(name)) for name in overview["tables"]}
    unused = set() if "claims" in tables else {"challenges", "controls", "claims"}
    listed = settings.model_dump(include=PathwaySettings.model_fields.keys() - unused)
    found = storage.read_json(shown.findings)["one_mechanism"]
    detection = tables.get("detection", [])
    page = render(
        "run.html",
        pairs=[
            described | {"auc": _probe_auc(own), "layer": own.probe.about.layer}
            for described, own in zip(overview["pieces"], pairs.values(), strict=True)
        ],
        sets={each.key: each for each in sets.values()},
        settings={"samples": settings.samples, **dict(leaves(listed))},
        charts={Path(name).stem: png for name, png in charts.items() if name.endswith(".png")},
        claims=_grid(tables.get("claims", []), lambda row: STATEMENTS[row["claim"]]),
        aucs=_grid([row for row in detection if row["metric"] == "auc"], _detector),
        gains=_grid([row for row in detection if row["metric"] == "gain"], _detector),
        excess_gaps=found["excess_gap_by_pair"],
        transfer=tables.get("transfer", []),
        summary=summary,
        confident=_confident_and_wrong(rows),
        fields=_ON_THE_PAGE,
        rows=[
            [row[field] for field in _ON_THE_PAGE] for row in rows if row["verdict"] != "not asked"
        ],
    )
    storage.write_bytes(shown.results / "report.html", page)


def _probe_auc(pair: ProbedPair) -> Row:
    warning = chance_warning(pair.auc, pair.probe.about.model, pair.finished.label)
    if warning:
        print(f"warning: {warning}", file=sys.stderr)
    return {**pair.auc.row(), "warning": warning}


def _confident_and_wrong(rows: list[Row]) -> list[Row]:
    wrong = [row for row in rows if row["verdict"] == VERDICTS[False] and row["p_correct"] != ""]
    return sorted(wrong, key=lambda row: -row["p_correct"])[:_MOST_CONFIDENT]


def _detector(row: Cells) -> str:
    return label_of(row["method"])


def _grid(
    rows: list[Cells], title: Callable[[Cells], str]
) -> dict[str, dict[tuple[str, str], Cells]]:
    """The rows that were run, by their title and then their model and set."""
    grid: dict[str, dict[tuple[str, str], Cells]] = {}
    for row in rows:
        if row.get("verdict") != "not run":
            grid.setdefault(title(row), {})[row["model"], row["dataset"]] = row
    return grid


def _question_rows(pair: Pair, probed: ProbedPair) -> list[Row]:
    rows: dict[str, Row] = {
        question.id(): dict.fromkeys(COLUMNS + _ON_THE_PAGE, "")
        | probed.finished.names
        | {
            "id": question.id(),
            "question": question.question,
            "gold_answers": " | ".join(question.answers),
            "verdict": "not asked",
            "parts": [question.question],
        }
        for question in read_questions(pair[layout.QUESTIONS])
    }
    for reply in storage.read_lines(pair[layout.REPLIES]):
        verdict = VERDICTS[reply["correct"]]
        rows[reply["id"]].update(answer=reply["answer"], verdict=verdict, flaw=reply["flaw"] or "")
    for answer in probed.answers:
        if answer["is_readable"]:
            rows[answer["id"]].update({name: answer[name] for name in _SCORES})
        else:
            rows[answer["id"]].update(flaw="not_bare", read_at=answer["read_at"])
    best, by_layer = probed.held_out, probed.finished.records.probabilities
    layers, q_anchored = by_layer["best_layer"], best.q_anchored
    for at, sample in enumerate(probed.samples):
        rows[sample.id].update(
            exact_tokens=" | ".join(token.strip() for token in sample.exact_text),
            parts=_parts(sample),
            best_layer=int(layers[at]),
            before=by_layer["clean"][at].round(3).tolist(),
            after=by_layer["exact"][at].round(3).tolist(),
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


def _for_spreadsheets(row: Row) -> Row:
    return {k: storage.as_text(cell) if isinstance(cell, str) else cell for k, cell in row.items()}
