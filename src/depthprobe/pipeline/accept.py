"""Brings what a container computed into a checkout. DVC records it."""

import shutil
import tempfile
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.params import Params
from depthprobe.pipeline import dvc_calls, dvc_files, plan, provenance, status
from depthprobe.pipeline.jobs import Job, record_jobs
from depthprobe.pipeline.privacy import hide_from_git
from depthprobe.pipeline.update import analyse
from depthprobe.store import baseline, storage
from depthprobe.store.hashing import path_digest
from depthprobe.store.paths import PARAMS, PIPELINES, RESULTS, Folders, files_in


def accept(params: Params, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Returns the profiles taken, and whatever this checkout's code or parameters make stale."""
    source = folder / "workspace" if (folder / "workspace").is_dir() else folder
    if source.resolve() == Path.cwd().resolve():
        raise DepthprobeError(f"{folder} is this checkout. Name the container's folder.")
    made = provenance.made_here(source)
    if (source / "build/image-digest").exists():  # an earlier release's container did not do this
        is_own = not Path.cwd().resolve().is_relative_to(folder.resolve())
        hide_from_git(folder if is_own else source, ["*"])
    taken = {
        name: jobs for name in params.profiles if (jobs := _finished(params, name, source, made))
    }
    if not taken:
        raise DepthprobeError(f"{folder} holds no results that were computed there.")
    incoming = {path for jobs in taken.values() for job in jobs for path in job.in_git}
    for path in incoming.intersection(baseline.uncommitted(RESULTS)):
        if path_digest(path) != path_digest(source / path):
            raise DepthprobeError(f"{path} has changes that would be lost. Commit or discard them.")
    for name, jobs in taken.items():
        model_types = plan.read_plan(name).get("model_types", {})
        for path in [
            Folders.of(name).plan,
            *(p for job in jobs for p in job.in_git + job.in_cache),
        ]:
            for file in files_in(path):
                file.unlink()
            for file in files_in(source / path):
                storage.copy(file, file.relative_to(source))
        _keep_model_types(name, model_types)
        dvc_files.keep_current(name)
        dvc_calls.commit(name, ["plan", *(job.name for job in jobs)])
        plan.set_analysed([*plan.analysed(), name])
    analyse(params)  # this checkout may hold families and profiles that the container did not
    found = status.Status(params)
    stale = {
        job: why for name in taken for job, why in status.once_run(found.of_records(name)).items()
    }
    return list(taken), status.by_cause(stale)


def _keep_model_types(profile: str, earlier: dict[str, str]) -> None:
    """A container may have had no access to the models whose results were accepted before."""
    planned = plan.read_plan(profile)
    planned["model_types"] = dict(sorted((earlier | planned.get("model_types", {})).items()))
    storage.write_json(Folders.of(profile).plan, planned)


def _finished(params: Params, profile: str, source: Path, made: set[Path]) -> list[Job]:
    """Those of this checkout's jobs that the container computed, and that are up to date there."""
    jobs = [job for job in record_jobs(params.of(profile)) if made.issuperset(job.in_git)]
    if not jobs:
        return []
    with tempfile.TemporaryDirectory() as scratch:  # DVC writes to the folder that it opens
        root = Path(scratch)
        (root / ".dvc").mkdir()
        for folder in (PIPELINES, Folders.of(profile).results):
            shutil.copytree(source / folder, root / folder)
        for file in [source / PARAMS, *source.glob("dvc.*")]:
            shutil.copy(file, root)
        locked = dvc_calls.locked(profile, root)
    planned = plan.read_plan(profile, source)["stages"]
    kept: list[Job] = []
    for job in jobs:
        stage, incoming = locked.get(job.name), {path for each in kept for path in each.in_git}
        if stage and stage.has_run and not stage.changes and stage.entry == planned.get(job.name):
            held = set(stage.reads) - incoming
            if all(path_digest(path) == path_digest(source / path) for path in held):
                kept.append(job)
    return kept
