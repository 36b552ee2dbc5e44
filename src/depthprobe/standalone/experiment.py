"""Calls the pipeline's own steps on one model and one question file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from depthprobe import storage
from depthprobe.charts.settings import ChartSettings
from depthprobe.errors import DepthprobeError
from depthprobe.layout import Folders, Piece
from depthprobe.locks import sole_writer
from depthprobe.machine import Machine
from depthprobe.models.settings import ModelSpec
from depthprobe.params import Params
from depthprobe.pathways.settings import PathwaySettings, SampleCount
from depthprobe.questions.columns import read_question_file
from depthprobe.questions.sources import FACTS, store_set
from depthprobe.settings import describe
from depthprobe.standalone.steps import Steps

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_SAMPLES = 200
_DEFAULT_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
PathLike = str | os.PathLike[str]


class _Settings(PathwaySettings):
    model: ModelSpec
    samples: SampleCount
    charts: ChartSettings = ChartSettings()


# So that a whole params.yaml can be given.
_PIPELINE_SECTIONS = Params.model_fields.keys() - _Settings.model_fields.keys()


@dataclass(frozen=True)
class Outputs:
    """The files that `run` wrote."""

    pathways: Path
    answers: Path
    report: Path
    charts: tuple[Path, ...]


def run(
    out: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    revision: str | None = None,
    questions: PathLike | None = None,
    samples: int = DEFAULT_SAMPLES,
    params: Mapping[str, Any] | None = None,
) -> Outputs:
    """Runs the pathway experiment on `samples` balanced samples, and writes its files to `out`.

    `model` is a Hub id or a folder. `questions` is a file, by default the built-in city-to-country
    set. `params` overrides sections of params.yaml, such as `{"probes": {"c": 0.1}}`. A second call
    repeats only what was not finished, or what its arguments change.

    Raises `DepthprobeError` for anything that the caller can mend.
    """
    folder = Path(out).expanduser()
    settings = _settings(os.fspath(model), revision, samples, params or {})
    file = Path(questions).expanduser() if questions else FACTS / "city_country.jsonl"
    rows = read_question_file(file)
    written = [folder / name for name in ("pathways.csv", "answers.csv", "overview.json")]
    if file.resolve() in [path.resolve() for path in written]:
        raise DepthprobeError(f"{file} would be overwritten by the results. Choose another folder.")

    work = folder / "work"
    with sole_writer(work / "lock", folder):
        dataset = "questions" if questions else "city_country"
        piece = Piece(Folders(work, work), "model", dataset)
        label = file.stem.encode(errors="replace").decode() if questions else "city to country"
        store_set(rows, label, piece.questions, piece.summary)
        _compute(
            piece,
            settings,
            Machine.from_environment().model_copy(update={"resume": work / "resume"}),
        )
        return _present(piece, settings, Folders(work, folder))


def _settings(
    model: str, revision: str | None, samples: int, params: Mapping[str, Any]
) -> _Settings:
    revision = revision or (_DEFAULT_REVISION if model == DEFAULT_MODEL else None)
    spec = {"source": model, "revision": revision, "family": "pathways"}
    sections = {key: value for key, value in params.items() if key not in _PIPELINE_SECTIONS}
    for argument in {"model", "samples"} & sections.keys():
        raise DepthprobeError(f"'{argument}' is an option of the run, not a parameter.")
    try:
        return _Settings.model_validate({**sections, "model": spec, "samples": samples})
    except ValidationError as error:
        raise DepthprobeError("\n".join(describe(error))) from None


def _compute(piece: Piece, settings: _Settings, machine: Machine) -> None:
    # Imported late, so that a bad file or parameter is reported at once.
    from depthprobe.models.runner import Runner
    from depthprobe.pathways.activations import write_activations
    from depthprobe.pathways.answers import write_answers
    from depthprobe.pathways.probing import write_probes
    from depthprobe.pathways.tables import write_table

    steps, seed = Steps(piece.folders.bulk / "done"), settings.seed
    with Runner(settings.model, settings.precision, machine, job="run") as runner:
        model = (runner.checkpoint.identity, settings.model, settings.precision)
        steps.run(
            lambda: write_answers(runner, piece, settings.answers, settings.samples),
            inputs=[piece.questions, model, settings.answers, settings.samples],
            outputs=[piece.samples, piece.replies, piece.counts],
        )
        steps.run(
            lambda: write_activations(runner, piece, settings.activations, seed),
            inputs=[piece.samples, model, settings.activations, seed],
            outputs=[piece.activations, piece.digests],
        )
    steps.run(
        lambda: write_probes(piece, settings.probes, seed, machine.threads),
        inputs=[piece.samples, piece.activations, settings.probes, seed],
        outputs=[piece.probes, piece.readings],
    )
    write_table(piece, seed)


def _present(piece: Piece, settings: _Settings, folders: Folders) -> Outputs:
    from depthprobe.charts.drawing import draw_profile
    from depthprobe.pathways import gathering
    from depthprobe.standalone.report import write_report

    table, overview = (
        gathering.join_tables([piece], "pathways", folders),
        gathering.overview([piece], settings),
    )
    storage.write_json(folders.overview, {**overview, "sweep": None})
    charts = draw_profile(folders.results, folders.results, settings.charts, controls=False)
    outputs = Outputs(
        table, folders.table("answers"), folders.results / "report.html", tuple(charts)
    )
    write_report(piece, overview["pieces"][0], charts, outputs.answers, outputs.report)
    return outputs
