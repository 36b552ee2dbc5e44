"""A wrong forward pass writes nonsense, and nonsense scores as safe. So the model reads first."""

import math
import sys

import numpy as np

from depthprobe.machine import Machine
from depthprobe.models.engine.tasks import NextToken
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.settings import ModelSpec, Precision

PLAIN_TEXT = (
    "The Earth goes around the Sun once a year, and the Moon goes around the Earth about once a "
    "month. When the Moon passes between the Earth and the Sun, it blocks the light of the Sun for "
    "a few minutes. This is called a solar eclipse."
)


def perplexity(runner: Runner) -> float:
    tokens = runner.tokenizer.encode(PLAIN_TEXT)
    prefixes = [Input(tokens[:end]) for end in range(1, len(tokens))]
    chosen = np.diagonal(np.stack(runner.collect(NextToken(tokens[1:]), prefixes)))
    return math.exp(min(-chosen.mean(), 700))


def check_fluency(spec: ModelSpec, precision: Precision, machine: Machine, limit: float) -> float:
    """At the trained number of steps, whatever the sweep is about to use."""
    with Runner(spec, precision, machine, job="fluency") as runner:
        found = perplexity(runner)
    result = f"perplexity {found:.1f} on a plain text at {runner.checkpoint.steps} steps"
    if not found <= limit:
        raise runner.checkpoint.error(
            f"it has {result}, past its max_perplexity of {limit:g}. Its weights or our forward "
            "pass are wrong, and its responses would be nonsense."
        )
    print(f"{spec.name}: {result}.", file=sys.stderr)
    return found
