"""`depthprobe run`: the pipeline's stages on some models and question sets, with no checkout."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.lab.question_sets import OwnSet, open_sets
from depthprobe.lab.run_outputs import Outputs
from depthprobe.machine import Machine
from depthprobe.params import SELECTORS, Params, read_yaml
from depthprobe.pipeline.identity import installed_version
from depthprobe.pipeline.privacy import hide_from_git
from depthprobe.questions.files import Rows
from depthprobe.questions.question import write_questions
from depthprobe.questions.sources import question_set
from depthprobe.settings import DEFAULT_MODEL, ModelSpec, ReadOptions, RunSettings
from depthprobe.store import layout, records, storage
from depthprobe.store.hashing import path_digest, value_digest
from depthprobe.store.layout import CONTROL_TABLES, ONE_MECHANISM_TABLES
from depthprobe.store.paths import Pair, QuestionSet

DEFAULT_SAMPLES = 200
_DEFAULT_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
# So that a whole params.yaml can be given.
_PIPELINE_SECTIONS = (Params.model_fields.keys() | SELECTORS) - RunSettings.model_fields.keys()
PathLike = str | os.PathLike[str]


def run(
    out: PathLike,
    *,
    model: PathLike | Sequence[PathLike] = DEFAULT_MODEL,
    revision: str | Sequence[str | None] | None = None,
    questions: Rows = None,
    samples: int = DEFAULT_SAMPLES,
    params: Mapping[str, Any] | PathLike | None = None,
    controls: bool = False,
    score_column: str | Sequence[str] | None = None,
    **options: Any,
) -> Outputs:
    """Runs the pathway experiment on `samples` balanced samples, and writes its files to `out`.

    `model` is a Hub id or a folder, or a list of them with a `revision` each. `questions` is a
    file, a DataFrame or a `datasets.Dataset`, or a list or a dictionary of them; by default it is
    the built-in city-to-country set. The `options` say how to read it, as `question_column` does.
    `params` overrides sections of params.yaml, such as `{"probes": {"c": 0.1}}`, or names a YAML
    file that does. `controls` adds the controls, the claims and the detection table, and
    `score_column` a detector of your own.
    A second call repeats only what was not finished, or what its arguments change.

    Raises `DepthprobeError` for anything that the caller can fix.
    """
    settings, models = _settings(samples, _sections(params)), _models(model, revision)
    columns = [score_column] if isinstance(score_column, str) else score_column or []
    sets = open_sets(questions, columns, dict(ReadOptions.given(options)))
    # Imported late, so that a bad file or parameter is reported at once.
    from depthprobe.lab.folder import FINDINGS, QUOTE_THE_QUESTIONS, RunFolder, files_of
    from depthprobe.lab.outputs import probe_files, write_outputs

    folder, tables = RunFolder(Path(out).expanduser()), _tables(sets, controls)
    pairs = {Pair(folder.draft, key, each.key): each for key in models for each in sets}
    written = [*files_of(tables, probe_files(pairs).values()), FINDINGS]
    _check_sets_are_kept(sets, [folder.path / name for name in written], folder.work)
    folder.check_can_write(written)
    with storage.sole_writer(folder.work / "lock", folder.path):
        hide_from_git(folder.path, QUOTE_THE_QUESTIONS)
        storage.remove(storage.drafts_in(folder.path) + storage.drafts_in(folder.work, nested=True))
        folder.start_draft()
        for each in sets:
            asked, _ = question_set(each.read.questions, each.label)
            write_questions(QuestionSet(folder.draft, each.key)[layout.QUESTIONS], asked)
        machine = Machine.from_environment().model_copy(update={"resume": folder.work / "resume"})
        weights = _compute(list(pairs), models, settings, machine, controls)
        outputs = write_outputs(folder, pairs, weights, settings, tables, machine)
        folder.publish()
    return outputs


def _sections(params: Mapping[str, Any] | PathLike | None) -> Mapping[str, Any]:
    sections, name = params, "params"
    if isinstance(params, str | os.PathLike):
        file = Path(params).expanduser()
        if not file.is_file():
            raise DepthprobeError(f"there is no file of parameters at {file}.")
        sections, name = read_yaml(file), str(file)
    if not isinstance(sections, Mapping | None):
        raise DepthprobeError(f"{name}: expected sections such as `probes: {{c: 0.1}}`.")
    return sections or {}


def _settings(samples: int, params: Mapping[str, Any]) -> RunSettings:
    sections = {key: value for key, value in params.items() if key not in _PIPELINE_SECTIONS}
    if options := {"model", "samples"} & sections.keys():
        raise DepthprobeError(f"'{min(options)}' is an option of the run, not a parameter.")
    if unused := [f"`{key}`" for key in params if key in _PIPELINE_SECTIONS]:
        print(
            f"These sections of the parameters are for the pipeline, and a run ignores them: "
            f"{', '.join(unused)}. To apply a profile's overrides, move them to the top level.",
            file=sys.stderr,
        )
    return RunSettings.given({**sections, "samples": samples})


def _tables(sets: list[OwnSet], controls: bool) -> list[str]:
    tables = ["pathways", "calibration", *ONE_MECHANISM_TABLES]
    if controls:
        tables += CONTROL_TABLES
    elif sets[0].read.scores:
        tables.append("detection")
    if len(sets) > 1:
        tables.append("transfer")
    return tables


def _check_sets_are_kept(sets: list[OwnSet], written: list[Path], work: Path) -> None:
    for file in (each.file for each in sets if each.file):
        place = file.resolve()
        if place in map(Path.resolve, written) or place.is_relative_to(work.resolve()):
            raise DepthprobeError(
                f"{file} would be overwritten by the results. Choose another folder."
            )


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
    pairs: list[Pair],
    models: dict[str, ModelSpec],
    settings: RunSettings,
    machine: Machine,
    controls: bool,
) -> dict[str, storage.Row]:
    """Returns what each model's weights were."""
    from depthprobe.models.checkpoint import Checkpoint
    from depthprobe.pipeline.jobs import pair_jobs
    from depthprobe.pipeline.plan import identity_of, running_code

    checkpoints = {key: Checkpoint(spec) for key, spec in models.items()}
    done = pairs[0].folders.artifacts / "done"
    weights: dict[str, storage.Row] = {}
    for key, checkpoint in checkpoints.items():  # all, before hours are spent on the first
        spec = checkpoint.spec
        print(f"{spec.name}: {checkpoint.weights_used}.", file=sys.stderr)
        weights[key] = {
            "revision": checkpoint.revision,
            "source": None if spec.is_folder else spec.source,
            "weights": checkpoint.weights_used,
            "model_digest": checkpoint.model_digest(),
        }
        code = running_code().identity("depthprobe.checks.parity.check_parity", installed_version)
        given = [weights[key]["model_digest"], settings.precision, code]
        _unless_done(done / f"parity@{key}", given, [], partial(_check, spec, settings, machine))
    for pair in pairs:
        spec, files = models[pair.model], [pair[layout.QUESTIONS]]
        for job in pair_jobs(pair, spec, settings.samples, settings, controls=controls):
            code, files = (
                identity_of(job.kind, installed_version),
                files + job.in_git + job.in_cache,
            )
            assert job.stage  # a run switches no stage off
            given = [job.stage.model_dump_json(), code, weights[pair.model]["model_digest"]]
            work = partial(job.run, machine.model_copy(update={"code": code}))
            _unless_done(done / f"{job.kind}@{pair.model}@{pair.dataset}", given, files, work)
        _read_every_answer(pair, spec, weights[pair.model]["model_digest"], settings, machine)
        folder = str(Path(spec.source).expanduser().resolve()) if spec.is_folder else None
        storage.write_lines(pair[layout.MODEL_FOLDER], [{"folder": folder}])
    return weights


