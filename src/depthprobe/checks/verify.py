"""The audit: every result against what git holds, and against the records that it follows from."""

import contextlib
import io
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import joblib

from depthprobe.checks.compare import TOLERANCE, Finding, Status, compare, listed
from depthprobe.checks.processes import isolated
from depthprobe.checks.replay import faults_of_draw
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.params import Params
from depthprobe.pipeline import plan, provenance, status
from depthprobe.pipeline.dvc_files import ANALYSED
from depthprobe.pipeline.jobs import Job, running
from depthprobe.pipeline.stages.figures import with_tables
from depthprobe.pipeline.stages.pathways import Answers
from depthprobe.settings import PathwaySettings, differing
from depthprobe.store import baseline, layout, storage
from depthprobe.store.charts import indexed_charts
from depthprobe.store.paths import KNOWN_PROFILE, RESULTS, Checkout, Folders, Pair, files_in

_DAMAGE = (DepthprobeError, OSError, LookupError, ValueError, TypeError)  # of an edited file


@dataclass
class Report:
    """Findings by how they were reached."""

    recomputed: list[Finding] = field(default_factory=list)
    compared: list[Finding] = field(default_factory=list)
    rebuilt: list[Finding] = field(default_factory=list)
    stages: list[Finding] = field(default_factory=list)
    spot: list[Finding] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        rebuilt = [finding for finding in self.rebuilt if finding.status != Status.IDENTICAL]
        files = sorted(self.recomputed + self.compared + rebuilt, key=lambda f: f.subject)
        return files + self.stages + (self.spot or [])

    @property
    def passed(self) -> bool:
        spot_ran = self.spot is None or any(f.status == Status.IDENTICAL for f in self.spot)
        return spot_ran and not any(finding.fails for finding in self.findings)

    def differences(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.fails]

    def __str__(self) -> str:
        lines = [str(f) for f in self.findings if f.status != Status.IDENTICAL]
        if any(finding.status == Status.CLOSE for finding in self.findings):
            lines.append(f"Within tolerance: other bytes, but no value moved by over {TOLERANCE}.")
        lines += [
            *self.notes,
            "",
            *self.what_was_checked(),
            self.conclusion(),
        ]
        return "\n".join(lines)

    def what_was_checked(self) -> list[str]:
        """Says in whole sentences what this audit shows, and what it does not."""
        sentences = []
        if self.compared:
            sentences.append(
                "Files that no stage has computed in this folder were compared with the committed "
                f"ones, which shows only that they were not edited: {_tally(self.compared)}."
            )
        if self.recomputed:
            sentences.append(
                "Files that stages computed in this folder were compared with the committed "
                f"ones: {_tally(self.recomputed)}."
            )
        if self.rebuilt:
            sentences.append(
                "The tables, figures and paper were rebuilt from the records, which shows that "
                f"they follow from those: {_tally(self.rebuilt)}."
            )
        if self.spot is None:
            sentences.append(
                "This audit ran no model, so it did not check that the models give these records. "
                "`--spot N` checks N samples, and `depthprobe reproduce` checks a whole profile."
            )
        else:
            sentences.append(
                "Only these samples were recomputed from the models, up to their activations: "
                f"{_tally(self.spot)}."
            )
        return sentences

    def conclusion(self) -> str:
        statuses = Counter(finding.status for finding in self.findings)
        if failures := sum(finding.fails for finding in self.findings):
            return f"FAILED: not the committed bytes. Differences named above: {failures}."
        if not self.passed:
            return "FAILED: no sample could be checked."
        old = {f.subject.partition(":")[0] for f in self.findings if f.status == Status.OUTDATED}
        outdated = f" Outdated: {', '.join(sorted(old))}." if old else ""
        unproven = (Status.NO_REFERENCE, Status.NOT_CHECKED)
        if gaps := [f"{statuses[status]} {status}" for status in unproven if statuses[status]]:
            return f"No difference in what could be compared; {', '.join(gaps)}.{outdated}"
        return f"PASSED: the same bytes.{outdated}"


