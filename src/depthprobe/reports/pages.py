"""Self-contained HTML pages, and a run's report: a row for each question."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from depthprobe.common import storage
from depthprobe.common.paths import Piece
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.records import Records
from depthprobe.pathways.samples import read_samples
from depthprobe.questions.question import read_questions

COLUMNS = (
    *("id", "question", "gold_answers", "answer", "verdict", "flaw", "exact_tokens"),
    *("best_layer", "p_clean", "p_exact", "p_random", "group"),
)
_LABELS = {True: "right", False: "wrong", None: "dropped"}


def write_report(
    piece: Piece,
    threshold: float,
    overview: storage.Row,
    charts: Sequence[Path],
    table: Path,
    page: Path,
) -> None:
    rows = question_rows(piece, threshold)
    for_spreadsheets = [
        {
            column: storage.as_text(cell) if isinstance(cell, str) else cell
            for column, cell in row.items()
        }
        for row in rows
    ]
    storage.write_table(table, COLUMNS, for_spreadsheets)
    pictures = {file.stem: file.read_bytes() for file in charts if file.suffix == ".png"}
    storage.write_bytes(page, render("run.html", piece=overview, charts=pictures, rows=rows))


def question_rows(piece: Piece, threshold: float) -> list[storage.Row]:
    rows: dict[str, storage.Row] = {
        question.id(): dict.fromkeys(COLUMNS, "")
        | {
            "id": question.id(),
            "question": question.question,
            "gold_answers": " | ".join(question.answers),
            "verdict": "not asked",
        }
        for question in read_questions(piece.questions)
    }
    for reply in storage.read_records(piece.replies):
        label = _LABELS[reply["correct"]]
        rows[reply["id"]].update(answer=reply["answer"], verdict=label, flaw=reply["flaw"] or "")
    probed = Records.of_answers(piece).joined(piece.probability_records)
    layers = probed["best_layer"]
    best = Probabilities.of(probed, threshold).at(layers)
    for at, sample in enumerate(read_samples(piece.samples)):
        rows[sample.id].update(
            exact_tokens=" | ".join(token.strip() for token in sample.exact_text),
            best_layer=int(layers[at]),
            p_clean=float(best.clean[at]),
            p_exact=float(best.exact[at]),
            p_random=float(best.random[at]),
            group="Q" if best.q_anchored[at] else "A",
        )
    return list(rows.values())


def render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("depthprobe.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    return environment.get_template(template).render(values).encode()
