"""From a pair's activations to its records: the probes of every layer, and their replicates."""

from dataclasses import dataclass

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.pathways.controls.replicates import Replicates
from depthprobe.pathways.controls.retrained import retrained_logits
from depthprobe.pathways.controls.scores import Scorer
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pathways.samples import Sample, labels
from depthprobe.settings import ProbeSettings, Replication
from depthprobe.stats import logistic
from depthprobe.stats.folds import CrossFit, number_subjects
from depthprobe.stats.probes import fit_probes
from depthprobe.store.records import Records, column
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.shards import Arrays


@dataclass(frozen=True)
class PairFit:
    probabilities: Records
    scores: Records
    c: np.ndarray  # [layer, split]
    folds: np.ndarray  # [seed, sample]


def fit_pair(
    samples: list[Sample],
    activations: Arrays,
    settings: ProbeSettings,
    seed: int,
    replication: Replication | None,
    calls: CloseCalls,
    name: str,
) -> PairFit:
    """`activations` has the knockouts, and any edits. Scores need a `replication`."""
    plan = cross_fit(samples, settings, seed)
    _check_folds(name, plan, settings)
    _check_finite(name, activations)
    fitted = fit_probes({c: activations[c] for c in CONDITIONS}, plan, settings, calls, name)
    ids = {"id": column([sample.id for sample in samples])}
    by_layer = {c: logistic.probability(logits) for c, logits in fitted.logits.items()}
    scores = {}
    if replication:
        replicates, best = Replicates.of(plan, replication.placebos), fitted.best_layer
        scorer = Scorer(
            activations, replicates, fitted.c, best, settings, replication.mixture, calls
        )
        scores = scorer.fields(name)
        scores |= retrained_logits(samples, activations, plan, settings, calls, name)
    probabilities = {**ids, "best_layer": fitted.best_layer, **by_layer}
    return PairFit(probabilities, ids | scores, fitted.c, plan.folds)


def cross_fit(samples: list[Sample], settings: ProbeSettings, seed: int) -> CrossFit:
    by_answer = settings.split_by == "answer"
    subjects = number_subjects([s.answer_key if by_answer else s.fold_key for s in samples])
    return CrossFit.of(labels(samples), subjects, settings.folds, range(settings.seeds), seed)


def _check_folds(name: str, plan: CrossFit, settings: ProbeSettings) -> None:
    masks = (~plan.train, plan.train & plan.labels, plan.train & ~plan.labels)
    if not all(mask.any(axis=1).all() for mask in masks):
        raise DepthprobeError(
            f"{name}: the samples have too few different {settings.split_by}s for "
            f"{settings.folds} folds that each train on right and wrong answers. Lower "
            f"probes.folds, or add {settings.split_by}s."
        )


def _check_finite(name: str, activations: Arrays) -> None:
    """Only a variant's can fail here: a pass stores sites that nobody may read."""
    if not all(np.isfinite(values).all() for values in activations.values()):
        raise DepthprobeError(
            f"{name}: an activation does not fit float16, in which activations are stored. "
            "Remove this variant, or give it another site or token."
        )