def verify(
    params: Params,
    spot: int = 0,
    profile: str | None = None,
    seed: int = 0,
    outdated: Collection[str] = (),
    reproduced: str | None = None,
) -> Report:
    """`profile` and `seed` choose the `spot` samples. The `outdated` profiles' code may differ.

    Just after a profile was `reproduced`, nothing is rebuilt, and the others may be stale.
    """
    found, report = status.Status(params), Report()
    for name in [*outdated, *filter(None, [profile])]:
        params.of(name)
    profiles = plan.analysed()
    with baseline.committed() as committed:
        jobs = {name: plan.jobs_in(found.plan(name), name) for name in profiles}
        derived = plan.jobs_in(found.root_plan(), None)
        files = sorted(baseline.outputs(committed) | _written(derived, *jobs.values()))
        if not files:
            raise DepthprobeError("there are no results, here or in git. Run `make reproduce`.")
        if committed == Path():
            report.notes.append("Git does not hold these files, so DVC's locks are the reference.")
        made = provenance.made_here()
        follow_new_records = _made_from_new_records(jobs, derived, committed)
        for file in files:
            finding = compare(file.as_posix(), committed / file, file)
            if (
                finding.fails
                and file.exists()
                and follow_new_records.intersection([file, file.parent])
            ):
                finding = Finding(Status.NO_REFERENCE, finding.subject, "it shows new records")
            (report.recomputed if file in made else report.compared).append(finding)
        if not reproduced:
            report.rebuilt = [*_replay(jobs), *_rebuild(derived)]
        report.stages = list(_stages(found, outdated, reproduced))
        report.notes += _differing_settings(params, with_tables(profiles))
        if spot:
            spotted = [name for name in profiles if profile in (None, name)]
            held = [plan.jobs_in(found.plan(name), name, committed) for name in spotted]
            check = partial(_spot_check, held, spot, seed)
            report.spot = isolated(check, Machine.from_environment())
    return report


def verify_records(jobs: list[Job]) -> Report:
    """Compares only the records that these jobs wrote with the committed ones."""
    with baseline.committed() as committed:
        files = sorted(_written(jobs))
        return Report(recomputed=[compare(f.as_posix(), committed / f, f) for f in files])


def _spot_check(jobs_of_profiles: list[list[Job]], size: int, seed: int) -> list[Finding]:
    from depthprobe.checks.spot import spot_check, subjects_in

    subjects = [subject for jobs in jobs_of_profiles for subject in subjects_in(jobs)]
    return list(spot_check(subjects, size, seed))


def _written(*jobs: list[Job]) -> set[Path]:
    """The stages' own files. A user may keep others beside them."""
    paths = [path for own in jobs for job in own for path in job.in_git]
    charts = [file for path in paths if path.is_dir() for file in indexed_charts(path)]
    return {file for file in paths + charts if file.is_file()}


def _made_from_new_records(
    jobs: dict[str, list[Job]], derived: list[Job], committed: Path
) -> set[Path]:
    """The files and folders that must differ from git's, since they take in records that it lacks.

    The records that git does have are still compared, each by itself.
    """
    grown = set()
    for profile, own in jobs.items():
        records = (file for job in own for file in job.in_git)
        if any(file.exists() and not (committed / file).exists() for file in records):
            grown.add(profile)
    following = [
        job for job in derived if job.key.name in grown or (grown and isinstance(job.key, Checkout))
    ]
    plans = {Folders.of(profile).plan for profile in grown}
    return plans | {path for job in following for path in job.in_git}


