"""Keeps a second run out of a folder that one is writing to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from depthprobe.errors import DepthprobeError


@contextmanager
def sole_writer(lock_file: Path, folder: str | Path) -> Iterator[None]:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise DepthprobeError(f"another run is writing to {folder}. Wait for it to end.") from None
    with lock:
        yield
