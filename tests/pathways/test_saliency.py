"""Saliency against finite differences of plain transformers, and the test of two peaks."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from support import OTHER_KERNELS

from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.reference import Reference
from depthprobe.pathways.flows import valley_depth, values_of
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.saliency import OwnProbe, ProbedSample, flows, own_probes
from depthprobe.pathways.samples import Sample, labels, read_samples
from depthprobe.pipeline.stages.pathways import Saliency
from depthprobe.settings import ActivationSettings, ModelSpec
from depthprobe.store import layout, records, shards, storage
from depthprobe.store.paths import Folders, Pair

TOKENS = tuple(np.random.default_rng(0).integers(6, 512, 12).tolist())
SAMPLE = Sample("", "", (), None, None, "", True, TOKENS, (4, 5, 6, 7), (5, 6), 9, 10, ())


@pytest.fixture
def pair(tiny_run, tmp_path):
    shutil.copytree(tiny_run[1] / "work", tmp_path / "work")
    [stored] = (tmp_path / "work/pathways").glob("*/*")
    return Pair(Folders(tmp_path / "work", tmp_path / "work"), stored.parent.name, stored.name)


@pytest.mark.parametrize(
    ("kind", "site", "weights", "products"),
    [("llama", "mlp", "wide", "torch"), ("mistral-window", "residual", "narrow", "numpy")],
)
def test_both_flows_are_the_losss_finite_differences(
    checkpoint, monkeypatch, kind, site, weights, products
):
    spec, probed = ModelSpec(source=str(checkpoint(kind))), ActivationSettings(site=site)
    model = Reference(Checkpoint(spec), Machine(device="cpu", weights=weights, products=products))
    direction, softmax = np.random.default_rng(1).normal(size=32) / 20, torch.Tensor.softmax

    def logit(layer=None, entry=None, factor=1):
        """With one attention weight scaled, so that the slope is A · ∂/∂A."""
        layers = iter(range(3))

        def scaled(scores, dim):
            found = softmax(scores, dim)
            if next(layers) == layer:
                found[entry] *= factor
            return found

        with monkeypatch.context() as patch, torch.no_grad():
            patch.setattr(torch.Tensor, "softmax", scaled)
            found, _ = model.run([probed_tokens(SAMPLE, probed)], site)
        return found.activations[1][0, -1].numpy() @ direction

    def score(query, key):
        places = [(layer, (0, head, query, key)) for layer in (0, 1) for head in range(4)]
        losses = [[-np.log(expit(logit(*at, 1 + h))) for h in (1e-5, -1e-5)] for at in places]
        return np.abs(np.diff(losses) / 2e-5).mean()

    scores = {(q, k): score(q, k) for k in (5, 6) for q in range(k + 1, 11)}
    expected = {
        "to_answer": np.mean([s for (query, _), s in scores.items() if query >= 9]),
        "to_later": np.mean(list(scores.values())),
    }
    probe = OwnProbe(1, direction, 1 - expit(logit()))
    assert min(expected.values()) > 1e-5
    own = ProbedSample(SAMPLE, probed_tokens(SAMPLE, probed), probe)
    # A longer sample pads this one, and its probe is in a later layer.
    longer = replace(SAMPLE, tokens=TOKENS + TOKENS[:3], last_exact_answer_token=14)
    other = ProbedSample(longer, probed_tokens(longer, probed), OwnProbe(2, -direction, 0.5))
    for prefix in (None, model.prefill(TOKENS[:4])):
        [alone] = flows(model, [own], site, prefix)
        assert alone == pytest.approx(expected, rel=1e-5)
        together = flows(model, [other, own], site, prefix)
        assert together[1] == pytest.approx(alone, rel=1e-10)
        assert together[0] == pytest.approx(flows(model, [other], site)[0], rel=1e-10)
    before_answer = probed_tokens(SAMPLE, ActivationSettings(token="before_answer"))
    assert list(flows(model, [replace(own, tokens=before_answer)], site)[0]) == ["to_later"]


def test_a_samples_own_probe_is_scikit_learns_without_its_fold(pair):
    samples = read_samples(pair[layout.SAMPLES])
    stored = shards.read(pair[layout.ACTIVATIONS], ["clean"], len(samples))["clean"]
    fitted = storage.read_arrays(pair[layout.FITTED_PROBES])
    probabilities = records.read(pair[layout.PROBABILITIES])
    probe = own_probes(stored, labels(samples), fitted["c"], fitted["folds"], probabilities, 20)[3]
    clean = stored[:, probe.layer].astype(float)
    standard, correct = (clean - clean.mean(0)) / clean.std(0), labels(samples)
    c, fits = fitted["c"][probe.layer].reshape(5, 5), []
    for seed, folds in enumerate(fitted["folds"]):
        model = LogisticRegression(C=c[seed, folds[3]], solver="newton-cholesky", tol=1e-12)
        fits.append(model.fit(standard[folds != folds[3]], correct[folds != folds[3]]))
    weights = np.mean([fit.coef_[0] for fit in fits], axis=0) / clean.std(0)
    logit = np.mean([fit.decision_function(standard[3:4]) for fit in fits])
    np.testing.assert_allclose(probe.weights, weights, atol=1e-6 * abs(weights).max())
    assert probe.error == pytest.approx(abs(correct[3] - expit(logit)), abs=1e-3)


def test_it_keeps_its_bytes_under_the_other_kernels(pair, checkpoint):
    model = ModelSpec(source=str(checkpoint("llama-wide")))
    stage = Saliency(model=model, activations=ActivationSettings(), samples=30)
    stage.run(pair, Machine(device="cpu"))
    table, rows = (
        pair[layout.SALIENCY].read_bytes(),
        storage.read_table(pair[layout.SALIENCY]),
    )
    assert (len(rows), sum(int(row["correct"]) for row in rows)) == (30, 15)
    assert len(set(values_of(rows, "to_answer"))) > 25
    script = (
        "from pathlib import PosixPath; from depthprobe.pipeline.stages.pathways import *; "
        "from depthprobe.settings import *; from depthprobe.store.paths import *; "
        f"{stage!r}.run({pair!r}, Machine(device='cpu', weights='narrow'))"
    )
    pair[layout.SALIENCY].unlink()
    subprocess.run([sys.executable, "-c", script], env=os.environ | OTHER_KERNELS, check=True)
    assert pair[layout.SALIENCY].read_bytes() == table


def share_found(draw, size, runs):
    rng = np.random.default_rng(0)
    return np.mean([valley_depth(draw(rng, size)).low > 0 for _ in range(runs)])


ONE_PEAK = {
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "gamma": lambda rng, n: rng.gamma(2, size=n),
    "flat": lambda rng, n: rng.uniform(size=n),
    "shoulder": lambda rng, n: np.where(rng.random(n) < 0.5, 0.1, 1) * rng.uniform(size=n),
}


def two_peaks(rng, n):
    return np.abs(np.where(rng.random(n) < 0.5, rng.normal(0, 0.1, n), rng.normal(1, 0.2, n)))


@pytest.mark.parametrize("shape", ONE_PEAK)
def test_one_peak_does_not_pass_however_skewed(shape):
    assert share_found(ONE_PEAK[shape], 200, 40) <= 0.05


def test_two_peaks_pass_in_any_unit():
    assert share_found(two_peaks, 200, 20) >= 0.9
    values = two_peaks(np.random.default_rng(0), 100)
    assert valley_depth(values / 1024) == valley_depth(values)


def test_too_few_or_equal_values_show_no_valley():
    assert np.isnan(valley_depth(np.arange(19.0)).low)
    assert valley_depth(np.ones(40)).low == 0


def test_the_probes_error_alone_can_make_two_peaks_and_is_taken_out():
    rng = np.random.default_rng(0)
    errors, own = two_peaks(rng, 200) / 2 + 0.01, rng.normal(1, 0.05, 200)
    rows = [{"error": str(e), "flow": str(e * s)} for e, s in zip(errors, own, strict=True)]
    lows = [valley_depth(values_of(rows, "flow", of_logit=flag)).low for flag in (False, True)]
    assert lows[0] > 0 >= lows[1]
