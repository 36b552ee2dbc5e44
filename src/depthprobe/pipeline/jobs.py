"""A job is one stage of a dvc.yaml. Here params.yaml becomes each job's own parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depthprobe.machine import Machine
from depthprobe.params import ProfileParams
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.variants import ActivationSet, Variant, others_in_pass
from depthprobe.pipeline import analysis, stages
from depthprobe.settings import (
    ChallengeSettings,
    ChartSettings,
    ModelSpec,
    PathwaySettings,
    Replication,
)
from depthprobe.store import paths, storage
from depthprobe.store.paths import (
    KNOWN_PROFILE,
    Folders,
    Pair,
    PairVariant,
    QuestionSet,
    SweepPoint,
)

KINDS: dict[str, Any] = {
    "questions": stages.Questions,
    "answers": stages.Answers,
    "activations": stages.Activations,
    "probes": stages.Probes,
    "saliency": stages.Saliency,
    "variants": stages.Variants,
    "draws": stages.Draws,
    "prompts": stages.Prompts,
    "responses": stages.Responses,
    "verdicts": stages.Verdicts,
    "tables": analysis.Tables,
    "figures": analysis.Figures,
    "published_figures": analysis.PublishedFigures,
    "paper": analysis.Paper,
}
# Those of a pair or a sweep's point, beside its close calls.
RECORDS = {
    "answers": ("answers.parquet",),
    "activations": ("samples.parquet", "digests.csv", "challenges.parquet", "variant_digests.csv"),
    "probes": ("probabilities.parquet", "scores.parquet"),
    "saliency": ("saliency.csv",),
    "draws": ("draws.csv",),
    "responses": ("responses.csv", "model.json"),
    "verdicts": ("verdicts.csv", "representations.csv"),
}
IN_PAPER = ("paper", "study", KNOWN_PROFILE)
NO_CHALLENGES = ChallengeSettings(**dict.fromkeys(ChallengeSettings.model_fields, False))


@dataclass(frozen=True, eq=False)
class Job:
    """`stage` is None where the profile switches it off, since a matrix can leave nothing out."""

    kind: str
    axes: tuple[Any, ...]
    stage: Any
    folders: Folders | None = None  # None after the records, where a stage has the whole checkout
    root: Path = Path()

    @property
    def name(self) -> str:
        return f"{self.kind}@{'-'.join(map(str, self.axes))}" if self.axes else self.kind

    @property
    def files(self) -> Any:
        if not self.folders:
            return self.root
        match self.kind:
            case "questions":
                return QuestionSet(self.folders, *self.axes)
            case "prompts":
                return self.folders
            case "responses" | "verdicts":
                return SweepPoint(self.folders, *self.axes)
            case "variants":
                return PairVariant(Pair(self.folders, *self.axes[:2]), self.axes[2])
        return Pair(self.folders, *self.axes)

    @property
    def in_git(self) -> list[Path]:
        return _in_git(self.kind, self.files, self.axes)

    @property
    def bulk(self) -> list[Path]:
        return _bulk(self.kind, self.files)

    def run(self, machine: Machine) -> None:
        if self.stage:
            self.stage.run(self.files, machine)
        else:
            for path in self.in_git + self.bulk:
                storage.write_bytes(path, storage.SWITCHED_OFF)


def record_jobs(params: ProfileParams, root: Path = Path()) -> list[Job]:
    """A profile from questions to records, pair by pair."""
    profile, folders = params.profile, Folders.of(params.profile.name, root)
    jobs = []
    for key in profile.datasets:
        spec = params.datasets[key].model_copy(update={"label": None})
        stage = stages.Questions(dataset=spec, subset=profile.subsets.get(key))
        jobs.append(Job("questions", (key,), stage if profile.models else None, folders))
    for model in profile.models:
        for dataset in profile.datasets:
            jobs += _profile_pair(params, Pair(folders, model, dataset))
    return jobs + list(_sweep(params, folders))


def pair_jobs(
    pair: Pair,
    model: ModelSpec,
    samples: int,
    settings: PathwaySettings,
    challenges: ChallengeSettings,
    replication: Replication | None,
    variants: Sequence[Variant] = (),
) -> list[Job]:
    """From a pair's questions to its records."""
    model, precision = _unnamed(model), settings.precision
    probed = ActivationSet(settings=settings.activations, seed=settings.seed)
    own_passes = {each.activations for each in variants if each.source == "own_pass"}
    conditions = Conditions(
        probed=probed,
        challenges=challenges,
        prompting=settings.answers,
        same_pass=others_in_pass(probed) if any(v.source == "same_pass" for v in variants) else [],
        own_passes=sorted(own_passes, key=lambda each: each.prefix),
    )
    found = {
        "answers": stages.Answers(
            model=model, precision=precision, answers=settings.answers, samples=samples
        ),
        "activations": stages.Activations(model=model, precision=precision, conditions=conditions),
        "probes": stages.Probes(
            probes=settings.probes, seed=settings.seed, replication=replication
        ),
    }
    return [Job(kind, (pair.model, pair.dataset), found[kind], pair.folders) for kind in found]


