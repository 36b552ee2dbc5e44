"""What `score` says of its scores: how good the probe is, and how it did on these rows."""

from collections import Counter

import numpy as np

from depthprobe.lab.evaluation import calibration_bins, chance_warning, with_interval
from depthprobe.lab.stored_probe import StoredProbe
from depthprobe.stats import estimates
from depthprobe.store.storage import Row

_DETECTORS = ("p_correct", "p_probe", "min_log_probability")


def warnings_about(stored: StoredProbe) -> list[str]:
    found = []
    if at_chance := chance_warning(
        stored.auc, stored.described["model"], stored.described["label"]
    ):
        found.append(at_chance)
    if stored.probe.combination is None:
        found.append(
            "The run's records of log-probabilities are not here, so p_correct is the probe's "
            "alone. Run `depthprobe run` again for the combined score."
        )
    return found


def describe(scores: list[Row], stored: StoredProbe) -> list[str]:
    """Returns the lines of the summary."""
    probe = stored.probe
    scored = [row for row in scores if not row["flaw"]]
    accuracy = probe.at_real_accuracy(np.zeros(1)).item()
    lines = [
        f"Scored {len(scored):,} of {len(scores):,} rows with the probe of {probe.about.model}, at "
        f"layer {probe.about.layer}. In its run, its AUC was {with_interval(stored.auc)}. "
        f"p_correct assumes that run's accuracy, {accuracy:.0%}.",
        *(f"warning: {warning}" for warning in warnings_about(stored)),
    ]
    if flaws := Counter(row["flaw"] for row in scores if row["flaw"]):
        listed = ", ".join(f"{count:,} {flaw}" for flaw, count in flaws.most_common())
        lines.append(
            f"Rows with a `flaw` have no score: {listed}. Only short, bare answers are read."
        )
    if seen := sum(row["in_training"] for row in scored):
        lines.append(
            f"The probe was trained on {seen:,} of the questions, which flatters it. "
            "`in_training` flags them."
        )
    return lines + _against_gold([row for row in scored if row["verdict"]])


def _against_gold(graded: list[Row]) -> list[str]:
    if not graded:
        return []
    correct = np.array([row["verdict"] == "right" for row in graded])
    columns = {name: np.array([row[name] for row in graded]) for name in _DETECTORS}
    lines = [f"Of the {len(graded):,} graded answers, {correct.sum():,} are right."]
    if min(correct.sum(), (~correct).sum()) < 2:
        lines.append("An AUC needs at least two right answers and two wrong ones.")
    else:
        for name, values in columns.items():
            lines.append(f"  AUC of {name}: {with_interval(estimates.auc(correct, values))}")
    lines.append("The calibration of p_correct, in bins of equal size:")
    for row in calibration_bins(correct, columns["p_correct"]):
        lines.append(
            f"  predicted {row['predicted']:.0%}, and {row['value']:.0%} of {row['n']:,} are right "
            f"({row['low']:.0%} to {row['high']:.0%})"
        )
    return lines
