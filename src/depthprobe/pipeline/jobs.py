"""A job is one copy of a stage, such as `probes` for one pair. This lists a profile's jobs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from depthprobe.machine import Machine
from depthprobe.params import Profile, ProfileParams
from depthprobe.pathways.variants import Variant
from depthprobe.pipeline.stages import pathways, safety
from depthprobe.pipeline.stages.base import Stage, without_family
from depthprobe.pipeline.stages.figures import Figures, Paper, PublishedFigures
from depthprobe.pipeline.stages.tables import PlannedPair, PlannedPoint, Tables
from depthprobe.settings import ChartSettings, ModelSpec, PathwaySettings
from depthprobe.store import layout, storage
from depthprobe.store.paths import (
    KNOWN_PROFILE,
    Checkout,
    Folders,
    Key,
    Pair,
    PairVariant,
    PromptSets,
    QuestionSet,
    SweepPoint,
    WholeProfile,
)

RECORD_STAGES = {**pathways.STAGES, **safety.STAGES}
ANALYSIS_STAGES: tuple[type[Stage[Any]], ...] = (Tables, Figures, PublishedFigures, Paper)
KINDS = {stage.kind: stage for stage in (*RECORD_STAGES, *ANALYSIS_STAGES)}
# For each field of a key, the list of a profile in params.yaml that holds its values.
MATRICES: dict[type[Key], dict[str, str]] = {
    QuestionSet: {"dataset": "datasets"},
    Pair: {"model": "models", "dataset": "datasets"},
    PairVariant: {"model": "models", "dataset": "datasets", "variant": "variants"},
    PromptSets: {},
    SweepPoint: {"model": "safety.models", "steps": "safety.steps"},
}
IN_PAPER = ("paper", "study", "scale", KNOWN_PROFILE)
_Stage = TypeVar("_Stage", bound=Stage[Any])
_Key = TypeVar("_Key", bound=Key)


@dataclass(frozen=True, eq=False)
class Job:
    """`stage` is None where the profile switches it off, since a matrix can leave nothing out."""

    declaration: type[Stage[Any]]
    key: Key
    stage: Stage[Any] | None

    @classmethod
    def of(cls, stage: Stage[Any], key: Key) -> "Job":
        return cls(type(stage), key, stage)

    @property
    def kind(self) -> str:
        return self.declaration.kind

    @property
    def name(self) -> str:
        """What DVC calls it."""
        parts = "-".join(map(str, self.key.parts.values()))
        return f"{self.kind}@{parts}" if parts else self.kind

    @property
    def writes_records(self) -> bool:
        return self.declaration in RECORD_STAGES

    @property
    def inputs(self) -> list[Path]:
        return self.stage.inputs(self.key) if self.stage else []

    @property
    def in_git(self) -> list[Path]:
        return [self.key[file] for file in self.declaration.writes_to_git]

    @property
    def in_cache(self) -> list[Path]:
        return [self.key[file] for file in self.declaration.writes_to_cache]

    def moved_to(self, folders: Folders) -> "Job":
        return replace(self, key=replace(self.key, folders=folders))

    def run(self, machine: Machine) -> None:
        if self.stage:
            self.stage.run(self.stage.restricted(self.key), machine)
        else:
            for path in self.in_git + self.in_cache:
                storage.write_bytes(path, storage.SWITCHED_OFF)


def running(jobs: Sequence[Job], stage: type[_Stage], key: type[_Key]) -> dict[_Key, _Stage]:
    """Returns the copies of one stage that are switched on, by their keys."""
    return {
        job.key: job.stage
        for job in jobs
        if isinstance(job.stage, stage) and isinstance(job.key, key)
    }


def stages_of(profile: str) -> list[type[Stage[Any]]]:
    """The stages that take this profile from questions to records."""
    return [stage for stage in RECORD_STAGES if stage.only_in in (None, profile)]


def record_jobs(params: ProfileParams, root: Path = Path()) -> list[Job]:
    """One pair is finished before the next starts, so that each can be committed as it ends."""
    profile, folders = params.profile, Folders.of(params.profile.name, root)
    by_owner: dict[Key, list[Job]] = {}
    for stage in stages_of(profile.name):
        configure = RECORD_STAGES[stage]
        for key in _keys(stage.key, profile, folders):
            owner = key.pair if isinstance(key, Pair) else key
            by_owner.setdefault(owner, []).append(Job(stage, key, configure(params, key)))
    return [job for jobs in by_owner.values() for job in jobs]


def _keys(key: type[Key], profile: Profile, folders: Folders) -> Iterator[Key]:
    axes = {field: attrgetter(source)(profile) for field, source in MATRICES[key].items()}
    if "steps" in axes:
        axes["steps"] = sorted(axes["steps"])
    for values in product(*axes.values()):
        yield key(folders, *values)


def pair_jobs(
    pair: Pair, model: ModelSpec, samples: int, settings: PathwaySettings, *, controls: bool
) -> list[Job]:
    """Takes one pair from its questions to its records, where there is no profile."""
    model, precision = without_family(model), settings.precision
    challenges = settings.challenges if controls else pathways.NO_CHALLENGES
    conditions = pathways.conditions_of(settings, challenges)
    replication = pathways.replication_of(settings) if controls else None
    stages: list[Stage[Pair]] = [
        pathways.Answers(
            model=model, precision=precision, answers=settings.answers, samples=samples
        ),
        pathways.Activations(model=model, precision=precision, conditions=conditions),
        pathways.Probes(probes=settings.probes, seed=settings.seed, replication=replication),
    ]
    return [Job.of(stage, pair) for stage in stages]


def tables_of(params: ProfileParams, method: Mapping[str, Any], jobs: list[Job]) -> Tables:
    """`method` and `jobs` are those that made the records. Names come from `params`."""
    prompts = next(iter(running(jobs, safety.Prompts, PromptSets).values()), None)
    paired = [_label(params.prompt_sets, name) for name in prompts.pairs] if prompts else []
    return Tables(
        pairs=[
            _planned_pair(params, method, jobs, pair)
            for pair in running(jobs, pathways.Probes, Pair)
        ],
        points=[
            PlannedPoint(model=point.model, steps=point.steps, family=_family(params, point.model))
            for point in running(jobs, safety.Verdicts, SweepPoint)
        ],
        prompts_label=_label(params.prompt_sets, prompts.prompts) if prompts else "",
        paired_prompts_label=" against ".join(paired),
        method=dict(method),
        controls=params.controls,
        claims=params.claims,
    )


def _planned_pair(
    params: ProfileParams, method: Mapping[str, Any], jobs: list[Job], pair: Pair
) -> PlannedPair:
    own = [job for job in jobs if job.stage and isinstance(job.key, Pair) and job.key.pair == pair]
    written = {file for job in own for file in job.declaration.writes_to_git}
    variants = running(own, pathways.Variants, PairVariant)
    with_c_1 = [key.variant for key, stage in variants.items() if _fixes_c(stage.variant, method)]
    draws = running(own, pathways.Draws, Pair).get(pair)
    return PlannedPair(
        model=pair.model,
        dataset=pair.dataset,
        family=_family(params, pair.model),
        label=_label(params.datasets, pair.dataset),
        gathered=[table.table_name for table in layout.GATHERED if table in written],
        variants={key.variant: stage.variant.probes.threshold for key, stage in variants.items()},
        variant_with_c_1=with_c_1[-1] if with_c_1 else None,
        world=draws.world if draws else None,
    )


def _family(params: ProfileParams, model: str) -> str:
    """An outdated profile's model may have left params.yaml."""
    return params.models[model].family if model in params.models else "model"


def _label(specs: Mapping[str, Any], key: str) -> str:
    return (key in specs and specs[key].label) or key


def _fixes_c(variant: Variant, method: Mapping[str, Any]) -> bool:
    """Whether the variant sets C to 1, and changes nothing else."""
    return variant.source == "default" and dict(variant.probes) == method["probes"] | {"c": 1.0}


def analysis_jobs(
    tables: Mapping[str, Tables],
    styles: Mapping[str, ChartSettings],
    style: ChartSettings,
    root: Path = Path(),
) -> list[Job]:
    """Each profile's tables and figures, in its own style, and then what shows them all."""
    jobs = []
    for name, stage in tables.items():
        profile = WholeProfile(Folders.of(name, root), name)
        jobs += [Job.of(stage, profile), Job.of(Figures(charts=styles[name]), profile)]
    published = PublishedFigures(profiles=list(tables), charts=style)
    paper = Paper(styles={name: styles[name] for name in tables if name in IN_PAPER}, charts=style)
    return [*jobs, Job.of(published, Checkout.at(root)), Job.of(paper, Checkout.at(root))]
