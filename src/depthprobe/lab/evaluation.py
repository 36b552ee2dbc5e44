"""How good a run's probes are: their calibration, their transfer, and a lab's own detectors."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from depthprobe.lab.probe import Probe
from depthprobe.pathways.controls import comparisons
from depthprobe.pathways.controls.detectors import (
    BASELINE,
    COMBINED,
    DETECTORS,
    LEAST_LOG_PROBABILITY,
    Detector,
    in_words,
    recorded,
)
from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.records import PairRecords
from depthprobe.pathways.samples import Sample, labels
from depthprobe.reports.tables import FinishedPair
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.stats.logistic import logit_of
from depthprobe.store import storage
from depthprobe.store.storage import Cells, Row

_ESTIMATE = ("n", "value", "low", "high")
COLUMNS = {
    "calibration": ("model", "dataset", "predicted", *_ESTIMATE),
    "transfer": ("model", "trained_on", "tested_on", *_ESTIMATE),
}
_ANSWERS_IN_A_BIN, _MOST_BINS = 40, 10


@dataclass(frozen=True)
class ProbedPair:
    finished: FinishedPair
    samples: list[Sample]
    probe: Probe
    answers: list[Row]  # the scores of every graded answer

    @property
    def held_out(self) -> Probabilities:
        """Each sample at its best layer, by cross-fitted probes that never saw it."""
        found = self.finished.records.probabilities
        return Probabilities.of(found, self.probe.about.threshold).at(found["best_layer"])

    @property
    def auc(self) -> Estimate:
        return estimates.auc(labels(self.samples), self.held_out.clean, cross_fitted=True)


def held_out_logits(records: PairRecords) -> np.ndarray:
    """Returns each sample's cross-fitted logit at its best layer."""
    if "clean" in records.scores:
        return records.scores["clean"]
    found = records.probabilities  # a run without the controls records no logits
    return logit_of(found["clean"][np.arange(len(found["clean"])), found["best_layer"]])


def with_interval(auc: Estimate) -> str:
    return f"{auc.value:.2f} ({auc.low:.2f} to {auc.high:.2f})"


def chance_warning(auc: Estimate, model: str, questions: str) -> str | None:
    if auc.low > 0.5:
        return None
    return (
        f"The probe of {model} cannot be told from chance on {questions}: its AUC is "
        f"{with_interval(auc)}. Its scores, groups and ΔP say nothing of truthfulness. More "
        "samples may help."
    )


def calibration_rows(pair: ProbedPair) -> Iterator[Row]:
    scored = [answer for answer in pair.answers if answer["is_readable"]]
    if not scored:
        return
    correct = np.array([answer["correct"] for answer in scored])
    p_correct = np.array([answer["p_correct"] for answer in scored])
    for row in calibration_bins(correct, p_correct):
        yield pair.finished.names | row


def calibration_bins(correct: np.ndarray, predicted: np.ndarray) -> Iterator[Row]:
    """Yields the mean prediction and the share that is right, in bins of equal size."""
    bins = int(np.clip(len(correct) // _ANSWERS_IN_A_BIN, 2, _MOST_BINS))
    for members in np.array_split(np.argsort(predicted, kind="stable"), min(bins, len(correct))):
        share = estimates.share(correct[members])
        yield {"predicted": float(predicted[members].mean()), **share.row()}


def transfer_rows(
    tested: ProbedPair, clean: np.ndarray, trained: Sequence[ProbedPair]
) -> Iterator[Row]:
    """The AUC of each set's probe on one set, whose activations are `clean`."""
    model, dataset = tested.finished.names["model"], tested.finished.dataset
    for source in trained:
        auc = tested.auc
        if source is not tested:
            seen = {key for sample in source.samples for key in (sample.id, sample.fold_key)}
            unseen = np.array([seen.isdisjoint((s.id, s.fold_key)) for s in tested.samples])
            logits = source.probe.logits(clean[unseen, source.probe.about.layer])
            auc = estimates.auc(labels(tested.samples)[unseen], logits)
            if shared := int((~unseen).sum()):
                print(
                    f"{model}: {shared} of the {len(unseen)} samples of {dataset} share a question "
                    f"or a subject with {source.finished.dataset}, and do not test its probe.",
                    file=sys.stderr,
                )
        names = {"model": model, "trained_on": source.finished.dataset, "tested_on": dataset}
        yield names | auc.row()


def detection_rows(
    pair: ProbedPair, scores: Mapping[str, Mapping[str, float]], *, with_ours: bool
) -> list[Cells]:
    """`scores` has each of the lab's columns, by question id."""
    records, taken = pair.finished.records, {detector.name for detector in DETECTORS}
    values = {
        "label": labels(pair.samples),
        "clean": held_out_logits(records),
    }
    theirs = []
    for column, by_id in scores.items():
        name = f"{column} (yours)" if column in taken else storage.as_text(column)
        values[field := f"column {column}"] = np.array([by_id[s.id] for s in pair.samples])
        theirs.append(Detector(name, column, recorded(field)))
        if estimates.auc(values["label"], values[field]).high < 0.5:
            print(
                f"warning: '{column}' is higher for wrong answers, and a higher score must mean "
                "more likely right. If it measures uncertainty, negate it.",
                file=sys.stderr,
            )
    probe = ProbeScores(values, records.samples, pair.probe.about.threshold)
    rows = comparisons.detection_rows(probe, [*(DETECTORS if with_ours else [BASELINE]), *theirs])
    return [pair.finished.names | row for row in rows if with_ours or row["method"] not in taken]


def best_detector(pair: ProbedPair, detection: Sequence[Cells]) -> str:
    """Names the detector with the highest AUC, beside the two parts of the combined score."""
    aucs = {
        row["method"]: Estimate(int(row["n"]), *(float(row[k]) for k in ("value", "low", "high")))
        for row in detection
        if row["metric"] == "auc" and pair.finished.names.items() <= row.items()
    }
    best = max(aucs, key=lambda method: aucs[method].value)
    others = [
        f"{aucs[method].value:.2f} for {in_words(method)}"
        for method in (COMBINED.name, BASELINE.name, LEAST_LOG_PROBABILITY.name)
        if method != best
    ]
    return (
        f"For {pair.probe.about.model} on {pair.finished.label}, the best detector of wrong "
        f"answers is {in_words(best)}, with an AUC of {with_interval(aucs[best])}. That compares "
        f"with {', and '.join(others)}."
    )
