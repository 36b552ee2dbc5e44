"""Close calls: noise cannot change a stored value, and a record cannot hide a real change."""

import shutil

import numpy as np
import pytest
from support import command, contents

from depthprobe import DepthprobeError
from depthprobe.checks import parity
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.knockout import Answered
from depthprobe.models.runner import Runner
from depthprobe.stats import newton
from depthprobe.store import rounding, storage
from depthprobe.store.rounding import CloseCalls, five_decimals, float16, recorded_in

NOISE = 100 * 1.5e-13  # 100 times the largest difference measured between kernels


def near_boundaries(rng, step):
    """Values between 1 and 2, each within three margins of the middle of a step."""
    middles = 1 + (rng.integers(0, 1000, 3000) + 0.5) * step
    return middles + rng.uniform(-3, 3, 3000) * rounding.MARGIN


@pytest.mark.parametrize(("grid", "step"), [(float16, 2**-10), (five_decimals, 1e-5)])
def test_noise_changes_neither_the_values_nor_the_record(tmp_path, grid, step):
    rng, file = np.random.default_rng(0), tmp_path / "calls.jsonl"
    values = near_boundaries(rng, step)
    with recorded_in(file) as calls:
        first = calls.round(values, grid, "key", 1.0)
    np.testing.assert_array_equal(first, grid(values))
    record, noisy = file.read_bytes(), values + rng.choice([-NOISE, NOISE], len(values))
    assert (grid(noisy) != first).sum() > 30
    with recorded_in(file) as calls:
        np.testing.assert_array_equal(calls.round(noisy, grid, "key", 1.0), first)
    assert file.read_bytes() == record


@pytest.mark.parametrize("change", [2**-10, -(2**-10), 2**-12, 1e-9, -1e-9])
def test_a_record_hides_no_real_change(tmp_path, change):
    values, file = near_boundaries(np.random.default_rng(0), 2**-10), tmp_path / "calls.jsonl"
    values = values[values > 1.01]
    with recorded_in(file) as calls:
        first = calls.round(values, float16, "key", 1.0)
    record = file.read_bytes()
    with recorded_in(file) as calls:
        second = calls.round(values + change, float16, "key", 1.0)
    np.testing.assert_array_equal(second, float16(values + change))
    assert (second != first).any()
    assert file.read_bytes() != record


def test_a_forged_record_moves_no_value(tmp_path):
    file, values = tmp_path / "calls.jsonl", np.array([1 + 2**-11, 1.5])
    wide = {"below": 1.0, "above": 2.0, "taken": 2.0}
    storage.write_lines(file, [{"id": "key 0", **wide}, {"id": "key 1", **wide}])
    assert CloseCalls(file).round(values, float16, "key", 1.0).tolist() == [1, 1.5]
    storage.write_lines(file, [{"id": "key 0", "below": 1.0, "above": 1 + 2**-10, "taken": 9}])
    with pytest.raises(DepthprobeError, match="is damaged"):
        CloseCalls(file)


def test_a_whole_run_keeps_its_bytes_under_noise(tiny_run, tmp_path, monkeypatch):
    """The margin and the noise are both scaled up, so that a tiny run has values that cross."""
    monkeypatch.setattr(rounding, "MARGIN", 1e-6)
    monkeypatch.setitem(parity.TOLERANCE, "portable", 1e-6)
    arguments, rng = tiny_run[0], np.random.default_rng(0)
    assert command(*arguments, "--out", tmp_path / "first").code == 0

    def noisy(values):
        return values * (1 + 2e-8 * rng.choice([-1, 1], values.shape))

    def noisy_result(task, given, result):
        if isinstance(task, Generate) or isinstance(given, Answered):
            return np.vstack([result[0], noisy(result[1:])])
        noise = 4e-7 * rounding.root_mean_square(result)  # just under half the margin
        return result + noise * rng.choice([-1, 1], result.shape)

    def noisy_collect(runner, task, inputs, **options):
        found = dict(zip(inputs, collect(runner, task, inputs, **options), strict=True))
        found = {given: noisy_result(task, given, result) for given, result in found.items()}
        return [found[given] for given in inputs]

    collect, solve = Runner.collect, newton.solve
    monkeypatch.setattr(Runner, "collect", noisy_collect)
    monkeypatch.setattr(newton, "solve", lambda *given: noisy(solve(*given)))
    for kept in ("work/questions", "work/records/pathways/model/questions/close_calls"):
        shutil.copytree(tmp_path / "first" / kept, tmp_path / "second" / kept)
    for name in ("second", "unaided"):
        assert command(*arguments, "--out", tmp_path / name).code == 0
    first = contents(tmp_path / "first")
    assert contents(tmp_path / "second") == first
    unaided = contents(tmp_path / "unaided")
    assert [name for name in first if "activations/" in name and unaided[name] != first[name]]
