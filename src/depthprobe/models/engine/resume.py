"""Finished results of a job that has not ended, so that a rerun loses only the batch in flight."""

import shutil
import sys
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from filelock import FileLock, Timeout

from depthprobe.store.hashing import digest
from depthprobe.store.storage import write_bytes


class Journal:
    """A folder of files. Each is named by its content's digest, which shows any damage."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file_of: dict[str, Path] = {}
        folder.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder.with_suffix(".lock"))
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            print("Waiting for another run of the same job.", file=sys.stderr)
            self._lock.acquire()
        for file in folder.glob("*"):
            content = file.read_bytes()
            if file.name == digest(content):
                self._file_of.update(dict.fromkeys(safetensors.numpy.load(content), file))
            else:
                file.unlink()

    def get(self, key: str) -> np.ndarray | None:
        if key not in self._file_of:
            return None
        with safetensors.safe_open(self._file_of[key], framework="numpy") as file:
            return np.array(file.get_tensor(key))

    def put(self, results: dict[str, np.ndarray]) -> None:
        if results:
            content = safetensors.numpy.save(
                {k: np.ascontiguousarray(v) for k, v in results.items()}
            )
            file = self._folder / digest(content)
            write_bytes(file, content)
            self._file_of.update(dict.fromkeys(results, file))

    def close(self, *, finished: bool) -> None:
        """A finished job leaves nothing, so that running it again really recomputes."""
        if finished:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._lock.release()


class NoJournal:
    """For a check outside any stage, which must never be given saved results."""

    def get(self, key: str) -> None:
        return None

    def put(self, results: dict[str, np.ndarray]) -> None:
        pass

    def close(self, *, finished: bool) -> None:
        pass
