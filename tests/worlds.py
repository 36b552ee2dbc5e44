"""Simulated models, whose activations go through the real probes, controls and claims.

A sample has some *evidence* that its answer is right, which later layers show more clearly along
one direction, among noise. An intervention weakens that evidence and pushes it toward "wrong".
With two mechanisms, some samples keep theirs along a second direction, which nothing touches.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from depthprobe.claims.verdicts import POOLED
from depthprobe.pathways.fits import fit_pair
from depthprobe.pathways.records import PairRecords, answer_records, sample_records
from depthprobe.pathways.samples import Sample
from depthprobe.pipeline.jobs import replication_of
from depthprobe.reports.tables import FinishedPair, build
from depthprobe.settings import PathwaySettings
from depthprobe.stats.logistic import workers
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.rounding import CloseCalls

SAMPLE = Sample(
    *("id", "Q?", ("gold",), None, None, "said", True, (0,) * 9, (-1.0,)),
    *((1, 2, 3, 4), (1, 2), 6, 6, (), (1, 2, 3, 4)),
)
CLARITY = np.array([1.0, 2.5, 4.0])  # of the evidence in each layer, in units of the noise
FORCES = {"exact": 1.0, "random": 0.4, "matched": 0.6, "patched": 0.9, "answer_only": 1.1}
DEFAULTS = PathwaySettings()


@dataclass
class Data:
    correct: np.ndarray
    activations: dict  # [sample, layer, width] for each condition
    popularity: np.ndarray | None = None
    abstains: np.ndarray | None = None


@dataclass(frozen=True)
class World:
    name: str
    mechanisms: int
    strengths: Callable = field(default=lambda rng, n: np.full(n, 0.6))
    shrinks_noise: bool = False  # an intervention acts on the whole activation
    spared: float = 0.0
    push: float = 1.5  # the exact knockout then flips about 45% of the samples that it touches

    def draw(self, seed, n=300, width=192):
        fixed, rng = keyed_rng(0, "world"), keyed_rng(seed, self.name)
        correct = np.arange(n) % 2 == 0
        evidence = np.where(correct, 0.8, -0.8) + rng.normal(size=n)
        spared = rng.random(n) < self.spared
        first, second, *others = np.linalg.qr(fixed.normal(size=(width, width)))[0]

        def shown(values, direction):
            return values[:, None, None] * CLARITY[:, None] * direction

        # A few strong directions that say nothing of truth, as in real activations.
        noise = rng.normal(size=(n, len(CLARITY), width))
        noise += 3 * rng.normal(size=(n, len(CLARITY), 8)) @ np.array(others[:8])
        clean = shown(evidence * ~spared, first) + shown(evidence * spared, second) + noise
        activations, strengths = {"clean": clean}, self.strengths(rng, n) * ~spared
        for number, (name, force) in enumerate(FORCES.items()):
            after = clean + 0.7 * rng.normal(size=clean.shape)
            if self.mechanisms:
                after -= shown(force * strengths * (evidence + self.push), first)
            else:  # all are equally strong, each in a direction of its own
                after += 8 * others[8 + number]
            if self.shrinks_noise:
                after -= force * strengths[:, None, None] * noise
            activations[name] = after
        known = evidence * bool(self.mechanisms)
        popularity = 10 ** (3 + 0.4 * known + 0.7 * rng.normal(size=n))
        return Data(correct, activations, popularity, rng.random(n) < expit(-known))


WORLDS = [
    World("Unrelated", 0),
    World("Whole", 1, shrinks_noise=True),
    World("Evidence", 1),
    World("Varying", 1, lambda rng, n: 1.2 * rng.beta(2, 2, n)),
    World("Skewed", 1, lambda rng, n: rng.gamma(3, 0.2, n)),
    World("30% spared", 2, spared=0.3),
    World("50% spared", 2, lambda rng, n: rng.normal(0.8, 0.15, n), spared=0.5),
]
# Hard cases for the untouched share: most strengths near 0, and a knockout that is weak.
HARD_WORLDS = [
    World("Exponential", 1, lambda rng, n: rng.exponential(0.6, n)),
    World("30%, weak", 2, spared=0.3, push=0.8),
]


def run_stages(data, settings=DEFAULTS):
    """From the probes to the claims. Gives the pair's records, and its tables."""
    n = len(data.correct)
    popularity = [None] * n if data.popularity is None else data.popularity.tolist()
    samples = [
        replace(SAMPLE, id=str(at), question=str(at), correct=bool(right), popularity=known)
        for at, (right, known) in enumerate(zip(data.correct, popularity, strict=True))
    ]
    arrays = {"matched": data.activations["random"]} | data.activations
    stored = {name: own.astype(np.float16) for name, own in arrays.items()}
    with workers(1):
        fit = fit_pair(
            samples, stored, settings.probes, 0, replication_of(settings), CloseCalls(), ""
        )
    challenges = {"donor": np.array(["x"] * n, dtype=object)}
    if data.abstains is not None:
        challenges["abstains"] = data.abstains
    answers = answer_records([vars(sample) | {"flaw": None} for sample in samples])
    described = sample_records(samples, answers)
    records = PairRecords(
        {"model": "m"}, answers, described, challenges, fit.probabilities, fit.scores
    )
    pair = FinishedPair("m", "model", "d", "d", records)
    return records, build(
        [pair], None, settings.probes.threshold, settings.controls, settings.claims
    )


def verdicts_of(tables):
    return {row["claim"]: row["verdict"] for row in tables["claims"] if row["model"] != POOLED}
