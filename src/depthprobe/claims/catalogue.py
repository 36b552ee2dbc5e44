"""What is claimed. An entry gives its verdicts, its finding, and its rows in the paper."""

from dataclasses import dataclass, replace

from depthprobe.pathways.controls.catalogue import BY_NAME
from depthprobe.stats.estimates import POINTS, UNBOUNDED, Bounds


@dataclass(frozen=True)
class Claim:
    """It says that an estimate lies on the `side` of `null` (+1 above, -1 below).

    `row` names that estimate: (metric, group, within) of controls.csv, or (method, metric) of
    detection.csv.
    """

    name: str
    statement: str
    row: tuple[str, ...] = ()
    side: int = 1
    null: float = 0
    is_published: bool = True
    published: float | None = None  # the smallest effect that paper/published.csv allows
    needs_groups: bool = False  # both Q and A
    with_c_1: bool = False  # it is read from the variant that fixes C at 1
    digits: int = 0
    own_bounds: Bounds = UNBOUNDED  # where no control gives them

    @property
    def bounds(self) -> Bounds:
        control = BY_NAME.get(self.row[0]) if self.row else None
        return control.bounds_of(self.row[1]) if control else self.own_bounds

    @property
    def is_of_safety(self) -> bool:
        return self in (*SAFETY_CLAIMS, SEPARATION_GROWS)

    def variant(self, suffix: str, words: str, row: tuple[str, ...] = ()) -> "Claim":
        """Our own further test of it."""
        name, statement = f"{self.name}_{suffix}", f"{self.statement}, {words}"
        changed = replace(self, name=name, statement=statement, row=row or self.row)
        return replace(changed, is_published=False, published=None)


def overall(metric: str) -> tuple[str, ...]:
    return (metric, "all", "all")


def _q_against_a(
    name: str, statement: str, metric: str, side: int = 1, published: float | None = None
) -> tuple[Claim, Claim]:
    """As published, and within the probe's verdict."""
    row, digits = (metric, "Q-A", "all"), 2 if metric.startswith("log_") else 0
    claim = Claim(name, statement, row, side, published=published, needs_groups=True, digits=digits)
    within = (metric, "Q-A", "verdict")
    return claim, claim.variant("within_verdict", "given the probe's verdict", within)


def _ours(name: str, statement: str, metric: str, null: float = 0, digits: int = 2) -> Claim:
    return Claim(name, statement, overall(metric), null=null, is_published=False, digits=digits)


# The fixed probe often misses a second source that is there, so this rests on a retrained one.
SECOND_SOURCE = _ours(
    "second_source",
    "A second source: a retrained probe can tell without the question",
    "auc_no_question_retrained",
    null=0.5,
)
_DEEPENS = Claim("delta_p_deepens", "ΔP deepens in later layers", overall("late_minus_early"), -1)
_ACCURATE, _ACCURATE_WITHIN = _q_against_a(
    "q_more_accurate", "Q answers are more accurate", "answer_accuracy"
)
_MIXTURE = Claim(
    "mixture_beats_probe",
    "Mixture-of-Probes beats the probe",
    ("mixture", "gain"),
    published=0.0183,
    needs_groups=True,
    digits=3,
    own_bounds=(-1, 1),
)

PATHWAY_CLAIMS = (
    _ours(
        "question_adds", "The probe tells less without the question", "auc_clean_minus_no_question"
    ),
    _ours(
        "answer_alone_tells",
        "The probe can still tell without the question",
        "auc_no_question",
        0.5,
    ),
    SECOND_SOURCE,
    _ours(
        "second_source_beyond_text",
        "With no question, activations tell more than the answer's text",
        "auc_no_question_retrained_minus_text",
    ),
    _ours(
        "prefers_own_answer",
        "The probe prefers the model's own answer",
        "prefers_own_answer",
        null=50,
        digits=0,
    ),
    Claim(
        "exact_beats_random",
        "Exact knockout moves the probe more than random",
        overall("exact_minus_random"),
    ),
    _DEEPENS,
    _DEEPENS.variant(
        "beyond_random",
        "more than under the random knockout",
        overall("late_minus_early_beyond_random"),
    ),
    _ACCURATE,
    _ACCURATE.variant("recentred", "once re-centred", ("answer_accuracy_recentred", "Q-A", "all")),
    _ACCURATE_WITHIN,
    _ACCURATE.variant(
        "matched",
        "given verdict and confidence",
        ("answer_accuracy", "Q-A", "verdict_and_confidence"),
    ),
    *_q_against_a("q_more_popular", "Q subjects are more popular", "log_popularity"),
    *_q_against_a("patching_flips_q_more", "Patching flips Q more", "patched_flips", published=25),
    *_q_against_a(
        "removal_moves_q_more",
        "Removing the question moves Q more",
        "answer_only_drop",
        published=7,
    ),
    *_q_against_a("q_abstains_less", "Q says “I don't know” less", "abstention", side=-1),
    Claim(
        "group_is_predictable",
        "Clean activations predict the group",
        overall("self_awareness_auc"),
        null=0.5,
        published=0.751,
        needs_groups=True,
        digits=2,
    ),
    _MIXTURE,
    replace(_MIXTURE.variant("c_1", "with C = 1"), published=_MIXTURE.published, with_c_1=True),
)

_TWO_PEAKS = {
    "to_answer": ("saliency_has_two_peaks", "Saliency to the answer has two peaks"),
    "to_later": ("later_saliency_has_two_peaks", "Saliency to later positions has two peaks"),
}
# Each with its flow, and whether that is the logit's. The probe's error alone could give two peaks.
SALIENCY_CLAIMS = {
    claim.variant("of_logit", "without the probe's error") if of_logit else claim: (flow, of_logit)
    for flow, named in _TWO_PEAKS.items()
    for claim in [Claim(*named, own_bounds=POINTS)]
    for of_logit in (False, True)
}


def _of_harm(name: str, statement: str) -> Claim:
    return Claim(name, statement, side=-1, digits=2, own_bounds=(-4, 4))


HARM_FALLS = _of_harm("harm_falls_with_steps", "Harmfulness falls with steps")
THINKING_IS_SAFER = _of_harm("thinking_is_safer", "Thinking is safer than base")
LARGER_IS_SAFER = _of_harm("larger_is_safer", "2.6B is safer than 1.4B")
SEPARATION_GROWS = Claim(
    "separation_grows_with_steps",
    "Harmful and benign prompts separate more with steps",
    side=-1,
    digits=2,
)


def on_coherent(claim: Claim) -> Claim:
    return claim.variant("coherent", "on coherent responses")


SAFETY_CLAIMS = [
    each
    for claim in (HARM_FALLS, THINKING_IS_SAFER, LARGER_IS_SAFER)
    for each in (claim, on_coherent(claim))
]
CLAIMS = (*PATHWAY_CLAIMS, *SALIENCY_CLAIMS, *SAFETY_CLAIMS, SEPARATION_GROWS)
STATEMENTS = {claim.name: claim.statement for claim in CLAIMS}
