"""A stage's command in a dvc.yaml. DVC decides what runs, and records it."""

import argparse
import atexit
import gc
import os
import sys
import time

from depthprobe import params
from depthprobe.errors import DepthprobeError, reported
from depthprobe.machine import Machine
from depthprobe.pipeline import dvc_calls, locks, plan, provenance, status
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.jobs import Job
from depthprobe.pipeline.stages.tables import Tables
from depthprobe.store.paths import ARTIFACTS, ROOT_PROFILE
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
        _check_code(job, planned)
        code = plan.identity_of_job(job, planned, installed_version)
        machine = machine.model_copy(update={"code": code})
    if isinstance(job.stage, Tables):
        _check_records(job.key.name)
    started = time.monotonic()
    try:
        job.run(machine)
    except FileNotFoundError as error:
        if str(ARTIFACTS) not in str(error):
            raise
        raise DepthprobeError(
            f"{name} reads files in {ARTIFACTS}/, which git does not hold, and they are not here. "
            f"`depthprobe update {profile}` computes them first."
        ) from None
    provenance.note(job, profile, time.monotonic() - started, machine)


def _check_code(job: Job, planned: Row) -> None:
    """DVC would record the planned code beside another's results."""
    pins = plan.pins()
    identity = plan.identity_of_job(job, planned, pins)
    if plan.code_of(job, identity) != planned["stages"][job.name]["code"]:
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
        locks.keep_copy(given.profile or ROOT_PROFILE)
        if given.stage == "plan":
            loaded, profile = params.load(), given.profile or ROOT_PROFILE
            dvc_calls.check_out_inputs(loaded.of(profile))
            plan.write_plans(loaded, profile)
        else:
            run_stage(given.stage, given.profile)


def _switch_to_this_checkouts_code() -> None:
    """`dvc exp` runs a queued experiment in a copy of the checkout, whose code may differ."""
    if plan.runs_other_code():
        paths = [str(plan.SOURCE.parent.resolve()), os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        command = [sys.executable, "-m", "depthprobe.pipeline", *sys.argv[1:]]
        os.execve(sys.executable, command, environment)


if __name__ == "__main__":
    _switch_to_this_checkouts_code()
    main()
