"""`dvc repro` for a profile or a part of it, and then by force what was not computed here."""

from depthprobe.checks.preflight import preflight
from depthprobe.params import Params
from depthprobe.pipeline import dvc_files, plan, provenance
from depthprobe.pipeline.dvc_calls import address, repro
from depthprobe.pipeline.jobs import Job
from depthprobe.pipeline.parts import chosen_jobs, is_hosted, planned_params
from depthprobe.pipeline.status import Status, half_rewritten
from depthprobe.pipeline.update import analyse
from depthprobe.safety.rubric import UNSETTLED
from depthprobe.store import layout, storage
from depthprobe.store.paths import ROOT_PROFILE, pipeline_file


def reproduce(params: Params, profile: str, part: str | None, *, judge: bool = True) -> list[Job]:
    """Returns the hosted judge's jobs that were left for later."""
    dvc_files.keep_current(profile)
    own = planned_params(params, profile, part)
    chosen = chosen_jobs(own, part)
    jobs = [job for job in chosen if judge or not is_hosted(job)]
    stale, made = Status(params).of_records(profile), provenance.made_here()
    unsettled = [job for job in chosen if is_hosted(job) and _has_unsettled_verdicts(job)]
    due = [
        job
        for job in chosen
        if job.name in stale or job in unsettled or not provenance.is_made(job, made)
    ]
    if costly := [job for job in due if job in jobs and job.stage]:
        # Where nothing is stale, the committed bytes will check this machine.
        preflight(own, costly, with_trials=any(job.name in stale for job in costly))
    if part or jobs != chosen:
        repro(*(address(profile, job.name) for job in jobs))
    else:
        repro(pipeline_file(profile).as_posix())
    _force(profile, jobs)
    if again := [job for job in unsettled if job in jobs and _has_unsettled_verdicts(job)]:
        repro("--single-item", "--force", *(address(profile, job.name) for job in again))
    waiting = Status(params).of_records(profile) if jobs != chosen else {}
    left = [job for job in chosen if job not in jobs and (job in due or job.name in waiting)]
    if any(path.exists() for job in left for path in job.in_git):  # they judge older responses
        return left
    if part or again or jobs != chosen or profile != ROOT_PROFILE:
        analyse(params)
    if not half_rewritten(profile):  # a table never mixes a new part with outdated ones
        drawn = plan.jobs_in(plan.read_plan(None), None)
        _force(ROOT_PROFILE, [job for job in drawn if job.key.name in ("", profile)])
    return left


def _has_unsettled_verdicts(job: Job) -> bool:
    table = job.key[layout.JUDGEMENTS]
    return table.exists() and any(row["status"] in UNSETTLED for row in storage.read_table(table))


def _force(profile: str, jobs: list[Job]) -> None:
    """DVC finds a committed result up to date, and that proves nothing."""
    made = provenance.made_here()
    if again := [job for job in jobs if job.stage and not provenance.is_made(job, made)]:
        repro("--single-item", "--force", *(address(profile, job.name) for job in again))