def replication_of(settings: PathwaySettings) -> Replication:
    wanted = settings.controls
    return Replication(
        placebos=wanted.placebos if wanted.shuffled_labels else 0,
        mixture=wanted.detection or wanted.self_awareness,
    )


def tables_of(params: ProfileParams, method: Mapping[str, Any], jobs: list[Job]) -> analysis.Tables:
    """`method` and `jobs` are those that made the records. Names come from `params`."""

    def family(key: str) -> str:
        return params.models[key].family if key in params.models else "model"

    def label(specs: Mapping[str, Any], key: str) -> str:
        return (key in specs and specs[key].label) or key

    running = [(job.kind, *job.axes) for job in jobs if job.stage]
    worlds = {job.axes: job.stage.world for job in jobs if job.kind == "draws" and job.stage}
    with_c_1 = {
        job.axes[:2]: job.axes[2]
        for job in jobs
        if job.kind == "variants" and job.stage and _only_fixes_c(job.stage.variant, method)
    }
    pairs = [
        analysis.PlannedPair(
            model=model,
            dataset=dataset,
            family=family(model),
            label=label(params.datasets, dataset),
            has_saliency=("saliency", model, dataset) in running,
            variants=[each[3] for each in running if each[:3] == ("variants", model, dataset)],
            variant_with_c_1=with_c_1.get((model, dataset)),
            world=worlds.get((model, dataset)),
        )
        for model, dataset in (job.axes for job in jobs if job.kind == "probes")
    ]
    points = [list(job.axes) for job in jobs if job.kind == "verdicts"]
    [prompts] = [job.stage for job in jobs if job.kind == "prompts"]
    keys = [prompts.prompts, *prompts.pairs] if prompts else [""]
    labels = [label(params.prompt_sets, key) for key in keys]
    sweep = analysis.PlannedSweep(
        families={model: family(model) for model, _ in points},
        points=points,
        label=labels[0],
        pairs_label=" against ".join(labels[1:]),
    )
    return analysis.Tables(
        profile=params.profile.name,
        pairs=pairs,
        sweep=sweep,
        method=dict(method),
        controls=params.controls,
        claims=params.claims,
    )


def _only_fixes_c(variant: Variant, method: Mapping[str, Any]) -> bool:
    return variant.source == "default" and dict(variant.probes) == method["probes"] | {"c": 1.0}


def analysis_jobs(
    tables: list[analysis.Tables],
    styles: Mapping[str, ChartSettings],
    style: ChartSettings,
    root: Path = Path(),
) -> list[Job]:
    """Each profile's tables and figures, in its own style, and then what shows them all."""
    jobs, profiles = [], [each.profile for each in tables]
    for name, stage in zip(profiles, tables, strict=True):
        figures = analysis.Figures(profile=name, charts=styles[name])
        jobs += [
            Job("tables", (name,), stage, root=root),
            Job("figures", (name,), figures, root=root),
        ]
    published = analysis.PublishedFigures(profiles=profiles, charts=style)
    jobs.append(Job("published_figures", (), published, root=root))
    shown = {name: styles[name] for name in profiles if name in IN_PAPER}
    paper = analysis.Paper(styles=shown, charts=style)
    return [*jobs, Job("paper", (), paper, root=root)]


