"""One top-p step for a batch at Ouro's vocabulary, against the tests' plain full sort."""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

from depthprobe.models import hardware
from depthprobe.models.engine.sampling import sample
from tests.helpers import reference

SEQUENCES, VOCABULARY, TOP_P, STEPS = 32, 49_152, 0.7, 40
# Of made-up normal logits. The nuclei then hold about 40 tokens, and about ten thousand.
PEAKED, FLAT = 4, 1.3


def _timed(step: Callable[[], list[int]]) -> tuple[list[int], float]:
    started = time.perf_counter()
    return step(), time.perf_counter() - started


@torch.inference_mode()
def measure(spread: float) -> dict[str, float]:
    """The median seconds of a step. Both get float32 scores, as a bfloat16 model gives."""
    hardware.keep_freed_memory()  # as when a model is loaded
    rng, ours, plain = np.random.default_rng(0), [], []
    for _ in range(STEPS):
        made_up = torch.tensor(spread * rng.normal(size=(SEQUENCES, VOCABULARY)))
        scores, draws = made_up.float().log_softmax(-1), torch.tensor(rng.random(SEQUENCES))
        tokens, seconds = _timed(lambda s=scores, d=draws: sample(s, 1.0, TOP_P, d).tolist())
        ours.append(seconds)
        rows = zip(scores, draws.tolist(), strict=True)
        expected, seconds = _timed(
            lambda r=rows: [reference.sample(row.double().numpy(), TOP_P, d) for row, d in r]
        )
        plain.append(seconds)
        if tokens != expected:
            sys.exit("error: our tokens differ from the full sort's.")
    return {"ours": statistics.median(ours), "full_sort": statistics.median(plain)}
