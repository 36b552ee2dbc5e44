"""`update`, `figures` and `forget`: each is a few calls of DVC."""

import shutil
import sys
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.params import Params
from depthprobe.pipeline import dvc_calls, dvc_files, plan, status
from depthprobe.pipeline.dvc_calls import address, repro
from depthprobe.pipeline.stages.figures import with_tables
from depthprobe.pipeline.status import Status
from depthprobe.store import baseline, storage
from depthprobe.store.charts import INDEX, indexed_charts
from depthprobe.store.paths import FIGURES, ROOT_PROFILE, Folders, digests_of, pipeline_file


def update(params: Params, profile: str, *, dry_run: bool = False) -> None:
    """Runs the profile's stale stages, and computes only the absent artifacts that those read."""
    params.of(profile)
    if not dry_run:
        dvc_files.keep_current(profile)
    found = Status(params)
    stale = found.of_records(profile)
    _announce(found, profile, stale)
    if dry_run:
        return
    entries = found.plan(profile)["stages"]
    # With --allow-missing, DVC would not compute the artifacts that a stale stage reads.
    if costly := [name for name in stale if "parameters" in entries[name]]:
        repro(*(address(profile, name) for name in costly))
    if stale:
        repro("--allow-missing", *(address(profile, name) for name in entries))
    elif profile != ROOT_PROFILE:
        repro(address(profile, "plan"))
    analyse(params)


def analyse(params: Params) -> None:
    """The root's stale tables and figures, and the paper. No model runs, whatever else is stale."""
    tables = []
    for name in plan.analysed():
        is_root = name == ROOT_PROFILE
        unfit = (
            status.once_run(Status(params).of_records(name))
            if is_root
            else status.half_rewritten(name)
        )
        if unfit:
            print(f"{name}'s tables wait for `depthprobe update {name}`.", file=sys.stderr)
        elif Folders.of(name).records.exists():
            tables.append(name)
    drawn = _drawings(sorted({*tables, *with_tables(plan.analysed())}))
    repro("--single-item", "plan", *(f"tables@{name}" for name in tables), *drawn)


def redraw() -> None:
    if not (drawn := _drawings(with_tables(plan.analysed()))):
        raise DepthprobeError("there are no tables to draw. Run `make reproduce`.")
    repro("--single-item", "--force", "plan", *drawn)


def write_svgs(params: Params, folder: Path) -> None:
    from depthprobe.charts.figures import draw_svgs

    styles = {name: params.of(name).charts for name in with_tables(plan.analysed())}
    for name, files in draw_svgs(Path(), styles, params.charts).items():
        for file, content in files.items():
            storage.write_bytes(folder / name / file, content)


def forget(params: Params, profile: str) -> None:
    """So that a long rerun never mixes new pairs with old ones."""
    if profile not in plan.analysed():
        params.of(profile)
    results, pipeline = Folders.of(profile).results, pipeline_file(profile)
    if lost := baseline.uncommitted(results):
        raise DepthprobeError(f"{lost[0]} has changes that would be lost. Commit or discard them.")
    names = {f"tables@{profile}", f"figures@{profile}"}
    if profile == ROOT_PROFILE:
        names |= plan.read_plan(profile)["stages"].keys()
    dvc_calls.drop_from_root_lock(names)
    dropped = [*indexed_charts(FIGURES / profile), FIGURES / profile / INDEX, digests_of(profile)]
    if profile != ROOT_PROFILE:
        dropped.append(pipeline.with_suffix(".lock"))
        dropped += [] if profile in params.profiles else [pipeline]
    for file in dropped:
        Path(file).unlink(missing_ok=True)
    shutil.rmtree(results, ignore_errors=True)
    plan.set_analysed([name for name in plan.analysed() if name != profile])
    analyse(params)


def _drawings(profiles: list[str]) -> list[str]:
    figures = [f"figures@{name}" for name in profiles]
    return [*figures, "published_figures", "paper"] if figures else []


def _announce(found: Status, profile: str, stale: status.Stale) -> None:
    due = stale | status.once_run(found.of_analysis())
    print(f"To update {profile}:" if due else f"{profile} is up to date.")
    for name, causes in due.items():
        print(f"  {name:{max(map(len, due))}}  {'; '.join(causes)}")
    if due:
        print("  and what follows from those, if they give other bytes.")
    for line in found.params.unreached():
        print(line)
    for other in (name for name in plan.analysed() if name != profile):
        if count := len(status.once_run(found.of_records(other))):
            print(f"{other} keeps {count} stale stages, for `depthprobe update {other}`.")
