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

from bench import ours, sampling, scorer
from depthprobe import processor
from depthprobe.errors import DepthprobeError
from depthprobe.models import seeded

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
    def has_llama_cpp(self) -> bool:
        call = [self.rivals_python, "-c", "import gguf, llama_cpp"]
        if failed := subprocess.run(call, capture_output=True, check=False).returncode:
            print("llama.cpp did not build, and is left out.", file=sys.stderr)
        return not failed

    def race(self, race: str, name: str, folder: Path, size: int) -> Figures:
        """`name` is a rival, or a precision of ours."""
        has_own = name in ("nnsight", "transformer_lens", "llama_cpp")
        python = self.rivals_python if has_own else sys.executable
        call = [python, "-m", "bench.race", race, name, folder, size]
        if name not in ("portable", "float32"):  # a rival keeps torch's own setting of its threads
            call = ["env", "-u", processor.SPIN_COUNT, *call]
        return self.run(name, call)

    def run(self, name: str, call: list[Any]) -> Figures:
        print(f"Running {name}.", file=sys.stderr)
        return dict(json.loads(_output(name, call, {}).splitlines()[-1]))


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
    """Answers and activations, against each rival."""
    size, job = bench.questions, bench.scratch / "job"
    peaks = [_fresh(ours.peak_flops)]
    own = {name: _fresh(ours.measure, name, size, job) for name in ("portable", "float32")}
    own["torch_products"] = _fresh(ours.measure, "portable", size, job, ours.MODEL, "torch")
    names = ["prefix_cached", "transformers", "nnsight", "transformer_lens"]
    theirs = {name: bench.race("pathways", name, job, size)["seconds"] for name in names}
    peaks.append(_fresh(ours.peak_flops))
    portable, float32 = own["portable"], own["float32"]
    found = {f"portable_vs_{name}": theirs[name] / portable["seconds"] for name in names}
    found |= {f"vs_{name}": theirs[name] / float32["seconds"] for name in names}
    if bench.has_llama_cpp:
        answering = bench.race("pathways", "llama_cpp", job, size)["answer_seconds"]
        found["answers_vs_llama_cpp"] = answering / float32["answer_seconds"]
        found["portable_answers_vs_llama_cpp"] = answering / portable["answer_seconds"]
    rate = portable["knockout_flop"] / portable["knockout_seconds"]
    return found | {
        "portable_vs_torch_products": own["torch_products"]["seconds"] / portable["seconds"],
        "portable_answers_vs_float32": float32["answer_seconds"] / portable["answer_seconds"],
        "portable_share_of_peak": rate / max(max(each.values()) for each in peaks),
        "rivals_seconds": theirs,
        "ours": own,
        "peak_flops": peaks,
        "job": {"model": ours.MODEL, "dataset": ours.DATASET, "questions": size},
    }


def memory(bench: Bench) -> Figures:
    """The same job on a smaller model, whose weights hide less, with ten times the questions."""
    few, many = (
        _fresh(ours.measure, "portable", size, None, "smollm2-135m")["peak_mib"]
        for size in (bench.questions, 10 * bench.questions)
    )
    return {"tenfold_memory": many / few, "peak_mib": {"few": few, "many": many}}


def decoding(bench: Bench) -> Figures:
    """A step of 8 sequences, through two random Llama layers of Ouro's width."""
    config = {"model_type": "llama", "num_hidden_layers": 2, **_SEEDED, **_OURO_WIDTH}
    seeded.write_weights(model := bench.scratch / "wide", config)
    names = ["float32", "static_cache", "portable", *["llama_cpp"] * bench.has_llama_cpp]
    return {
        f"{kind}_decode_seconds": {
            name: bench.race("decoding", name, model, context)["seconds"] for name in names
        }
        for kind, context in {"short": 128, "long": 2048}.items()
    }


def top_p(bench: Bench) -> Figures:
    peaked, flat = (_fresh(sampling.measure, each) for each in (sampling.PEAKED, sampling.FLAT))
    return {
        "sampling_vs_before": peaked["full_sort"] / peaked["ours"],
        "flat_sampling_vs_before": flat["full_sort"] / flat["ours"],
        "sampling_seconds": {"peaked": peaked, "flat": flat},
    }


def probes(bench: Bench) -> Figures:
    return {"probes": bench.run("probes", [sys.executable, "-m", "bench.probes"])}


def scoring(bench: Bench) -> Figures:
    seconds = _fresh(scorer.measure)
    return {"scorer_vs_passes": seconds["second_call"] / seconds["passes"], "scorer": seconds}


def overhead(bench: Bench) -> Figures:
    """`quick` from nothing, as last committed. It fails unless it gives the committed bytes."""
    print("Running quick.", file=sys.stderr)
    checkout = bench.scratch / "head"
    subprocess.run(["git", "clone", "--quiet", ".", checkout], check=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PYTHONPATH": str(checkout / "src"), "PATH": path, "DEPTHPROBE_DEVICE": "cpu"}
    started = time.perf_counter()
    _output("quick", [sys.executable, "-m", "depthprobe", "reproduce"], variables, checkout)
    whole = time.perf_counter() - started
    records = [json.loads(f.read_text()) for f in (checkout / "build/provenance").rglob("*.json")]
    own = sum(record["seconds"] for record in records)
    return {"overhead_share": 1 - own / whole, "quick_seconds": whole}


JOBS = {job.__name__: job for job in (pathways, memory, decoding, top_p, probes, scoring, overhead)}
