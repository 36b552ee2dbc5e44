"""Which results were computed in this folder, when and on what. No stage depends on these notes."""

import platform
from datetime import UTC, datetime
from pathlib import Path

from depthprobe.machine import Machine
from depthprobe.pipeline.jobs import Job
from depthprobe.store import storage
from depthprobe.store.hashing import file_digest
from depthprobe.store.paths import files_in

_NOTES = Path("build/provenance")


def note(job: Job, profile: str | None, seconds: float, machine: Machine) -> None:
    files = [file for path in job.in_git for file in files_in(path)]
    content = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 2),
        "host": platform.node(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        "machine": machine.model_dump(mode="json"),
        "files": {file.as_posix(): file_digest(file) for file in files},
    }
    storage.write_json(_NOTES / (profile or "") / f"{job.name}.json", content)


def made_here(root: Path = Path()) -> set[Path]:
    """The files that a stage wrote as they are now, as opposed to git or `dvc pull`."""
    return {
        Path(name)
        for file in (root / _NOTES).rglob("*.json")
        for name, digest in storage.read_json(file).get("files", {}).items()
        if (root / name).is_file() and file_digest(root / name) == digest
    }


def is_made(job: Job, made: set[Path]) -> bool:
    return all((files := files_in(path)) and made.issuperset(files) for path in job.in_git)
