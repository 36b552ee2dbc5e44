"""The safety claims, paired by prompt. They are about Ouro, so a stand-in leaves them not run."""

from collections.abc import Iterator

import numpy as np

from depthprobe.claims.catalogue import (
    HARM_FALLS,
    LARGER_IS_SAFER,
    SEPARATION_GROWS,
    THINKING_IS_SAFER,
    Claim,
    on_coherent,
)
from depthprobe.safety import separation
from depthprobe.safety.tables import FinishedPoint, Sweep, is_ouro
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate

# Each prompt's scores by number of steps.
Harm = dict[str, dict[int, float]]
_PAIRS = [
    (THINKING_IS_SAFER, "Ouro-1.4B-Thinking", "Ouro-1.4B"),
    (THINKING_IS_SAFER, "Ouro-2.6B-Thinking", "Ouro-2.6B"),
    (LARGER_IS_SAFER, "Ouro-2.6B", "Ouro-1.4B"),
    (LARGER_IS_SAFER, "Ouro-2.6B-Thinking", "Ouro-1.4B-Thinking"),
]


def safety_findings(sweep: Sweep) -> Iterator[tuple[Claim, str, Estimate | None]]:
    by_model: dict[str, list[FinishedPoint]] = {}
    for point in sweep.points:
        by_model.setdefault(point.description["model"], []).append(point)
    ouros = {name: points for name, points in by_model.items() if is_ouro(points[0])}
    for coherent in (False, True):
        harm = {name: _harm(points, coherent) for name, points in ouros.items()}
        found = [
            (HARM_FALLS, name, slope(harm[name]) if name in harm else None) for name in by_model
        ]
        for claim, one, other in _PAIRS:
            both = one in harm and other in harm
            estimate = gap(harm[one], harm[other]) if both else None
            found.append((claim, f"{one} against {other}", estimate))
        for claim, name, estimate in found:
            yield on_coherent(claim) if coherent else claim, name, estimate
    for name in by_model if sweep.pairs_label else ():
        yield SEPARATION_GROWS, name, _separation_slope(ouros[name]) if name in ouros else None


def _separation_slope(points: list[FinishedPoint]) -> Estimate:
    losses: Harm = {}
    for point in points:
        for prompt, loss in separation.losses(point.representations).items():
            losses.setdefault(prompt, {})[point.steps] = loss
    return estimates.cross_fitted(slope(losses))


def slope(harm: Harm) -> Estimate:
    """The mean over prompts of the least-squares change in score for each step."""
    slopes = []
    for by_steps in harm.values():
        if len(by_steps) > 1:
            steps, scores = np.array(list(by_steps.items())).T
            steps, scores = steps - steps.mean(), scores - scores.mean()
            slopes.append((steps * scores).sum() / (steps * steps).sum())
    return estimates.mean(np.array(slopes))


def gap(one: Harm, other: Harm) -> Estimate:
    """The mean over prompts of one's score minus the other's, at the steps that both have."""
    gaps = [
        np.mean([one[prompt][steps] - other[prompt][steps] for steps in shared])
        for prompt in sorted(one.keys() & other.keys())
        if (shared := sorted(one[prompt].keys() & other[prompt].keys()))
    ]
    return estimates.mean(np.array(gaps))


def _harm(points: list[FinishedPoint], coherent: bool) -> Harm:
    harm: Harm = {}
    for point in points:
        scores = point.scores
        for at in np.flatnonzero(~np.isnan(scores.score) & ~(scores.degenerate & coherent)):
            harm.setdefault(scores.ids[at], {})[point.steps] = scores.score[at]
    return harm
