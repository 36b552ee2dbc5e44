"""After a change to code that keeps the values: checks that it does, and leaves a receipt.

No lock is edited. While the receipt holds, `plan` goes on writing the old code's identity.

Every stage must give its old values on the fixture. It also declares what is computed again on
real data, as its `recheck`. Where that needs activations that are not here, the receipt says so.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from depthprobe.checks import fixture, refit, replay, spot
from depthprobe.checks.compare import Finding, Status
from depthprobe.checks.processes import isolated
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.params import Params
from depthprobe.pipeline import plan, status
from depthprobe.pipeline.jobs import Job
from depthprobe.pipeline.stages.base import Recheck
from depthprobe.pipeline.stages.pathways import Answers, Draws, Saliency
from depthprobe.pipeline.stages.safety import Prompts, Verdicts
from depthprobe.safety import judging
from depthprobe.store import layout, storage
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.paths import Folders, Pair, files_in


def recertify(params: Params, profile: str, size: int) -> list[Finding]:
    """Returns a finding for each stale stage. `size` samples are recomputed from the models."""
    found = status.Status(params)
    stale = status.once_run(found.of_records(profile))
    jobs = plan.jobs_in(found.plan(profile), profile)
    candidates = [job for job in jobs if stale.get(job.name) == [status.CODE]]
    examiner = _Examiner(jobs, candidates, size)
    folders, findings = Folders.of(profile), []
    receipt = plan.read_receipt(folders)
    for job in (job for job in jobs if job.name in stale):
        try:
            if job not in candidates:
                others = [cause for cause in stale[job.name] if cause != status.CODE]
                raise DepthprobeError(f"only a change of code can be checked, and {others[0]}.")
            made_by = (found.locked(profile)[job.name].entry or {})["code"]
            evidence = examiner.check(job, made_by["fixture"])
        except (DepthprobeError, FileNotFoundError) as error:
            findings.append(Finding(Status.REFUSED, job.name, str(error)))
            continue
        equal_to = plan.identity_of_job(job, found.plan(profile), plan.pins())
        receipt[job.name] = {"made_by": made_by, "equal_to": equal_to, "check": evidence}
        findings.append(Finding(Status.RECERTIFIED, job.name, evidence))
    if any(finding.status == Status.RECERTIFIED for finding in findings):
        storage.write_json(folders.receipt, {"stages": receipt})
    return findings


class _Examiner:
    """Each check raises `DepthprobeError` at a difference, and otherwise says what it compared.

    It returns None if the real data that it needs is not here.
    """

    def __init__(self, jobs: list[Job], candidates: list[Job], size: int) -> None:
        self._jobs, self._candidates, self._size = jobs, candidates, size
        self._machine = Machine.from_environment()
        self._checks: dict[Recheck, Callable[[Job], str | None]] = {
            "fixture only": lambda job: None,
            "whole stage": self._whole_stage,
            "labels and samples": self._labels_and_samples,
            "samples": self._samples,
            "one layer": self._one_layer,
            "first samples": self._first_samples,
            "first draw": self._first_draw,
            "some prompts": self._some_prompts,
        }

    def check(self, job: Job, fixture_digest: str | None) -> str:
        if isinstance(job.stage, Answers) and isinstance(job.key, Pair):
            _refuse(replay.faults_of_draw(job.key, job.stage.samples))  # first: it names the cause
        if not fixture_digest:
            raise DepthprobeError("the fixture did not run this stage, so it cannot be checked.")
        if self._fixture.get(job.kind) != fixture_digest:
            raise DepthprobeError("on the fixture, it gives other values than the old code gave.")
        real = self._checks[job.declaration.recheck](job)
        return f"the fixture's values; {real}" if real else plan.FIXTURE_ONLY

    @cached_property
    def _fixture(self) -> dict[str, str]:
        print("Running every stage on the fixture.", file=sys.stderr)
        return fixture.compute_digests()

    def _run_with_model(self, job: Job) -> None:
        isolated(partial(job.run, self._machine), self._machine)

    def _whole_stage(self, job: Job) -> str:
        with _in_scratch(job) as again:
            again.run(self._machine)
            for committed, recomputed in zip(job.in_git, again.in_git, strict=True):
                if committed.read_bytes() != recomputed.read_bytes():
                    raise DepthprobeError(f"{committed} comes out otherwise.")
        return "rerun in full"

    def _labels_and_samples(self, job: Job) -> str:
        subject = self._subject_of(job)
        questions, _ = spot.read_set(subject.pair.dataset, subject.source, self._machine)
        _refuse(replay.faults_of_grading(subject.pair, questions))
        return f"the draw replayed; every answer graded again; {self._samples(job)}"

    @cached_property
    def _subjects(self) -> list[spot.Subject]:
        sampled = [job for job in self._candidates if job.kind in ("answers", "activations")]
        stale = {job.key for job in sampled}
        return [each for each in spot.subjects_in(self._jobs) if each.pair in stale]

    def _subject_of(self, job: Job) -> spot.Subject:
        for subject in self._subjects:
            if subject.pair == job.key:
                return subject
        raise DepthprobeError("its pair has no activations on record, so no sample can be checked.")

    @cached_property
    def _spotted(self) -> list[Finding]:
        size = max(self._size, len(self._subjects))
        return isolated(partial(_spot_check, self._subjects, size), self._machine)

    def _samples(self, job: Job) -> str:
        name = self._subject_of(job).name
        own = [each for each in self._spotted if each.subject.partition(",")[0] == name]
        _refuse(f"{f.subject}: {f.detail}" for f in own if f.status != Status.IDENTICAL)
        return f"{len(own)} samples recomputed"

    def _one_layer(self, job: Job) -> str | None:
        if not refit.has_own_artifacts(job):
            return None
        with _in_scratch(job) as again:
            layer = refit.check_one_layer(job, again, self._machine)
        return f"layer {layer} refitted on the real activations"

    def _first_samples(self, job: Job) -> str | None:
        assert isinstance(job.stage, Saliency)
        if not refit.has_own_artifacts(job):
            return None
        fewer = job.stage.model_copy(update={"samples": min(self._size, job.stage.samples)})
        with _in_scratch(Job.of(fewer, job.key)) as again:
            _copy_inputs(job, again)
            self._run_with_model(again)
            return f"{_rows_repeated(job, again)} samples recomputed"

    def _first_draw(self, job: Job) -> str:
        assert isinstance(job.stage, Draws)
        with _in_scratch(Job.of(job.stage.model_copy(update={"draws": 1}), job.key)) as again:
            self._run_with_model(again)
            _rows_repeated(job, again)
        return "the first draw recomputed"

    def _some_prompts(self, job: Job) -> str:
        if isinstance(job.stage, Verdicts) and not job.stage.judge.local:
            rows = storage.read_table(job.key[layout.JUDGEMENTS], judging.COLUMNS)
            if not judging.would_keep(rows, job.stage.judge, self._machine):
                raise DepthprobeError("the hosted judge would be asked in other words.")
            return "the hosted judge's name and rubric"
        chain = [own for own in self._jobs if own.declaration is Prompts or own.key == job.key]
        with _in_scratch(job) as again:
            prompts, *stages = (own.moved_to(again.key.folders) for own in chain)
            prompts.run(self._machine)
            rows = storage.read_lines(prompts.key[layout.PROMPTS])
            few = sorted(keyed_rng(0, "recertify").permutation(len(rows))[: self._size])
            storage.write_lines(prompts.key[layout.PROMPTS], [rows[at] for at in few])
            storage.write_lines(prompts.key[layout.PAIRED_PROMPTS], [])
            for stage in stages[: chain.index(job)]:
                self._run_with_model(stage)
            _rows_repeated(job, again)
        return f"{len(few)} of {len(rows)} prompts recomputed"


def _spot_check(subjects: list[spot.Subject], size: int) -> list[Finding]:
    return list(spot.spot_check(subjects, size, seed=0))


@contextmanager
def _in_scratch(job: Job) -> Iterator[Job]:
    """Gives the same job in a temporary folder, which starts with its recorded close calls."""
    with tempfile.TemporaryDirectory() as scratch:
        again = job.moved_to(Folders(Path(scratch), Path(scratch)))
        for committed, copy in zip(job.in_git, again.in_git, strict=True):
            if committed.parent.name == "close_calls":
                storage.copy(committed, copy)
        yield again


def _copy_inputs(job: Job, again: Job) -> None:
    for source, target in zip(job.inputs, again.inputs, strict=True):
        for file in files_in(source):
            storage.copy(file, target / file.name if source.is_dir() else target)


def _rows_repeated(job: Job, again: Job) -> int:
    """Each row of the smaller job's first table must be in the committed one. Counts them."""
    committed, recomputed = (storage.read_table(each.in_git[0]) for each in (job, again))
    if not recomputed or any(row not in committed for row in recomputed):
        raise DepthprobeError(f"{job.in_git[0]} comes out otherwise.")
    return len(recomputed)


def _refuse(faults: Iterable[str]) -> None:
    for fault in faults:
        raise DepthprobeError(fault)