def _stages(
    found: status.Status, outdated: Collection[str], reproduced: str | None
) -> Iterator[Finding]:
    for name, stale in found.of_all().items():
        old = [job for job, causes in stale.items() if status.CODE in causes]
        if name and name in outdated and old:
            made = baseline.commit_that_made(name)
            detail = f"The code of {len(old)} stages has changed since {made} made its results."
            yield Finding(Status.OUTDATED, name, detail)
            stale |= {job: [cause for cause in stale[job] if cause != status.CODE] for job in old}
        verdict = Status.OUTDATED if reproduced and name not in (reproduced, None) else Status.STALE
        for cause, jobs in status.by_cause(stale).items():
            yield Finding(verdict, f"{name}: {cause}" if name else cause, f"stages: {jobs}")
        if name and (checks := _receipts_in_use(found, name)):
            detail = f"{len(checks)} stages were made by older code, and checked against this."
            if unchecked := [job for job, check in checks.items() if check == plan.FIXTURE_ONLY]:
                kinds = ", ".join(dict.fromkeys(job.partition("@")[0] for job in unchecked))
                detail += (
                    f"\nFor {len(unchecked)} of them ({kinds}), the check was on the fixture only, "
                    "and none of their real values was recomputed."
                )
            yield Finding(Status.RECERTIFIED, name, detail)
    for overview in sorted(RESULTS.glob("*/overview.json")):
        if (name := overview.parent.name) not in plan.analysed():
            yield Finding(Status.STALE, f"no stage makes {overview.parent}", f"See {ANALYSED}.")


def _receipts_in_use(found: status.Status, profile: str) -> dict[str, str]:
    """Returns what was checked for each stage that rests on a receipt."""
    entries, receipt = found.plan(profile)["stages"], plan.read_receipt(Folders.of(profile))
    return {
        job: own["check"]
        for job, own in receipt.items()
        if entries.get(job, {}).get("code") == own["made_by"]
    }


def _differing_settings(params: Params, profiles: list[str]) -> list[str]:
    sections = {*PathwaySettings.model_fields, "charts"}
    own = {name: params.of(name).model_dump(include=sections) for name in profiles}
    own.pop(KNOWN_PROFILE, None)  # its model knows one prompt
    return [
        f"{key} is {' and '.join(f'{value} in {name}' for name, value in values.items())}."
        for key, values in differing(own).items()
    ]


def _replay(jobs: dict[str, list[Job]]) -> Iterator[Finding]:
    every_job = [job for own in jobs.values() for job in own]
    for pair, stage in running(every_job, Answers, Pair).items():
        if (digests := pair[layout.DIGESTS]).exists():
            try:
                faults = list(faults_of_draw(pair, stage.samples))
            except _DAMAGE as error:
                faults = [f"its draw cannot be replayed: {error}"]
            if faults:
                yield Finding(Status.DIFFERENT, digests.parent.as_posix(), listed(faults))


def _rebuild(jobs: list[Job]) -> Iterator[Finding]:
    """Each stage alone, so that a wrong number fails in the file that first holds it."""
    run = [job for job in reversed(jobs) if any(path.exists() for path in job.in_git)]
    cores = min(Machine.from_environment().threads or joblib.cpu_count(), len(jobs))
    for found in joblib.Parallel(cores)(joblib.delayed(_rebuilt)(job, Path.cwd()) for job in run):
        yield from found


def _rebuilt(job: Job, checkout: Path) -> list[Finding]:
    """The stage gets only the files that it declares, so this also checks its declaration."""
    with tempfile.TemporaryDirectory() as scratch:
        root, folders = Path(scratch), job.key.folders
        again = job.moved_to(Folders(root / folders.artifacts, root / folders.results, root))
        with contextlib.chdir(checkout):  # a worker may have been started elsewhere
            for file in (file for path in job.inputs for file in files_in(path)):
                storage.copy(file, root / file)
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                again.run(Machine())
        except _DAMAGE as error:
            cause = str(error).replace(f"{scratch}/", "")
            return [Finding(Status.DIFFERENT, job.name, f"it cannot be rebuilt: {cause}")]
        files = [file.relative_to(scratch) for path in again.in_git for file in files_in(path)]
        return [
            compare(f"{file}, rebuilt", checkout / file, root / file)
            if (checkout / file).exists()
            else Finding(Status.MISSING, f"{file}, rebuilt", "its inputs give this file")
            for file in files
        ]


def _tally(findings: list[Finding]) -> str:
    statuses = Counter(finding.status for finding in findings)
    return ", ".join(f"{count} {status}" for status, count in statuses.items()) or "none"
