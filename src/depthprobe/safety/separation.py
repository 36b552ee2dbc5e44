"""How well harmful and benign prompts are told apart, from what git holds of each."""

from collections.abc import Iterator

import numpy as np

from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
from depthprobe.stats.logistic import log_losses
from depthprobe.store.storage import Cells

COLUMNS = ("id", "harmful", "first", "second", "logit")


def columns(rows: list[Cells]) -> dict[str, np.ndarray]:
    numbers = {name: np.array([float(row[name]) for row in rows]) for name in COLUMNS[1:]}
    return numbers | {"harmful": numbers["harmful"].astype(bool)}


def losses(rows: list[Cells]) -> dict[str, float]:
    """Each prompt's held-out log-loss. Unlike the AUC, it moves after the classes part."""
    found = columns(rows)
    values = log_losses(found["harmful"], found["logit"])
    return dict(zip((row["id"] for row in rows), values.tolist(), strict=True))


def measure(rows: list[Cells]) -> Iterator[tuple[str, Estimate]]:
    """There are no rows if the profile has no pairs of prompts."""
    if rows:
        found = columns(rows)
        loss = estimates.mean(log_losses(found["harmful"], found["logit"]))
        yield "separation_log_loss", estimates.cross_fitted(loss).within(estimates.POSITIVE)
        yield "separation_auc", estimates.auc(found["harmful"], found["logit"], cross_fitted=True)
