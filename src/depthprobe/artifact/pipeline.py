"""Drives DVC: selects a profile for a while, and runs named stages."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from depthprobe import params, storage
from depthprobe.errors import DepthprobeError
from depthprobe.locks import sole_writer

LOCK = Path("dvc.lock")
DRAWING = ("figures", "paper")
_SELECTED_BEFORE = Path("build/selected-before")


@contextmanager
def repository(root: Path = Path()) -> Iterator[Any]:
    os.environ["DVC_NO_ANALYTICS"] = "1"
    try:
        from dvc.exceptions import DvcException
        from dvc.repo import Repo
    except ImportError:
        raise DepthprobeError("this needs DVC: pip install '.[pipeline]'.") from None
    try:
        with Repo(str(root)) as repo:
            yield repo
    except DvcException as error:
        raise DepthprobeError(
            f"{error}" + (f": {error.__cause__}" if error.__cause__ else "")
        ) from None


def run_stages(names: Sequence[str], *, force: bool) -> None:
    """In this order, and these alone."""
    # A stage's command starts with `python`, which must be this one.
    here = str(Path(sys.executable).parent)
    if not os.environ.get("PATH", "").startswith(here + os.pathsep):
        os.environ["PATH"] = os.pathsep.join([here, os.environ.get("PATH", "")])
    with repository() as repo:
        repo.reproduce(list(names), single_item=True, force=force)


def lock_entries(root: Path = Path()) -> dict[str, storage.Row]:
    from dvc.utils.serialize import YAMLFileCorruptedError, load_yaml

    try:
        return dict(load_yaml(root / LOCK).get("stages", {})) if (root / LOCK).exists() else {}
    except YAMLFileCorruptedError as error:
        raise storage.damaged(root / LOCK, error) from None


@contextmanager
def selected(profile: str) -> Iterator[None]:
    """Puts the selecting line back afterwards or, after a kill, on the next call."""
    with sole_writer(_SELECTED_BEFORE.with_suffix(".lock"), "this folder"):
        if not _SELECTED_BEFORE.exists():
            storage.write_bytes(_SELECTED_BEFORE, params.load().profile.name.encode())
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            params.select(profile)
            yield
        finally:
            signal.signal(signal.SIGTERM, handler)
            before = _SELECTED_BEFORE.read_text()
            _SELECTED_BEFORE.unlink()
            params.select(before)
