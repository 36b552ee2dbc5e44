"""Generates each dvc.yaml from the stages' declarations, and keeps the committed ones current."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from depthprobe.pipeline.jobs import ANALYSIS_STAGES, MATRICES, stages_of
from depthprobe.pipeline.stages.base import Stage
from depthprobe.store import layout, storage
from depthprobe.store.hashing import file_digest
from depthprobe.store.paths import (
    FIGURES,
    LONG_DIGESTS,
    PARAMS,
    PIPELINES,
    ROOT_PROFILE,
    File,
    Folders,
    WholeProfile,
    pipeline_file,
)

ROOT_PLAN, ANALYSED = PIPELINES / "plan.json", PIPELINES / "analysed.yaml"
LONG_DIGESTS_NOTE = LONG_DIGESTS / "README"
_REPLACED = Path("build/replaced")
_COMMAND = "python -m depthprobe.pipeline"
_HEADER = """\
# Generated from src/depthprobe/pipeline/stages/ by `depthprobe update`. Edit those, and not this.
# {subject} docs/pipeline.md explains it.
# Git keeps the outputs that are marked in_git. Without `persist`, DVC would delete one before a
# stage that may not finish.
"""
Entry = dict[str, Any]


def pipeline_text(profile: str) -> str:
    writer = _Writer(profile)
    stages = {"plan": writer.plan_entry()}
    stages |= {stage.kind: writer.record_entry(stage) for stage in stages_of(profile)}
    if profile == ROOT_PROFILE:
        stages |= {stage.kind: writer.analysis_entry(stage) for stage in ANALYSIS_STAGES}
        subject = f"It runs {profile}, and then makes all tables, figures and the paper."
        top = {"vars": [ANALYSED], "params": [PARAMS], "plots": [FIGURES]}
    else:
        subject = f"It takes {profile} from questions to records."
        top = {"vars": [Path("../..") / PARAMS]}
    document: Entry = {name: _inline([f.as_posix() for f in files]) for name, files in top.items()}
    return _HEADER.format(subject=subject) + _as_yaml(document, stages)


def keep_current(profile: str) -> bool:
    """Writes the profile's dvc.yaml if it is absent or out of date. Returns whether it did."""
    file, text = pipeline_file(profile), pipeline_text(profile).encode()
    if file.exists():
        if file.read_bytes() == text:
            return False
        kept = _REPLACED / f"{profile}.{file_digest(file)}.yaml"  # it may hold someone's edits
        storage.copy(file, kept)
        print(f"{file} was generated again. The old one is in {kept}.", file=sys.stderr)
    storage.write_bytes(file, text)
    return True


class _Writer:
    """Builds the entries of one dvc.yaml."""

    def __init__(self, profile: str) -> None:
        self._profile, self._folders = profile, Folders.of(profile)
        self._place = {} if profile == ROOT_PROFILE else {"wdir": "../.."}
        self._in_git = _inline({"cache": False, "persist": True})
        self._in_git.yaml_set_anchor("in_git")

    def plan_entry(self) -> Entry:
        written = [self._folders.plan]
        if self._profile == ROOT_PROFILE:
            written += [ROOT_PLAN, LONG_DIGESTS_NOTE]
        return {
            "desc": "Writes down all that decides each stage's values.",
            **self._place,
            "cmd": f"{_COMMAND} plan {self._profile}",
            "always_changed": True,
            "outs": [{file.as_posix(): self._in_git} for file in written],
        }

    def record_entry(self, stage: type[Stage[Any]]) -> Entry:
        sources = MATRICES[stage.key]
        matrix = {axis: f"${{profiles.{self._profile}.{name}}}" for axis, name in sources.items()}
        items = {axis: f"${{item.{axis}}}" for axis in sources}
        name = stage.kind + ("@${key}" if matrix else "")
        return {
            "desc": _summary(stage),
            **({"matrix": matrix} if matrix else {}),
            **self._place,
            "cmd": f"{_COMMAND} {name} {self._profile}",
            "params": _parameters(self._folders.plan, name),
            **self._files(stage, lambda file: file.path(self._folders, **items)),
        }

    def analysis_entry(self, stage: type[Stage[Any]]) -> Entry:
        is_repeated = stage.key is WholeProfile
        items = {"profile": "${key}", "after": "${item.after}", "digests": "${item.digests}"}
        name = stage.kind + ("@${key}" if is_repeated else "")
        entry = {
            "desc": _summary(stage),
            "cmd": f"{_COMMAND} {name}",
            "params": _parameters(ROOT_PLAN, name),
            **self._files(stage, lambda file: file.path(Folders.of("${key}"), **items)),
        }
        return {"foreach": "${analysed}", "do": entry} if is_repeated else entry

    def _files(self, stage: type[Stage[Any]], path_of: Callable[[File], Path]) -> Entry:
        lists: dict[str, list[object]] = {"deps": [], "outs": [], "metrics": []}
        lists["deps"] += [path_of(file).as_posix() for file in stage.dependencies()]
        for artifact in stage.writes_to_cache:
            path = path_of(artifact).as_posix()
            lists["outs"].append({path: _inline({"push": False})} if artifact.is_private else path)
        for file in stage.writes_to_git:
            section = "metrics" if file == layout.METRICS else "outs"
            lists[section].append({path_of(file).as_posix(): self._in_git})
        return {section: listed for section, listed in lists.items() if listed}


def _summary(stage: type[Stage[Any]]) -> str:
    return (stage.__doc__ or "").partition("\n")[0]


def _parameters(plan: Path, stage: str) -> Any:
    """A stage's only parameter is its entry in the plan."""
    return [{plan.as_posix(): _inline([f"stages.{stage}"])}]


def _inline(value: dict[str, Any] | list[Any]) -> Any:
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node


def _as_yaml(document: Entry, stages: dict[str, Entry]) -> str:
    spaced = CommentedMap(stages)
    for name in list(stages)[1:]:
        spaced.yaml_set_comment_before_after_key(name, before="\n")
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = 1000  # so that no path is folded
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({**document, "stages": spaced}, text)
    return text.getvalue()
