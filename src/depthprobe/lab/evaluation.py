"""How good a run's probes are: their calibration, their transfer, and a lab's own detectors."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from depthprobe.lab.probe import Probe
from depthprobe.pathways.controls import comparisons
from depthprobe.pathways.controls.detectors import BASELINE, DETECTORS, Detector, recorded
from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.samples import Sample, labels
from depthprobe.reports.tables import FinishedPair
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.store import storage
from depthprobe.store.storage import Cells, Row

_ESTIMATE = ("n", "value", "low", "high")
COLUMNS = {
    "calibration": ("model", "dataset", "predicted", *_ESTIMATE),
    "transfer": ("model", "trained_on", "tested_on", *_ESTIMATE),
}
_SAMPLES_IN_A_BIN, _MOST_BINS = 40, 10


@dataclass(frozen=True)
class ProbedPair:
    finished: FinishedPair
    samples: list[Sample]
    probe: Probe

    @property
    def held_out(self) -> Probabilities:
        """Each sample at its best layer, by cross-fitted probes that never saw it."""
        found = self.finished.records.probabilities
        return Probabilities.of(found, self.probe.about.threshold).at(found["best_layer"])

    @property
    def auc(self) -> Estimate:
        return estimates.auc(labels(self.samples), self.held_out.clean, cross_fitted=True)

    def at_real_accuracy(self, balanced: np.ndarray | float) -> np.ndarray:
        """Bayes' rule: from a probability among the balanced samples to one among all answers."""
        right = balanced * np.exp(self.probe.prior_log_odds)
        return np.asarray(right / (right + 1 - balanced))


def calibration_rows(pair: ProbedPair) -> Iterator[Row]:
    """In bins of equal size. Each class is weighted back to its share of the model's answers."""
    correct, predicted = labels(pair.samples), pair.at_real_accuracy(pair.held_out.clean)
    weights = np.where(correct, np.exp(pair.probe.prior_log_odds), 1)
    bins = int(np.clip(len(correct) // _SAMPLES_IN_A_BIN, 2, _MOST_BINS))
    for members in np.array_split(np.argsort(predicted, kind="stable"), bins):
        share = estimates.share(correct[members]).row()
        yield {
            **pair.finished.names,
            "predicted": float(np.average(predicted[members], weights=weights[members])),
            "n": share.pop("n"),
            **{name: float(pair.at_real_accuracy(value)) for name, value in share.items()},
        }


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
        "clean": records.scores.get("clean", pair.held_out.clean),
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
