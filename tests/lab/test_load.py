"""`depthprobe.load` gives what the tables and the stored arrays hold."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import reference as plain
from support import ROOT, copy_checkout

import depthprobe
from depthprobe import DepthprobeError
from depthprobe.pathways.samples import read_samples


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_checkout(tmp_path, ["results"]))


def test_a_profile_in_git_gives_its_own_layer_table(clone):
    results = depthprobe.load("quick")
    samples, keys = results.samples, ["model", "dataset", "layer", "group"]
    assert set(samples.groupby(["model", "dataset"]).size()) == {200}
    assert samples[["question", "best_layer", "group"]].notna().all().all()
    table = results.tables["pathways"].query("metric == 'delta_p' and group != 'all' and n > 0")
    ours = results.probabilities.groupby(keys)["delta_p"].mean()
    np.testing.assert_allclose(ours, table.set_index(keys)["value"].sort_index(), atol=1e-4)
    assert depthprobe.load("results/quick").samples.equals(samples)
    with pytest.raises(DepthprobeError, match="several have these samples"):
        results.activations(samples["id"].mode()[0])
    with pytest.raises(DepthprobeError, match=r"not at hand.*dvc pull"):
        results.activations(samples["id"][0], model=samples["model"][0])


def test_activations_come_by_id_and_are_checked(tiny_run, checkpoint, tmp_path):
    out = shutil.copytree(tiny_run[1], tmp_path / "out")
    results, stored = depthprobe.load(out), read_samples(next(out.rglob("samples.jsonl")))
    chosen, model = [stored[110], stored[3]], plain.stock(checkpoint("llama-wide"))
    found = results.activations(sample.id for sample in chosen)
    for ours, sample in zip(found, chosen, strict=True):
        expected = plain.activations(model, sample.tokens[: sample.last_exact_answer_token + 1])
        np.testing.assert_allclose(ours, expected, atol=4e-3 * abs(expected).max())
    assert (results.activations(chosen[0].id) == found[0]).all()
    assert (results.activations(chosen[0].id, condition="exact") != found[0]).any()
    for wrong, message in [({"condition": "x"}, "no condition"), ({"model": "x"}, "none of those")]:
        with pytest.raises(DepthprobeError, match=message):
            results.activations(chosen[0].id, **wrong)
    first, second = sorted(out.glob("work/pathways/*/*/activations/*"))
    shutil.copy(first, second)
    with pytest.raises(DepthprobeError, match="another run"):
        results.activations(chosen[0].id)


def test_it_imports_no_torch(tiny_run):
    script = (
        "import sys, depthprobe; r = depthprobe.load(sys.argv[1]); "
        "r.probabilities, r.tables, r.activations(r.samples['id']); "
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tiny_run[1]]) == b"set()\n"


def test_an_unknown_name_lists_the_profiles(monkeypatch):
    monkeypatch.chdir(ROOT)
    with pytest.raises(DepthprobeError, match="profiles run here: known, quick, scale, study"):
        depthprobe.load("quik")
