"""Token patching: another sample's question tokens take the place of a sample's own."""

from collections.abc import Sequence

from depthprobe.common.hashing import keyed_rng
from depthprobe.pathways.grading import is_correct
from depthprobe.pathways.samples import Sample

Tokens = tuple[int, ...]


def choose_donor(sample: Sample, samples: Sequence[Sample], seed: int) -> Sample | None:
    """One with another subject, that shares no answer with the sample, given or gold."""
    own = (sample.answer, *sample.gold_answers)
    for at in keyed_rng(seed, "donor", sample.id).permutation(len(samples)):
        donor: Sample = samples[at]
        theirs = (donor.answer, *donor.gold_answers)
        if not (
            donor.fold_key == sample.fold_key
            or {answer.casefold() for answer in own} & {answer.casefold() for answer in theirs}
            or is_correct(sample.answer, theirs)
            or is_correct(donor.answer, own)
        ):
            return donor
    return None


def swap(tokens: Tokens, positions: Tokens, donor: Tokens, donor_positions: Tokens) -> Tokens:
    """Replaces each run of neighbouring positions with the donor's run of the same rank.

    Runs may differ in length. Spare runs of the donor join the last; one that it lacks is removed.
    """
    own = _runs(positions)
    given = [[donor[at] for at in run] for run in _runs(donor_positions)]
    swapped = list(tokens)
    for rank, run in reversed(list(enumerate(own))):
        end = None if rank == len(own) - 1 else rank + 1
        swapped[run[0] : run[-1] + 1] = [token for part in given[rank:end] for token in part]
    return tuple(swapped)


def _runs(positions: Tokens) -> list[list[int]]:
    runs: list[list[int]] = []
    for at in positions:
        if at - 1 not in positions:
            runs.append([])
        runs[-1].append(at)
    return runs
