"""What we predicted for each long run, before it was made. See docs/predictions.md."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from depthprobe.store.storage import Row

SMALL_EXCESS = 10  # in points of accuracy, on either side of 0


class Outcome(StrEnum):
    CONFIRMED = "confirmed"
    REFUTED = "refuted"
    UNDECIDED = "undecided"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Prediction:
    """The pooled `measure` lies between `above` and `below`.

    With `times`, both bounds are multiples of that other measure's pooled estimate.
    """

    name: str
    statement: str
    measure: str  # a key of `claims` or `measures` in findings.json
    above: float = -math.inf
    below: float = math.inf
    times: str | None = None

    def bounds(self, pooled: Mapping[str, Row]) -> tuple[float, float] | None:
        """None if they are multiples of something that is not surely positive."""
        if not self.times:
            return self.above, self.below
        other = pooled.get(self.times)
        if not other or other["low"] is None or other["low"] <= 0:
            return None
        return round(self.above * other["value"], 4), round(self.below * other["value"], 4)


MAIN = Prediction(
    "gap_is_a_shift",
    "Re-centring removes over half of the accuracy gap",
    "q_more_accurate_recentred",
    above=-0.5,
    below=0.5,
    times="q_more_accurate",
)
OURS = (
    MAIN,
    Prediction(
        "question_adds", "Removing the question lowers the AUC", "auc_clean_minus_no_question", 0
    ),
    Prediction("random_costs", "The random knockout lowers it", "auc_clean_minus_random", 0),
    Prediction("exact_costs", "The exact knockout lowers it more", "auc_random_minus_exact", 0),
    Prediction(
        "exact_is_like_no_question",
        "The exact knockout leaves about what no question leaves",
        "auc_exact_minus_no_question",
        above=-0.1,
        below=0.1,
    ),
    Prediction(
        "something_is_left",
        "With no question, a retrained probe beats chance",
        "auc_no_question_retrained",
        above=0.5,
    ),
    Prediction(
        "what_is_left_is_text",
        "It does about as well as the answer's text",
        "auc_no_question_retrained_minus_text",
        above=-0.1,
        below=0.1,
    ),
    Prediction(
        "prefers_own_answer",
        "The probe prefers the model's right answer to a swapped one",
        "prefers_own_answer",
        above=50,
    ),
    Prediction(
        "reads_difficulty",
        "It does so less often than its AUC suggests",
        "prefers_own_answer",
        below=100,  # the AUC, in percent
        times="probe_auc",
    ),
)


def _of_claim(
    claim: str, statement: str, above: float = -math.inf, below: float = math.inf
) -> Prediction:
    return Prediction(claim, statement, claim, above, below)


OF_PUBLISHED_CLAIMS = (
    _of_claim("exact_beats_random", "It holds", above=0),
    _of_claim("delta_p_deepens", "It holds", below=0),
    _of_claim("q_more_accurate", "It holds", above=0),
    _of_claim("q_more_popular", "It holds", above=0),
    _of_claim("patching_flips_q_more", "It holds", above=0),
    _of_claim("removal_moves_q_more", "It holds", above=0),
    _of_claim("q_abstains_less", "The gap is small", above=-10, below=10),
    _of_claim("group_is_predictable", "It holds", above=0.5),
    _of_claim("mixture_beats_probe", "It gains less than published", below=0.0183),
    _of_claim("mixture_beats_probe_c_1", "It holds", above=0),
    _of_claim("saliency_has_two_peaks", "No deep valley", below=5),
    _of_claim("later_saliency_has_two_peaks", "No deep valley", below=5),
)
PREDICTIONS = (*OURS, *OF_PUBLISHED_CLAIMS)

# The study suggested these. The first is the main one.
FOR_SCALE = (
    Prediction(
        "excess_is_small",
        "The excess gap is under 10 points",
        "excess_gap",
        above=-SMALL_EXCESS,
        below=SMALL_EXCESS,
    ),
    Prediction(
        "excess_is_small_c_1",
        "With C = 1, it is also under 10 points",
        "excess_gap_c_1",
        above=-SMALL_EXCESS,
        below=SMALL_EXCESS,
    ),
    Prediction("excess_is_positive", "The excess gap is above zero", "excess_gap", above=0),
    Prediction(
        "curves_are_predicted",
        "One mechanism predicts the ΔP of Q to within 4 points",
        "held_out_delta_p_error",
        below=4,
    ),
    Prediction(
        "combined_beats_its_parts",
        "The combined score beats both of its parts",
        "combined_least_gain",
        above=0.005,
    ),
)
# By profile. The results of the other profiles were known before any prediction was written.
REGISTERED = {"study": PREDICTIONS, "paper": PREDICTIONS, "scale": FOR_SCALE}


def outcome(estimate: Row | None, bounds: tuple[float, float] | None) -> Outcome:
    """By the 95% interval: wholly inside the bounds, wholly outside, or neither."""
    if not (estimate and bounds) or estimate["low"] is None:
        return Outcome.NOT_TESTED
    above, below = bounds
    if above < estimate["low"] and estimate["high"] < below:
        return Outcome.CONFIRMED
    if estimate["high"] <= above or below <= estimate["low"]:
        return Outcome.REFUTED
    return Outcome.UNDECIDED


def outcomes(pooled: Mapping[str, Row], predictions: Sequence[Prediction]) -> dict[str, Row]:
    """`pooled` has each measure's `value`, `low` and `high`."""
    found = {}
    for each in predictions:
        bounds = each.bounds(pooled)
        above, below = (end if math.isfinite(end) else None for end in bounds or (math.inf,) * 2)
        found[each.name] = {
            "statement": each.statement,
            "measure": each.measure,
            "above": above,
            "below": below,
            "outcome": outcome(pooled.get(each.measure), bounds),
        }
    return found
