"""What the model is shown of a sample: as it was, or with its question's tokens knocked out.

Every input ends at the probed token, since later tokens cannot change it.
"""

from depthprobe.models.knockout import Input, Knockout
from depthprobe.pathways.samples import Sample
from depthprobe.settings import ActivationSettings
from depthprobe.store.hashing import keyed_rng

CONDITIONS = ("clean", "exact", "random", "matched")


def probed_tokens(sample: Sample, settings: ActivationSettings) -> tuple[int, ...]:
    last = {
        "last_exact": sample.last_exact_answer_token,
        "before_answer": sample.answer_start - 1,
        "final": len(sample.tokens) - 1,
    }[settings.token]
    return sample.tokens[: last + 1]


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


def knockouts(sample: Sample, settings: ActivationSettings, seed: int) -> dict[str, Input]:
    """The input under each condition. One that blocks nothing shares the clean one's pass."""
    blocked = ((), sample.exact_tokens, random_tokens(sample, seed), matched_tokens(sample, seed))
    tokens = probed_tokens(sample, settings)
    return {
        condition: Input(tokens, Knockout(positions, settings.knockout))
        for condition, positions in zip(CONDITIONS, blocked, strict=True)
    }
