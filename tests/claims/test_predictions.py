"""The rule that judges a prediction, and the page that announces them."""

import math
import re

import pytest
from support import ROOT

from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.claims.predictions import FOR_SCALE, MAIN, PREDICTIONS, outcomes
from depthprobe.pathways.controls.catalogue import BY_NAME


def interval(low, high):
    return {"value": None if low is None else (low + high) / 2, "low": low, "high": high}


@pytest.mark.parametrize(
    ("gap", "recentred", "expected"),
    [
        ((30, 50), (-5, 19), "confirmed"),
        ((30, 50), (5, 20), "undecided"),
        ((30, 50), (-25, 25), "undecided"),
        ((30, 50), (21, 40), "refuted"),
        ((30, 50), (-40, -21), "refuted"),
        ((30, 50), (None, None), "not tested"),
        ((-1, 50), (-5, 5), "not tested"),
        ((None, None), (-5, 5), "not tested"),
    ],
)
def test_the_whole_interval_decides(gap, recentred, expected):
    pooled = {MAIN.times: interval(*gap), MAIN.measure: interval(*recentred)}
    assert outcomes(pooled, PREDICTIONS)[MAIN.name]["outcome"] == expected


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ((60, 79), ["confirmed"] * 2),
        ((81, 95), ["confirmed", "refuted"]),
        ((30, 50), ["refuted", "confirmed"]),
    ],
)
def test_the_swapped_answer_is_set_against_chance_and_the_auc(own, expected):
    found = outcomes(
        {"probe_auc": interval(0.7, 0.9), "prefers_own_answer": interval(*own)}, PREDICTIONS
    )
    names = ("prefers_own_answer", "reads_difficulty")
    assert [found[name]["outcome"] for name in names] == expected
    assert (found["reads_difficulty"]["above"], found["reads_difficulty"]["below"]) == (None, 80)


def test_every_measure_exists():
    named = {name for each in PREDICTIONS for name in (each.measure, each.times) if name}
    assert named <= {*STATEMENTS, *BY_NAME}


def test_the_page_gives_the_codes_predictions():
    def cell(bound, times):
        return f"{bound:g}" + (f" × `{times}`" if times else "") if math.isfinite(bound) else ""  # noqa: RUF001

    lines = re.findall(r"(?m)^\|(.*`.*)\|$", (ROOT / "docs/predictions.md").read_text())
    assert [[each.strip() for each in line.split("|")] for line in lines] == [
        [p.statement, f"`{p.measure}`", cell(p.above, p.times), cell(p.below, p.times)]
        for p in (*FOR_SCALE, *PREDICTIONS)
    ]
