"""`depthprobe score`: a run's probe on new answers."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from depthprobe.lab import scored_rows
from depthprobe.lab.probe import Probe
from depthprobe.lab.report import VERDICTS
from depthprobe.lab.stored_probe import choose_probe
from depthprobe.lab.stored_results import StoredResults
from depthprobe.machine import Machine, progress
from depthprobe.models.engine.tasks import ActivationsInLayer
from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import to_stored
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.interventions import knockouts
from depthprobe.pathways.replies import Reply, given_reply, prompt_tokens
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.plan import running_code
from depthprobe.questions.columns import open_question_file
from depthprobe.questions.files import Rows
from depthprobe.questions.question import Question
from depthprobe.settings import AnswerSettings
from depthprobe.stats.logistic import PROBABILITY_DECIMALS
from depthprobe.store.hashing import value_digest
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.storage import Row


def score_rows(
    results: StoredResults,
    rows: Rows,
    model: str | None,
    trained_on: str | None,
    options: Mapping[str, Any],
) -> pd.DataFrame:
    read = open_question_file(rows, to_score=True, **options)
    print(*read.describe(), sep="\n", file=sys.stderr)
    if "model_answer" not in read.used:
        print(
            "There is no 'model_answer' column, so the model answers. To score answers that the "
            "rows have, name their column with --model-answer-column.",
            file=sys.stderr,
        )
    stored = choose_probe(results, model, trained_on)
    probe, machine = stored.probe, Machine.from_environment()
    resume = results.folders.artifacts / "resume"
    if "resume" in machine.model_fields_set:
        resume = machine.resume
    code = running_code().identity(f"{__name__}.score_questions", installed_version)
    machine = machine.model_copy(update={"resume": resume, "code": code})
    job = value_digest(["score", *(question.id() for question in read.questions)])
    with Runner(stored.model(model), probe.about.precision, machine, job) as runner:
        stored.check_weights(runner)
        scores = score_questions(runner, probe, read.questions)
    print(_summary(scores, probe), file=sys.stderr)
    return scored_rows.joined(rows, read, scores)


def score_questions(runner: Runner, probe: Probe, questions: Sequence[Question]) -> list[Row]:
    """An answer that a run would drop is scored if it can be read, and its `flaw` is given."""
    replies = _replies(runner, questions, probe.about.answers.model_copy(update={"drop": []}))
    readable = [reply for reply in dict.fromkeys(replies) if reply.correct is not None]
    found = dict(zip(readable, _read(runner, probe, readable), strict=True))
    trained_on, scores = set(probe.about.trained_on), []
    for reply in replies:
        asked, (p_correct, group) = reply.question, found.get(reply, (np.nan, None))
        is_graded = reply in found and (asked.answers or asked.correct is not None)
        scores.append(
            {
                "model_answer": reply.answer,
                "p_correct": p_correct,
                "group": group,
                "in_training": asked.id() in trained_on,
                "generated": asked.model_answer is None,
                "flaw": reply.flaw,
                "verdict": VERDICTS[reply.correct] if is_graded else None,
            }
        )
    return scores


def _replies(
    runner: Runner, questions: Sequence[Question], settings: AnswerSettings
) -> list[Reply]:
    replies, unanswered = {}, {}
    for question in dict.fromkeys(questions):
        if question.model_answer:
            prompt = prompt_tokens(runner.tokenizer, question.question, settings)
            replies[question] = reply = given_reply(runner.tokenizer, question, prompt, settings)
            what = f"the question {question.question[:60]!r} with its answer"
            runner.check_length(prompt + reply.tokens, 0, what)
        else:  # and a label was not of the answer that the model now gives
            unanswered[question] = replace(question, model_answer=None, correct=None)
    if unanswered:
        with progress("answers", len(unanswered)) as runner.bar:
            generated = ask(runner, list(unanswered.values()), settings)
        replies |= dict(zip(unanswered, generated, strict=True))
    return [replies[question] for question in questions]


def _read(runner: Runner, probe: Probe, replies: list[Reply]) -> list[tuple[float, str]]:
    """Each answer's probability of being right, and its group."""
    if not replies:
        return []
    probed, inputs = probe.about.activations, []
    for reply in replies:
        shown = knockouts(to_sample(runner.tokenizer, reply), probed, seed=0)
        inputs += [shown["clean"], shown["exact"]]
    with progress("passes", len(inputs)) as runner.bar:
        found = runner.collect(ActivationsInLayer(probed.site, probe.about.layer), inputs)
    stored = np.stack([to_stored(values, "", CloseCalls()) for values in found])
    clean, exact = stored[::2], stored[1::2]
    groups = np.where(probe.says_right(clean) != probe.says_right(exact), "Q", "A")
    p_correct = probe.p_correct(clean).round(PROBABILITY_DECIMALS)
    return list(zip(p_correct.tolist(), groups.tolist(), strict=True))


def _summary(scores: list[Row], probe: Probe) -> str:
    scored = sum(row["group"] is not None for row in scores)
    about, accuracy = probe.about, 1 / (1 + np.exp(-probe.prior_log_odds))
    sentences = [
        f"Scored {scored:,} of {len(scores):,} rows with the probe of {about.model}, at layer "
        f"{about.layer}. p_correct assumes the run's accuracy, {accuracy:.0%}."
    ]
    if seen := sum(row["in_training"] for row in scores):
        sentences.append(f"The probe was trained on {seen:,} of them, which `in_training` flags.")
    if flaws := Counter(row["flaw"].replace("_", " ") for row in scores if row["flaw"]):
        listed = ", ".join(f"{count:,} {flaw}" for flaw, count in flaws.most_common())
        sentences.append(f"Answers with a `flaw`, whose scores are less sure: {listed}.")
    return " ".join(sentences)
