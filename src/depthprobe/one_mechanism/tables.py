"""One pair's tables of the one-mechanism model: its curves, its fit, and each sample's logits."""

import math
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from depthprobe.one_mechanism.model import Knockout, Line, Outcomes, logit_of
from depthprobe.pathways.controls.catalogue import BY_NAME
from depthprobe.pathways.controls.measures import Gap
from depthprobe.pathways.controls.probe_scores import ProbeScores, ScoresOfProbes
from depthprobe.pathways.records import PairRecords
from depthprobe.stats import estimates
from depthprobe.stats.estimates import FEWEST_TO_COMPARE, Estimate
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.storage import Cells, Row, as_cells

COLUMNS = {
    "one_mechanism": ("layer", "group", "metric", "observed", "predicted"),
    "one_mechanism_fit": ("metric", "n", "value", "low", "high"),
    "knockout_logits": ("id", "group", "before", "after", "fitted"),
}
BEST = "best"  # in place of a layer's number: each sample is read at its own best layer
RESAMPLES = 200
# The other gaps of controls.csv that Luo et al. give as evidence of two pathways.
OTHER_GAPS = ("patched_flips", "answer_only_drop", "log_popularity")


def pair_tables(records: PairRecords, threshold: float) -> dict[str, list[Cells]]:
    best = at_best_layer(records, threshold)
    curves = []
    for layer, knockout in [*enumerate(in_each_layer(records, threshold)), (BEST, best)]:
        curves += [as_cells({"layer": layer, **row}) for row in _curve_rows(knockout)]
    return {
        "one_mechanism": curves,
        "one_mechanism_fit": fit_rows(records, threshold),
        "knockout_logits": [as_cells(row) for row in _logit_rows(records.samples["id"], best)],
    }


def fit_rows(records: PairRecords, threshold: float) -> list[Cells]:
    best, layers = at_best_layer(records, threshold), in_each_layer(records, threshold)
    measured = {
        "probe_auc": estimates.auc(best.correct, best.clean, cross_fitted=True),
        "excess_gap": excess_gap(best),
    }
    values = _fit_values(best) | _held_out_errors(layers) | _other_evidence(records, best)
    measured |= {name: Estimate(len(best.clean), value) for name, value in values.items()}
    return [as_cells({"metric": name, **own.row()}) for name, own in measured.items()]


def in_each_layer(records: PairRecords, threshold: float) -> list[Knockout]:
    clean, exact = records.probabilities["clean"], records.probabilities["exact"]
    correct = records.samples["correct"].astype(bool)
    return [
        Knockout(clean[:, layer], exact[:, layer], correct, threshold)
        for layer in range(clean.shape[1])
    ]


def at_best_layer(records: PairRecords, threshold: float) -> Knockout:
    """These logits are fitted as one more layer, whichever layer each of them comes from."""
    found = records.probabilities
    index = (np.arange(len(found["id"])), found["best_layer"])
    correct = records.samples["correct"].astype(bool)
    return Knockout(found["clean"][index], found["exact"][index], correct, threshold)


def excess_gap(knockout: Knockout) -> Estimate:
    """The interval comes from resampling the samples, and fitting the line again each time."""
    n, value = len(knockout.clean), knockout.excess_gap()
    flipped = int(knockout.observed().is_flipped.sum())
    if min(flipped, n - flipped) < FEWEST_TO_COMPARE or math.isnan(value):
        return Estimate(n, value)
    resamples = keyed_rng(0, "excess gap").integers(n, size=(RESAMPLES, n))
    repeated = [knockout.select(samples).excess_gap() for samples in resamples]
    reach = estimates.Z * float(np.nanstd(repeated, ddof=1))
    return Estimate(n, value, value - reach, value + reach)


def _curve_rows(knockout: Knockout) -> Iterator[Row]:
    observed, predicted = knockout.observed(), knockout.predicted()
    for group in "QA":
        seen = _point_of_curves(observed, knockout, group)
        expected = _point_of_curves(predicted, knockout, group)
        for metric in seen:
            yield {
                "group": group,
                "metric": metric,
                "observed": seen[metric],
                "predicted": expected[metric],
            }


