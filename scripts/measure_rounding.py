"""Measures how far NumPy's kernels and torch's plainest differ, and what that means for `paper`.

python scripts/measure_rounding.py   # after `make reproduce`, whose activations it fits
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit

from depthprobe import params
from depthprobe.machine import Machine
from depthprobe.models import greedy
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import Activations, NextToken, Read
from depthprobe.models.knockout import Answered, Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import generation
from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.interventions import knockouts
from depthprobe.pathways.samples import read_samples
from depthprobe.stats import logistic
from depthprobe.store import layout, rounding, shards, storage
from depthprobe.store.paths import Folders, Pair

PAIR, SAMPLES = Pair(Folders.of("quick"), "smollm2-360m", "city_country"), 24
OTHER_KERNELS = {
    "MKL_CBWR": "COMPATIBLE",
    "ATEN_CPU_CAPABILITY": "default",
    "OPENBLAS_CORETYPE": "Nehalem",
    "DEPTHPROBE_PRODUCTS": "torch",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2",
    "DEPTHPROBE_BATCH_TOKENS": "97",
}
# In `paper`: 16 pairs of 1,000 samples, whose four models have these layers and widths.
VALUES_PER_INPUT = np.mean([32 * 4096, 32 * 4096, 16 * 2048, 28 * 3072])
COUNTS = {
    "activations": 16_000 * 7 * VALUES_PER_INPUT,
    "log_probabilities": 16_000 * (2 * 16 + 2),
    # For 41 probes in 27 layers, and for 21 mixtures' inner folds in about five of them.
    "logits": 16_000 * ((4 + 41 * 3) * 27 + (41 * 4 + 21 * 53) * 5),
    "probabilities": 30_000,  # one for each rounded logit
    "greedy_tokens": 16 * 10_000 * 16 + 16_000 * 6,
}


def compute(file: str) -> None:
    loaded, samples = params.load(), read_samples(PAIR[layout.SAMPLES])
    inputs = [i for s in samples[:SAMPLES] for i in knockouts(s, loaded.activations, 0).values()]
    asked = [sample.tokens[: sample.answer_start] for sample in samples]
    prompts = list(map(Input, asked[:SAMPLES]))
    with Runner(loaded.models[PAIR.model], "portable", Machine.from_environment(), "") as runner:
        activations = runner.collect(Activations("mlp"), inputs)
        vocabulary = tuple(range(runner.checkpoint.config.vocab_size))
        log_probabilities = runner.collect(NextToken(vocabulary), prompts)
        report_drafts(runner, generation(runner.tokenizer, loaded.answers), asked)
    clean = shards.read(PAIR[layout.ACTIVATIONS], ["clean"], len(samples))["clean"]
    plan, logits = cross_fit(samples, loaded.probes, 0), []
    for at, c in enumerate(storage.read_array(PAIR[layout.FITTED_PROBES], "c")):
        layer = logistic.Layer(clean[:, at])
        logits.append(layer.logits(layer.fit(plan.labels, plan.train, c)))
    np.savez(
        file,
        activations=activations,
        log_probabilities=log_probabilities,
        logits=logits,
        probabilities=expit(np.random.default_rng(0).uniform(-8, 8, 10**6)),
    )


def report_drafts(runner: Runner, task: Generate, prompts: list[greedy.Tokens]) -> None:
    """Float32 can choose another token only if it errs on the lead by more than the margin."""
    results = runner.collect(greedy.drafted(runner, task), list(map(Input, prompts)))
    drafts = list(map(Completion.of, results))
    whole = [Answered(p + d.tokens, start=len(p)) for p, d in zip(prompts, drafts, strict=True)]
    errors = list(map(greedy.error_of, drafts, map(Completion.of, runner.collect(Read(), whole))))
    near = sum(min(draft.leads) <= greedy.LEAST_MARGIN for draft in drafts)
    print(
        f"drafts: of {len(drafts)} answers, {near} have a near tie. Float32's error is "
        f"{np.median(errors):.1e} at the median, and {max(errors):.1e} at most."
    )


def report(one: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> None:
    """A value's chance of rounding the other way is its difference over the grid's step."""
    for name, values in one.items():
        difference = np.abs(values - other[name])
        scales = {"activations": rounding.root_mean_square(values), "logits": logistic.LOGIT_SCALE}
        scale = scales.get(name, 1.0)
        step = {"log_probabilities": 1e-5, "logits": 1e-3, "probabilities": 1e-6}.get(name)
        step = step or np.spacing(np.abs(rounding.float16(values))).astype(np.float64)
        print(
            f"{name}: {COUNTS[name]:.1e} values in paper. Of {values.size:.1e} measured, the "
            f"largest difference is {(difference / scale).max():.1e} of the scale. Expected "
            f"mismatches with no close calls: {COUNTS[name] * (difference / step).mean():.1e}. "
            f"Close calls: {COUNTS[name] * np.mean(2 * rounding.MARGIN * scale / step):.0f}."
        )
    gaps = [np.diff(np.sort(each["log_probabilities"])[:, -2:]) for each in (one, other)]
    density = (gaps[0] < 0.5).mean() / 0.5
    ties = COUNTS["greedy_tokens"] * density * np.abs(gaps[0] - gaps[1]).mean()
    print(
        f"greedy_tokens: {COUNTS['greedy_tokens']:.1e} in paper. Expected mismatches: {ties:.1e}."
    )


def inject(values: np.ndarray, difference: np.ndarray, folder: Path, runs: int = 300) -> None:
    """Each run is another machine, with 100 times the measured differences in a random order."""
    scale, rng = rounding.root_mean_square(values), np.random.default_rng(0)
    relative = (100 * difference / scale).ravel()
    crossed = mismatched = 0
    for _ in range(runs):
        # The values are scaled too, or every run would meet the same few boundaries.
        factor = rng.uniform(1, 2)
        first = factor * values
        noise = np.roll(relative, rng.integers(relative.size)).reshape(values.shape)
        second = first + factor * scale * noise
        (file := folder / "calls.jsonl").unlink(missing_ok=True)
        with rounding.recorded_in(file) as calls:
            stored = calls.round(first, rounding.float16, "", factor * scale)
        crossed += (rounding.float16(second) != stored).sum()
        again = rounding.CloseCalls(file).round(second, rounding.float16, "", factor * scale)
        mismatched += (again != stored).sum()
    print(
        f"With 100 times the noise on {runs * values.size:.1e} activations, {crossed} crossed a "
        f"boundary, and {mismatched} were stored otherwise."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = []
        for name, kernels in {
            "numpy": {"DEPTHPROBE_PRODUCTS": "numpy"},
            "other": OTHER_KERNELS,
        }.items():
            file = Path(folder, f"{name}.npz")
            subprocess.run([sys.executable, __file__, file], env=os.environ | kernels, check=True)
            found.append(dict(np.load(file)))
        report(*found)
        one, other = (each["activations"] for each in found)
        inject(one, other - one, Path(folder))


if __name__ == "__main__":
    compute(sys.argv[1]) if sys.argv[1:] else main()
