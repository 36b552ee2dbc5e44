"""Our runner as a rival's interface has it. With the release on the path, this is the release's."""

import time
from pathlib import Path
from typing import Any

import numpy as np

try:
    from depthprobe.machine import Machine
    from depthprobe.models.engine.decoding import Completion, Generate
    from depthprobe.models.engine.network import Network
    from depthprobe.models.engine.tasks import Activations
    from depthprobe.models.knockout import Input, Knockout
    from depthprobe.settings import ModelSpec
except ModuleNotFoundError:
    from depthprobe.models.decoding import Completion, Generate
    from depthprobe.models.inputs import Input, Knockout
    from depthprobe.models.network import Network
    from depthprobe.models.reading import Activations
    from depthprobe.models.settings import ModelSpec

    from depthprobe.machine import Machine
from bench.rivals import Row, Tokens
from depthprobe.models.checkpoint import Checkpoint


class Depthprobe:
    def __init__(self, folder: str | Path, precision: str, steps: int | None = None) -> None:
        checkpoint = Checkpoint(ModelSpec(source=str(folder)), steps)
        self.network = Network(checkpoint, precision, Machine(device="cpu"))

    def answers(self, prompts: list[Tokens], stops: Tokens, limit: int) -> list[Tokens]:
        results = self._run(Generate(limit, tuple(stops)), [Input(tuple(p)) for p in prompts])
        return [list(Completion.of(result).tokens) for result in results]

    def activations(self, rows: list[Row]) -> np.ndarray:
        inputs = [Input(tuple(tokens), Knockout(tuple(blocked))) for tokens, blocked in rows]
        return np.stack(self._run(Activations("mlp"), inputs))

    def decode(self, prompts: list[Tokens], steps: int) -> tuple[list[Tokens], float]:
        """The first `steps` tokens, and the mean seconds of the passes that decode every prompt."""
        passes, forward = [], self.network.forward

        def noted(batch: Any, rows: list[int]) -> Any:
            passes.append((time.perf_counter(), len(batch.tokens)))
            return forward(batch, rows)

        self.network.forward = noted
        reading = sum(map(len, prompts)) // self.network.batch_tokens + 1  # the first start sooner
        answers = self.answers(prompts, [], steps + reading)
        self.network.forward = forward
        times, sizes = np.array(passes).T
        # A pass is timed from the one before it, so that a compaction between them counts.
        full = np.flatnonzero(sizes == len(prompts))[1:]
        return [answer[:steps] for answer in answers], float(np.diff(times)[full - 1].mean())

    def _run(self, task: Any, inputs: list[Any]) -> list[np.ndarray]:
        """Sorted, as `Runner.collect` has them."""
        ordered = sorted(enumerate(inputs), key=lambda numbered: numbered[1].kept())
        results = {k: v for part in task.run(self.network, iter(ordered)) for k, v in part.items()}
        return [results[at] for at in range(len(inputs))]
