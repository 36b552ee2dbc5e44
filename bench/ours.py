"""The job through the pipeline's own functions, in a fresh process each time."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from bench.race import CHECKED_FIRST, check
from depthprobe import params
from depthprobe.machine import Machine
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import Wanted, read_all
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.interventions import knockouts
from depthprobe.questions.question import Question, in_sampling_order
from depthprobe.questions.sources import load_rows
from depthprobe.settings import AnswerSettings, Precision
from depthprobe.store import shards, storage
from depthprobe.store.rounding import CloseCalls

MODEL, DATASET = "smollm2-360m", "triviaqa"
CONDITIONS = ("clean", "exact", "random")  # those of the published experiment


def measure(
    precision: Precision, size: int, job: Path | None, model: str = MODEL, products: str = "auto"
) -> dict[str, float]:
    """The first call for a `job` folder writes the job there; later ones must agree with it."""
    loaded = params.load()
    rows = load_rows(DATASET, loaded.datasets[DATASET], Machine.from_environment(), None)
    questions = in_sampling_order(rows)[:size]
    settings = loaded.answers.model_copy(update={"drop": []})
    with tempfile.TemporaryDirectory() as scratch:
        # With `code`, it saves its progress as a stage does.
        machine = Machine(device="cpu", resume=Path(scratch), code="bench", products=products)
        with Runner(loaded.models[model], precision, machine, "bench") as runner:
            # Other questions, or their saved results would be found on the clock.
            _run(runner, in_sampling_order(rows)[-CHECKED_FIRST:], settings, Path(scratch), None)
            Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of loading
            return _run(runner, questions, settings, Path(scratch), job)


def _run(
    runner: Runner,
    questions: list[Question],
    settings: AnswerSettings,
    scratch: Path,
    job: Path | None,
) -> dict[str, float]:
    loaded, tokenizer = params.load(), runner.tokenizer
    started = time.perf_counter()
    replies = ask(runner, questions, settings)
    samples = [to_sample(tokenizer, reply) for reply in replies if reply.correct is not None]
    every = [knockouts(sample, loaded.activations, loaded.seed) for sample in samples]
    inputs = [{name: each[name] for name in CONDITIONS} for each in every]
    answered = time.perf_counter()
    for shard, part in shards.split(range(len(samples))):
        wanted = {name: Wanted([inputs[at][name] for at in part], "mlp") for name in CONDITIONS}
        arrays, _ = read_all(runner, [samples[at] for at in part], wanted, CloseCalls())
        storage.write_arrays(scratch / "activations" / shard, arrays)
    ended = time.perf_counter()
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]

    if job:
        stored = list(shards.read(scratch / "activations", CONDITIONS, len(samples)).values())
        activations = np.concatenate(np.stack(stored, axis=1))
        described = [
            {
                "prompt": sample.tokens[: sample.answer_start],
                "answer": sample.tokens[sample.answer_start :],
                "rows": [(given.tokens, given.knockout.positions) for given in each.values()],
            }
            for sample, each in zip(samples, inputs, strict=True)
        ]
        whole = {"model": str(runner.checkpoint.folder), "samples": described}
        whole |= {"stops": tokenizer.line_end_tokens, "limit": settings.max_new_tokens}
        _write_or_check(job, json.dumps(whole), activations)
    scored = [Input(sample.tokens[:-1]) for sample in samples]
    return {
        "samples": len(samples),
        "peak_mib": int(peak) / 1024,
        "seconds": ended - started,
        "answer_seconds": answered - started,
        "knockout_seconds": ended - answered,
        "knockout_flop": _useful_flop(runner, scored + [i for own in inputs for i in own.values()]),
    }


def _write_or_check(job: Path, text: str, activations: np.ndarray) -> None:
    if not job.exists():
        job.mkdir()
        (job / "job.json").write_text(text)
        np.save(job / "expected.npy", activations)
    elif (job / "job.json").read_text() != text:
        sys.exit("error: our answers differ between precisions.")
    check("depthprobe", activations, np.load(job / "expected.npy"))


def _useful_flop(runner: Runner, inputs: list[Input]) -> float:
    """The layers' weights only, and each distinct prefix once."""
    weights = runner.checkpoint.config.num_hidden_layers * runner.checkpoint.layer_parameters
    nodes: dict[tuple[int, int, int], int] = {}
    for given in inputs:
        parent = -1
        for position, token, _ in given.kept():
            parent = nodes.setdefault((parent, position, token), len(nodes))
    return 2.0 * weights * len(nodes)


def peak_flops(size: int = 2048) -> dict[str, float]:
    """The best of ten large float64 products, by each library."""
    rates = {}
    for name, rows in {
        "torch": torch.ones(size, size).double(),
        "numpy": np.ones((size, size)),
    }.items():
        other, times = rows + 1, []
        for _ in range(10):
            started = time.perf_counter()
            _ = rows @ other.T
            times.append(time.perf_counter() - started)
        rates[name] = 2 * size**3 / min(times)
    return rates
