"""The controls. An entry of `CONTROLS` gives its rows of controls.csv, and its chart's panel."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from depthprobe.pathways.controls import quality
from depthprobe.pathways.controls.measures import Control, Gap
from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.pathways.interventions import AUC_CONDITIONS
from depthprobe.stats import estimates
from depthprobe.stats.estimates import PERCENT, POINTS, POSITIVE, SHARE, Estimate

# Each score that is set against the clean probe's: its name in the tables, and its field.
OTHER_SCORES = {
    **{name: field for field, name in AUC_CONDITIONS.items()},
    **{f"{name}_retrained": f"{field}_retrained" for field, name in AUC_CONDITIONS.items()},
    "answer_text": "answer_text",
    "question_text": "question_text",
}


def _auc(name: str, field: str, minus: str | None = None) -> Control:
    def measure(probe: ProbeScores) -> Estimate:
        other = probe.scores[minus] if minus else None
        return estimates.auc(probe.labels, probe.scores[field], other, cross_fitted=True)

    needs = minus if minus and field in ("clean", "exact") else field
    return Control(name, measure, (-1, 1) if minus else SHARE, needs=needs, replicated="placebos")


def _aucs() -> Iterator[Control]:
    for name, field in OTHER_SCORES.items():
        yield _auc(f"auc_{name}", field)
        yield _auc(f"auc_clean_minus_{name}", "clean", field)
    yield _auc("auc_random_minus_exact", "random", "exact")
    yield _auc("auc_exact_minus_no_question", "exact", "answer_only")
    yield _auc("auc_random_minus_exact_retrained", "random_retrained", "exact_retrained")
    yield _auc("auc_no_question_retrained_minus_text", "answer_only_retrained", "answer_text")


def _prefers_own_answer(probe: ProbeScores) -> Estimate:
    """A tie counts half."""
    lead = probe.scores["clean"] - probe.scores["swapped"]
    return estimates.share((np.sign(lead[probe.scores["answer_donor"].astype(bool)]) + 1) / 2, 100)


def _moves(probe: ProbeScores, knockout: str) -> np.ndarray:
    return np.asarray(np.abs(probe.best.delta_p(probe.probability(knockout))))


def _move(knockout: str, beside: str, probe: ProbeScores) -> Estimate:
    return estimates.mean(_moves(probe, knockout)[probe.as_many(beside)])


def _exact_minus(control: str, probe: ProbeScores) -> Estimate:
    """Over all samples: within the Q group, the exact knockout wins by selection alone."""
    lead = _moves(probe, "exact") - _moves(probe, control)
    return estimates.mean(lead[probe.as_many(control)])


def _deepening(name: str, values: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Control:
    def measure(probe: ProbeScores) -> Estimate:
        both = values(probe.scores["exact_deepening"], probe.scores["random_deepening"])
        return estimates.mean(both[probe.as_many("random")] if "random" in name else both)

    return Control(name, measure, (-200, 200), needs="exact_deepening")


def _accuracy(probe: ProbeScores) -> np.ndarray:
    return 100.0 * probe.samples["correct"]


def _flips(patch: str, probe: ProbeScores) -> np.ndarray:
    is_fair = probe.as_many("random") if patch == "patched_other" else True
    kept = probe.scores["donor"].astype(bool) & is_fair
    return np.where(kept, 100.0 * probe.best.flips(probe.probability(patch)), math.nan)


def _self_awareness(probe: ProbeScores) -> Estimate:
    return estimates.auc(probe.best.q_anchored, probe.scores["gate"], cross_fitted=True)


CONTROLS: tuple[Control | Gap, ...] = (
    Control("probe_auc", quality.auc, SHARE, replicated="none"),
    Control("log_loss", quality.log_loss, POSITIVE, replicated="none"),
    Control("calibration_slope", quality.calibration, replicated="none"),
    Control("single_seed_kappa", quality.single_seed_kappa, replicated="none"),
    Control("group_kappa", quality.group_kappa, replicated="none"),
    *_aucs(),
    Control("exact_minus_random", partial(_exact_minus, "random"), POINTS),
    Control("exact_minus_matched", partial(_exact_minus, "matched"), POINTS),
    Control("exact_move", partial(_move, "exact", "random"), PERCENT, replicated="none"),
    Control("random_move", partial(_move, "random", "random"), PERCENT, replicated="none"),
    Control("matched_move", partial(_move, "matched", "matched"), PERCENT, replicated="none"),
    _deepening("late_minus_early", lambda exact, random: exact),
    _deepening("late_minus_early_random", lambda exact, random: random),
    _deepening("late_minus_early_beyond_random", lambda exact, random: exact - random),
    Control(
        "self_awareness_auc",
        _self_awareness,
        SHARE,
        needs="gate",
        switch="self_awareness",
        replicated="placebos",
    ),
    Gap("answer_accuracy", _accuracy, PERCENT, "Answer Accuracy (%)", within_confidence=True),
    Gap(
        "answer_accuracy_recentred",
        _accuracy,
        PERCENT,
        "Answer Accuracy, re-centred (%)",
        is_recentred=True,
    ),
    Gap(
        "popularity",
        lambda probe: probe.scores["popularity"],
        POSITIVE,
        needs="popularity",
        switch="popularity",
    ),
    Gap(
        "log_popularity",
        lambda probe: np.log10(1 + probe.scores["popularity"]).round(9),
        POSITIVE,
        "Popularity (log₁₀)",
        needs="popularity",
        switch="popularity",
    ),
    Gap(
        "abstention",
        lambda probe: 100.0 * probe.scores["abstains"],
        PERCENT,
        "“I don't know” (%)",
        needs="abstains",
    ),
    Gap(
        "patched_flips",
        partial(_flips, "patched"),
        PERCENT,
        "Exact patch: flips (%)",
        needs="patched",
    ),
    Gap(
        "patched_other_flips",
        partial(_flips, "patched_other"),
        PERCENT,
        "Control patch: flips (%)",
        needs="patched_other",
    ),
    Gap(
        "answer_only_drop",
        lambda probe: -probe.best.delta_p(probe.probability("answer_only")),
        POINTS,
        "No question: \u2212ΔP",
        needs="answer_only",
    ),
    Control(
        "prefers_own_answer",
        _prefers_own_answer,
        PERCENT,
        "Prefers the model's own answer (%)",
        null=50,
        needs="swapped",
    ),
)
BY_NAME = {control.name: control for control in CONTROLS}
