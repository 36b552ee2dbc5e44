"""Runs every contender in turn, and writes build/bench.json."""

import argparse
import json
import multiprocessing
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench import ours
from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError, reported

SCALED_FROM = 1  # samples, for the rival with a pass for each layer


def fresh(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def race(python: str, rival: str, job: Path, size: int) -> float:
    print(f"Timing {rival}.", file=sys.stderr)
    call = [python, "-m", "bench.race", rival, str(job), str(size)]
    run = subprocess.run(call, capture_output=True, text=True, check=False)
    if run.returncode:
        raise DepthprobeError(f"{rival} failed:\n{run.stderr[-2000:]}")
    return float(run.stdout.split()[-1])


def compare(size: int, rivals_python: str, scratch: Path) -> dict[str, Any]:
    few, zero, here = scratch / "few_shot", scratch / "zero_shot", sys.executable
    runs = {
        "portable": fresh(ours.measure, "portable", "few_shot", size, few),
        "float32": fresh(ours.measure, "float32", "few_shot", size, few),
    }
    peak = fresh(ours.peak_flops)
    seconds = {rival: race(here, rival, few, size) for rival in ("transformers", "prefix_cached")}
    seconds |= {r: race(rivals_python, r, few, size) for r in ("nnsight", "transformer_lens")}
    scale = runs["float32"]["samples"] / SCALED_FROM
    seconds["pass_per_layer_scaled"] = scale * race(here, "pass_per_layer", few, SCALED_FROM)
    runs["zero_shot"] = fresh(ours.measure, "float32", "zero_shot", size, zero)
    seconds["transformers_zero_shot"] = race(here, "transformers", zero, size)
    runs["tenfold"] = fresh(ours.measure, "float32", "few_shot", 10 * size, None)

    own = {name: run["seconds"] for name, run in runs.items()}
    share = {
        p: runs[p]["knockout_flop"] / runs[p]["knockout_seconds"] / peak[p]
        for p in ("float32", "portable")
    }
    return {
        "vs_transformers": seconds["transformers"] / own["float32"],
        "vs_fastest_library": min(seconds["nnsight"], seconds["transformer_lens"]) / own["float32"],
        "portable_vs_transformers": seconds["transformers"] / own["portable"],
        "vs_prefix_cached": seconds["prefix_cached"] / own["float32"],
        "zero_shot_vs_transformers": seconds["transformers_zero_shot"] / own["zero_shot"],
        "vs_pass_per_layer_scaled": seconds["pass_per_layer_scaled"] / own["float32"],
        "share_of_peak": share["float32"],
        "portable_share_of_peak": share["portable"],
        "tenfold_time": own["tenfold"] / own["float32"],
        "tenfold_memory": runs["tenfold"]["peak_memory"] / runs["float32"]["peak_memory"],
        "rivals_seconds": seconds,
        "ours": runs,
        "peak_flops": peak,
        "job": {"model": ours.MODEL, "dataset": ours.DATASET, "questions": size},
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", required=True, help="the Python that has bench/rivals.txt")
    parser.add_argument("--questions", type=int, default=48)
    given = parser.parse_args()
    with reported(), tempfile.TemporaryDirectory() as folder:
        result = compare(given.questions, given.rivals, Path(folder))
        storage.write_json(Path("build/bench.json"), result)
        print(json.dumps(result, indent=2))
