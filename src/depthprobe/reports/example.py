"""The paper's worked example: real samples of a built-in set, whose questions may be printed."""

import re
from collections.abc import Sequence

import numpy as np

from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.exact_tokens import exact_question_tokens
from depthprobe.questions.columns import read_question_file
from depthprobe.questions.question import Question
from depthprobe.questions.sources import FACTS
from depthprobe.reports.tables import FinishedPair
from depthprobe.store import storage

_SET = "city_country"


def worked_example(pairs: Sequence[FinishedPair], threshold: float) -> storage.Row | None:
    """The last model's first right answer of each group that the probe called right.

    None if the profile has no such pair.
    """
    own = [pair.records for pair in pairs if pair.dataset == _SET]
    if not own:
        return None
    samples, layers = own[-1].samples, own[-1].probabilities["best_layer"]
    best = Probabilities.of(own[-1].probabilities, threshold).at(layers)
    questions = {each.id(): each for each in read_question_file(FACTS / f"{_SET}.jsonl")}
    is_known = np.array([key in questions for key in samples["id"]])
    shown, found = samples["correct"] & best.predicted_right & is_known, {}
    for group in "QA":
        for at in np.flatnonzero(shown & best.groups()[group])[:1]:
            found[group] = {
                "words": _words(questions[samples["id"][at]]),
                "answer": samples["answer"][at],
                "layer": int(layers[at]),
                "before": float(best.clean[at]),
                "after": float(best.exact[at]),
                "delta_p": round(float(best.delta_p(best.exact)[at]), 4),
            }
    return {"model": own[-1].notes["model"], **found} if len(found) == 2 else None


def _words(question: Question) -> list[storage.Row]:
    """The rule for exact tokens, applied to whole words."""
    words = list(re.finditer(r"[^\s?]+|\?", question.question))
    exact = exact_question_tokens(question, {at: word.span() for at, word in enumerate(words)})
    return [{"text": word[0], "is_exact": at in exact} for at, word in enumerate(words)]
