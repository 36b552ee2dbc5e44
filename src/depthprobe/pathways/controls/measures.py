"""The two kinds of control: one estimate over the samples, and a gap between Q and A."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.stats import estimates
from depthprobe.stats.estimates import UNBOUNDED, Bounds, Estimate

_CONFIDENCE_BINS = 3


class Key(NamedTuple):
    """Names a row of controls.csv."""

    metric: str
    group: str = "all"
    within: str = "all"


Rows = Iterator[tuple[Key, Estimate]]
Replicated = Literal["none", "placebos", "placebos and refits"]


@dataclass(frozen=True)
class Control:
    """With a `title`, it has a panel in the controls' chart, and a dotted line at `null`.

    It is left out where the records lack the field that it `needs`, or where its `switch`, a key
    of `controls`, is off.
    """

    name: str
    measure: Callable[[ProbeScores], Estimate]
    bounds: Bounds = UNBOUNDED
    title: str | None = None
    null: float = 0
    needs: str = "clean"
    switch: str | None = None
    replicated: Replicated = "placebos and refits"
    charted: ClassVar[str] = "all"  # the group of the rows in its panel

    def rows(self, probe: ProbeScores) -> Rows:
        yield Key(self.name), self.measure(probe)

    def sides(self, probe: ProbeScores) -> Rows:
        yield from ()

    def bounds_of(self, group: str) -> Bounds:
        return self.bounds


@dataclass(frozen=True)
class Gap:
    """Q-Anchored minus A-Anchored, in a value that each sample has. NaN leaves a sample out.

    A knockout pushes probes toward "wrong", so Q-Anchored may only mean "predicted right". The gap
    is therefore also given within the probe's verdict.
    """

    name: str
    values: Callable[[ProbeScores], np.ndarray]
    bounds: Bounds = UNBOUNDED
    title: str | None = None
    null: float = 0
    needs: str = "clean"
    switch: str | None = None
    replicated: Replicated = "placebos and refits"
    is_recentred: bool = False  # the groups are those of the re-centred knockout
    within_confidence: bool = False
    charted: ClassVar[str] = "Q-A"

    def rows(self, probe: ProbeScores) -> Rows:
        values, best = (
            self.values(probe),
            probe.recentred if self.is_recentred else probe.best,
        )
        known, no_strata = ~np.isnan(values), np.zeros(len(values))
        ways = {"all": (known, no_strata)}
        ways |= {name: (known & given, no_strata) for name, given in best.predictions().items()}
        ways["verdict"] = (known, best.predicted_right)
        if self.within_confidence:
            ways["verdict_and_confidence"] = (known, _confidence_strata(probe))
        for within, (kept, strata) in ways.items():
            gap = estimates.difference(values[kept], best.q_anchored[kept], strata[kept])
            yield Key(self.name, "Q-A", within), gap

    def sides(self, probe: ProbeScores) -> Rows:
        """The means whose differences `rows` gives."""
        values, best = (
            self.values(probe),
            probe.recentred if self.is_recentred else probe.best,
        )
        known = ~np.isnan(values)
        is_share = np.isin(values[known], (0, 100)).all()
        for within, given in {"all": known, **best.predictions()}.items():
            for group, members in best.groups().items():
                own = values[known & given & members]
                estimate = estimates.share(own > 0, 100) if is_share else estimates.mean(own)
                yield Key(self.name, group, within), estimate

    def bounds_of(self, group: str) -> Bounds:
        low, high = self.bounds
        return (low - high, high - low) if group == "Q-A" else (low, high)


def _confidence_strata(probe: ProbeScores) -> np.ndarray:
    """Samples with the same first prediction, in the same third of its confidence."""
    strata = np.zeros(len(probe.best.clean))
    for number, given in enumerate(probe.best.predictions().values()):
        confidence = probe.best.clean[given]
        below = np.searchsorted(np.sort(confidence), confidence)
        strata[given] = _CONFIDENCE_BINS * number + _CONFIDENCE_BINS * below // max(1, given.sum())
    return strata
