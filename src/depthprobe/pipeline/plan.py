"""The plans: for each job, all that decides its values. DVC tracks that entry as its `params:`.

A profile's plan has its stages from questions to records. The root's has every profile's tables and
figures, and the paper.

Beside its stages, a profile's plan records each model's type. That says which row of the table of
architectures is part of a job's code, even in a clone that has no weights and no network.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from depthprobe.errors import DepthprobeError
from depthprobe.params import Params, read_yaml
from depthprobe.pipeline import dvc_files
from depthprobe.pipeline.dvc_files import ANALYSED, LONG_DIGESTS_NOTE, ROOT_PLAN
from depthprobe.pipeline.identity import Code, Pins, installed_version, pinned_versions
from depthprobe.pipeline.jobs import KINDS, Job, analysis_jobs, record_jobs, tables_of
from depthprobe.pipeline.lock_text import escape, unescape
from depthprobe.pipeline.privacy import check_private_places
from depthprobe.pipeline.rows import code_with_row
from depthprobe.pipeline.stages.base import ModelStage
from depthprobe.pipeline.stages.safety import Verdicts
from depthprobe.settings import ModelSpec
from depthprobe.store import legacy, storage
from depthprobe.store.hashing import digest, path_digest
from depthprobe.store.paths import (
    ROOT_PROFILE,
    Checkout,
    Folders,
    WholeProfile,
    digests_of,
    pipeline_file,
    records_dependency,
)
from depthprobe.store.storage import Row

if TYPE_CHECKING:
    from depthprobe.pipeline.fingerprints import Fingerprints

PACKAGE = Path(__file__).parents[1]
FIXTURE_DIGESTS = PACKAGE / "checks" / "fixture" / "digests.json"
FIXTURE_ONLY = "fixture only"  # what a receipt says where no real value was recomputed
_CONSTRAINTS, SOURCE = Path("constraints.txt"), Path("src/depthprobe")
running_code = cache(lambda: Code(PACKAGE))
_running_code_with_row = cache(lambda model_type: code_with_row(PACKAGE, model_type))


def pins() -> Pins:
    return pinned_versions(_CONSTRAINTS) if _CONSTRAINTS.exists() else installed_version


def start_of(kind: str) -> str:
    return f"{KINDS[kind].__module__}.{KINDS[kind].__name__}"


def identity_of(kind: str, versions: Pins, code: Code | None = None) -> str:
    """Unless `code` is given, this covers every row of the table of architectures."""
    with _syntax_errors_explained():
        return (code or running_code()).identity(start_of(kind), versions)


def identity_of_job(job: Job, planned: Row, versions: Pins) -> str:
    """This covers only the row of the job's own model, or every row if its type is not known.

    `planned` is the plan that has the job.
    """
    model, model_type = _model_of(job), None
    if model:
        model_type = planned.get("model_types", {}).get(_label_of(model))
        if not model_type:
            return identity_of(job.kind, versions)
    with _syntax_errors_explained():
        return identity_of(job.kind, versions, _running_code_with_row(model_type))


@contextmanager
def _syntax_errors_explained() -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        raise DepthprobeError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None


def code_of(job: Job, identity: str) -> Row:
    """Where a receipt says that this code equals the one that made the results, that one's."""
    if not job.writes_records:
        return {"identity": identity}
    receipt = read_receipt(job.key.folders).get(job.name, {})
    if receipt.get("equal_to") == identity:
        return dict(receipt["made_by"])
    return {"identity": identity, "fixture": storage.read_json(FIXTURE_DIGESTS).get(job.kind)}


def read_receipt(folders: Folders) -> Row:
    return dict(storage.read_json(folders.receipt)["stages"]) if folders.receipt.exists() else {}


def read_plan(profile: str | None, root: Path = Path()) -> Row:
    """As it was last written. None is the root's."""
    file = Folders.of(profile, root).plan if profile else root / ROOT_PLAN
    return storage.read_json(file) if file.exists() else {"stages": {}}


def jobs_in(plan: Row, profile: str | None, root: Path = Path()) -> list[Job]:
    return [job_of(name, entry, profile, root) for name, entry in plan["stages"].items()]


def job_of(name: str, entry: Row, profile: str | None, root: Path = Path()) -> Job:
    declaration, stage = KINDS[name.partition("@")[0]], None
    if "parameters" in entry:
        stage = declaration.model_validate(unescape(entry["parameters"]))
    if declaration.key is Checkout:
        return Job(declaration, Checkout.at(root), stage)
    owner = entry["of"][0] if declaration.key is WholeProfile else profile
    return Job(declaration, declaration.key(Folders.of(str(owner), root), *entry["of"]), stage)


def sources_in(entry: Row) -> dict[str, str]:
    return {source["name"]: source["is"] for source in unescape(entry.get("sources", []))}


def fingerprints_of(params: Params, profile: str) -> "Fingerprints":
    from depthprobe.pipeline.fingerprints import Fingerprints  # the stages themselves need none

    before = read_plan(profile)["stages"].values()
    recorded = {name: found for entry in before for name, found in sources_in(entry).items()}
    return Fingerprints(params.of(profile), recorded)


def plan_profile(params: Params, profile: str) -> Row:
    if legacy.has_records(Folders.of(profile)):
        raise DepthprobeError(
            f"{profile}'s results have format 1. Run `depthprobe migrate {profile}`."
        )
    return plan_records(params, profile)


