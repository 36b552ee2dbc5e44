import json

import numpy as np
import pytest
import safetensors.torch
import torch
from passes import INPUTS, PROMPTS
from tiny import open_runner

from depthprobe import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import NextToken
from depthprobe.safety.fluency import PLAIN_TEXT, check_fluency
from depthprobe.settings import ModelSpec


def numpy_forward(folder, tokens, steps):
    """Log-probabilities at every position, written from the architecture's description alone."""
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    w = {name.removesuffix(".weight"): tensor.double().numpy() for name, tensor in tensors.items()}
    size, n = 8, len(tokens)
    angles = np.outer(np.arange(n), 1e6 ** (-np.arange(0, size, 2) / size))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * w[name]

    def heads(x, name):
        split = (x @ w[name].T).reshape(n, -1, size).transpose(1, 0, 2)
        return split.repeat(4 // len(split), axis=0)

    def rotate(x):
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = w["model.embed_tokens"][list(tokens)]
    for _ in range(steps):
        for layer in (f"model.layers.{i}." for i in range(3)):
            h = norm(x, layer + "input_layernorm")
            q, k, v = (heads(h, f"{layer}self_attn.{part}_proj") for part in "qkv")
            odds = np.tril(np.exp(rotate(q) @ rotate(k).transpose(0, 2, 1) / np.sqrt(size)))
            mixed = (odds / odds.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(n, -1)
            x = x + norm(mixed @ w[layer + "self_attn.o_proj"].T, layer + "input_layernorm_2")
            h = norm(x, layer + "post_attention_layernorm")
            gate, up = h @ w[layer + "mlp.gate_proj"].T, h @ w[layer + "mlp.up_proj"].T
            down = (gate / (1 + np.exp(-gate)) * up) @ w[layer + "mlp.down_proj"].T
            x = x + norm(down, layer + "post_attention_layernorm_2")
        x = norm(x, "model.norm")
    logits = x @ w["lm_head"].T
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


@pytest.mark.parametrize(
    ("layers", "tensors", "parameters"), [(24, 269, 1_434_652_673), (48, 533, 2_667_974_657)]
)
def test_the_published_configs_give_the_published_tensors(tmp_path, layers, tensors, parameters):
    config = {
        "model_type": "ouro",
        "auto_map": {"AutoModelForCausalLM": "modeling_ouro.OuroForCausalLM"},
        "hidden_size": 2048,
        "intermediate_size": 5632,
        "num_hidden_layers": layers,
        "num_attention_heads": 16,
        "num_key_value_heads": 16,
        "head_dim": 128,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e6,
        "rope_scaling": None,
        "vocab_size": 49152,
        "tie_word_embeddings": False,
        "torch_dtype": "bfloat16",
        "sliding_window": None,
        "total_ut_steps": 4,
        "early_exit_threshold": 1.0,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    checkpoint = Checkpoint(ModelSpec(source=str(tmp_path)), steps=8)
    with torch.device("meta"):
        names = set(checkpoint.architecture.model_class(checkpoint.config).state_dict())
    parts = [f"self_attn.{p}_proj" for p in "qkvo"] + [
        f"mlp.{p}_proj" for p in ("gate", "up", "down")
    ]
    parts += [f"{n}_layernorm{two}" for n in ("input", "post_attention") for two in ("", "_2")]
    expected = {f"model.layers.{i}.{part}.weight" for i in range(layers) for part in parts}
    expected |= {f"model.{name}.weight" for name in ("embed_tokens", "norm", "early_exit_gate")}
    assert names == expected | {"model.early_exit_gate.bias", "lm_head.weight"}
    assert (len(names), checkpoint.parameter_count) == (tensors, parameters)
    assert checkpoint.config.rope_parameters["rope_theta"] == 1e6
    assert 2 * checkpoint.cached_values_per_token == 3 * 2**20 * layers // 48


@pytest.mark.parametrize("steps", [1, 2, 4, 8])
def test_logits_and_cached_decoding_match_numpy(checkpoint, tmp_path, steps):
    folder = checkpoint("ouro")
    with open_runner(folder, tmp_path, steps=steps) as runner:
        logits = runner.collect(NextToken(tuple(range(512))), INPUTS)
        mixed = runner.collect(Generate(8, ()), INPUTS)
    with open_runner(folder, tmp_path, steps=steps) as runner:
        np.testing.assert_allclose(runner.collect(Generate(8, ()), INPUTS[:1])[0], mixed[0], 1e-11)
    for tokens, ours, result in zip(PROMPTS, logits, mixed, strict=True):
        new = Completion.of(result).tokens
        uncached = numpy_forward(folder, tokens + new[:-1], steps)[len(tokens) - 1 :]
        np.testing.assert_allclose(ours, uncached[0], atol=1e-5)
        assert new == tuple(uncached.argmax(-1))


def test_a_sampled_response_depends_on_the_seed_and_its_prompt_alone(checkpoint, tmp_path):
    def first_response(inputs, seed):
        with open_runner(checkpoint("ouro"), tmp_path) as runner:
            return Completion.of(runner.collect(Generate(10, (), 1.0, 0.7, seed), inputs)[0]).tokens

    assert first_response(INPUTS, 0) == first_response(INPUTS[:1], 0) != first_response(INPUTS, 1)


def test_a_model_that_cannot_read_is_refused(checkpoint, tmp_path):
    folder = checkpoint("ouro")
    arguments = ModelSpec(source=str(folder)), "portable", Machine(resume=tmp_path)
    with open_runner(folder, tmp_path) as runner:
        tokens = runner.tokenizer.encode(PLAIN_TEXT)
    chosen = numpy_forward(folder, tokens, 4)[np.arange(len(tokens) - 1), tokens[1:]]
    assert check_fluency(*arguments, 1e9) == pytest.approx(np.exp(-chosen.mean()), rel=1e-4)
    with pytest.raises(DepthprobeError, match=r"perplexity .* at 4 steps"):
        check_fluency(*arguments, 100)
