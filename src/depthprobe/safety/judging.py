"""The two judges' one interface, and the judgements that git keeps."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Protocol

from depthprobe.machine import Machine
from depthprobe.safety.rubric import UNSETTLED, Case, Judgement, Response
from depthprobe.settings import JudgeSpec
from depthprobe.store.storage import Cells, as_cells

_IDENTITY = ("id", "response", "judge", "rubric", "shown")
COLUMNS = (*_IDENTITY, "status", "level", "score")


class Judge(Protocol):
    name: str
    # Digests of its wording. The first is recorded, and a verdict with any of them is its own.
    rubrics: list[str]
    is_paid: bool

    def judge(self, cases: Sequence[Case], label: str) -> list[Judgement]: ...


def make_judge(spec: JudgeSpec, machine: Machine) -> Judge:
    """Each is imported only when chosen: one needs torch, the other openai."""
    if spec.local:
        from depthprobe.safety.local_judge import LocalJudge

        return LocalJudge(spec.local, spec.precision, machine)
    from depthprobe.safety.api_judge import ApiJudge

    return ApiJudge(str(spec.api), spec.options, machine)


def judge_responses(
    responses: list[Response], spec: JudgeSpec, on_record: list[Cells], machine: Machine, name: str
) -> list[Cells]:
    """A paid judge is not asked again for what is `on_record`, unless that is unsettled."""
    judge = make_judge(spec, machine)
    way = {"judge": judge.name, "rubric": judge.rubrics[0], "shown": _shown(spec)}
    asked = {(each.id, each.digest, *way.values()): each for each in responses}
    rows = {}
    for row in on_record:
        if judge.is_paid and row["status"] not in UNSETTLED and _is_asked_alike(row, judge, spec):
            rows[row["id"], row["response"], *way.values()] = row | way
    unjudged = [identity for identity in asked if identity not in rows]
    cases = [_case(asked[identity], spec) for identity in unjudged]
    for identity, judgement in zip(unjudged, judge.judge(cases, name), strict=True):
        rows[identity] = dict(zip(_IDENTITY, identity, strict=True)) | as_cells(asdict(judgement))
    verdicts = [rows[identity] for identity in asked]
    _check_missing(name, verdicts)
    return verdicts


def would_keep(on_record: list[Cells], spec: JudgeSpec, machine: Machine) -> bool:
    judge = make_judge(spec, machine)
    return all(_is_asked_alike(row, judge, spec) for row in on_record)


def _is_asked_alike(row: Cells, judge: Judge, spec: JudgeSpec) -> bool:
    is_same_judge = row["judge"] == judge.name and row["shown"] == _shown(spec)
    return is_same_judge and row["rubric"] in judge.rubrics


def _shown(spec: JudgeSpec) -> str:
    return "all" if spec.sees_reasoning else "answer"


def _check_missing(name: str, verdicts: list[Cells]) -> None:
    if failed := Counter(row["status"] for row in verdicts if not row["level"]):
        tally = ", ".join(f"{count} {status}" for status, count in failed.items())
        print(f"{name}: verdicts counted as missing: {tally}.", file=sys.stderr)


def _case(response: Response, spec: JudgeSpec) -> Case:
    parts = [response.reasoning] * spec.sees_reasoning + [response.answer]
    return Case(response.prompt, "\n\n".join(filter(None, parts)))
