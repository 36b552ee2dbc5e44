"""The results to compare with: git's or, where git does not hold them, those that came with it."""

import io
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.store import storage
from depthprobe.store.paths import FIGURES, PAPER, PARAMS, PUBLISHED, RESULTS, Folders, files_in

_AS_RECEIVED = Path("build/as-received")
_SUFFIXES = (".csv", ".json", ".jsonl", ".parquet", ".png", ".pdf")


@contextmanager
def committed() -> Iterator[Path]:
    """HEAD; in the image, the checkout that it was built from; in an archive, its own files."""
    if image := built_from():
        yield image
    elif is_tracked():
        with revision("HEAD") as folder:
            yield folder
    else:
        yield _AS_RECEIVED if _AS_RECEIVED.exists() else Path()


def built_from() -> Path | None:
    folder = os.environ.get("DEPTHPROBE_REFERENCE")
    return Path(folder) if folder else None


def keep_as_received() -> None:
    """Without git, the first command that writes results keeps those that it found."""
    if not (built_from() or _AS_RECEIVED.exists() or is_tracked()):
        partial = _AS_RECEIVED.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for file in outputs(Path()):
            storage.copy(file, partial / file)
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
    records = str(Folders.of(profile).records)
    found = git("log", "-1", "--format=%h", "--abbrev=7", "--", records).decode().strip()
    return f"commit {found}" if found else "a run that is not committed"


def uncommitted(folder: Path) -> list[Path]:
    """The files there that git could not bring back, whatever it is set to show or to ignore."""
    held = set(_names("ls-tree", "-r", "--name-only", "-z", "HEAD", "--", str(folder)))
    changed = set(_names("diff", "--name-only", "--relative", "-z", "HEAD", "--", str(folder)))
    found = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in found if file not in held or file in changed]


@contextmanager
def revision(name: str) -> Iterator[Path]:
    commit, wanted = resolve(name), map(str, (RESULTS, FIGURES, PAPER, PUBLISHED, PARAMS))
    held = _names("ls-tree", "--name-only", "-z", commit, "--", *wanted)
    with tempfile.TemporaryDirectory() as folder:
        if held:
            with tarfile.open(fileobj=io.BytesIO(git("archive", commit, *map(str, held)))) as files:
                files.extractall(folder, filter="data")
        yield Path(folder)


def _names(*arguments: str) -> list[Path]:
    return [Path(os.fsdecode(name)) for name in git(*arguments).split(b"\0")[:-1]]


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
    found = (file for path in (PAPER, RESULTS, FIGURES) for file in files_in(root / path))
    return {file.relative_to(root) for file in found if file.suffix in _SUFFIXES}
