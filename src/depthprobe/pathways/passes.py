"""All that the model is run for once it has answered: knockouts, challenges, variants' passes."""

from collections.abc import Sequence
from dataclasses import dataclass

from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import compute, compute_sets
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.controls.challenges import run_challenges
from depthprobe.pathways.interventions import CONDITIONS, knockouts
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.samples import Sample
from depthprobe.store.hashing import digest
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.shards import Arrays, digest_at, sketch_at
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class Observed:
    """The variants' arrays have their sets' prefixes in their names."""

    knockouts: Arrays
    edited: Arrays
    same_pass: Arrays
    own_pass: Arrays
    # For git, a row for each sample:
    digests: list[Row]
    challenges: list[Row]
    variant_digests: list[Row]


def observe(
    runner: Runner,
    samples: Sequence[Sample],
    partners: Sequence[Partners],
    conditions: Conditions,
    calls: CloseCalls,
) -> Observed:
    sets = {"": conditions.probed} | {each.prefix: each for each in conditions.same_pass}
    same_pass = compute_sets(runner, samples, sets, calls)
    own = {name: same_pass.pop(name) for name in CONDITIONS}
    edited, challenges = run_challenges(runner, samples, partners, own["clean"], conditions, calls)
    own_pass: Arrays = {}
    for each in conditions.own_passes:
        inputs = [knockouts(sample, each.settings, each.seed) for sample in samples]
        found = compute(runner, inputs, each.settings.site, calls, each.prefix)
        own_pass |= {each.prefix + name: values for name, values in found.items()}
    variant_digests = [
        {
            "id": sample.id,
            "same_pass": digest_at(same_pass, at),
            "own_pass": digest_at(own_pass, at),
        }
        for at, sample in enumerate(samples)
    ]
    digests = [_digest_row(sample, own, at) for at, sample in enumerate(samples)]
    return Observed(own, edited, same_pass, own_pass, digests, challenges, variant_digests)


def _digest_row(sample: Sample, activations: Arrays, at: int) -> Row:
    return {
        "id": sample.id,
        "correct": int(sample.correct),
        "answer": digest(f"({', '.join(map(str, sample.tokens))})"),
        "activations": digest_at(activations, at),
        "sketch": sketch_at(activations, at),
    }