def _profile_pair(params: ProfileParams, pair: Pair) -> Iterator[Job]:
    profile, model, axes = params.profile, params.models[pair.model], (pair.model, pair.dataset)
    variants, replication = params.variants_of(*axes), replication_of(params)
    challenges = NO_CHALLENGES if pair.model in profile.skip_challenges else params.challenges
    size = profile.samples_of(pair.model)
    jobs = pair_jobs(pair, model, size, params, challenges, replication, [*variants.values()])
    yield from jobs
    if profile.name == KNOWN_PROFILE:
        draws = stages.Draws(
            **dict(jobs[1].stage),
            world=str(params.datasets[pair.dataset].world),
            draws=profile.draws or 0,
            samples=size,
            probes=params.probes,
        )
        yield Job("draws", axes, draws if profile.draws else None, pair.folders)
    saliency = None
    if few := params.saliency_samples_of(*axes):
        saliency = stages.Saliency(
            model=_unnamed(model), activations=params.activations, samples=few
        )
    yield Job("saliency", axes, saliency, pair.folders)
    for name in profile.variants:
        stage = (
            stages.Variants(variant=variants[name], replication=replication) if variants else None
        )
        yield Job("variants", (*axes, name), stage, pair.folders)


def _sweep(params: ProfileParams, folders: Folders) -> Iterator[Job]:
    sweep = params.profile.safety
    keys = [sweep.prompts, *(sweep.pairs or ())]
    sets = {key: params.prompt_sets[key].model_copy(update={"label": None}) for key in keys}
    prompts = stages.Prompts(prompts=sweep.prompts, pairs=keys[1:], sets=sets)
    yield Job("prompts", (), prompts if sweep.models and sweep.steps else None, folders)
    verdicts = stages.Verdicts(judge=params.judges[sweep.judge], seed=params.seed)
    for key in sweep.models:
        model, decoding = _unnamed(params.models[key]), params.decoding[key]
        responses = stages.Responses(
            model=model, precision=sweep.precision, decoding=decoding, seed=params.seed
        )
        for steps in sorted(sweep.steps):
            yield Job("responses", (key, steps), responses, folders)
            yield Job("verdicts", (key, steps), verdicts, folders)


def _unnamed(model: ModelSpec) -> ModelSpec:
    """A family only names figures, so no model runs again for another."""
    return model.model_copy(update={"family": "model"})


def _in_git(kind: str, files: Any, axes: tuple[Any, ...]) -> list[Path]:
    match kind:
        case "questions":
            return [files.summary]
        case "prompts":
            return [files.prompts_summary]
        case "answers":  # it rounds nothing, and so has no close calls
            return [files.record(name) for name in RECORDS[kind]]
        case "variants":
            return [files.table, files.close_calls]
        case "tables":
            folders, digests = Folders.of(axes[0], files), paths.digests_of(axes[0])
            tables = map(folders.table, paths.TABLES)
            return [*tables, folders.overview, folders.findings, files / digests, folders.metrics]
        case "figures":
            return [files / paths.FIGURES / axes[0]]
        case "published_figures":
            return [files / paths.FIGURES / paths.PUBLISHED_FIGURES]
        case "paper":
            return [files / paths.PAPER]
    return [*map(files.record, RECORDS[kind]), files.close_calls(kind)]


def _bulk(kind: str, files: Any) -> list[Path]:
    match kind:
        case "questions":
            return [files.questions]
        case "answers":
            return [files.bulk("samples.jsonl"), files.bulk("replies.jsonl")]
        case "activations":
            sources = ("default", "same_pass", "own_pass")
            return [*map(files.activations, sources), files.bulk("challenges")]
        case "probes":
            return [files.bulk("probes.safetensors")]
        case "variants":
            return [files.bulk("probabilities"), files.bulk("scores")]
        case "prompts":
            return [files.prompts, files.paired_prompts]
        case "responses":
            return [files.responses, files.states]
    return []
