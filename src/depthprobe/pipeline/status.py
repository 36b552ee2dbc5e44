"""What DVC will find stale once `plan` has run, and why. Nothing is written, and nothing is run."""

from functools import cache

from depthprobe.params import Params
from depthprobe.pipeline import dvc_calls, plan
from depthprobe.pipeline.dvc_calls import Locked
from depthprobe.settings import differing
from depthprobe.store.paths import ROOT_PROFILE
from depthprobe.store.storage import Row

CODE = "its code or a library's pin changed"
NEVER_RUN = "it has not been run"
_SHOWN = 4
Stale = dict[str, list[str]]  # each stage's causes


class Status:
    def __init__(self, params: Params) -> None:
        plan.check_running_code()
        self.params = params
        self.locked = cache(dvc_calls.locked)
        self.plan = cache(lambda profile: plan.plan_profile(params, profile))

    def of_records(self, profile: str) -> Stale:
        return compare(self.plan(profile), profile, self.locked(profile))

    def root_plan(self) -> Row:
        return plan.plan_root(self.params, self.plan(ROOT_PROFILE))

    def of_analysis(self) -> Stale:
        return compare(self.root_plan(), None, self.locked(ROOT_PROFILE))

    def of_all(self) -> dict[str | None, Stale]:
        """By profile, and then the root's. What has never been run is not stale."""
        found: dict[str | None, Stale] = {name: self.of_records(name) for name in plan.analysed()}
        found[None] = self.of_analysis()
        return {name: once_run(stale) for name, stale in found.items()}


def compare(planned: Row, profile: str | None, locked: dict[str, Locked]) -> Stale:
    stale = {}
    for name, entry in planned["stages"].items():
        stage = locked.get(name)
        if stage and stage.has_run:
            stale[name] = [*_differences(stage.entry or {}, entry), *stage.changes]
        elif stage and any(path.exists() for path in plan.job_of(name, entry, profile).in_git):
            stale[name] = ["the lock has no entry for its outputs"]
        else:
            stale[name] = [NEVER_RUN]
    return {name: causes for name, causes in stale.items() if causes}


def once_run(stale: Stale) -> Stale:
    return {name: causes for name, causes in stale.items() if causes != [NEVER_RUN]}


def half_rewritten(profile: str) -> Stale:
    """The stages whose records are gone, or are not those of the profile's last plan."""
    planned, locked = plan.read_plan(profile), dvc_calls.locked(profile)
    first = locked.get("plan")
    is_lost = not planned["stages"] and first and first.has_run
    return (
        {"plan": ["its results are gone"]}
        if is_lost
        else once_run(compare(planned, profile, locked))
    )


def by_cause(stale: Stale) -> dict[str, str]:
    """Each cause, with the first few stages that it makes stale."""
    names: dict[str, list[str]] = {}
    for name, causes in stale.items():
        for cause in causes:
            names.setdefault(cause, []).append(name)
    return {
        cause: ", ".join(own[:_SHOWN]) + (f" and {len(own) - _SHOWN} more" if own[_SHOWN:] else "")
        for cause, own in names.items()
    }


def _differences(old: Row, new: Row) -> list[str]:
    if ("parameters" in old) != ("parameters" in new):
        return [f"it was switched {'on' if 'parameters' in new else 'off'}"]
    causes = [CODE] if old.get("code") != new.get("code") else []
    sources = differing({"old": plan.sources_in(old), "new": plan.sources_in(new)})
    parameters = differing({"old": old.get("parameters", {}), "new": new.get("parameters", {})})
    causes += [f"{name} changed" for name in sources]
    for key, values in parameters.items():
        if not (CODE in causes and values["old"] is None):  # new code may bring a new parameter
            causes.append(f"the parameter {key} changed")
    return causes or (["its parameters changed"] if old != new else [])
