"""`dvc repro` for a profile or a part of it, and then by force what was not computed here."""

from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.params import Params, ProfileParams
from depthprobe.pipeline import dvc_calls, plan, provenance
from depthprobe.pipeline.dvc_calls import address, repro
from depthprobe.pipeline.jobs import Job, record_jobs
from depthprobe.pipeline.status import Status
from depthprobe.pipeline.update import analyse
from depthprobe.safety.rubric import UNSETTLED
from depthprobe.store import storage
from depthprobe.store.paths import ROOT_PROFILE


def reproduce(params: Params, profile: str, part: str | None, *, judge: bool = True) -> list[Job]:
    """Returns the hosted judge's jobs that were left for later."""
    from depthprobe.checks.preflight import preflight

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
    dvc_calls.provide_pipeline(profile)
    if part or jobs != chosen:
        repro(*(address(profile, job.name) for job in jobs))
    else:
        repro(plan.pipeline_file(profile).as_posix())
    _force(profile, jobs)
    if again := [job for job in unsettled if job in jobs and _has_unsettled_verdicts(job)]:
        repro("--single-item", "--force", *(address(profile, job.name) for job in again))
    waiting = Status(params).of_records(profile) if jobs != chosen else {}
    left = [job for job in chosen if job not in jobs and (job in due or job.name in waiting)]
    if any(path.exists() for job in left for path in job.in_git):  # they judge older responses
        return left
    if part or again or jobs != chosen or profile != ROOT_PROFILE:
        analyse(params)
    drawn = plan.jobs_in(plan.read_plan(None), None)
    _force(ROOT_PROFILE, [job for job in drawn if job.axes in ((), (profile,))])
    return left


def planned_params(params: Params, profile: str, part: str | None) -> ProfileParams:
    """With each model at the commit that the stages will load."""
    return only(plan.fingerprints_of(params, profile).pinned(), part)


def chosen_jobs(params: ProfileParams, part: str | None, root: Path = Path()) -> list[Job]:
    """A part leaves out the sources that only other parts read."""
    jobs = record_jobs(params, root)
    return [job for job in jobs if job.stage or not (part and job.kind in ("questions", "prompts"))]


def is_hosted(job: Job) -> bool:
    return job.kind == "verdicts" and not job.stage.judge.local


def _has_unsettled_verdicts(job: Job) -> bool:
    table = job.files.record("verdicts.csv")
    return table.exists() and any(row["status"] in UNSETTLED for row in storage.read_table(table))


def only(params: ProfileParams, part: str | None) -> ProfileParams:
    """`part` is a family, or one model on one data set, as `model/dataset`."""
    if not part:
        return params
    profile = params.profile
    pairs = {f"{m}/{d}": (m, d) for m in profile.models for d in profile.datasets}
    families = {key: params.models[key].family for key in profile.models + profile.safety.models}
    if part not in (*families.values(), *pairs):
        known = ", ".join(dict.fromkeys([*families.values(), *pairs]))
        raise DepthprobeError(f"profile {profile.name} has no family '{part}'. Choose {known}.")
    models, looped = (
        [key for key in keys if families[key] == part]
        for keys in (profile.models, profile.safety.models)
    )
    kept = {"models": models, "safety": profile.safety.model_copy(update={"models": looped})}
    if part in pairs:
        kept |= {"models": [pairs[part][0]], "datasets": [pairs[part][1]]}
    return params.model_copy(update={"profile": profile.model_copy(update=kept)})


def _force(profile: str, jobs: list[Job]) -> None:
    """DVC finds a committed result up to date, and that proves nothing."""
    made = provenance.made_here()
    if again := [job for job in jobs if job.stage and not provenance.is_made(job, made)]:
        repro("--single-item", "--force", *(address(profile, job.name) for job in again))
