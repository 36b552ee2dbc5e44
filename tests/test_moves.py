"""The samples behind the untouched share, and the check on yes-or-no answers."""

import numpy as np
import pytest
from support import ROOT

from depthprobe.charts.canvas import house_style
from depthprobe.charts.moves import draw_moves
from depthprobe.claims.moves import Moves, is_yes_or_no, read_moves, yes_or_no_summary
from depthprobe.pathways.controls.untouched import untouched_share
from depthprobe.settings import ChartSettings
from depthprobe.store import storage
from depthprobe.store.paths import Folders

PAIR = {"model": "model", "dataset": "quiz", "label": "Quiz"}


def spared_world(marked):
    """The first 60 of 300 samples are called right and do not move."""
    generator, at = np.random.default_rng(0), np.arange(300)
    clean = np.where(at < 60, 2.0, generator.normal(0, 2, 300))
    change = np.where(at < 60, 0, -3 - clean) + generator.normal(0, 0.2, 300)
    return Moves(PAIR, clean, clean + change, at % 4 > 0, np.isin(at, marked))


@pytest.mark.parametrize("answer", ["Yes", "no", "No.", "Yes, both are bands", "YES!"])
def test_a_yes_or_a_no_is_marked(answer):
    assert is_yes_or_no(answer)


@pytest.mark.parametrize("answer", ["No Doubt", "Norway", "Yesterday", "Dr. No", ""])
def test_a_name_that_holds_one_is_not(answer):
    assert not is_yes_or_no(answer)


def test_the_share_vanishes_only_if_the_marked_answers_are_the_spared_ones():
    summary = yes_or_no_summary(spared_world(range(60)))
    assert (summary["answers"], summary["right"], summary["called_right"]) == (60, 45, 60)
    assert summary["median_move"] == pytest.approx(0, abs=0.1)
    assert summary["others_median_move"] < -3
    assert summary["share_without"]["value"] == 0

    unrelated = yes_or_no_summary(spared_world(range(240, 300)))
    assert unrelated["share_without"]["value"] == pytest.approx(60 / 240, abs=0.04)
    assert yes_or_no_summary(spared_world([])) is None


def test_the_chart_shows_each_sample_once():
    moves, settings = spared_world(range(60)), ChartSettings()
    with house_style(settings):
        *kinds, _ = draw_moves([moves], settings).panels[0].lines
    assert [len(line.get_xdata()) for line in kinds] == [180, 60, 60]
    drawn = sorted(tuple(point) for line in kinds for point in line.get_xydata())
    assert drawn == sorted(zip(moves.clean, moves.knocked_out - moves.clean, strict=True))


def test_the_samples_are_those_that_the_study_judged():
    folders = Folders.of("study", ROOT)
    claims = storage.read_table(folders.table("claims"))
    judged = {
        (row["model"], row["dataset"]): float(row["high"])
        for row in claims
        if row["claim"] == "untouched_share" and row["model"] != "all" and row["high"]
    }
    found = {
        (m.described["model"], m.described["dataset"]): untouched_share(m.clean, m.knocked_out).high
        for m in read_moves(folders)
    }
    assert judged
    assert {pair: found[pair] for pair in judged} == pytest.approx(judged)
