"""The other samples from which an edit takes its words: a question's, or an answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from depthprobe.grading import is_correct
from depthprobe.pathways.samples import Sample
from depthprobe.settings import ChallengeSettings
from depthprobe.store.hashing import keyed_rng

_QUESTION_WORD = re.compile(r"\b(how m\w+|who|when|where|why|how|what|which)\b")
_FORMS = {"yes or no": r"(?i)(yes|no)\b\W*$", "year": r"\d{4}\W*$", "number": r".*\d"}


class Partners(NamedTuple):
    donor: Sample | None = None  # of the tokens that are patched in
    answer_donor: Sample | None = None


def choose_partners(
    samples: Sequence[Sample], wanted: ChallengeSettings, seed: int
) -> list[Partners]:
    swapped = pair_answers(samples, seed) if wanted.swapped_answer else {}
    return [
        Partners(choose_donor(each, samples, seed) if wanted.patching else None, swapped.get(at))
        for at, each in enumerate(samples)
    ]


def choose_donor(sample: Sample, samples: Sequence[Sample], seed: int) -> Sample | None:
    for at in keyed_rng(seed, "donor", sample.id).permutation(len(samples)).tolist():
        donor: Sample = samples[at]
        if _are_unrelated(sample, donor):
            return donor
    return None


def pair_answers(samples: Sequence[Sample], seed: int) -> dict[int, Sample]:
    """For the place of each right answer that finds one, another right answer of its type.

    The two trade answers. So each answer is shown once as right and once as wrong, and a probe
    that reads only the answer, or only the question, prefers the model's own half of the time.
    """
    waiting: dict[tuple[str, ...], list[int]] = {}
    paired = {}
    right = [at for at, sample in enumerate(samples) if sample.correct]
    for at in keyed_rng(seed, "swapped answer").permutation(right).tolist():
        alike = waiting.setdefault(answer_type(samples[at]), [])
        other = next((each for each in alike if _are_unrelated(samples[at], samples[each])), None)
        if other is None:
            alike.append(at)
        else:
            alike.remove(other)
            paired[at], paired[other] = samples[other], samples[at]
    return paired


def answer_type(sample: Sample) -> tuple[str, ...]:
    """What is asked for, by the data's property or the question's word, and the answer's form."""
    word = _QUESTION_WORD.search(sample.question.casefold())
    asked = sample.asks_for or (word[0] if word else "")
    form = next((name for name, form in _FORMS.items() if re.match(form, sample.answer)), "words")
    return ("", form) if form == "yes or no" else (asked, form)


def _are_unrelated(one: Sample, other: Sample) -> bool:
    """They have other subjects, and share no answer, given or gold."""
    own, theirs = ((each.answer, *each.gold_answers) for each in (one, other))
    return not (
        one.fold_key == other.fold_key
        or {answer.casefold() for answer in own} & {answer.casefold() for answer in theirs}
        or is_correct(one.answer, theirs)
        or is_correct(other.answer, own)
    )
