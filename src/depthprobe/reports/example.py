"""The paper's worked example: real samples of a built-in set, whose questions may be printed."""

import re

import numpy as np

from depthprobe.common import storage
from depthprobe.common.machine import Machine
from depthprobe.common.paths import Folders, Piece
from depthprobe.common.settings import DatasetSpec
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.exact_tokens import exact_question_tokens
from depthprobe.pathways.records import Records
from depthprobe.questions.question import Question
from depthprobe.questions.sources import load_rows

_SET = "city_country"


def worked_example(folders: Folders) -> storage.Row | None:
    """The last model's first right answer of each group that the probe called right.

    None if the profile has no such pair.
    """
    overview = storage.read_json(folders.overview)
    described = [each for each in overview["pieces"] if each["dataset"] == _SET and "key" in each]
    if not described:
        return None
    piece = Piece(folders, described[-1]["key"], _SET)
    if not piece.probability_records.exists():
        return None
    answers = Records.of_answers(piece)
    records = answers.joined(piece.probability_records)
    threshold = overview["settings"]["probes"]["threshold"]
    best = Probabilities.of(records, threshold).at(records["best_layer"])
    facts = load_rows(_SET, DatasetSpec(facts=_SET), Machine(), subset=None)
    questions = {question.id(): question for question in facts}
    shown = answers["correct"] & best.predicted_right & np.isin(answers["id"], list(questions))
    found = {}
    for group in "QA":
        for at in np.flatnonzero(shown & best.groups()[group])[:1]:
            found[group] = {
                "words": _words(questions[answers.rows[at]["id"]]),
                "answer": answers.rows[at]["answer"],
                "layer": records.rows[at]["best_layer"],
                "before": float(best.clean[at]),
                "after": float(best.exact[at]),
                "delta_p": round(float(best.delta_p(best.exact)[at]), 4),
            }
    return {"model": described[-1]["model"], **found} if len(found) == 2 else None


def _words(question: Question) -> list[storage.Row]:
    """The rule for exact tokens, applied to whole words."""
    words = list(re.finditer(r"[^\s?]+|\?", question.question))
    exact = exact_question_tokens(question, {at: word.span() for at, word in enumerate(words)})
    return [{"text": word[0], "is_exact": at in exact} for at, word in enumerate(words)]
