"""Runs simulated models through the controls and claims, and writes the tables of rates into
docs/statistics.md, and the first for the paper too. About 25 minutes on 2 cores.

python scripts/simulate_claims.py [RUNS]
"""

import contextlib
import io
import math
import sys
from pathlib import Path

import joblib
import numpy as np
from doc_tables import write_doc_table

from depthprobe.claims.catalogue import PATHWAY_CLAIMS, Claim
from depthprobe.pathways.controls.contrasts import contrasts
from depthprobe.pathways.controls.readings import Readings
from depthprobe.store import storage
from depthprobe.store.paths import SIMULATIONS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from worlds import HARD_WORLDS, WORLDS, World, run_stages, verdicts_of

ROOT = Path(__file__).parents[1]
Interval = tuple[float, float, float]
Run = tuple[dict[str, str], dict[tuple[str, ...], Interval], dict[tuple[str, ...], Interval]]
_QUALITY = {"probe_auc": "The probe's AUC", "log_loss": "Log-loss", "calibration_slope": "Slope"}


def simulate(world: World, seed: int) -> Run:
    """The verdicts, the tables' intervals, and those that would take the probe as fixed."""
    with contextlib.redirect_stderr(io.StringIO()):
        records, tables = run_stages(world.draw(seed))
    intervals = {
        tuple(row.values())[2:-6]: tuple(float(row[c] or "nan") for c in ("value", "low", "high"))
        for row in tables["controls"] + tables["detection"]
    }
    real = Readings.of(records.challenges | records.scores, records.samples, 0.5).real
    fixed = {tuple(key): (e.value, e.low, e.high) for key, e in contrasts(real)}
    return verdicts_of(tables), intervals, fixed


def misses(by_world: list[list[Run]], kind: int, key: tuple[str, ...]) -> str:
    """How often an interval leaves out the mean of its world's estimates."""
    missed = []
    for runs in by_world:
        value, low, high = np.array([run[kind].get(key, [math.nan] * 3) for run in runs]).T
        if (known := ~np.isnan(low)).any():
            truth = value[known].mean()
            missed += ((truth < low) | (truth > high))[known].tolist()
    return f"{100 * np.mean(missed):.1f}" if missed else ""


def write_rates(holds: dict[Claim, list[int]], worlds: list[World], runs: int) -> None:
    """`holds` has the percentage of each world's runs in which a claim holds."""
    header = [f"Holds, % of {runs} runs", *(world.name for world in worlds)]
    write_doc_table("worlds", header, [[c.statement, *rates] for c, rates in holds.items()])
    columns = ("claim", "world", "mechanisms", "runs", "holds_percent")
    rows = [
        dict(zip(columns, (claim.name, world.name, world.mechanisms, runs, rate), strict=True))
        for claim, rates in holds.items()
        for world, rate in zip(worlds, rates, strict=True)
    ]
    storage.write_table(ROOT / SIMULATIONS, columns, rows)


def main(count: int) -> None:
    worlds = WORLDS + HARD_WORLDS
    found = [
        joblib.Parallel(-1)(joblib.delayed(simulate)(world, seed) for seed in range(count))
        for world in worlds
    ]
    holds = {
        claim: [
            round(100 * np.mean([r[0][claim.name].startswith("holds") for r in runs]))
            for runs in found
        ]
        for claim in PATHWAY_CLAIMS
    }
    write_rates(holds, worlds, count)
    keys = {claim.statement: key for claim, key in PATHWAY_CLAIMS.items()}
    keys |= {label: (metric, "all", "all") for metric, label in _QUALITY.items()}
    usual = found[: len(WORLDS)]
    missed = [[label, misses(usual, 2, key), misses(usual, 1, key)] for label, key in keys.items()]
    header = [f"Misses, % of {count * len(usual)} runs", "Probe taken as fixed", "As reported"]
    write_doc_table("coverage", header, missed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