def _read_every_answer(
    pair: Pair, spec: ModelSpec, model_digest: str, settings: RunSettings, machine: Machine
) -> None:
    from depthprobe.lab.every_answer import read_every_answer
    from depthprobe.lab.probe import stored_layer
    from depthprobe.pipeline.plan import running_code

    layer = stored_layer(records.read(pair[layout.PROBABILITIES])["best_layer"])
    code = running_code().identity(
        "depthprobe.lab.every_answer.read_every_answer", installed_version
    )
    given = [
        layer,
        code,
        model_digest,
        settings.model_dump(include={"answers", "activations", "precision"}),
    ]
    reads = [layout.QUESTIONS, layout.SAMPLES, layout.REPLIES]
    files = [pair[file] for file in (*reads, layout.EVERY_ANSWER, layout.EVERY_ACTIVATION)]
    resuming = machine.model_copy(update={"code": code})
    work = partial(read_every_answer, pair, spec, layer, settings, resuming)
    stamp = pair.folders.artifacts / "done" / f"every_answer@{pair.model}@{pair.dataset}"
    _unless_done(stamp, given, files, work)


def _check(spec: ModelSpec, settings: RunSettings, machine: Machine) -> None:
    from depthprobe.checks.parity import check_parity

    gap = check_parity(spec, settings.precision, machine)
    print(f"{spec.name}: within {gap:.1e} of plain transformers.", file=sys.stderr)


def _unless_done(
    stamp: Path, given: Sequence[object], files: list[Path], work: Callable[[], object]
) -> None:
    """Skips work if all that it reads is as it was, and its outputs are whole."""

    def state() -> bytes:
        return value_digest([given, *map(path_digest, files)]).encode()

    if not stamp.exists() or stamp.read_bytes() != state():
        work()
        storage.write_bytes(stamp, state())
