"""What a loaded scorer adds to the forward passes that it needs."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable

import depthprobe
from depthprobe.lab.features import inputs_of
from depthprobe.lab.stored_probe import choose_probe
from depthprobe.machine import Machine
from depthprobe.models.engine.tasks import ReadInLayer
from depthprobe.models.runner import Runner
from depthprobe.pathways.answers import ask, to_sample

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FIRST = {"question": "In which country is the city of Turin?", "model_answer": "Italy"}
SECOND = {"question": "In which country is the city of Lyon?", "model_answer": "France"}
REPEATS = 5


def measure() -> dict[str, float]:
    """Returns the seconds of a scorer's second call, and the best time of the same passes."""
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stderr(io.StringIO()):
            depthprobe.run(folder, model=MODEL, samples=60)
        results = depthprobe.load(folder)
        with results.scorer() as scorer:
            scorer([FIRST])
            second_call = _seconds(lambda: scorer([SECOND]))
        stored = choose_probe(results, None, None)
        about = stored.probe.about
        with Runner(stored.model(None), about.precision, Machine.from_environment(), "") as runner:
            [reply] = ask(runner, [depthprobe.Question(answers=(), **SECOND)], about.answers)
            sample = to_sample(runner.tokenizer, reply)
            inputs = inputs_of(runner.tokenizer, sample, about.activations, ["clean", "exact"])
            task = ReadInLayer(about.layer)
            passes = min(_seconds(lambda: runner.collect(task, inputs)) for _ in range(REPEATS))
    return {"second_call": second_call, "passes": passes}


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
