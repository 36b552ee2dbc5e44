"""What the experiments hold: a model that runs tasks, saves its progress and loads on demand."""

import gc
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import TracebackType
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models import hardware
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.cluster import Cluster
from depthprobe.models.engine.network import Network
from depthprobe.models.engine.resume import Journal, NoJournal
from depthprobe.models.engine.tasks import Finished, Numbered, Task, run_within_memory
from depthprobe.models.knockout import Input
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.settings import ModelSpec, Precision
from depthprobe.store.hashing import digest


class Runner:
    """Use it in a `with` block. If a stage fails in it, the same `job` and code continue it."""

    def __init__(
        self,
        spec: ModelSpec,
        precision: Precision,
        machine: Machine,
        job: str,
        steps: int | None = None,
        new_tokens: int = 0,
    ) -> None:
        self.checkpoint = Checkpoint(spec, steps)
        self.tokenizer = Tokenizer(self.checkpoint)
        self.precision, self.machine, self._new_tokens = precision, machine, new_tokens
        self.bar: tqdm[Any] | None = None  # counts what `collect` finishes
        self._cluster: Cluster | None = None
        key = digest(repr((job, self.checkpoint.identity, precision, machine.code)))
        self._journal = Journal(machine.resume / key) if machine.code else NoJournal()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.close(finished=error is None)

    def load(self) -> None:
        """Loads the weights now, and not for the first task. A cluster's workers load their own."""
        if not self.machine.ray:
            _ = self.network

    def close(self, *, finished: bool = True) -> None:
        self._journal.close(finished=finished)
        if "network" in self.__dict__:
            model = weakref.ref(self.__dict__.pop("network").model)
            if model():  # held by a cycle, as accelerate's hooks make
                gc.collect()
            hardware.release()
        if self._cluster:
            self._cluster.close()

    @cached_property
    def network(self) -> Network:
        return Network(self.checkpoint, self.precision, self.machine, self._new_tokens)

    def check_length(self, tokens: Sequence[int], new_tokens: int, what: str) -> None:
        context = self.checkpoint.context
        if len(tokens) + new_tokens > context:
            raise DepthprobeError(
                f"the prompt for {what} is too long: {len(tokens)} tokens and {new_tokens} new "
                f"ones, where {self.checkpoint.spec.name} has a context of {context}."
            )

    def collect(
        self, task: Task, inputs: Sequence[Input], *, counted: bool = True
    ) -> list[np.ndarray]:
        """The results in the inputs' order. They run sorted, so that neighbours share prefixes."""
        copies, task_key = Counter(map(self._embeddable, inputs)), digest(repr(task))
        distinct = sorted(copies, key=lambda given: (given.kept(), repr(given)))
        keys = [digest(repr((task_key, given))) for given in distinct]
        results: dict[Input, np.ndarray] = {}

        def keep(given: Input, result: np.ndarray) -> None:
            results[given] = result
            if counted and self.bar is not None:
                self.bar.update(copies[given])

        for given, key in zip(distinct, keys, strict=True):
            if (saved := self._journal.get(key)) is not None:
                keep(given, saved)
        unsaved = [(at, given) for at, given in enumerate(distinct) if given not in results]
        if unsaved:  # until there is work, the weights stay unloaded
            for finished in self._run(task, iter(unsaved)):
                self._journal.put({keys[at]: result for at, result in finished.items()})
                for at, result in finished.items():
                    keep(distinct[at], result)
        return [results[given] for given in inputs]

    def _embeddable(self, given: Input) -> Input:
        """Checked on use: Gemma 3's own tokenizer has a token, for images, with no embedding."""
        size = self.checkpoint.config.vocab_size
        if (token := max(given.tokens, default=0)) >= size:
            raise self.checkpoint.error(
                f"its tokenizer's token {self.tokenizer.decode([token])!r} (id {token}) has no "
                f"embedding, of which there are {size}. Use the model's own tokenizer, or resize "
                "the embeddings and save the model."
            )
        return given

    def _run(self, task: Task, inputs: Numbered) -> Iterator[Finished]:
        if not self.machine.ray:
            return run_within_memory(task, self.network, inputs)
        self._cluster = self._cluster or Cluster(
            self.checkpoint, self.precision, self.machine, self._new_tokens
        )
        return self._cluster.run(task, inputs)
