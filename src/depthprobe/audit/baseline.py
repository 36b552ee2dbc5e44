"""The results to compare with: git's or, where git does not hold them, those that came with it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depthprobe.common.errors import DepthprobeError
from depthprobe.common.paths import FIGURES, PAPER, PARAMS, RESULTS, Folders
from depthprobe.pipeline import store

_AS_RECEIVED = Path("build/as-received")


@contextmanager
def committed() -> Iterator[Path]:
    """HEAD; in the image, the checkout that it was built from; in an archive, its own files."""
    if built_from := os.environ.get("DEPTHPROBE_REFERENCE"):
        yield Path(built_from)
    elif is_tracked():
        with revision("HEAD") as folder:
            yield folder
    else:
        yield _AS_RECEIVED if _AS_RECEIVED.exists() else Path()


def keep_as_received() -> None:
    """Without git, the first command that writes results keeps those that it found."""
    if not (os.environ.get("DEPTHPROBE_REFERENCE") or _AS_RECEIVED.exists() or is_tracked()):
        partial = _AS_RECEIVED.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for file in outputs(Path()):
            store.copy(file, partial / file)
        partial.replace(_AS_RECEIVED)


def is_tracked() -> bool:
    """An archive may be unpacked inside some other repository, which knows nothing of it."""
    try:
        git("cat-file", "-e", f"HEAD:./{PARAMS}")
    except DepthprobeError:
        if Path(".git").exists():
            git("rev-parse", "--git-dir")  # a clone that git refuses is no archive
        return False
    return True


def commit_that_made(profile: str) -> str:
    if not is_tracked() or git("rev-parse", "--is-shallow-repository").strip() == b"true":
        return "an earlier commit"
    pieces = str(Folders.of(profile).pieces)
    found = git("log", "-1", "--format=%h", "--abbrev=7", "--", pieces).decode().strip()
    return f"commit {found}" if found else "a run that is not committed"


@contextmanager
def revision(name: str) -> Iterator[Path]:
    commit = resolve(name)
    with tempfile.TemporaryDirectory() as folder:
        wanted = map(str, (RESULTS, FIGURES, PAPER, PARAMS))
        for path in git("ls-tree", "-rz", "--name-only", commit, "--", *wanted).split(b"\0")[:-1]:
            file = Path(folder, os.fsdecode(path))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(git("cat-file", "blob", f"{commit}:./{os.fsdecode(path)}"))
        yield Path(folder)


def resolve(name: str) -> str:
    git("rev-parse", "--git-dir")
    try:
        return (
            git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
        )
    except DepthprobeError:
        raise DepthprobeError(
            f"git has no revision '{name}'. Fetch it, or check its name."
        ) from None


def git(*arguments: str) -> bytes:
    try:
        return subprocess.run(["git", *arguments], capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise DepthprobeError("this needs git, which is not installed.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise DepthprobeError(f"this needs a git clone, and git says: {cause}") from None


def outputs(root: Path) -> set[Path]:
    """The records, tables, figures and paper under `root`."""
    return {file for path in (PAPER, RESULTS, FIGURES) for file in store.files_in(path, root)}
