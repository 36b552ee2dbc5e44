"""Configurations in the forms that are published, YaRN's options, and the recurrent models."""

import json
import shutil

import pytest
import reference
import torch
import transformers
from passes import INPUTS, PROMPTS, assert_close, results
from support import command
from tiny import YARN, edit_json, open_runner
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from depthprobe import DepthprobeError
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.rotary import Float64Rotary, rotary_settings
from depthprobe.settings import ModelSpec

REASON = "an attention knockout cannot hide a token from it"


def described(folder, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return Checkpoint(ModelSpec(source=str(folder)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"attention_factor": 1.5},
        {"beta_fast": 8.0, "beta_slow": 2.0},
        {"truncate": False},
        {"truncate": False, "beta_fast": 4.0, "beta_slow": 4.0},
        {"mscale": 1.0, "mscale_all_dim": 0.5},
        {"factor": None},
        {"original_max_position_embeddings": 64},
        {"partial_rotary_factor": 0.5},
    ],
)
def test_yarn_turns_and_scales_as_in_transformers(options):
    scaling = YARN | {"rope_theta": 5e5, "original_max_position_embeddings": 8192} | options
    config = transformers.LlamaConfig(rope_parameters=scaling, max_position_embeddings=32768)
    frequencies, amplitude = ROPE_INIT_FUNCTIONS["yarn"](config)
    ours = Float64Rotary(config, config.head_dim)
    torch.testing.assert_close(ours.frequencies[None].float(), frequencies, rtol=1e-5, atol=0)
    cos, _ = ours(torch.zeros(1, dtype=torch.float64), torch.tensor([[0]]))
    assert cos.unique().tolist() == [pytest.approx(amplitude, rel=1e-12)]


@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "neox"])
def test_yarn_also_extends_the_other_architectures(checkpoint, tmp_path, kind):
    folder = shutil.copytree(checkpoint(kind), tmp_path / "model")
    rotary = json.loads((folder / "config.json").read_text())["rope_parameters"]
    edit_json(folder / "config.json", rope_parameters=rotary | YARN)
    with open_runner(folder, tmp_path) as runner:
        [ours] = runner.collect(Activations("mlp"), INPUTS[:1])
    assert_close(ours, reference.activations(reference.stock(folder), PROMPTS[0]))


def test_olmo_3s_published_scaling_reaches_its_full_layers_alone(tmp_path):
    scaling = YARN | {"original_max_position_embeddings": 8192, "beta_fast": 32, "beta_slow": 1}
    config = {"rope_theta": 500000, "rope_scaling": scaling, "max_position_embeddings": 65536}
    found = described(tmp_path, model_type="olmo3", **config)
    types = {kind: each["rope_type"] for kind, each in rotary_settings(found.config).items()}
    assert types == {"full_attention": "yarn", "sliding_attention": "default"}
    assert found.context == 65536


def test_a_mistral_with_a_window_by_layer_is_a_ministral(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("ministral"), tmp_path / "model")
    edit_json(folder / "config.json", model_type="mistral", architectures=["MistralForCausalLM"])
    assert transformers.AutoConfig.from_pretrained(folder).model_type == "ministral"
    expected = results(open_runner(checkpoint("ministral"), tmp_path))
    assert results(open_runner(folder, tmp_path)) == expected


@pytest.mark.parametrize(
    "model_type",
    [
        *("mamba", "mamba2", "falcon_mamba", "rwkv", "xlstm", "recurrent_gemma", "jamba", "bamba"),
        *("zamba2", "falcon_h1", "nemotron_h", "minimax", "qwen3_next", "qwen3_5", "qwen3_5_text"),
        *("qwen3_5_moe", "lfm2", "lfm2_moe", "lfm2_vl", "granitemoehybrid", "olmo_hybrid"),
    ],
)
def test_a_recurrent_or_hybrid_model_is_refused_with_the_reason(tmp_path, model_type):
    with pytest.raises(DepthprobeError, match=f"'{model_type}' is not supported.*{REASON}"):
        described(tmp_path, model_type=model_type)


def test_a_hybrid_that_transformers_lacks_is_known_by_its_layers(tmp_path):
    with pytest.raises(DepthprobeError, match=REASON):
        described(tmp_path, model_type="new", layer_types=["full_attention", "linear_attention"])


@pytest.mark.parametrize("model_type", ["mixtral", "llama4", "blt", "resnet", "t5", "new", None])
def test_another_architecture_is_refused_with_the_list(tmp_path, model_type):
    with pytest.raises(DepthprobeError, match=r"is not supported, only llama, .*smollm3"):
        described(tmp_path, model_type=model_type)


def test_the_command_gives_the_reason_before_it_needs_weights(tmp_path):
    transformers.AutoConfig.for_model("qwen3_5").save_pretrained(tmp_path / "model")
    result = command("run", "--model", tmp_path / "model", "--out", tmp_path / "out")
    assert (result.code, REASON in " ".join(result.text.split())) == (2, True)
