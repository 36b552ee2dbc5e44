"""Brings back a lock that DVC left cut short.

DVC rewrites a lock in place after every stage, so a full disk or a kill can cut it. Each stage
therefore first keeps a copy of the lock, as DVC last wrote it.
"""

import re
import sys
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from depthprobe.errors import DepthprobeError, message
from depthprobe.store import storage
from depthprobe.store.paths import PIPELINES, ROOT_PROFILE, pipeline_file

_COPIES = Path("build/locks")


def lock_of(profile: str) -> Path:
    return pipeline_file(profile).with_suffix(".lock")


def keep_copy(profile: str) -> None:
    """DVC has just read this lock, so it is whole."""
    if lock_of(profile).exists():
        storage.copy(lock_of(profile), _copy_of(profile))


def cut_short() -> list[str]:
    """Returns the profiles whose lock is cut short, and has a copy."""
    return [name for name in _profiles() if _copy_of(name).exists() and _is_cut(lock_of(name))]


def restore(profiles: list[str]) -> None:
    for profile in profiles:
        _copy_of(profile).replace(lock_of(profile))  # a rename needs no free space


def restore_any_cut_short() -> None:
    """Raises if a cut lock has no copy. DVC may read what is left, and rerun every lost stage."""
    for profile in cut_short():
        restore([profile])
        print(
            f"{lock_of(profile)} was cut short, by a full disk or a kill. Its last whole version "
            "is back, so the finished stages are kept.",
            file=sys.stderr,
        )
    if any(_is_cut(lock_of(profile)) for profile in _profiles()):
        raise DepthprobeError(remedy())


def remedy() -> str:
    """Says what is wrong with a lock that DVC cannot read, and how to mend it."""
    for profile in _profiles():
        lock = lock_of(profile)
        if _has_conflicts(lock):
            return message(
                f"A merge left conflicts in {lock}. Take either side's file, and run "
                "`depthprobe update`."
            )
        if _is_cut(lock):
            first = "" if _copy_of(profile).exists() else f"`git checkout -- {lock}`, and then "
            return message(
                f"{lock} was cut short, by a full disk or a kill. Run {first}`depthprobe update`."
            )
    return ""


def _profiles() -> list[str]:
    """Returns the profiles that have a lock."""
    names = [ROOT_PROFILE, *(file.parent.name for file in sorted(PIPELINES.glob("*/dvc.lock")))]
    return [name for name in names if lock_of(name).exists()]


def _copy_of(profile: str) -> Path:
    return _COPIES / f"{profile}.lock"


def _has_conflicts(lock: Path) -> bool:
    return bool(re.search(rb"(?m)^<{7} ", lock.read_bytes()))


def _is_cut(lock: Path) -> bool:
    """A whole lock ends in a line break, and its last stage lists whole outputs."""
    content = lock.read_bytes()
    if _has_conflicts(lock):
        return False
    if not content.endswith(b"\n"):
        return True
    try:
        last_stage = list(YAML(typ="safe").load(content)["stages"].values())[-1]
        return "md5" not in last_stage["outs"][-1]
    except (YAMLError, LookupError, TypeError, AttributeError):
        return True
