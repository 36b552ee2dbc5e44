"""The benchmark's jobs. Each gives its keys of build/bench.json."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench import ours, release
from depthprobe.errors import DepthprobeError
from depthprobe.models import seeded

SCALED_FROM = 1  # samples, for the rival with a pass for each layer
_OURO_WIDTH = {"hidden_size": 2048, "intermediate_size": 5632}
_SEEDED = {
    **{"vocab_size": 256, "max_position_embeddings": 4096, "rms_norm_eps": 1e-6, "rope_theta": 1e6},
    **{"num_attention_heads": 16, "num_key_value_heads": 16, "tie_word_embeddings": False},
}
Figures = dict[str, Any]


@dataclass
class Bench:
    scratch: Path
    rivals_python: str
    questions: int

    @cached_property
    def release(self) -> Path:
        return release.unpack(release.COMMIT, self.scratch / "release")

    @cached_property
    def has_llama_cpp(self) -> bool:
        call = [self.rivals_python, "-c", "import gguf, llama_cpp"]
        if failed := subprocess.run(call, capture_output=True, check=False).returncode:
            print("llama.cpp did not build, and is left out.", file=sys.stderr)
        return not failed

    def race(self, race: str, name: str, folder: Path, size: int) -> Figures:
        """`name` is a rival, a precision of ours, or one of the release's, as release_portable."""
        own = name in ("nnsight", "transformer_lens", "llama_cpp")
        python, bare = self.rivals_python if own else sys.executable, name.removeprefix("release_")
        return self.run(name, [python, "-m", "bench.race", race, bare, folder, size])

    def run(self, name: str, call: list[Any]) -> Figures:
        print(f"Running {name}.", file=sys.stderr)
        path = {"PYTHONPATH": str(self.release / "src")} if name.startswith("release") else {}
        return dict(json.loads(_output(name, call, path).splitlines()[-1]))


