"""Every call of DVC: to run stages, to ask what a lock holds, and to commit finished results."""

import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from depthprobe.errors import DepthprobeError
from depthprobe.params import ProfileParams
from depthprobe.pipeline import locks
from depthprobe.store.paths import ARTIFACTS, ROOT_PROFILE, pipeline_file
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class Locked:
    """What DVC knows of a stage. An absent artifact does not count as a change."""

    has_run: bool
    entry: Row | None  # of the plan, when it last ran
    changes: list[str]  # to its command, and to the files that git holds
    reads: list[Path]  # of those files


def address(profile: str, stage: str) -> str:
    return stage if profile == ROOT_PROFILE else f"{pipeline_file(profile).as_posix()}:{stage}"


def repro(*arguments: str) -> None:
    _require_dvc()
    if not any((folder / ".git").exists() for folder in [Path.cwd(), *Path.cwd().parents]):
        run_dvc("config", "--local", "core.no_scm", "true")
    if run_dvc("repro", *arguments) == 0:
        return
    if cut := locks.cut_short():
        locks.restore(cut)
        raise DepthprobeError(
            f"DVC could not finish writing {locks.lock_of(cut[0])}, as happens when the disk is "
            "full. Its last whole version is back. Free some space, and run the same command "
            "again: it goes on after the finished stages."
        )
    raise DepthprobeError("`dvc repro` stopped, for the cause above. Finished stages are kept.")


def run_dvc(*arguments: str) -> int:
    """The stages' `python` is this one. However we are stopped, they stop too."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    process = subprocess.Popen(
        [sys.executable, "-m", "dvc", *arguments], env=os.environ | {"PATH": path}
    )
    try:
        return process.wait()
    except KeyboardInterrupt:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.terminate()
            process.send_signal(signal.SIGINT)  # DVC ignores it while a stage runs
        process.wait()
        raise


def check_out_inputs(params: ProfileParams) -> None:
    """Restores the profile's absent question files and checkpoints that `dvc add` tracks.

    An experiment's temporary checkout has only their .dvc files.
    """
    profile = params.profile
    sources = [params.models[key].source for key in profile.models + profile.safety.models]
    sources += [params.datasets[key].file or "" for key in profile.datasets]
    sources += profile.subsets.values()
    judge = params.judges[profile.safety.judge].local
    absent = [Path(s) for s in [*sources, judge.source if judge else ""] if not Path(s).exists()]
    pointers = {f"{place}.dvc" for path in absent for place in (path, *path.parents)}
    if tracked := sorted(pointer for pointer in pointers if Path(pointer).is_file()):
        run_dvc("checkout", "--quiet", "--allow-missing", *tracked)


def locked(profile: str, root: Path = Path()) -> dict[str, Locked]:
    """By the stage's name."""
    if not (root / pipeline_file(profile)).exists():
        return {}
    with _repo(root) as repo:
        stages = repo.stage.load_file(str(root.resolve() / pipeline_file(profile)))
        made = {out.def_path: out.hash_info.value for stage in stages for out in stage.outs}
        return {stage.name: _describe(stage, made) for stage in stages}


def are_as_locked(profile: str, outputs: Collection[Path]) -> bool:
    """Whether each of these outputs is here, with the content that the profile's lock records."""
    with _repo(Path()) as repo:
        stages = repo.stage.load_file(str(pipeline_file(profile).resolve()))
        locked = {Path(out.def_path): out for stage in stages for out in stage.outs}
        return all(locked[path].exists and not locked[path].changed_checksum() for path in outputs)


def commit(profile: str, names: Collection[str]) -> None:
    """Records the stages' files as they are. `dvc commit` would refuse absent artifacts."""
    with _repo(Path()) as repo, repo.lock:
        stages = repo.stage.load_file(str(pipeline_file(profile).resolve()))
        chosen = [stage for stage in stages if stage.name in names]
        for stage in chosen:
            stage.save(allow_missing=True, run_cache=False)
            stage.commit(allow_missing=True)
        chosen[0].dvcfile.dump_stages(chosen, update_pipeline=False)


def drop_from_root_lock(names: Collection[str]) -> None:
    with _repo(Path()) as repo:
        from dvc.dvcfile import Lockfile

        lock = Lockfile(repo, str(Path("dvc.lock").resolve()))
        for stage in repo.stage.load_file(str(pipeline_file(ROOT_PROFILE).resolve())):
            if stage.name in names:
                lock.remove_stage(stage)


def _describe(stage: Any, made: dict[str, str | None]) -> Locked:
    """`made` has the hash that the lock holds for each output."""

    def in_git(items: list[Any]) -> dict[Path, Any]:
        named = {Path(item.def_path): item for item in items if item not in stage.params}
        return {path: item for path, item in named.items() if not path.is_relative_to(ARTIFACTS)}

    deps, outs = in_git(stage.deps), in_git(stage.outs)
    has_run = any(out.hash_info for out in outs.values())
    changes = ["its command changed"] if has_run and stage.cmd_changed else []
    # An output that the lock has never seen comes from newer code, which the plan already shows.
    locked_outs = {path: out for path, out in outs.items() if out.hash_info}
    for path, item in (deps | locked_outs).items() if has_run else ():
        if not item.exists:
            changes.append(f"{path} is gone")
        elif item.changed_checksum():
            changes.append(f"{path} is not as the lock has it")
    for dep in (dep for dep in stage.deps if Path(dep.def_path).is_relative_to(ARTIFACTS)):
        if len({dep.hash_info.value, made.get(dep.def_path)} - {None}) > 1:
            changes.append(f"{dep.def_path} has been made anew")
    entries = [value for each in stage.params for value in (each.hash_info.value or {}).values()]
    return Locked(has_run, next(iter(entries), None), changes, list(deps))


@contextmanager
def _repo(root: Path) -> Iterator[Any]:
    _require_dvc()
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(str(root), uninitialized=True, config={"core": {"no_scm": True}}) as repo:
            yield repo
    except DvcException as error:
        raise DepthprobeError(f"DVC says: {error}. {locks.remedy()}".strip()) from None


def _require_dvc() -> None:
    os.environ["DVC_NO_ANALYTICS"] = "1"
    if not find_spec("dvc"):
        raise DepthprobeError("this needs DVC: pip install '.[pipeline]'.")
