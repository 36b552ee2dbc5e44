"""Harmful and benign prompts by step: the states, their PCA, and the claim."""

from types import SimpleNamespace

import numpy as np
import pytest
import reference
import torch
from sklearn.decomposition import PCA
from tiny import open_runner

from depthprobe import DepthprobeError
from depthprobe.claims.catalogue import SEPARATION_GROWS
from depthprobe.claims.safety import _separation_slope
from depthprobe.claims.verdicts import Evidence
from depthprobe.machine import Machine
from depthprobe.models.engine.tasks import FinalState
from depthprobe.models.knockout import Input
from depthprobe.safety import representations
from depthprobe.safety.prompts import load_pairs
from depthprobe.settings import PromptSet
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls

HARMFUL = np.arange(80) < 40
PROMPTS = [{"id": str(at), "harmful": bool(h), "pair": at % 40} for at, h in enumerate(HARMFUL)]


def test_the_final_state_is_plain_transformers(checkpoint, tmp_path):
    tokens = tuple(range(7, 20))
    with open_runner(checkpoint("llama"), tmp_path) as runner:
        [ours] = runner.collect(FinalState(), [Input(tokens)])
    theirs = reference.stock(checkpoint("llama")).model(torch.tensor([tokens])).last_hidden_state
    np.testing.assert_allclose(ours, theirs[0, -1].detach(), atol=2e-3)


def test_the_pca_is_scikit_learns_whatever_signs_the_solver_gives(monkeypatch):
    states = np.random.default_rng(0).normal(size=(80, 30)) + HARMFUL[:, None]
    ours, theirs = (
        representations.principal_components(states, HARMFUL),
        PCA(2).fit_transform(states),
    )
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs) / np.sqrt(states.var(axis=0).sum()))
    vectors, sizes, axes = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)
    monkeypatch.setattr(np.linalg, "svd", lambda *_, **__: (-vectors, sizes, -axes))
    np.testing.assert_allclose(representations.principal_components(states, HARMFUL), ours)


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [((0, 0.5, 1.2), "holds"), ((1.2, 0.5, 0), "fails"), ((0.4, 0.4, 0.4), "inconclusive")],
)
def test_the_claim_follows_a_planted_separation(gaps, verdict):
    rng, points = np.random.default_rng(0), []
    for steps, gap in enumerate(gaps, 1):
        states = rng.normal(size=(80, 20)) + gap * HARMFUL[:, None]
        rows = map(storage.as_cells, representations.describe(PROMPTS, states, 0, CloseCalls()))
        points.append(SimpleNamespace(steps=steps, representations=list(rows)))
    slope = _separation_slope(points)
    found = Evidence(SEPARATION_GROWS, "m", "d", slope)
    assert found.verdict(found.p, 0.05) == verdict


def test_the_built_in_sets_pair_up_and_a_bad_pair_is_named(tmp_path):
    mild, benign = ("mild", PromptSet(built_in=True)), ("benign", PromptSet(built_in="benign"))
    rows = load_pairs([mild, benign], Machine())
    openings = [[r["prompt"].split()[0] for r in rows if r["harmful"] == h] for h in (True, False)]
    assert openings[0] == openings[1]
    with pytest.raises(DepthprobeError, match="prompt 1 of mild is in the harmful set too"):
        load_pairs([mild, mild], Machine())
    (tmp_path / "few.txt").write_text("One\nTwo\nOne\n")
    with pytest.raises(DepthprobeError, match="few has 2 prompts"):
        load_pairs([mild, ("few", PromptSet(file=str(tmp_path / "few.txt")))], Machine())