def _output(name: str, call: list[Any], variables: dict[str, str], folder: Path = Path()) -> str:
    options = {"capture_output": True, "text": True, "cwd": folder, "env": os.environ | variables}
    run = subprocess.run(list(map(str, call)), check=False, **options)
    if run.returncode:
        raise DepthprobeError(f"{name} failed:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return str(run.stdout)


def _fresh(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def pathways(bench: Bench) -> Figures:
    """Answers and activations, against each rival and the release."""
    size, job = bench.questions, bench.scratch / "few_shot"
    peaks = [_fresh(ours.peak_flops)]
    runs = {"portable": _fresh(ours.measure, "portable", "few_shot", size, job)}
    runs["release_portable"] = bench.race("pathways", "release_portable", job, size)
    runs["narrow"] = _fresh(ours.measure, "portable", "few_shot", size, job, "narrow")
    runs["transformers"] = bench.race("pathways", "transformers", job, size)
    runs["float32"] = _fresh(ours.measure, "float32", "few_shot", size, job)
    for name in ["release_float32", "prefix_cached", "nnsight", "transformer_lens"]:
        runs[name] = bench.race("pathways", name, job, size)
    peaks.append(_fresh(ours.peak_flops))
    peak = {kind: max(each[kind] for each in peaks) for kind in peaks[0]}
    seconds = {name: run["seconds"] for name, run in runs.items()}
    library = min(seconds["nnsight"], seconds["transformer_lens"])

    def share(name: str, precision: str) -> float:
        knockouts = runs[name]["seconds"] - runs[name]["answer_seconds"]
        return float(runs[precision]["knockout_flop"] / knockouts / peak[precision])

    def ratios(prefix: str) -> Figures:
        portable, float32 = seconds[f"{prefix}portable"], seconds[f"{prefix}float32"]
        return {
            "portable_vs_transformers": seconds["transformers"] / portable,
            "portable_vs_prefix_cached": seconds["prefix_cached"] / portable,
            "portable_share_of_peak": share(f"{prefix}portable", "portable"),
            "vs_transformers": seconds["transformers"] / float32,
            "vs_fastest_library": library / float32,
            "vs_prefix_cached": seconds["prefix_cached"] / float32,
            "share_of_peak": share(f"{prefix}float32", "float32"),
        }

    found = ratios("") | {f"release_{key}": value for key, value in ratios("release_").items()}
    if bench.has_llama_cpp:
        runs["llama_cpp"] = bench.race("pathways", "llama_cpp", job, size)
        theirs = runs["llama_cpp"]["answer_seconds"]
        found["answers_vs_llama_cpp"] = theirs / runs["float32"]["answer_seconds"]
        found["portable_answers_vs_llama_cpp"] = theirs / runs["portable"]["answer_seconds"]
    scale = runs["float32"]["samples"] / SCALED_FROM
    per_layer = scale * bench.race("pathways", "pass_per_layer", job, SCALED_FROM)["seconds"]
    return found | {
        "narrow_vs_wide": seconds["portable"] / seconds["narrow"],
        "vs_pass_per_layer_scaled": per_layer / seconds["float32"],
        "rivals_seconds": {k: v for k, v in seconds.items() if "samples" not in runs[k]},
        "ours": {name: run for name, run in runs.items() if "samples" in run},
        "peak_flops": peak,
        "job": {"model": ours.MODEL, "dataset": ours.DATASET, "questions": size},
    }


def zero_shot(bench: Bench) -> Figures:
    """The same job with no examples, so with little to share."""
    job = bench.scratch / "zero_shot"
    own = _fresh(ours.measure, "float32", "zero_shot", bench.questions, job)["seconds"]
    theirs = bench.race("pathways", "transformers", job, bench.questions)["seconds"]
    return {"zero_shot_vs_transformers": theirs / own, "zero_shot_seconds": [own, theirs]}


def tenfold(bench: Bench) -> Figures:
    one, ten = (
        _fresh(ours.measure, "float32", "few_shot", n * bench.questions, None) for n in (1, 10)
    )
    return {
        "tenfold_time": ten["seconds"] / one["seconds"],
        "tenfold_memory": ten["peak_memory"] / one["peak_memory"],
    }


def decoding(bench: Bench) -> Figures:
    """A step of 8 sequences, through two random Llama layers of Ouro's width."""
    config = {"model_type": "llama", "num_hidden_layers": 2, **_SEEDED, **_OURO_WIDTH}
    seeded.write_weights(model := bench.scratch / "wide", config)
    names = ["float32", "static_cache", "release_float32", "portable"]
    found: Figures = {}
    for kind, context in {"short": 128, "long": 2048}.items():
        seconds = {
            name: bench.race("decoding", name, model, context)["seconds"]
            for name in names + ["llama_cpp"] * bench.has_llama_cpp
        }
        for prefix in ("", "release_", "portable_"):
            own = seconds["portable" if prefix == "portable_" else f"{prefix}float32"]
            found[f"{prefix}{kind}_decode_vs_transformers"] = seconds["static_cache"] / own
        if bench.has_llama_cpp:
            found[f"{kind}_decode_vs_llama_cpp"] = seconds["llama_cpp"] / seconds["float32"]
        found[f"{kind}_decode_seconds"] = seconds
    return found


def operations(bench: Bench) -> Figures:
    """Ouro 2.6B's 48 layers at 8 steps, in `paper`'s precision. Its width changes no count."""
    width = {"hidden_size": 64, "intermediate_size": 64}
    config = {"model_type": "ouro", "num_hidden_layers": 48, **_SEEDED, **width}
    seeded.write_weights(model := bench.scratch / "ouro", config)
    counts = {
        name: bench.race("operations", name, model, 1)["operations"]
        for name in ("bfloat16", "release_bfloat16")
    }
    ratio = counts["release_bfloat16"] / counts["bfloat16"]
    return {"decode_operations_vs_release": ratio, "decode_operations": counts}


def probes(bench: Bench) -> Figures:
    def timed(name: str, samples: int) -> Figures:
        return bench.run(name, [sys.executable, "-m", "bench.probes", name, bench.scratch, samples])

    runs = {name: timed(name, 1000) for name in ("ours", "release", "stages")}
    runs["tenfold"] = timed("ours", 10_000)
    return {
        "probes_vs_release": runs["release"]["seconds"] / runs["ours"]["seconds"],
        "probes_tenfold_time": runs["tenfold"]["seconds"] / runs["ours"]["seconds"],
        "probes": runs,
    }


def overhead(bench: Bench) -> Figures:
    """`quick` from nothing, as last committed. It fails unless it gives the committed bytes."""
    return _overhead(release.unpack("HEAD", bench.scratch / "head"), "")


def release_overhead(bench: Bench) -> Figures:
    return _overhead(bench.release, "release_")


def _overhead(checkout: Path, prefix: str) -> Figures:
    print("Running quick.", file=sys.stderr)
    subprocess.run(["git", "init", "--quiet", checkout], check=True)
    git = ["git", "-C", checkout, "-c", "user.name=bench", "-c", "user.email=bench@example.org"]
    for command in (["add", "--all"], ["commit", "--quiet", "--message=Results"]):
        subprocess.run([*git, *command], check=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PYTHONPATH": str(checkout / "src"), "PATH": path, "DEPTHPROBE_DEVICE": "cpu"}
    started = time.perf_counter()
    _output("quick", [sys.executable, "-m", "depthprobe", "reproduce"], variables, checkout)
    whole = time.perf_counter() - started
    records = [json.loads(f.read_text()) for f in (checkout / "build/provenance").rglob("*.json")]
    # The release has a record for each output of a job, with the job's time and seconds.
    own = sum(seconds for _, seconds in {(each["time"], each["seconds"]) for each in records})
    return {f"{prefix}overhead_share": 1 - own / whole, f"{prefix}quick_seconds": whole}


_MODEL_JOBS = (pathways, zero_shot, tenfold, decoding, operations)
JOBS = {job.__name__: job for job in (*_MODEL_JOBS, probes, overhead, release_overhead)}
