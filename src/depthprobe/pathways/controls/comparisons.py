"""One piece's rows of controls.csv and detection.csv, from its records.

Each sample is read at the best layer of its fold, which was chosen without it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthprobe.common import estimates, storage
from depthprobe.common.estimates import Estimate
from depthprobe.common.paths import Piece
from depthprobe.common.settings import ControlSettings
from depthprobe.pathways.controls.detectors import BASELINE, DETECTORS
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.records import Records

CONTROL_COLUMNS = ("metric", "group", "within", "n", "value", "low", "high")
DETECTION_COLUMNS = ("method", "metric", "n", "value", "low", "high")
_CONFIDENCE_BINS = 3


@dataclass(frozen=True)
class Comparison:
    """Turns one value for each sample into rows. NaN marks a sample that has none."""

    best: Probabilities
    seed: int

    def compare(self, metric: str, values: np.ndarray) -> Iterator[storage.Row]:
        """Q against A: as published, within each first prediction, and pooled over the two."""
        known = ~np.isnan(values)
        is_share = np.isin(values[known], (0, 100)).all()
        for within, given in {"all": known, **self.best.predictions()}.items():
            for group, members in self.best.groups().items():
                own = values[known & given & members]
                estimate = (
                    estimates.share(own > 0, 100) if is_share else estimates.mean(own, self.seed)
                )
                yield _row(metric, estimate, group, within)
            yield _row(metric, self.gap(values, known & given), "Q-A", within)
        yield _row(metric, self.gap(values, known, self.best.predicted_right), "Q-A", "verdict")

    def gap(
        self, values: np.ndarray, kept: np.ndarray, strata: np.ndarray | None = None
    ) -> Estimate:
        strata = np.zeros(len(values)) if strata is None else strata
        return estimates.difference(values[kept], self.best.q_anchored[kept], strata[kept])

    def matched_accuracy(self, correct: np.ndarray) -> storage.Row:
        """Among samples with the same first prediction, in the same third of its confidence."""
        strata = np.zeros(len(correct))
        for number, given in enumerate(self.best.predictions().values()):
            confidence = self.best.clean[given]
            below = np.searchsorted(np.sort(confidence), confidence)
            strata[given] = _CONFIDENCE_BINS * number + _CONFIDENCE_BINS * below // max(
                1, given.sum()
            )
        gap = self.gap(100.0 * correct, np.ones_like(correct), strata)
        return _row("answer_accuracy", gap, "Q-A", "verdict_and_confidence")


def write_controls(piece: Piece, wanted: ControlSettings, threshold: float, seed: int) -> None:
    answers = Records.of_answers(piece)
    probed, scores = answers.joined(piece.probability_records), answers.joined(piece.score_records)
    by_layer = Probabilities.of(probed, threshold)
    comparison = Comparison(by_layer.at(probed["best_layer"]), seed)
    rows = [*_knockouts(by_layer, comparison, answers), *_challenges(comparison, scores)]
    rows += comparison.compare("answer_accuracy", 100.0 * answers["correct"])
    if wanted.matched_accuracy:
        rows.append(comparison.matched_accuracy(answers["correct"]))
    popularity = answers["popularity"].astype(float)
    if wanted.popularity and not np.isnan(popularity).all():
        rows += comparison.compare("popularity", popularity)
        rows += comparison.compare("log_popularity", np.log10(1 + popularity).round(9))
    if wanted.shuffled_labels:
        chance = estimates.auc(scores["shuffled_label"], scores["shuffled_probe"])
        rows.append(_row("shuffled_auc", chance))
    if wanted.self_awareness:
        awareness = estimates.auc(comparison.best.q_anchored, scores["gate"][:, 0])
        rows.append(_row("self_awareness_auc", awareness))
    storage.write_table(piece.table("controls"), CONTROL_COLUMNS, rows)
    detected = _detection(answers, scores) if wanted.detection else ()
    storage.write_table(piece.table("detection"), DETECTION_COLUMNS, detected)


def _row(metric: str, estimate: Estimate, group: str = "all", within: str = "all") -> storage.Row:
    return {"metric": metric, "group": group, "within": within, **estimate.row()}


def _knockouts(
    by_layer: Probabilities, comparison: Comparison, answers: Records
) -> Iterator[storage.Row]:
    """Over all samples: within the Q group, the exact knockout wins by selection alone."""
    best, seed = comparison.best, comparison.seed
    as_many = answers["random_tokens"] == answers["exact_tokens"]
    exact, random = (np.abs(best.delta_p(after))[as_many] for after in (best.exact, best.random))
    yield _row("exact_move", estimates.mean(exact, seed))
    yield _row("random_move", estimates.mean(random, seed))
    yield _row("exact_minus_random", estimates.mean(exact - random, seed))
    moves = by_layer.delta_p(by_layer.exact)
    if half := moves.shape[1] // 2:
        deepening = moves[:, half:].mean(axis=1) - moves[:, :half].mean(axis=1)
        yield _row("late_minus_early", estimates.mean(deepening, seed))


def _challenges(comparison: Comparison, scores: Records) -> Iterator[storage.Row]:
    best = comparison.best
    for patch in ("patched", "patched_other"):
        if patch in scores:
            flips = np.where(
                scores["donor"].astype(bool), 100.0 * best.flips(scores[patch]), math.nan
            )
            yield from comparison.compare(f"{patch}_flips", flips)
    if "answer_only" in scores:
        yield from comparison.compare("answer_only_drop", -best.delta_p(scores["answer_only"]))
    if "abstains" in scores:
        yield from comparison.compare("abstention", 100.0 * scores["abstains"])


def _detection(answers: Records, scores: Records) -> Iterator[storage.Row]:
    found = {detector.name: detector.score(answers, scores) for detector in DETECTORS}
    for method, values in found.items():
        if values is None:
            continue
        yield {"method": method, "metric": "auc", **estimates.auc(answers["correct"], values).row()}
        if method != BASELINE:
            gain = estimates.auc(answers["correct"], values, minus=found[BASELINE])
            yield {"method": method, "metric": "gain", **gain.row()}