def _point_of_curves(outcomes: Outcomes, knockout: Knockout, group: str) -> dict[str, float]:
    return {
        "delta_p": outcomes.mean_delta_p(group),
        "answer_accuracy": outcomes.mean(group, knockout.accuracy),
        "share": 100 * float(outcomes.members(group).mean()),
    }


def _fit_values(best: Knockout) -> dict[str, float]:
    line, observed, predicted = best.fit(), best.observed(), best.predicted()
    return {
        "intercept": line.intercept,
        "slope": line.slope,
        "noise": line.noise,
        "observed_accuracy_gap": observed.gap(best.accuracy),
        "predicted_accuracy_gap": predicted.gap(best.accuracy),
        "observed_delta_p_Q": observed.mean_delta_p("Q"),
        "predicted_delta_p_Q": predicted.mean_delta_p("Q"),
        "q_first_called_right": observed.mean("Q", 100.0 * (best.clean >= best.threshold)),
    }


def _held_out_errors(layers: list[Knockout]) -> dict[str, float]:
    """The mean error in ΔP when the line is fitted on one half and predicts the other half."""
    is_first = keyed_rng(0, "halves").permutation(len(layers[0].clean)) % 2 == 0
    errors: dict[str, list[float]] = {"Q": [], "A": []}
    for layer in layers:
        if layer.observed().is_flipped.sum() < FEWEST_TO_COMPARE:
            continue
        for is_tested in (is_first, ~is_first):
            tested, line = layer.select(is_tested), layer.select(~is_tested).fit()
            observed, predicted = tested.observed(), tested.predicted(line)
            for group, own in errors.items():
                error = abs(observed.mean_delta_p(group) - predicted.mean_delta_p(group))
                if not math.isnan(error):
                    own.append(error)
    return {f"held_out_delta_p_error_{group}": fmean(own) for group, own in errors.items() if own}


def _other_evidence(records: PairRecords, best: Knockout) -> dict[str, float]:
    """What the line makes of the controls. A run without controls has none of this."""
    if "clean" not in records.scores:
        return {}
    scores, layers = records.challenges | records.scores, records.probabilities["best_layer"]
    probe = ScoresOfProbes.of(scores, records.samples, layers, best.threshold).real
    found = dict(_other_gaps(probe, best))
    if "answer_only" in scores:
        without_question = logit_of(probe.probability("answer_only"))
        found["residual_correlation"] = _correlation(
            _residuals(best.before, best.after), _residuals(best.before, without_question)
        )
    return found


def _other_gaps(probe: ProbeScores, best: Knockout) -> Iterator[tuple[str, float]]:
    """Each sample keeps its observed value, and only its group is predicted."""
    observed, predicted = best.observed(), best.predicted()
    for name in OTHER_GAPS:
        control = BY_NAME[name]
        if isinstance(control, Gap) and control.needs in probe.scores:
            values = control.values(probe)
            yield f"observed_{name}_gap", observed.gap(values)
            yield f"predicted_{name}_gap", predicted.gap(values)


def _residuals(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Rounded, so that a perfect fit leaves zeros and not the last bits of the arithmetic."""
    return np.asarray(after - Line.fit(before, after).at(before)).round(9)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Pearson's correlation of two sets of residuals, whose means are 0."""
    scale = math.sqrt(np.square(one).sum() * np.square(other).sum())
    return float((one * other).sum() / scale) if scale else math.nan


def _logit_rows(ids: np.ndarray, best: Knockout) -> Iterator[Row]:
    before, after = best.before, best.after
    fitted, is_flipped = best.fit().at(before), best.observed().is_flipped[:, 0]
    for at, sample in enumerate(ids):
        yield {
            "id": sample,
            "group": "Q" if is_flipped[at] else "A",
            "before": float(before[at]),
            "after": float(after[at]),
            "fitted": float(fitted[at]),
        }
