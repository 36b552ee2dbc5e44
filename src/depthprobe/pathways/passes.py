"""All that the model is run for once it has answered: knockouts, challenges, variants' passes."""

from collections.abc import Sequence
from dataclasses import dataclass

from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import Wanted, read_all
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.controls.challenges import edited_inputs, run_challenges
from depthprobe.pathways.interventions import CONDITIONS, knockouts
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.samples import Sample
from depthprobe.pathways.variants import ActivationSet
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
    token_scores: list[Row]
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
    probed, wanted = conditions.probed, {}
    for each in [probed, *conditions.same_pass, *conditions.own_passes]:
        prefix = "" if each is probed else each.prefix
        inputs = [knockouts(sample, each.settings, each.seed) for sample in samples]
        for name in CONDITIONS:
            wanted[prefix + name] = Wanted([i[name] for i in inputs], each.settings.site, prefix)
    edits = edited_inputs(runner.tokenizer, samples, partners, conditions)
    wanted |= {name: Wanted(shown, probed.settings.site) for name, shown in edits.items()}
    arrays, token_scores = read_all(runner, samples, wanted, calls)

    def of_sets(sets: list[ActivationSet]) -> Arrays:
        names = [each.prefix + name for each in sets for name in CONDITIONS]
        return {name: arrays[name] for name in names}

    own, edited = ({name: arrays[name] for name in names} for names in (CONDITIONS, edits))
    same_pass, own_pass = of_sets(conditions.same_pass), of_sets(conditions.own_passes)
    challenges = run_challenges(runner, samples, partners, edited, conditions, calls)
    variant_digests = [
        {
            "id": sample.id,
            "same_pass": digest_at(same_pass, at),
            "own_pass": digest_at(own_pass, at),
        }
        for at, sample in enumerate(samples)
    ]
    digests = [_digest_row(sample, own, at) for at, sample in enumerate(samples)]
    return Observed(
        own, edited, same_pass, own_pass, token_scores, digests, challenges, variant_digests
    )


def _digest_row(sample: Sample, activations: Arrays, at: int) -> Row:
    return {
        "id": sample.id,
        "correct": int(sample.correct),
        "answer": sample.tokens_digest,
        "activations": digest_at(activations, at),
        "sketch": sketch_at(activations, at),
    }
