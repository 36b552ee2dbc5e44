"""How often a 95% interval errs, written into docs/statistics.md. A few minutes on 2 cores.

python scripts/measure_intervals.py

The AUCs are measured on permuted labels over `quick`'s activations, so run `quick` first.
"""

import contextlib
import io
from collections.abc import Callable
from dataclasses import replace

import joblib
import numpy as np
from doc_tables import write_doc_table

from depthprobe import params
from depthprobe.pathways.controls.replicates import Replicates
from depthprobe.pathways.controls.scores import Scorer
from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.samples import labels, read_samples
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.stats.probes import fit_probes
from depthprobe.store import layout, records, shards
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.paths import Folders, Pair
from depthprobe.store.rounding import CloseCalls

RUNS, DRAWS, SIZES = 400, 4000, (10, 30, 100, 300)
LAYERS = [10, 18, 26]
QUICK = params.load().of("quick")
Draw = Callable[[np.random.Generator, int], np.ndarray]


def permuted(run: int) -> dict[str, list[bool]]:
    """Whether each AUC's interval excludes chance: as DeLong's, and as it is reported."""
    pairs = [(model, name) for model in QUICK.profile.models for name in QUICK.profile.datasets]
    pair = Pair(Folders.of("quick"), *pairs[run % len(pairs)])
    samples = read_samples(pair[layout.SAMPLES])
    correct = keyed_rng(run, "permutation").permutation(labels(samples))
    samples = [replace(s, correct=bool(c)) for s, c in zip(samples, correct, strict=True)]
    stored = shards.read(pair[layout.ACTIVATIONS], ("clean", "exact", "random"), len(samples))
    activations = {name: values[:, LAYERS] for name, values in stored.items()}
    plan, calls = cross_fit(samples, QUICK.probes, run), CloseCalls()
    with contextlib.redirect_stderr(io.StringIO()):
        fitted = fit_probes(activations, plan, QUICK.probes, calls, "")
        alone = Replicates(plan, [], [])
        scorer = Scorer(activations, alone, fitted.c, fitted.best_layer, QUICK.probes, True, calls)
        scores = scorer.fields("")
    described = records.read(pair[layout.SAMPLE_RECORDS])
    compared = {
        "A layer's probe": (fitted.logits["clean"][:, 1], None),
        "The probe at the best layer": (scores["clean"], None),
        "Mixture-of-Probes": (scores["mixture"], None),
        "Its random gate": (scores["random_gate"], None),
        "The mixture's gain": (scores["mixture"], scores["clean"]),
        "Logits-min, which is not trained": (
            np.array([min(own) for own in described["log_probabilities"].tolist()]),
            None,
        ),
    }
    return {
        name: [
            _excludes(estimates.auc(correct, own, minus, doubled), 0.5 if minus is None else 0)
            for doubled in (False, "not trained" not in name)
        ]
        for name, (own, minus) in compared.items()
    }


def _excludes(estimate: Estimate, truth: float) -> bool:
    return truth < estimate.low or truth > estimate.high


def plain_estimators() -> list[list[object]]:
    def gap(values: np.ndarray) -> Estimate:
        return estimates.difference(values, np.arange(len(values)) % 4 == 0, np.zeros(len(values)))

    cases: dict[str, tuple[Draw, Callable[[np.ndarray], Estimate], float]] = {
        "Mean, normal": (lambda rng, n: rng.normal(size=n), estimates.mean, 0),
        "Mean, exponential": (lambda rng, n: rng.exponential(size=n), estimates.mean, 1),
        "Mean, U-shaped": (lambda rng, n: rng.beta(0.2, 0.6, n), estimates.mean, 0.25),
        "Share of 50%": (lambda rng, n: rng.random(n) < 0.5, estimates.share, 0.5),
        "Share of 10%": (lambda rng, n: rng.random(n) < 0.1, estimates.share, 0.1),
        "Gap, exponential": (lambda rng, n: rng.exponential(size=4 * n), gap, 0),
        "Gap, shares of 10%": (lambda rng, n: 1.0 * (rng.random(4 * n) < 0.1), gap, 0),
    }
    rows: list[list[object]] = []
    for name, (draw, estimator, truth) in cases.items():
        rng = keyed_rng(0, name)
        missed = [[_excludes(estimator(draw(rng, n)), truth) for _ in range(DRAWS)] for n in SIZES]
        rows.append([name, *(f"{100 * np.mean(own):.1f}" for own in missed)])
    return rows


def main() -> None:
    header = [f"Misses, % of {DRAWS:,} draws", *(f"n = {n}" for n in SIZES)]
    write_doc_table("estimators", header, plain_estimators())
    runs = joblib.Parallel(-1)(map(joblib.delayed(permuted), range(RUNS)))
    rows = [
        [name, *(f"{100 * rate:.1f}" for rate in np.mean([run[name] for run in runs], axis=0))]
        for name in runs[0]
    ]
    write_doc_table(
        "permutations", [f"Excludes chance, % of {RUNS} runs", "DeLong's", "As reported"], rows
    )


if __name__ == "__main__":
    main()
