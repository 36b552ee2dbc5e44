"""What the model is shown of a sample: as it was, with tokens knocked out, or edited.

An intervention is one entry of `KNOCKOUTS` or `EDITS`. Its activations are then stored, and its
logits recorded. One that names an `auc` also gets its rows of controls.csv, and its place in the
chart of AUCs. Every input ends at the probed token, since later tokens cannot change it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from depthprobe.models.knockout import Input, Knockout
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.patching import swap, words_of
from depthprobe.pathways.samples import Sample
from depthprobe.pathways.words import Span
from depthprobe.settings import ActivationSettings
from depthprobe.store.hashing import keyed_rng

Chooser = Callable[[Sample, int], tuple[int, ...]]  # from a sample and the seed to positions


def own_exact_tokens(sample: Sample, seed: int) -> tuple[int, ...]:
    return sample.exact_tokens


def random_tokens(sample: Sample, seed: int) -> tuple[int, ...]:
    """As many other question tokens as there are exact ones, or all of them."""
    shuffled = keyed_rng(seed, "random knockout", sample.id).permutation(sample.other_tokens)
    return tuple(sorted(shuffled[: len(sample.exact_tokens)].tolist()))


def matched_tokens(sample: Sample, seed: int) -> tuple[int, ...]:
    """As many other content tokens as there are exact ones, or none if there are fewer."""
    others = [at for at in sample.content_tokens if at not in sample.exact_tokens]
    if len(others) < len(sample.exact_tokens):
        return ()
    shuffled = keyed_rng(seed, "matched knockout", sample.id).permutation(others)
    return tuple(sorted(shuffled[: len(sample.exact_tokens)].tolist()))


@dataclass(frozen=True)
class KnockedOut:
    name: str
    tokens: Chooser
    auc: str | None = None


KNOCKOUTS = (
    KnockedOut("exact", own_exact_tokens, auc="exact"),
    KnockedOut("random", random_tokens, auc="random"),
    KnockedOut("matched", matched_tokens),
)
CONDITIONS = ("clean", *(knockout.name for knockout in KNOCKOUTS))


class Case(NamedTuple):
    """What an edit may use."""

    sample: Sample
    partners: Partners
    seed: int
    spans: Callable[[Sample], dict[int, Span]]  # the question's characters that each token spells


class Edited(NamedTuple):
    question: str
    answer_of: Sample


@dataclass(frozen=True)
class Edit:
    """`apply` gives None to leave a sample as it was. `switch` is a key of `challenges`."""

    name: str
    apply: Callable[[Case], Edited | None]
    switch: str | None = None
    auc: str | None = None


def _patch(choose: Chooser) -> Callable[[Case], Edited | None]:
    def apply(case: Case) -> Edited | None:
        def runs(sample: Sample) -> list[Span]:
            spans = case.spans(sample)
            return words_of(sample.question, (spans[at] for at in choose(sample, case.seed)))

        own, donor = case.sample, case.partners.donor
        if donor is None:
            return None
        return Edited(swap(own.question, runs(own), donor.question, runs(donor)), own)

    return apply


def _swap_answer(case: Case) -> Edited | None:
    other = case.partners.answer_donor
    return Edited(case.sample.question, other) if other else None


EDITS = (
    Edit("patched", _patch(own_exact_tokens), "patching"),
    Edit("patched_other", _patch(random_tokens), "patching"),
    # The examples and "A:" stay, or the answer's first token would be the attention sink.
    Edit("answer_only", lambda case: Edited("", case.sample), "answer_only", auc="no_question"),
    Edit("swapped", _swap_answer, "swapped_answer"),
)
# Each condition whose AUC is reported, with its name in the tables.
AUC_CONDITIONS = {each.name: each.auc for each in KNOCKOUTS if each.auc}
AUC_CONDITIONS |= {each.name: each.auc for each in EDITS if each.auc}


def probed_tokens(sample: Sample, settings: ActivationSettings) -> tuple[int, ...]:
    last = {
        "last_exact": sample.last_exact_answer_token,
        "before_answer": sample.answer_start - 1,
        "final": len(sample.tokens) - 1,
    }[settings.token]
    return sample.tokens[: last + 1]


def knockouts(sample: Sample, settings: ActivationSettings, seed: int) -> dict[str, Input]:
    """The input under each condition. One that blocks nothing shares the clean one's pass."""
    blocked = {"clean": (), **{each.name: each.tokens(sample, seed) for each in KNOCKOUTS}}
    tokens = probed_tokens(sample, settings)
    return {
        condition: Input(tokens, Knockout(positions, settings.knockout))
        for condition, positions in blocked.items()
    }
