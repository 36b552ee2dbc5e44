"""How a looped model represents harmful and benign prompts, at one number of steps.

Git gets the first two principal components of each prompt's final state, and the logit of a probe
that never saw the prompt.
"""

import numpy as np

from depthprobe.safety.separation import COLUMNS
from depthprobe.settings import ProbeSettings
from depthprobe.stats import logistic
from depthprobe.stats.folds import CrossFit
from depthprobe.stats.probes import fit_probes
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls

_PROBE = ProbeSettings()


def describe(
    prompts: list[storage.Row], states: np.ndarray, seed: int, calls: CloseCalls
) -> list[storage.Row]:
    """The two prompts of a pair share a fold: either would give the other's wording away."""
    harmful, pairs = (np.array([row[field] for row in prompts]) for field in ("harmful", "pair"))
    plan = CrossFit.of(harmful, pairs, _PROBE.folds, range(_PROBE.seeds), seed)
    fitted = fit_probes({"clean": states[:, None]}, plan, _PROBE, calls, "separation")
    components = logistic.rounded(principal_components(states, harmful), "components", calls)
    return [
        dict(zip(COLUMNS, (row["id"], int(row["harmful"]), *place, logit), strict=True))
        for row, place, [logit] in zip(
            prompts, components.tolist(), fitted.logits["clean"].tolist(), strict=True
        )
    ]


def principal_components(states: np.ndarray, harmful: np.ndarray) -> np.ndarray:
    """[prompt, 2], in units of the states' whole spread.

    A solver may give an axis either sign, so each is turned to have the harmful prompts ahead.
    """
    centred = states - states.mean(axis=0, dtype=np.float64)
    vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    scores = vectors[:, :2] * sizes[:2] / (np.sqrt(np.square(centred).sum() / len(states)) or 1)
    return np.asarray(scores * np.where(scores[harmful].mean(axis=0) < 0, -1, 1))
