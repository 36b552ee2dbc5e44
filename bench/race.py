"""Checks one contender against our outputs, then times it, in a process of its own.

python -m bench.race RACE CONTENDER FOLDER SIZE prints its figures as JSON.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.rivals import RIVALS

CHECKED_FIRST = 3
TOLERANCE = 5e-3
STEPS = 32


def contender(name: str, folder: str | Path) -> Any:
    """Each is imported only in its own environment."""
    if name in RIVALS:
        return RIVALS[name](folder)
    if name == "llama_cpp":
        from bench.llama_cpp_rival import LlamaCpp

        return LlamaCpp(folder)
    from bench.runners import Depthprobe

    return Depthprobe(folder, precision=name)


def check(name: str, activations: np.ndarray, expected: np.ndarray) -> None:
    wide = expected.astype(np.float32)
    error = np.linalg.norm(activations - wide, axis=-1) / np.linalg.norm(wide, axis=-1)
    if not error.max() < TOLERANCE:
        sys.exit(f"error: {name}'s activations differ from ours by {error.max():.2g}.")


def agree(name: str, tokens: list[list[int]], file: Path) -> None:
    """The first contender writes the file, and the others must give its tokens."""
    if not file.exists():
        file.write_text(json.dumps(tokens))
    if tokens != json.loads(file.read_text()):
        sys.exit(f"error: {name}'s tokens differ from ours.")


def pathways(name: str, folder: Path, size: int) -> dict[str, float]:
    job, expected = json.loads((folder / "job.json").read_text()), np.load(folder / "expected.npy")
    rival = contender(name, job["model"])

    def timed(samples: list[Any]) -> dict[str, float]:
        started = time.perf_counter()
        answers = rival.answers([each["prompt"] for each in samples], job["stops"], job["limit"])
        seconds = {"answer_seconds": time.perf_counter() - started}
        if hasattr(rival, "activations"):
            activations = rival.activations([row for each in samples for row in each["rows"]])
            seconds["seconds"] = time.perf_counter() - started
            check(name, activations, expected[: len(activations)])
        for answer, sample in zip(answers, samples, strict=True):
            if sample["answer"] not in (answer, answer[:-1]):  # we leave out a bare stop token
                sys.exit(f"error: {name}'s answers differ from ours.")
        return seconds

    timed(job["samples"][: min(size, CHECKED_FIRST)])
    return timed(job["samples"][:size])


def decoding(name: str, folder: Path, context: int) -> dict[str, float]:
    """The steps are centred on `context`, and span the time between two of our compactions."""
    rival = contender(name, folder)
    for middle in (STEPS, context):  # the first is a check, and warms up
        steps = max(STEPS, middle // 8)
        prompts = np.random.default_rng(middle).integers(256, size=(8, middle - steps // 2))
        tokens, seconds = rival.decode(prompts.tolist(), steps)
        # Sooner or later, float32 breaks a near tie the other way.
        agree(name, [each[:STEPS] for each in tokens], folder / f"tokens-{middle}.json")
    return {"seconds": seconds}


if __name__ == "__main__":
    race, name, folder, size = sys.argv[1:]
    with torch.no_grad():
        function = {"pathways": pathways, "decoding": decoding}[race]
        print(json.dumps(function(name, Path(folder), int(size))))
