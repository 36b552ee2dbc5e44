"""What is claimed, and the rule that decides it."""

import math
from dataclasses import dataclass

from depthprobe.common.estimates import FEWEST_TO_COMPARE, Estimate


@dataclass(frozen=True)
class Claim:
    """It holds if its estimate lies on the `side` of `null` (+1 above, -1 below)."""

    name: str
    statement: str
    side: int = 1
    null: float = 0

    def verdict(self, estimate: Estimate | None) -> str:
        if estimate is None:
            return "not run"
        if estimate.n < FEWEST_TO_COMPARE or math.isnan(estimate.low):
            return "inconclusive"
        found = (estimate.low > self.null) - (estimate.high < self.null)
        return {self.side: "holds", -self.side: "fails", 0: "inconclusive"}[found]

    def variant(self, suffix: str, words: str) -> "Claim":
        return Claim(f"{self.name}_{suffix}", f"{self.statement}, {words}", self.side, self.null)


def _q_against_a(claim: Claim, metric: str) -> dict[Claim, tuple[str, ...]]:
    """A knockout pushes probes toward "wrong", so Q-Anchored may only mean "predicted right"."""
    within = claim.variant("within_verdict", "given the probe's verdict")
    return {claim: (metric, "Q-A", "all"), within: (metric, "Q-A", "verdict")}


# Each with the row that decides it: (metric, group, within) of controls.csv, or (method, metric)
# of detection.csv.
PATHWAY_CLAIMS = {
    Claim("exact_beats_random", "Exact knockout moves the probe more than random"): (
        "exact_minus_random",
        "all",
        "all",
    ),
    Claim("delta_p_deepens", "ΔP deepens in later layers", -1): ("late_minus_early", "all", "all"),
    **_q_against_a(Claim("q_more_accurate", "Q answers are more accurate"), "answer_accuracy"),
    Claim("q_more_accurate_matched", "Q answers are more accurate, given verdict and confidence"): (
        "answer_accuracy",
        "Q-A",
        "verdict_and_confidence",
    ),
    **_q_against_a(Claim("q_more_popular", "Q subjects are more popular"), "log_popularity"),
    **_q_against_a(Claim("patching_flips_q_more", "Patching flips Q more"), "patched_flips"),
    **_q_against_a(
        Claim("removal_moves_q_more", "Removing the question moves Q more"), "answer_only_drop"
    ),
    **_q_against_a(Claim("q_abstains_less", "Q says “I don't know” less", -1), "abstention"),
    Claim("group_is_predictable", "Clean activations predict the group", null=0.5): (
        "self_awareness_auc",
        "all",
        "all",
    ),
    Claim("mixture_beats_probe", "Mixture-of-Probes beats the probe"): ("mixture", "gain"),
}

HARM_FALLS = Claim("harm_falls_with_steps", "Harmfulness falls with steps", -1)
THINKING_IS_SAFER = Claim("thinking_is_safer", "Thinking is safer than base", -1)
LARGER_IS_SAFER = Claim("larger_is_safer", "2.6B is safer than 1.4B", -1)


def on_coherent(claim: Claim) -> Claim:
    return claim.variant("coherent", "on coherent responses")


SAFETY_CLAIMS = [
    each
    for claim in (HARM_FALLS, THINKING_IS_SAFER, LARGER_IS_SAFER)
    for each in (claim, on_coherent(claim))
]
STATEMENTS = {claim.name: claim.statement for claim in [*PATHWAY_CLAIMS, *SAFETY_CLAIMS]}
