"""Activations with a planted effect, which go through the real probes, controls and claims."""

from dataclasses import dataclass, field, replace

import numpy as np

from depthprobe.claims.verdicts import POOLED
from depthprobe.pathways.fits import fit_pair
from depthprobe.pathways.records import PairRecords, answer_records, sample_records
from depthprobe.pathways.samples import Sample
from depthprobe.pipeline.stages.pathways import replication_of
from depthprobe.reports.tables import FinishedPair, build
from depthprobe.settings import PathwaySettings
from depthprobe.stats.logistic import workers
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.rounding import CloseCalls

SAMPLE = Sample(
    *("id", "Q?", ("gold",), None, None, "said", True, (0,) * 9),
    *((1, 2, 3, 4), (1, 2), 6, 6, (), (1, 2, 3, 4)),
)
DEFAULTS = PathwaySettings()


@dataclass
class Data:
    correct: np.ndarray
    activations: dict  # [sample, layer, width] for each condition
    popularity: np.ndarray | None = None
    abstains: np.ndarray | None = None
    texts: dict = field(default_factory=dict)  # each sample's `answer` or `question`


def weakened(seed, layers=3, strength=0.6, push=1.0, clarity=(1.0, 2.5, 4.0)):
    """One direction holds evidence of being right. Each intervention weakens it, and lowers it."""
    rng, correct = keyed_rng(seed, "weakened"), np.arange(300) % 2 == 0
    evidence = np.where(correct, 0.8, -0.8) + rng.normal(size=300)
    direction = np.array(clarity[-layers:])[:, None] * np.eye(32)[0]
    clean = evidence[:, None, None] * direction + rng.normal(size=(300, layers, 32))
    forces = {"exact": 1.0, "random": 0.4, "patched": 0.9, "answer_only": 1.1, "swapped": 1.2}
    activations = {"clean": clean}
    for name, force in forces.items():
        loss = force * (strength * evidence + push)
        activations[name] = clean - loss[:, None, None] * direction
        activations[name] += 0.7 * rng.normal(size=clean.shape)
    return Data(correct, activations, 10 ** (3 + rng.normal(size=300)), rng.random(300) < 0.5)


def run_stages(data, settings=DEFAULTS):
    """From the probes to the claims. Gives the pair's records, and its tables."""
    n = len(data.correct)
    popularity = [None] * n if data.popularity is None else data.popularity.tolist()
    samples = [
        replace(SAMPLE, id=str(at), question=str(at), correct=bool(right), popularity=known)
        for at, (right, known) in enumerate(zip(data.correct, popularity, strict=True))
    ]
    for part, texts in data.texts.items():
        samples = [
            replace(sample, subject=sample.id, **{part: str(text)})
            for sample, text in zip(samples, texts, strict=True)
        ]
    arrays = {"matched": data.activations["random"]} | data.activations
    stored = {name: own.astype(np.float16) for name, own in arrays.items()}
    with workers(1):
        fit = fit_pair(
            samples, stored, settings.probes, 0, replication_of(settings), CloseCalls(), ""
        )
    challenges = {"donor": np.array(["x"] * n, dtype=object)}
    challenges["answer_donor"] = np.where(data.correct, "x", None)
    if data.abstains is not None:
        challenges["abstains"] = data.abstains
    answers = answer_records([vars(sample) | {"flaw": None} for sample in samples])
    described = sample_records(samples, [{"log_probabilities": (-1.0,), "logits": ()}] * n, answers)
    records = PairRecords(
        {"model": "m"}, answers, described, challenges, fit.probabilities, fit.scores
    )
    pair = FinishedPair("m", "model", "d", "d", records)
    return records, build(
        [pair], None, settings.probes.threshold, settings.controls, settings.claims
    )


def verdicts_of(tables):
    return {row["claim"]: row["verdict"] for row in tables["claims"] if row["model"] != POOLED}
