"""`depthprobe run`: the pipeline's stages on some models and a question file, with no checkout."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.params import SELECTORS, Params
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.privacy import hide_from_git
from depthprobe.questions.columns import open_question_file
from depthprobe.questions.question import write_questions
from depthprobe.questions.sources import FACTS, question_set
from depthprobe.settings import (
    ChartSettings,
    ModelSpec,
    PathwaySettings,
    SampleCount,
    describe,
)
from depthprobe.store import storage
from depthprobe.store.hashing import path_digest, value_digest
from depthprobe.store.paths import Folders, Outputs, Pair

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_SAMPLES = 200
_DEFAULT_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
_TABLES = ("pathways", "answers", "controls", "detection", "claims")
_QUOTE_THE_QUESTIONS = ["/answers.csv", "/report.html", "/work/"]
PathLike = str | os.PathLike[str]


class _Settings(PathwaySettings):
    samples: SampleCount
    charts: ChartSettings = ChartSettings()


# So that a whole params.yaml can be given.
_PIPELINE_SECTIONS = (Params.model_fields.keys() | SELECTORS) - _Settings.model_fields.keys()


def run(
    out: PathLike,
    *,
    model: PathLike | Sequence[PathLike] = DEFAULT_MODEL,
    revision: str | Sequence[str | None] | None = None,
    questions: PathLike | None = None,
    samples: int = DEFAULT_SAMPLES,
    params: Mapping[str, Any] | None = None,
    controls: bool = False,
    question_column: str | None = None,
    answer_column: str | None = None,
    encoding: str | None = None,
) -> Outputs:
    """Runs the pathway experiment on `samples` balanced samples, and writes its files to `out`.

    `model` is a Hub id or a folder, or a list of them with a `revision` each. `questions` is a
    file, by default the built-in city-to-country set, and the last three options say how to read
    it. `params` overrides sections of params.yaml, such as `{"probes": {"c": 0.1}}`. `controls`
    adds the controls, the claims and the detection table. A second call repeats only what was not
    finished, or what its arguments change.

    Raises `DepthprobeError` for anything that the caller can fix.
    """
    folder, settings = Path(out).expanduser(), _settings(samples, params or {})
    models = _models(model, revision)
    file = Path(questions).expanduser() if questions else FACTS / "city_country.jsonl"
    read = open_question_file(
        file, question_column=question_column, answer_column=answer_column, encoding=encoding
    )
    written = ["overview.json", *(f"{t}.csv" for t in _TABLES)]
    if file.resolve() in [(folder / name).resolve() for name in written]:
        raise DepthprobeError(f"{file} would be overwritten by the results. Choose another folder.")
    reading = read.describe() if questions else []
    for sentence in reading:
        print(sentence, file=sys.stderr)

    work, dataset = folder / "work", "questions" if questions else "city_country"
    with storage.sole_writer(work / "lock", folder):
        hide_from_git(folder, _QUOTE_THE_QUESTIONS)
        pairs = {Pair(Folders(work, work), key, dataset): spec for key, spec in models.items()}
        label = file.stem.encode(errors="replace").decode() if questions else "city to country"
        asked, _ = question_set(read.questions, label)
        write_questions(next(iter(pairs)).question_set.questions, asked)
        machine = Machine.from_environment().model_copy(update={"resume": work / "resume"})
        weights = _compute(pairs, settings, machine, controls)

        from depthprobe.pathways.records import read_pair
        from depthprobe.reports.run import present
        from depthprobe.reports.tables import FinishedPair

        finished = {
            p: FinishedPair(p.model, "pathways", dataset, label, read_pair(p)) for p in pairs
        }
        shown = {"reading": reading, "controls": controls, "samples": samples}
        return present(finished, weights, settings, settings.charts, folder, shown)


def _settings(samples: int, params: Mapping[str, Any]) -> _Settings:
    sections = {key: value for key, value in params.items() if key not in _PIPELINE_SECTIONS}
    if options := {"model", "samples"} & sections.keys():
        raise DepthprobeError(f"'{min(options)}' is an option of the run, not a parameter.")
    try:
        return _Settings.model_validate({**sections, "samples": samples})
    except ValidationError as error:
        raise DepthprobeError("\n".join(describe(error))) from None


def _models(
    model: PathLike | Sequence[PathLike], revision: str | Sequence[str | None] | None
) -> dict[str, ModelSpec]:
    """By the key that names each one's folders."""
    listed = [model] if isinstance(model, str | os.PathLike) else model
    sources = [os.fspath(each) for each in listed]
    if not (sources and all(sources)):
        raise DepthprobeError("--model needs a Hub id or a folder.")
    revisions = ([revision] if isinstance(revision, str) else revision) or [None] * len(sources)
    if len(revisions) != len(sources):
        raise DepthprobeError(
            f"there are {len(sources)} models and {len(revisions)} revisions. Give one --revision "
            'for each --model, in their order, with "" for a model that needs none.'
        )
    pinned = {DEFAULT_MODEL: _DEFAULT_REVISION}
    specs = [
        ModelSpec(source=source, revision=own or pinned.get(source))
        for source, own in zip(sources, revisions, strict=True)
    ]
    names = Counter(spec.name for spec in specs)
    specs = [spec.model_copy(update={"long_name": names[spec.name] > 1}) for spec in specs]
    [(name, count)] = Counter(spec.name for spec in specs).most_common(1)
    if count > 1:
        raise DepthprobeError(f"two models would be named {name}. Leave one out, or rename it.")
    return {f"model-{at}" if at > 1 else "model": spec for at, spec in enumerate(specs, 1)}


