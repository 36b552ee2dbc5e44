"""Keeps work on a GPU out of the processes that start other processes.

A process holds its CUDA context until it ends, and a card in exclusive-process mode allows only
one context. So a command that goes on to start stages or workers never opens the card itself.
"""

import io
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine

T = TypeVar("T")


def isolated(work: Callable[[], T], machine: Machine) -> T:
    """Returns the result of `work`, which gets a process of its own if it could open a GPU."""
    import torch

    # Asking whether there is a card makes no context.
    if machine.device == "cpu" or not torch.cuda.is_available():
        return work()
    return in_new_process(work)


def in_new_process(work: Callable[[], T], variables: Mapping[str, str] | None = None) -> T:
    """Runs `work` in a process with these further environment variables, and waits for its end.

    A pool would not do, because its idle worker outlives a killed parent and keeps the card.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work_and_reply, args=(work, dict(variables or {}), sender))
    process.start()
    sender.close()
    try:
        result, error = receiver.recv()
    except EOFError:
        process.join()
        raise DepthprobeError(
            f"the process that uses the GPU ended with status {process.exitcode}. The system may "
            "have killed it for lack of memory."
        ) from None
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        receiver.close()
        process.join()
    if error:
        raise error
    return cast(T, result)


def _work_and_reply(
    work: Callable[[], object], variables: dict[str, str], sender: Connection
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports Ctrl-C, and ends this process
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    os.environ.update(variables)
    try:
        sender.send((work(), None))
    except Exception as error:
        error.add_note(traceback.format_exc())  # a pickled error loses its traceback
        sender.send((None, error))
