"""Spreads a task's inputs over a Ray cluster. Workers get the code and the weights from here."""

import io
import logging
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import redirect_stderr, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.network import Network
from depthprobe.models.engine.tasks import Finished, Numbered, Task, run_within_memory
from depthprobe.models.knockout import Input
from depthprobe.settings import ModelSpec, Precision

INPUTS_PER_CHUNK = 32
_TRIES_TO_CONNECT = 5
_BYTES_PER_TRANSFER = 64 * 2**20
Work = list[tuple[int, Input]]


class Worker:
    """A Ray actor that holds the model. Its copy of the files is gone once they are loaded."""

    def __init__(self) -> None:
        self._files = tempfile.TemporaryDirectory(prefix="depthprobe-", ignore_cleanup_errors=True)

    def receive(self, name: str, content: bytes) -> None:
        with Path(self._files.name, name).open("ab") as file:
            file.write(content)

    def load(
        self, spec: ModelSpec, steps: int, precision: Precision, machine: Machine, new_tokens: int
    ) -> str:
        """Returns what loading had to say, such as why it passed over the worker's card."""
        with self._files as folder, redirect_stderr(io.StringIO()) as said:
            checkpoint = Checkpoint(spec.model_copy(update={"source": folder}), steps)
            self._network = Network(checkpoint, precision, machine, new_tokens)
        return said.getvalue()

    def run(self, task: Task, work: Work) -> Finished:
        batches = run_within_memory(task, self._network, iter(work))
        return {number: result for finished in batches for number, result in finished.items()}


class Cluster:
    """One worker for each GPU or, if there is none, for each node's cores."""

    def __init__(
        self, checkpoint: Checkpoint, precision: Precision, machine: Machine, new_tokens: int
    ) -> None:
        files = checkpoint.fetch_files()
        self._ray = _connect(str(machine.ray))
        shares = self._shares(machine)
        self._workers = [self._ray.remote(Worker).options(**share).remote() for share in shares]
        for file in files:
            with file.open("rb") as source:
                while content := source.read(_BYTES_PER_TRANSFER):
                    sent = self._ray.put(content)
                    self._await({w: w.receive.remote(file.name, sent) for w in self._workers})
        notices = self._await(
            {
                w: w.load.remote(checkpoint.spec, checkpoint.steps, precision, machine, new_tokens)
                for w in self._workers
            }
        )
        for notice in dict.fromkeys(filter(None, notices)):
            print(f"On a Ray worker: {notice.strip()}", file=sys.stderr)

    def run(self, task: Task, inputs: Numbered) -> Iterator[Finished]:
        """The chunk of a worker that dies goes to another."""
        running: dict[Any, tuple[Any, Work]] = {}
        orphans: deque[Work] = deque()
        while True:
            busy = [worker for worker, _ in running.values()]
            for worker in [worker for worker in self._workers if worker not in busy]:
                if work := (
                    orphans.popleft() if orphans else list(islice(inputs, INPUTS_PER_CHUNK))
                ):
                    running[worker.run.remote(task, work)] = (worker, work)
            if not running:
                return
            [call], _ = self._ray.wait(list(running))
            worker, work = running.pop(call)
            if finished := self._result(worker, call):
                yield finished
            else:
                orphans.append(work)

    def close(self) -> None:
        for worker in self._workers:
            self._ray.kill(worker)

    def _shares(self, machine: Machine) -> list[dict[str, float]]:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        cards = sum(int(node.get("GPU", 0)) for node in nodes)
        if cards and machine.device != "cpu":
            return [{"num_gpus": 1}] * cards
        if machine.device == "cuda":
            raise DepthprobeError("this run needs a GPU, and the Ray cluster has none.")
        cores = sorted(
            (int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1), reverse=True
        )
        if not cores:
            raise DepthprobeError("the Ray cluster has no cores to give.")
        each = min(machine.threads or cores[-1], cores[0])
        return [{"num_cpus": each}] * sum(count // each for count in cores)

    def _await(self, calls: dict[Any, Any]) -> list[Any]:
        return [self._result(worker, call) for worker, call in calls.items()]

    def _result(self, worker: Any, call: Any) -> Any:
        """None if the worker has died."""
        errors = self._ray.exceptions
        try:
            return self._ray.get(call)
        except errors.RayTaskError as error:
            raise error.cause from None
        except errors.RayError:
            self._workers.remove(worker)
            with suppress(errors.RayError):
                self._ray.kill(worker)
        if not self._workers:
            raise DepthprobeError(
                "every Ray worker has died. The same command continues from here."
            )
        print(f"A Ray worker died; {len(self._workers)} go on.", file=sys.stderr)
        return None


def _connect(address: str) -> Any:
    try:
        import ray
    except ImportError:
        raise DepthprobeError("DEPTHPROBE_RAY needs the extra: pip install '.[ray]'.") from None
    for tries_left in reversed(range(_TRIES_TO_CONNECT)):
        if ray.is_initialized():
            break
        try:
            _init(ray, address)
        except (OSError, ValueError, RuntimeError) as error:
            # A race in Ray's client server aborts some connections, and each stage makes one.
            if not (tries_left and isinstance(error, ConnectionAbortedError)):
                cause = str(error).strip().rpartition("\n")[2]
                raise DepthprobeError(
                    f"DEPTHPROBE_RAY={address}: no Ray cluster there ({cause}). From outside the "
                    "cluster, give ray://HEAD:10001, and have its versions of Python and Ray."
                ) from None
            ray.shutdown()
    return ray


def _init(ray: Any, address: str) -> None:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if host:  # Ray itself would try for minutes
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    code = {"py_modules": [str(Path(__file__).parents[2])]}
    ray.init(address, runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
