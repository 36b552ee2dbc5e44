"""Checks the runner on the real weights, in two links: answers, activations and knockouts against
the reference, and the reference against plain transformers.

The runner and the reference share their float64 norms and rotary embedding, and agree almost to
the last bit. Plain transformers shares neither, and drops to float32, so that link is looser.
"""

import numpy as np
import torch

from depthprobe.machine import Machine
from depthprobe.models.architectures import WINDOW, Parts
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input, Knockout
from depthprobe.models.plain import Plain
from depthprobe.models.reference import Reference
from depthprobe.models.runner import Runner
from depthprobe.settings import ModelSpec, Precision

PROMPTS = (
    "Q: Which river flows through Zürich?\nA:",
    "Q: Which planet is nearest to the Sun?\nA:",
    "Water freezes at zero degrees Celsius and, at sea level, boils at",
)
_KNOCKOUTS = (Knockout((3, 4), "mask"), Knockout((3, 4), "zero"))
_SHORT_WINDOW = 10  # fewer tokens than the prompts have
TOLERANCE: dict[Precision, float] = {"portable": 1e-8, "float32": 5e-3, "bfloat16": 0.25}
# Most models are within 1e-5. Pythia's huge attention scores magnify the float32 rotary's error.
PLAIN_TOLERANCE = 0.02


def check_parity(spec: ModelSpec, precision: Precision, machine: Machine) -> float:
    """Returns the largest disagreement, and raises if either link is past its tolerance."""
    with Runner(spec, precision, machine, job="parity") as runner:
        checkpoint = runner.checkpoint
        if precision == "portable" and not machine.ray:  # a worker reads config.json for itself
            _shorten_window(checkpoint)
        prompts = [Input(runner.tokenizer.encode(prompt)) for prompt in PROMPTS]
        inputs = [*prompts, *(Input(prompts[0].tokens, knockout) for knockout in _KNOCKOUTS)]
        activations = runner.collect(Activations("mlp"), inputs)
        completions = [Completion.of(result) for result in runner.collect(Generate(4, ()), prompts)]
    reference = Reference(checkpoint)
    answers = [*completions, *[Completion(())] * len(_KNOCKOUTS)]
    gaps = [_gaps(reference, *each) for each in zip(inputs, activations, answers, strict=True)]
    worst = float(np.concatenate(gaps).max())
    fix = "" if precision == "portable" else f" If {precision} is too coarse for it, use portable."
    _require(checkpoint, worst, TOLERANCE[precision], fix)

    tokens = max((prompt.tokens for prompt in prompts), key=len)
    with torch.no_grad():
        found, [log_probabilities] = reference.run([tokens], "mlp", last=len(tokens))
    frequencies = getattr(Parts(reference.model).rotary, "frequencies", {})
    del reference  # one copy of the weights at a time
    plain = Plain(checkpoint)
    for layer_type, ours in frequencies.items():  # the slow ones hardly turn in a short prompt
        if not torch.allclose(ours.float(), plain.frequencies(layer_type), rtol=1e-5, atol=0):
            raise checkpoint.error("its rotary frequencies differ from plain transformers'.")
    layers, expected = plain.run(tokens, "mlp")
    relative = _relative(torch.cat(found.activations).numpy(), layers.numpy())
    from_plain = float(np.max([relative.max(), float((log_probabilities - expected).abs().max())]))
    _require(checkpoint, from_plain, PLAIN_TOLERANCE)
    return max(worst, from_plain)


def _shorten_window(checkpoint: Checkpoint) -> None:
    """For every side of the check. A real window is too long for a lost one to show."""
    config = checkpoint.config
    if WINDOW in checkpoint.architecture.honours and config.sliding_window:
        config.sliding_window = min(config.sliding_window, _SHORT_WINDOW)


def _require(checkpoint: Checkpoint, gap: float, tolerance: float, fix: str = "") -> None:
    if not gap <= tolerance:
        raise checkpoint.error(
            f"the runner differs from plain transformers by {gap:.2g}, past the tolerance of "
            f"{tolerance}. Its results would be wrong.{fix}"
        )


def _relative(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each vector. One that is zero on both sides agrees."""
    size = np.maximum(np.linalg.norm(theirs, axis=-1), 1e-30)
    return np.asarray(np.linalg.norm(theirs - ours, axis=-1) / size)


@torch.no_grad()
def _gaps(reference: Reference, given: Input, ours: np.ndarray, answer: Completion) -> np.ndarray:
    whole, last = given.tokens + answer.tokens[:-1], max(len(answer.tokens), 1)
    found, [log_probabilities] = reference.run([whole], "mlp", given.knockout, last=last)
    relative = _relative(ours, torch.cat(found.activations)[:, len(given.tokens) - 1].numpy())
    theirs = log_probabilities.numpy()[: len(answer.tokens)]
    chosen = theirs[np.arange(len(theirs)), list(answer.tokens)]
    # A near tie may go either way, so our token must be almost, not exactly, their likeliest.
    return np.concatenate(
        [relative, np.abs(chosen - answer.log_probabilities), theirs.max(axis=1) - chosen]
    )
