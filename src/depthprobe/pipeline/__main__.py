"""A stage's command in dvc.yaml. DVC decides what runs, and records it."""

import argparse
import atexit
import gc

from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError, reported
from depthprobe.common.paths import BULK
from depthprobe.pipeline import store
from depthprobe.pipeline.dvc_files import FIRST_STAGE
from depthprobe.pipeline.stages import BY_NAME
from depthprobe.pipeline.update import Pipeline


def prepare(pipeline: Pipeline) -> None:
    """Writes what DVC watches, and provides the absent bulk that stale jobs will read.

    `--allow-missing` would skip the job that makes it, and fail on the job that reads it.
    """
    pipeline.write_identities()
    jobs = pipeline.jobs[pipeline.params.profile.name]
    due = pipeline.may_run(jobs)
    for path in dict.fromkeys(path for job in due for path in job.inputs):
        if path.is_relative_to(BULK) and not path.exists() and pipeline.producers[path] not in due:
            pipeline.provide(path)


def run_job(pipeline: Pipeline, name: str) -> None:
    job = next((job for job in pipeline.all_jobs if job.name == name), None)
    if not job:
        raise DepthprobeError(f"params.yaml no longer has the stage {name}.")
    # DVC hashes these afterwards, so they must hold what this run uses, whatever is edited.
    for file, content in pipeline.watched[job].items():
        storage.write_bytes(file, content)
    for path in (path for path in job.inputs if path.is_relative_to(BULK)):
        if (recorded := pipeline.recorded(path)) and not pipeline.has(path):
            raise DepthprobeError(
                f"{pipeline.cache.first_wrong_file(path, recorded)} is damaged or absent. "
                "Run `depthprobe update`, which computes it again."
            )
    pipeline.execute(job)


def main() -> None:
    parser = argparse.ArgumentParser(description="A stage of dvc.yaml. Run it with `dvc repro`.")
    parser.add_argument("stage", choices=[FIRST_STAGE, *BY_NAME])
    for axis in ("profile", "model", "dataset", "steps"):
        parser.add_argument(f"--{axis}")
    stage, *axes = vars(parser.parse_args()).values()
    atexit.register(gc.freeze)  # or the exit spends a second collecting torch's objects
    with reported(), store.sole_writer():
        if stage == FIRST_STAGE:
            prepare(Pipeline())
        else:
            run_job(Pipeline(), f"{stage}@{'-'.join(filter(None, axes))}".removesuffix("@"))


if __name__ == "__main__":
    main()
