"""Scores every graded answer of a run, and not only those of its balanced sample.

No answer is scored by a probe that trained on its subject.
"""

from dataclasses import replace

import numpy as np

from depthprobe.lab.features import read_features
from depthprobe.lab.probe import Probe
from depthprobe.machine import Machine, progress
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import to_sample
from depthprobe.pathways.bare_answers import is_one_phrase
from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.given_answers import answer_tokens
from depthprobe.pathways.replies import Reply, prompt_tokens
from depthprobe.pathways.samples import Sample, labels, read_samples
from depthprobe.questions.question import read_questions
from depthprobe.settings import AnswerSettings, ModelSpec, PathwaySettings
from depthprobe.stats.combination import cross_fitted_logits, fit_combination
from depthprobe.stats.logistic import LOGIT_DECIMALS, Layer
from depthprobe.store import layout, storage
from depthprobe.store.paths import Pair
from depthprobe.store.rounding import recorded_in


def read_every_answer(
    pair: Pair, model: ModelSpec, layer: int, settings: PathwaySettings, machine: Machine
) -> None:
    """Stores the features of each graded answer, the samples first. Each takes one clean pass."""
    samples = read_samples(pair[layout.SAMPLES])
    with (
        Runner(model, settings.precision, machine, f"{pair.name} every answer") as runner,
        recorded_in(pair[layout.pair_close_calls("every_answer")]) as calls,
    ):
        answers = samples + _outside_the_sample(runner, pair, samples, settings.answers)
        with progress(f"{pair.name}: every answer", 2 * len(answers)) as runner.bar:
            found = read_features(runner, answers, settings.activations, layer, ["clean"], calls)
        rows = [
            {
                "id": answer.id,
                "subject": answer.fold_key,
                "correct": answer.correct,
                # The method keeps a generated "Quito, Ecuador", though it is read at "Quito".
                "is_readable": is_one_phrase(answer.answer) or not settings.answers.drop,
                "min_log_probability": float(found.min_log_probabilities[at]),
                "read_at": found.words_read[at],
            }
            for at, answer in enumerate(answers)
        ]
        storage.write_lines(pair[layout.EVERY_ANSWER], rows)
        storage.write_arrays(pair[layout.EVERY_ACTIVATION], found.activations)


def _outside_the_sample(
    runner: Runner, pair: Pair, samples: list[Sample], settings: AnswerSettings
) -> list[Sample]:
    """These answers were kept as text alone, so they are tokenised as given answers are."""
    sampled = {sample.id for sample in samples}
    questions = {question.id(): question for question in read_questions(pair[layout.QUESTIONS])}
    rows = [
        row
        for row in storage.read_lines(pair[layout.REPLIES])
        if row["correct"] is not None and row["id"] not in sampled
    ]
    asked = [questions[row["id"]] for row in rows]
    prompts = [prompt_tokens(runner.tokenizer, each.question, settings) for each in asked]
    tokens = answer_tokens(runner, prompts, [row["answer"] for row in rows], settings)
    answers = []
    for at, row in enumerate(rows):
        reply = Reply(
            asked[at], prompts[at], tokens[at], row["answer"], row["flaw"], row["correct"]
        )
        answers.append(to_sample(runner.tokenizer, reply))
    return answers


def score_every_answer(
    pair: Pair,
    samples: list[Sample],
    held_out: np.ndarray,
    probe: Probe,
    settings: PathwaySettings,
) -> tuple[Probe, list[storage.Row]]:
    """Returns the probe with its combination, and a row of scores for each graded answer.

    `held_out` has the samples' cross-fitted logits. A row that is not readable gets no probability.
    """
    rows = storage.read_lines(pair[layout.EVERY_ANSWER])
    activations = storage.read_arrays(pair[layout.EVERY_ACTIVATION])["clean"]
    least = np.array([row["min_log_probability"] for row in rows])
    size, correct = len(samples), labels(samples)
    probe = replace(probe, combination=fit_combination(correct, held_out, least[:size]))

    subjects = [row["subject"] for row in rows[size:]]
    others = _logits_of_others(samples, activations, subjects, probe, settings)
    combined = [
        cross_fitted_logits(correct, held_out, least[:size]),
        probe.combined(others, least[size:]),
    ]
    p_probe = probe.at_real_accuracy(np.concatenate([held_out, others]))
    p_correct = probe.at_real_accuracy(np.concatenate(combined))
    for at, row in enumerate(rows):
        if row["is_readable"]:
            row.update(p_probe=float(p_probe[at]), p_correct=float(p_correct[at]))
    return probe, rows


def _logits_of_others(
    samples: list[Sample],
    activations: np.ndarray,
    subjects: list[str],
    probe: Probe,
    settings: PathwaySettings,
) -> np.ndarray:
    """The stored probe scores a new subject. A sample's subject gets the folds that left it out."""
    of_samples, of_others = np.split(activations, [len(samples)])
    logits = probe.logits(of_others)
    by_subject = settings.probes.model_copy(update={"split_by": "subject"})
    folds, layer = cross_fit(samples, by_subject, settings.seed), Layer(of_samples)
    by_split = layer.logits(layer.fit(folds.labels, folds.train, probe.about.c), of_others)
    by_fold = by_split.reshape(by_subject.seeds, by_subject.folds, len(of_others))
    sample_of = {sample.fold_key: at for at, sample in enumerate(samples)}
    for at, subject in enumerate(subjects):
        if subject in sample_of:
            left_out = folds.folds[:, sample_of[subject]]
            by_seed = by_fold[np.arange(by_subject.seeds), left_out, at]
            logits[at] = by_seed.mean().round(LOGIT_DECIMALS)
    return logits
