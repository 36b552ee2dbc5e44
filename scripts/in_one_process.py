"""The checks of try_arm.sh. They start no process, since an emulated one cannot start another.

python scripts/in_one_process.py doctor
python scripts/in_one_process.py rebuild   # deletes and rewrites files, so use it in a clone
"""

import shutil
import sys

from depthprobe.machine import Machine
from depthprobe.pipeline import plan


def examine() -> None:
    from depthprobe.checks import doctor

    findings = doctor.examine(Machine.from_environment())
    print(*findings, sep="\n")
    sys.exit(any(finding.fails for finding in findings))


def rebuild() -> None:
    """Deletes each output first, so that a stage that writes nothing cannot pass."""
    for job in plan.jobs_in(plan.read_plan(None), None):
        if not job.stage:
            continue
        for path in job.in_git:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        job.run(Machine.from_environment())
        print(f"Rebuilt {job.name}.", flush=True)


if __name__ == "__main__":
    {"doctor": examine, "rebuild": rebuild}[sys.argv[1]]()