def _compute(
    pairs: dict[Pair, ModelSpec], settings: _Settings, machine: Machine, controls: bool
) -> dict[Pair, storage.Row]:
    """Returns what each pair's weights were."""
    # Imported late, so that a bad file or parameter is reported at once.
    from depthprobe.models.checkpoint import Checkpoint
    from depthprobe.pipeline.jobs import NO_CHALLENGES, pair_jobs, replication_of
    from depthprobe.pipeline.plan import identity_of, running_code

    checkpoints = {pair: Checkpoint(spec) for pair, spec in pairs.items()}
    for pair, checkpoint in checkpoints.items():  # all, before hours are spent on the first
        print(f"{checkpoint.spec.name}: {checkpoint.weights_used}.", file=sys.stderr)
        code = running_code().identity("depthprobe.checks.parity.check_parity", installed_version)
        given = [checkpoint.identity, settings.precision, code]
        _unless_done(pair, "parity", given, [], partial(_check, checkpoint.spec, settings, machine))
    challenges = settings.challenges if controls else NO_CHALLENGES
    replication = replication_of(settings) if controls else None
    for pair, checkpoint in checkpoints.items():
        files = [pair.question_set.questions]
        for job in pair_jobs(
            pair, checkpoint.spec, settings.samples, settings, challenges, replication
        ):
            code, files = identity_of(job.kind, installed_version), files + job.in_git + job.bulk
            given = [job.stage.model_dump_json(), code, checkpoint.identity]
            work = partial(job.run, machine.model_copy(update={"code": code}))
            _unless_done(pair, job.kind, given, files, work)
    return {p: {"revision": c.revision, "weights": c.weights_used} for p, c in checkpoints.items()}


def _check(spec: ModelSpec, settings: _Settings, machine: Machine) -> None:
    from depthprobe.checks.parity import check_parity

    gap = check_parity(spec, settings.precision, machine)
    print(f"{spec.name}: within {gap:.1e} of plain transformers.", file=sys.stderr)


def _unless_done(
    pair: Pair, name: str, given: list[str], files: list[Path], work: Callable[[], object]
) -> None:
    """Skips work if all that it reads is as it was, and its outputs are whole."""

    def state() -> bytes:
        return value_digest([given, *map(path_digest, files)]).encode()

    stamp = pair.folders.bulk / "done" / f"{name}@{pair.model}"
    if not stamp.exists() or stamp.read_bytes() != state():
        work()
        storage.write_bytes(stamp, state())
