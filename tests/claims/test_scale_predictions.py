"""Each prediction for `scale` is refuted in one planted world, and confirmed in another.

The worlds start from the study's four pairs of 300 samples, so they are as large as that run.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from support import ROOT

from depthprobe import params
from depthprobe.claims.findings import pooled_measures
from depthprobe.claims.predictions import FOR_SCALE, outcomes
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism.tables import fit_rows, in_each_layer
from depthprobe.pathways.controls.comparisons import detection_rows
from depthprobe.pathways.controls.detectors import BASELINE, COMBINED
from depthprobe.pathways.controls.probe_scores import ProbeScores
from depthprobe.pathways.records import read_pair
from depthprobe.store.hashing import keyed_rng
from depthprobe.store.paths import Folders, Pair

DATASETS = ("popqa", "triviaqa", "hotpotqa", "nq")
PAIRS = [{"model": "m", "dataset": name, "variant_with_c_1": "c_1"} for name in DATASETS]
PLANTS = {world.name: world.plant for world in planted.WORLDS}
PLANTS["wrong_answers_need_the_question"] = partial(planted._two_pathways, 0.2, 0.8)


@cache
def records_of(dataset):
    return read_pair(Pair(Folders.of("study", ROOT), "smollm2-1_7b-base", dataset))


@cache
def fits_in(world):
    """The rows of one_mechanism_fit.csv, had the knockout given this world in every layer."""
    rows = []
    for dataset in DATASETS:
        records = records_of(dataset)
        layers = [
            real.with_after(PLANTS[world](real, keyed_rng(0, dataset, at))).exact
            for at, real in enumerate(in_each_layer(records, 0.5))
        ]
        probabilities = records.probabilities | {"exact": np.stack(layers, axis=1)}
        own = fit_rows(replace(records, probabilities=probabilities, scores={}), 0.5)
        rows += [{"model": "m", "dataset": dataset} | row for row in own]
    return rows


def judged(**tables):
    empty = {"controls": [], "detection": [], "one_mechanism_fit": []}
    found = outcomes(pooled_measures(PAIRS, empty | tables), FOR_SCALE)
    return {name: each["outcome"] for name, each in found.items()}


@pytest.mark.parametrize(
    ("prediction", "world", "expected"),
    [
        ("excess_is_small", "one_mechanism", "confirmed"),
        ("excess_is_small", "two_pathways_80_20", "refuted"),
        ("excess_is_small", "two_pathways_65_35", "refuted"),
        ("excess_is_positive", "two_pathways_80_20", "confirmed"),
        ("excess_is_positive", "one_mechanism", "undecided"),
        ("excess_is_positive", "wrong_answers_need_the_question", "refuted"),
        ("curves_are_predicted", "one_mechanism", "confirmed"),
        ("curves_are_predicted", "two_pathways_80_20", "refuted"),
        ("curves_are_predicted", "two_pathways_50_50", "refuted"),
    ],
)
def test_the_predictions_of_one_mechanism_can_fail(prediction, world, expected):
    assert judged(one_mechanism_fit=fits_in(world))[prediction] == expected


@pytest.mark.parametrize(
    ("world", "others", "expected"),
    [
        ("one_mechanism", "two_pathways_80_20", "confirmed"),
        ("two_pathways_80_20", "one_mechanism", "refuted"),
    ],
)
def test_the_prediction_with_c_1_reads_that_variant_alone(world, others, expected):
    varied = [{"variant": "c_1"} | row for row in fits_in(world)]
    varied += [{"variant": "another"} | row for row in fits_in(others)]
    found = judged(one_mechanism_fit=fits_in(others), one_mechanism_variants=varied)
    assert found["excess_is_small_c_1"] == expected


def test_c_1_is_not_judged_on_only_some_of_the_pairs():
    fits = fits_in("one_mechanism")
    varied = [{"variant": "c_1"} | row for row in fits if row["dataset"] != "nq"]
    found = judged(one_mechanism_fit=fits, one_mechanism_variants=varied)
    assert found["excess_is_small_c_1"] == "not tested"


def detection_where(probe_signal, token_signal):
    """The two parts err independently, and tell right from wrong by so many deviations."""
    rows = []
    for dataset in DATASETS:
        rng, labels = keyed_rng(0, "parts", dataset), np.arange(300) % 2 == 0
        logits = rng.normal(probe_signal * labels)
        least = -np.exp(-rng.normal(token_signal * labels))
        scores, samples = {"label": labels, "clean": logits}, {"log_probabilities": least[:, None]}
        own = detection_rows(ProbeScores(scores, samples, 0.5), [BASELINE, COMBINED])
        rows += [{"model": "m", "dataset": dataset} | row for row in own]
    return rows


@pytest.mark.parametrize(
    ("probe_signal", "token_signal", "expected"),
    [(1.3, 1.3, "confirmed"), (0, 1.3, "refuted"), (1.3, 0, "refuted")],
)
def test_the_combined_score_must_beat_both_parts(probe_signal, token_signal, expected):
    found = judged(detection=detection_where(probe_signal, token_signal))
    assert found["combined_beats_its_parts"] == expected


def test_with_no_records_nothing_is_tested():
    assert set(judged().values()) == {"not tested"}


def test_scale_has_the_studys_method():
    loaded = params.load(ROOT / "params.yaml")
    assert loaded.of("scale").method == loaded.of("study").method
