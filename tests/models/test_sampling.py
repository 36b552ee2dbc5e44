"""A batch is sampled as each of its rows would be by a full sort."""

import numpy as np
import pytest
import reference as plain
import torch

from depthprobe.models.engine.sampling import LIKELIEST, sample


def test_it_draws_from_the_nucleus_with_no_top_k():
    draws = torch.arange(1000, dtype=torch.float64).add(0.5) / 1000
    logits = torch.tensor([0.1, 0.5, 0.15, 0.25]).log().expand(1000, -1)
    assert sample(logits, 1.0, 0.7, draws).bincount().tolist() == [0, 667, 0, 333]
    assert len(sample(torch.zeros(1000, 2 * LIKELIEST), 1.0, 1.0, draws).unique()) == 2 * LIKELIEST


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])  # the last ties
@pytest.mark.parametrize(
    ("temperature", "top_p"), [(1.0, 0.7), (0.6, 0.95), (2.0, 1.0), (1.0, 1e-9)]
)
@pytest.mark.parametrize("vocabulary", [2001, 8192])
def test_nuclei_of_every_size_give_the_full_sorts_tokens(vocabulary, dtype, temperature, top_p):
    rng = np.random.default_rng(0)
    spreads, draws = np.geomspace(0.01, 30, 300)[:, None], rng.random(300)
    logits = torch.tensor(spreads * rng.normal(size=(300, vocabulary))).to(dtype)
    logits[::7, :1000], draws[::50] = -torch.inf, 0
    rows, before = (logits.double() / temperature).numpy(), logits.clone()
    expected = [plain.sample(row, top_p, draw) for row, draw in zip(rows, draws, strict=True)]
    found = sample(logits, temperature, top_p, torch.tensor(draws)).tolist()
    assert found == expected
    assert logits.equal(before)


def test_a_tie_that_runs_past_the_likeliest_stays_whole():
    logits = torch.zeros(500, 4 * LIKELIEST).index_fill(1, torch.tensor(0), 3)
    draws = np.linspace(0, 0.999, 500)
    expected = [plain.sample(logits[0].double().numpy(), 0.05, draw) for draw in draws]
    assert sample(logits, 1.0, 0.05, torch.tensor(draws)).tolist() == expected
    assert len(set(expected)) > LIKELIEST
