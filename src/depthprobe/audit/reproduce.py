"""Runs a profile, or one family of it, and recomputes whatever was not made in this folder."""

from depthprobe.common.errors import DepthprobeError
from depthprobe.params import Params
from depthprobe.pipeline import provenance
from depthprobe.pipeline.jobs import profile_jobs
from depthprobe.pipeline.stages import Kind
from depthprobe.pipeline.update import Pipeline


def reproduce(name: str, family: str | None) -> None:
    pipeline = Pipeline()
    params = only(pipeline.params.of(name), family)
    wanted = {job.name for job in profile_jobs(params)}
    own = [job for job in pipeline.jobs[name] if job.name in wanted]
    read = {path for job in own for path in job.inputs}
    jobs = [job for job in own if job.stage.kind != Kind.SOURCE or read & set(job.outputs)]
    jobs += pipeline.shared
    # A committed table is up to date, and that proves nothing.
    forced = [job for job in jobs if not all(map(provenance.made_here, job.outputs))]
    if any(job.stage.kind in (Kind.SOURCE, Kind.MODEL) for job in [*forced, *pipeline.plan(jobs)]):
        from depthprobe.audit.preflight import preflight

        preflight(params)
    pipeline.update(jobs, forced)


def only(params: Params, family: str | None) -> Params:
    if not family:
        return params
    profile = params.profile
    families = {key: params.models[key].family for key in profile.models + profile.safety.models}
    if family not in families.values():
        known = ", ".join(dict.fromkeys(families.values()))
        raise DepthprobeError(f"profile {profile.name} has no family '{family}'. Choose {known}.")
    models, looped = (
        [key for key in keys if families[key] == family]
        for keys in (profile.models, profile.safety.models)
    )
    sweep = profile.safety.model_copy(update={"models": looped})
    narrowed = profile.model_copy(update={"models": models, "safety": sweep})
    return params.model_copy(update={"profile": narrowed})