def plan_records(params: Params, profile: str) -> Row:
    own, fingerprints = params.of(profile), fingerprints_of(params, profile)
    jobs = record_jobs(fingerprints.pinned())
    sources = {job.name: fingerprints.of(job) for job in jobs if job.stage}
    described = {
        "settings": own.method,
        "needs_gpu": own.profile.needs_gpu,
        "model_types": _model_types(jobs, read_plan(profile).get("model_types", {})),
    }
    return {**described, "stages": _entries(jobs, sources, described)}


def _model_types(jobs: list[Job], recorded: dict[str, str]) -> dict[str, str]:
    """Returns the type of each model that the jobs load, where it is known."""
    from depthprobe.pipeline.fingerprints import find_model_type

    models = {_label_of(model): model for model in map(_model_of, jobs) if model}
    found = {label: find_model_type(models[label], recorded.get(label)) for label in sorted(models)}
    return {label: model_type for label, model_type in found.items() if model_type}


def _model_of(job: Job) -> ModelSpec | None:
    if isinstance(job.stage, ModelStage):
        return job.stage.model
    return job.stage.judge.local if isinstance(job.stage, Verdicts) else None


def _label_of(model: ModelSpec) -> str:
    return f"{model.source}@{model.revision}" if model.revision else model.source


def plan_root(params: Params, quick: Row) -> Row:
    """`quick` is that profile's plan. The others are analysed as they were last planned."""
    tables, styles, sources = {}, {}, {}
    for name in analysed():
        if name not in params.profiles:
            raise DepthprobeError(
                f"params.yaml has no profile {name}. Put it back, or `depthprobe forget {name}`."
            )
        own, folders = params.of(name), Folders.of(name)
        plan = quick if name == ROOT_PROFILE else read_plan(name)
        made = jobs_in(plan, name) or record_jobs(own)
        tables[name] = tables_of(own, plan.get("settings", own.method), made)
        styles[name] = own.charts
        if name != ROOT_PROFILE:  # a dependency on its records would make `dvc repro` compute them
            found = digest(path_digest(folders.plan) + path_digest(folders.records))
            sources[f"tables@{name}"] = {f"the records of {name}": found}
    return {"stages": _entries(analysis_jobs(tables, styles, params.charts), sources, {})}


def write_plans(params: Params, profile: str) -> None:
    """The stage `plan`."""
    check_running_code()
    check_private_places(params)
    if dvc_files.keep_current(profile):
        raise DepthprobeError(
            f"{pipeline_file(profile)} was out of date, and DVC has read the old one. "
            "Run the same command again."
        )
    plan = plan_profile(params, profile)
    storage.write_json(Folders.of(profile).plan, plan)
    if profile != ROOT_PROFILE:
        set_analysed([*analysed(), profile])
        return
    storage.write_json(ROOT_PLAN, plan_root(params, plan))
    storage.write_bytes(LONG_DIGESTS_NOTE, b"The paper depends on this folder, even if empty.\n")
    for name in analysed():
        if name != ROOT_PROFILE:
            _warn_if_outdated(params, name)


def _warn_if_outdated(params: Params, profile: str) -> None:
    made, now = read_plan(profile)["stages"], plan_profile(params, profile)["stages"]
    changed = dict.fromkeys(job.partition("@")[0] for job in now if now[job] != made.get(job))
    if changed:
        print(
            f"{profile} is outdated in: {', '.join(changed)}. Its tables still show its last run. "
            f"`depthprobe update {profile} --dry-run` says why.",
            file=sys.stderr,
        )


def analysed() -> list[str]:
    """The profiles whose tables and figures the root makes."""
    return list(read_yaml(ANALYSED)["analysed"])


def set_analysed(profiles: list[str]) -> None:
    lines = [
        "# The profiles that have been run, for the root's dvc.yaml. Their `plan` adds them.",
        "analysed:",
    ]
    for name in sorted({ROOT_PROFILE, *profiles}):
        after, digests = records_dependency(name), digests_of(name).as_posix()
        lines.append(f'  "{name}": {{after: {after.as_posix()}, digests: {digests}}}')
    storage.write_bytes(ANALYSED, "".join(f"{line}\n" for line in lines).encode())


def check_running_code() -> None:
    """An environment may have been installed from another checkout."""
    if runs_other_code():
        own, versions = Code(SOURCE), pins()
        if any(identity_of(k, versions, own) != identity_of(k, versions) for k in KINDS):
            raise DepthprobeError(
                f"the code that is running, in {PACKAGE}, is not this checkout's. "
                "Run `make install` here, and use the programs in .venv/bin."
            )


def runs_other_code() -> bool:
    return SOURCE.is_dir() and _modules(SOURCE) != _modules(PACKAGE)


def _modules(package: Path) -> dict[Path, bytes]:
    return {file.relative_to(package): file.read_bytes() for file in package.rglob("[a-z_]*.py")}


def _entries(jobs: list[Job], sources: dict[str, dict[str, str]], planned: Row) -> dict[str, Row]:
    versions, entries = pins(), {}
    for job in jobs:
        entry: Row = {"of": list(job.key.parts.values())}
        if job.stage:
            entry["code"] = code_of(job, identity_of_job(job, planned, versions))
            entry["parameters"] = job.stage.model_dump(mode="json", exclude_none=True)
        if sources.get(job.name):
            # A list, since DVC writes a long key with spaces as YAML that it cannot read back.
            entry["sources"] = [{"name": k, "is": v} for k, v in sources[job.name].items()]
        entries[job.name] = escape(entry)
    return entries
