"""A part of a profile: one family of models, or one pair."""

from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.params import Params, ProfileParams
from depthprobe.pipeline import plan
from depthprobe.pipeline.jobs import Job, record_jobs
from depthprobe.pipeline.stages.safety import Verdicts
from depthprobe.store.paths import PromptSets, QuestionSet


def planned_params(params: Params, profile: str, part: str | None) -> ProfileParams:
    """Returns the part's parameters, with each model at the commit that the stages will load."""
    return only(plan.fingerprints_of(params, profile).pinned(), part)


def chosen_jobs(params: ProfileParams, part: str | None, root: Path = Path()) -> list[Job]:
    """A part leaves out the sources that only other parts read."""
    jobs = record_jobs(params, root)
    if not part:
        return jobs
    return [job for job in jobs if job.stage or not isinstance(job.key, QuestionSet | PromptSets)]


def is_hosted(job: Job) -> bool:
    return isinstance(job.stage, Verdicts) and not job.stage.judge.local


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
