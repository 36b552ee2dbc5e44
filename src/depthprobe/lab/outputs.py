"""What `depthprobe run` leaves beside its work: the probes, the tables, the charts and the page."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from depthprobe.charts.figures import draw_profile
from depthprobe.claims.findings import findings
from depthprobe.lab import evaluation, report
from depthprobe.lab.evaluation import ProbedPair
from depthprobe.lab.every_answer import score_every_answer
from depthprobe.lab.folder import FAMILY, FINDINGS, RunFolder
from depthprobe.lab.probe import fit_probe, write_probe
from depthprobe.lab.question_sets import OwnSet
from depthprobe.lab.run_outputs import Outputs
from depthprobe.machine import Machine
from depthprobe.pathways.records import read_pair
from depthprobe.pathways.samples import Sample, read_samples
from depthprobe.reports import tables
from depthprobe.settings import RunSettings
from depthprobe.stats.logistic import workers
from depthprobe.store import layout, shards, storage
from depthprobe.store.paths import Folders, Pair
from depthprobe.store.rounding import recorded_in
from depthprobe.store.storage import Row


def probe_files(pairs: Collection[Pair]) -> dict[Pair, str]:
    if len(pairs) == 1:
        return dict.fromkeys(pairs, "probe.safetensors")
    return {pair: f"probe.{pair.model}.{pair.dataset}.safetensors" for pair in pairs}


def write_outputs(
    folder: RunFolder,
    sets: Mapping[Pair, OwnSet],
    weights: Mapping[str, Row],
    settings: RunSettings,
    wanted: Sequence[str],
    machine: Machine,
) -> Outputs:
    """Writes them to the draft, and returns where they will be. `wanted` names the tables."""
    shown, probes = Folders(folder.shown, folder.shown), probe_files(sets)
    pairs, described = {}, []
    for pair, own in sets.items():
        finished = tables.FinishedPair(pair.model, FAMILY, own.key, own.label, read_pair(pair))
        described.append(tables.describe(finished) | weights[pair.model] | {"probe": probes[pair]})
        samples = read_samples(pair[layout.SAMPLES])
        layers = finished.records.probabilities["best_layer"]
        with (
            recorded_in(pair[layout.pair_close_calls("stored_probe")]) as calls,
            workers(machine.threads),
        ):
            probe = fit_probe(
                samples, _clean(pair, samples), layers, settings, described[-1], calls
            )
            held_out = evaluation.held_out_logits(finished.records)
            probe, answers = score_every_answer(pair, samples, held_out, probe, settings)
        write_probe(folder.shown / probes[pair], probe)
        pairs[pair] = ProbedPair(finished, samples, probe, answers)
        described[-1]["auc"] = {name: round(v, 4) for name, v in pairs[pair].auc.row().items()}
    overview: Row = {"settings": settings.method, "pieces": described, "sweep": None}
    overview |= {"tables": list(wanted), "charts": settings.charts.model_dump()}
    storage.write_json(shown.overview, overview)
    built, columns = _tables(pairs, sets, settings), tables.COLUMNS | evaluation.COLUMNS
    for name in wanted:
        storage.write_table(shown.table(name), columns[name], built[name])
    storage.write_json(folder.shown / FINDINGS, findings("", overview, built))
    charts = draw_profile(folder.shown, settings.charts)
    for name, content in charts.items():
        storage.write_bytes(folder.shown / name, content)
    summary = tuple(evaluation.best_detector(own, built["detection"]) for own in pairs.values())
    report.write_answers_and_page(shown, pairs, sets, settings, charts, summary)
    return Outputs(
        summary=summary,
        answers=folder.path / "answers.csv",
        findings=folder.path / FINDINGS,
        report=folder.path / "report.html",
        charts=tuple(folder.path / name for name in charts),
        probes=tuple(folder.path / name for name in probes.values()),
        **{name: folder.path / f"{name}.csv" for name in wanted},
    )


def _clean(pair: Pair, samples: list[Sample]) -> np.ndarray:
    return shards.read(pair[layout.ACTIVATIONS], ["clean"], len(samples))["clean"]


def _tables(
    pairs: Mapping[Pair, ProbedPair], sets: Mapping[Pair, OwnSet], settings: RunSettings
) -> dict[str, list[Row]]:
    finished, threshold = [own.finished for own in pairs.values()], settings.probes.threshold
    built = tables.build(finished, None, threshold, settings.controls, settings.claims)
    built |= {"calibration": [], "transfer": []}
    lacks_ours = not built["detection"]
    for pair, own in pairs.items():
        built["calibration"] += evaluation.calibration_rows(own)
        if len(trained := [pairs[other] for other in pairs if other.model == pair.model]) > 1:
            built["transfer"] += evaluation.transfer_rows(own, _clean(pair, own.samples), trained)
        read = sets[pair].read
        ids = [question.id() for question in read.questions]
        scores = {name: dict(zip(ids, v, strict=True)) for name, v in read.scores.items()}
        built["detection"] += evaluation.detection_rows(own, scores, with_ours=lacks_ours)
    return built
