"""Which outputs were made in this folder, when and on what. No stage depends on these records."""

import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from depthprobe.common import storage
from depthprobe.common.hashing import path_digest
from depthprobe.common.paths import BULK

RECORDS = Path("build/provenance")


def record(outputs: Iterable[Path], details: storage.Row) -> None:
    run = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": platform.node(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        **details,
    }
    for output in outputs:
        storage.write_json(RECORDS / f"{output}.json", {"digest": _digest(Path(), output), **run})


def made_here(output: Path, root: Path = Path()) -> bool:
    """Whether a stage wrote the output as it is now, as opposed to git or `dvc pull`."""
    file = root / RECORDS / f"{output}.json"
    if not (file.exists() and (root / output).exists()):
        return False
    return bool(storage.read_json(file)["digest"] == _digest(root, output))


def _digest(root: Path, output: Path) -> str | None:
    return None if output.is_relative_to(BULK) else path_digest(root / output)  # DVC checks bulk
