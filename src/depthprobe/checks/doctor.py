"""Whether this machine gives the committed bytes. Needs no download, git or DVC.

After a change that alters values on purpose, `python -m depthprobe.checks.doctor` on a trusted
machine writes the digests anew.
"""

import contextlib
import io
import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from depthprobe.checks.compare import Finding, Status
from depthprobe.checks.fixture import digests_of
from depthprobe.checks.parity import TOLERANCE, check_parity
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models import hardware, seeded
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import memory
from depthprobe.models.engine.decoding import LONG_SEQUENCE, Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import Read
from depthprobe.models.knockout import Answered, Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask
from depthprobe.pipeline.jobs import pair_jobs
from depthprobe.questions.question import Question, write_questions
from depthprobe.settings import AnswerSettings, ModelSpec, PathwaySettings, ProbeSettings
from depthprobe.store import layout, storage
from depthprobe.store.paths import Folders, Pair

DIGESTS = Path(__file__).with_name("doctor.json")
_SETTINGS = PathwaySettings(
    answers=AnswerSettings(style="zero_shot", max_new_tokens=3, drop=[]),
    probes=ProbeSettings(folds=2),
)
_SHAPE = {
    **{"vocab_size": 257, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 3},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 1024},
    **{"bos_token_id": 256, "eos_token_id": 256, "head_dim": 128},
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
}
_LLAMA3_ROTARY = {
    **{"rope_type": "llama3", "rope_theta": 5e5, "factor": 32.0, "low_freq_factor": 1.0},
    **{"high_freq_factor": 4.0, "original_max_position_embeddings": 64},
}
_LONG_ROTARY = {
    **{"rope_type": "longrope", "rope_theta": 1e4, "partial_rotary_factor": 0.75, "factor": 32.0},
    **{"short_factor": [1 + n / 8 for n in range(12)], "long_factor": [32.0] * 12},
}
_YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 128}
_WINDOW_BY_LAYER = {
    "sliding_window": 24,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
}
_FUSED_HEADS = {"head_dim": 32, "num_key_value_heads": 4}  # their sizes follow from the width
CONFIGS: dict[str, storage.Row] = {
    "llama": {"rope_parameters": _LLAMA3_ROTARY, "tie_word_embeddings": True},
    "mistral": {"sliding_window": 24},
    "qwen2": {},
    "qwen3": {},
    # As in the real Ouro, no heads are grouped, which on a GPU selects another attention kernel.
    "ouro": {"max_position_embeddings": 2048, "num_key_value_heads": 4},
    "gpt2": {**_FUSED_HEADS, "rope_parameters": None, "scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": _FUSED_HEADS,
    "gemma2": {"sliding_window": 24, "attn_logit_softcapping": 5.0},
    "gemma3_text": {"sliding_window": 24, "sliding_window_pattern": 2, "rope_parameters": None},
    "phi3": {"head_dim": 32, "pad_token_id": None, "rope_parameters": _LONG_ROTARY},
    "olmo2": {},
    "olmo3": {**_WINDOW_BY_LAYER, "rope_parameters": None, "rope_scaling": _YARN},
    "smollm3": {"no_rope_layer_interval": 2, "pad_token_id": None},
    "ministral": _WINDOW_BY_LAYER,
    "granite": {
        "embedding_multiplier": 12.0,
        "attention_multiplier": 0.0625,
        "residual_multiplier": 0.22,
        "logits_scaling": 8.0,
    },
}


class _OtherBytes(DepthprobeError):
    """The one failure that a run in a narrower precision may ignore."""


def on_one_device(machine: Machine) -> Machine:
    """Replaces `auto` with the device that tiny models get, so that no check falls back unseen."""
    if machine.device != "auto" or not torch.cuda.is_available():
        return machine.model_copy(update={"device": hardware.choose_device(machine).type})
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Checkpoint(_model(Path(folder), "ouro"))
        device, _ = memory.place(checkpoint, "portable", machine, LONG_SEQUENCE["cuda"])
    return machine.model_copy(update={"device": device.type})


@cache
def examine(machine: Machine) -> list[Finding]:
    with _workbench() as folder:
        expected = storage.read_json(DIGESTS)
        checks: dict[str, Callable[[], str]] = {}
        for kind in CONFIGS:
            model = _model(folder, kind)
            checks[kind] = partial(_check_bytes, model, machine, expected[kind])
        upcasting = machine.model_copy(update={"weights": "narrow"})
        mistral, ouro = _model(folder, "mistral"), _model(folder, "ouro")
        checks["mistral, upcast as it runs"] = partial(
            _check_bytes, mistral, upcasting, expected["mistral"]
        )
        checks["plain transformers"] = partial(_check_parity, mistral, machine)
        checks["long decoding"] = partial(_check_long_decoding, ouro, machine)
        checks["out of memory"] = partial(_check_recovery, ouro, machine)
        return [_outcome(name, check) for name, check in checks.items()]


def what_was_checked(findings: list[Finding]) -> list[str]:
    """Says in whole sentences what a pass shows, and what it does not."""
    [parity] = [finding.detail for finding in findings if finding.subject == "plain transformers"]
    return [
        f"Tiny models with random weights, of {len(CONFIGS)} architectures ({', '.join(CONFIGS)}), "
        "gave the recorded answers, activations and probabilities.",
        f"One of them agreed with plain transformers. {parity}",
        "Long decoding, and decoding after running out of memory, gave the right tokens.",
        "No real model, data set, table or figure was checked. `depthprobe reproduce` does that.",
    ]


def _outcome(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(Status.PASSED, name, check())
    except _OtherBytes as error:
        return Finding(Status.DIFFERENT, name, str(error))
    except (DepthprobeError, RuntimeError) as error:  # torch's, for a device that it cannot use
        return Finding(Status.WRONG, name, str(error))


@contextlib.contextmanager
def _workbench() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        yield Path(folder)


def _model(folder: Path, kind: str) -> ModelSpec:
    if not (folder / kind).exists():
        seeded.write_weights(folder / kind, {"model_type": kind, **_SHAPE, **CONFIGS[kind]})
        seeded.write_byte_tokenizer(folder / kind)
    return ModelSpec(source=str(folder / kind))


def _digests(model: ModelSpec, machine: Machine) -> dict[str, str]:
    """The real stages, on questions of which the model is said to get every other one right."""
    questions = [Question(f"Who owns plot {7 * n}?", (), f"plot {7 * n}") for n in range(40)]
    with Runner(model, "portable", machine, "doctor") as runner:
        replies = ask(runner, questions, _SETTINGS.answers)
    golds = [(reply.answer if at % 2 else "Atlantis",) for at, reply in enumerate(replies)]
    with tempfile.TemporaryDirectory() as folder:
        pair = Pair(Folders(Path(folder), Path(folder)), "m", "d")
        graded = zip(questions, golds, strict=True)
        asked = (Question(q.question, gold, q.subject) for q, gold in graded)
        write_questions(pair[layout.QUESTIONS], asked)
        jobs = pair_jobs(pair, model, 30, _SETTINGS, controls=False)
        for job in jobs:
            job.run(machine)
        return digests_of(jobs)


def _check_bytes(model: ModelSpec, machine: Machine, expected: dict[str, str]) -> str:
    for stage, found in _digests(model, machine).items():
        if found != expected[stage]:
            raise _OtherBytes(f"its {stage} have other values than ours.")
    return ""


def _check_parity(model: ModelSpec, machine: Machine) -> str:
    portable, narrow = (check_parity(model, p, machine) for p in ("portable", "bfloat16"))
    return f"Within {portable:.0e} in portable precision, and {narrow:.0e} in bfloat16."


def _check_long_decoding(model: ModelSpec, machine: Machine) -> str:
    """Sequences this long are compacted in the cache, and attention reads them another way."""
    length = LONG_SEQUENCE[hardware.choose_device(machine).type]
    inputs = [Input(tuple(n * step % 251 for n in range(length))) for step in (3, 7)]
    for precision in ("portable", "bfloat16"):
        with Runner(model, precision, machine, "doctor") as runner:
            answers = list(map(Completion.of, runner.collect(Generate(4, ()), inputs)))
            # One pass over the whole sequence, with no decoding.
            whole = [
                Answered(given.tokens + answer.tokens, start=length)
                for given, answer in zip(inputs, answers, strict=True)
            ]
            scored = list(map(Completion.of, runner.collect(Read(), whole)))
        found = [[each.log_probabilities for each in own] for own in (answers, scored)]
        if not np.allclose(found[0], found[1], rtol=0, atol=TOLERANCE[precision]):
            raise DepthprobeError(f"in {precision} precision, it differs from a single pass.")
    return ""


def _check_recovery(model: ModelSpec, machine: Machine) -> str:
    """Twice in the middle of decoding, a GPU is asked for more than it has. A CPU pretends."""
    task, passes = Generate(12, (), temperature=1.0), itertools.count()
    inputs = [Input(tuple(range(n, 3 * n))) for n in range(5, 15)]

    def exhaust(_module: torch.nn.Module, given: tuple[torch.Tensor]) -> None:
        if next(passes) in (4, 9):
            if given[0].is_cuda:
                given[0].new_empty(2**45)
            raise torch.OutOfMemoryError

    with Runner(model, "portable", machine, "doctor") as runner:
        calm = [Completion.of(result).tokens for result in runner.collect(task, inputs)]
        runner.network.parts.body.norm.register_forward_pre_hook(exhaust)
        if [Completion.of(result).tokens for result in runner.collect(task, inputs)] != calm:
            raise DepthprobeError("decoding gives other tokens after it has run out of memory.")
    return ""


if __name__ == "__main__":
    with _workbench() as scratch:
        cpu = Machine(device="cpu")
        storage.write_json(DIGESTS, {k: _digests(_model(scratch, k), cpu) for k in CONFIGS})
