"""The byte promise, and the real SmolLM2-135M and GPT-2, which the first run downloads."""

import numpy as np
import pytest
import reference
import torch
import transformers
from support import OTHER_KERNELS, ROOT, command, contents, finish, start
from tiny import CITIES

from depthprobe import params
from depthprobe.checks.parity import check_parity
from depthprobe.machine import Machine
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import Wanted, read_all
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.pathways.interventions import knockouts
from depthprobe.settings import ModelSpec
from depthprobe.store.rounding import CloseCalls

pytestmark = pytest.mark.slow
PARAMS = params.load(ROOT / "params.yaml")
SMOLLM2 = PARAMS.models["smollm2-135m"]
GPT2 = ModelSpec(
    source="openai-community/gpt2", revision="607a30d783dfa663caf39e06633721c8d4cfcd7e"
)
ELSEWHERE = {"DEPTHPROBE_BATCH_TOKENS": "37", "DEPTHPROBE_THREADS": "2", **OTHER_KERNELS}


def test_theta_1e6_and_head_size_128_keep_their_bytes(tiny_run, tmp_path):
    arguments, expected = tiny_run
    finish(start(*arguments, "--out", tmp_path, **ELSEWHERE))
    assert contents(tmp_path) == contents(expected)


def test_smollm2_keeps_its_bytes(tmp_path):
    arguments = ["run", "--model", SMOLLM2.source, "--revision", SMOLLM2.revision, "--samples", 20]
    assert command(*arguments, "--out", tmp_path / "here").code == 0
    finish(start(*arguments, "--out", tmp_path / "there", **ELSEWHERE))
    here = contents(tmp_path / "here")
    assert any("activations/" in name for name in here)
    assert contents(tmp_path / "there") == here


def test_smollm2_matches_plain_transformers(tmp_path):
    with Runner(SMOLLM2, "portable", Machine(resume=tmp_path), "test") as runner:
        samples = [to_sample(runner.tokenizer, r) for r in ask(runner, CITIES[:2], PARAMS.answers)]
        inputs = [knockouts(sample, PARAMS.activations, 0) for sample in samples]
        wanted = {name: Wanted([own[name] for own in inputs], "mlp") for name in ("clean", "exact")}
        ours, _ = read_all(runner, samples, wanted, CloseCalls())
    stock = reference.stock(runner.checkpoint.folder)
    for at, sample in enumerate(samples):
        prompt, answer = sample.tokens[: sample.answer_start], sample.tokens[sample.answer_start :]
        assert reference.greedy(stock, prompt, len(answer)) == answer
        tokens = inputs[at]["clean"].tokens
        clean = reference.activations(stock, tokens)
        np.testing.assert_allclose(ours["clean"][at], clean, rtol=2e-3, atol=2e-3)
        knocked = reference.knocked_out(stock, tokens, sample.exact_tokens, "mask", 20)
        np.testing.assert_allclose(ours["exact"][at, 20], knocked, rtol=2e-3, atol=2e-3)


def test_gpt2_passes_the_parity_check_and_generates_as_plain_transformers(tmp_path):
    machine, text = Machine(resume=tmp_path), "Q: What is the capital of France?\nA:"
    assert check_parity(GPT2, "portable", machine) < 1e-8
    with Runner(GPT2, "portable", machine, "test") as runner:
        prompt = runner.tokenizer.encode(text)
        [result] = runner.collect(Generate(12, ()), [Input(prompt)])
    folder = runner.checkpoint.folder
    tokens = transformers.AutoTokenizer.from_pretrained(folder).encode(text)
    generated = reference.stock(folder).generate(torch.tensor([tokens]), max_new_tokens=12)
    assert prompt + Completion.of(result).tokens == tuple(generated[0].tolist())
    assert runner.checkpoint.revision == GPT2.revision
