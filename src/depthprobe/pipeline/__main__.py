"""A stage's command in a dvc.yaml. DVC decides what runs, and records it."""

import argparse
import atexit
import gc
import sys
import time

from depthprobe import params
from depthprobe.errors import DepthprobeError, reported
from depthprobe.machine import Machine
from depthprobe.pipeline import plan, provenance, status
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.jobs import Job
from depthprobe.store.paths import BULK, ROOT_PROFILE
from depthprobe.store.storage import Row


def run_stage(name: str, profile: str | None) -> None:
    planned = plan.read_plan(profile)
    if name not in planned["stages"]:
        raise DepthprobeError(
            f"the plan has no stage {name}. Run `dvc repro` without --single-item."
        )
    job = plan.job_of(name, planned["stages"][name], profile)
    machine = Machine.from_environment(needs_gpu=planned.get("needs_gpu", False))
    if job.stage:
        _check_code(job, planned["stages"][name])
        machine = machine.model_copy(update={"code": plan.identity_of(job.kind, installed_version)})
    if job.kind == "tables":
        _check_records(job.stage.profile)
    started = time.monotonic()
    try:
        job.run(machine)
    except FileNotFoundError as error:
        if str(BULK) not in str(error):
            raise
        raise DepthprobeError(
            f"{name} reads files in {BULK}/, which git does not hold, and they are not here. "
            f"`depthprobe update {profile}` computes them first."
        ) from None
    provenance.note(job, profile, time.monotonic() - started, machine)


def _check_code(job: Job, entry: Row) -> None:
    """DVC would record the planned code beside another's results."""
    pins = plan.pins()
    if plan.code_of(job, plan.identity_of(job.kind, pins)) != entry["code"]:
        raise DepthprobeError(
            f"the code of {job.name} has changed since `plan` ran. Run that again."
        )
    for name in sorted(plan.running_code().reach(plan.start_of(job.kind)).libraries):
        if (pin := pins(name)) and pin != (found := installed_version(name)):
            print(
                f"warning: {name} is pinned to {pin}, and {found} is installed, so {job.name} "
                "may give other bytes. Run `make install`.",
                file=sys.stderr,
            )


def _check_records(profile: str) -> None:
    if causes := status.by_cause(status.half_rewritten(profile)):
        listed = "".join(f"\n- {cause}: {stages}" for cause, stages in [*causes.items()][:5])
        raise DepthprobeError(
            f"{profile}'s records are missing or half rewritten, so its tables are left as they "
            f"are:{listed}\nFinish them with `depthprobe update {profile}`, restore them and their "
            f"lock with git, or start again with `depthprobe forget {profile}`."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="A stage of a dvc.yaml. Run it with `dvc repro`.")
    parser.add_argument("stage")
    parser.add_argument("profile", nargs="?", help="None for the stages after the records.")
    given = parser.parse_args()
    atexit.register(gc.freeze)  # or the exit spends a second collecting torch's objects
    with reported():
        if given.stage == "plan":
            plan.write_plans(params.load(), given.profile or ROOT_PROFILE)
        else:
            run_stage(given.stage, given.profile)


if __name__ == "__main__":
    main()
