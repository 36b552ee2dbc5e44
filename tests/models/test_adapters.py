"""LoRA adapters, against peft's own merge in float64."""

import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from passes import INPUTS, assert_close, dtypes_yielded, results
from tiny import edit_json, open_runner, save_adapter

from depthprobe import DepthprobeError
from depthprobe.checks.parity import check_parity
from depthprobe.machine import Machine
from depthprobe.models import adapter, files
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.tasks import Activations, NextToken
from depthprobe.models.reference import Reference
from depthprobe.settings import ModelSpec

pytest.importorskip("peft")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

VARIANTS = {
    "llama": ("llama", {}),
    "gpt2": ("gpt2", {}),
    "neox": ("neox", {"bias": "all"}),
    "phi3": ("phi3", {"use_rslora": True, "rank_pattern": {"o_proj": 2}}),
    "gemma3-vision": ("gemma3-vision", {"target_modules": ["q_proj", "v_proj"]}),
    "smollm3": ("smollm3-long", {}),
    "ministral": ("ministral", {}),
    "granite": ("granite", {"modules_to_save": ["embed_tokens", "lm_head"]}),
    "olmo3": ("olmo3", {}),
    "dora": ("qwen3", {"use_dora": True}),
    "dora-gpt2": ("gpt2", {"use_dora": True}),
    "embedding": ("mistral", {"target_modules": ["embed_tokens", "lm_head"]}),
    "saved": ("olmo2", {"modules_to_save": ["embed_tokens", "lm_head", "q_norm"]}),
    "saved-gemma": ("gemma2", {"modules_to_save": ["embed_tokens", "input_layernorm"]}),
}


def opened(folder):
    return Checkpoint(ModelSpec(source=str(folder)))


def values(folder, *given, **machine):
    with open_runner(folder, folder.parent, *given, **machine) as runner:
        tasks = [Activations("residual"), NextToken(tuple(range(20)))]
        return np.concatenate([np.ravel(runner.collect(task, INPUTS)) for task in tasks])


@pytest.fixture
def tuned(checkpoint, tmp_path):
    save_adapter(tmp_path / "tuned", shutil.copytree(checkpoint("llama"), tmp_path / "base"))
    return tmp_path / "tuned"


@pytest.mark.parametrize(("kind", "options"), VARIANTS.values(), ids=VARIANTS)
def test_an_adapter_is_its_merged_weights(checkpoint, tmp_path, kind, options):
    tuned, merged = tmp_path / "tuned", tmp_path / "merged"
    save_adapter(tuned, checkpoint(kind), merged, **options)
    expected = values(merged)
    assert not np.allclose(values(checkpoint(kind)), expected, atol=0.05)
    for weights in ("wide", "narrow"):
        assert_close(values(tuned, weights=weights), expected, 1e-11)
    assert_close(values(tuned, "float32"), expected)
    assert check_parity(ModelSpec(source=str(tuned)), "portable", Machine(device="cpu")) < 1e-4


@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_it_is_portable(tuned, tmp_path, weights):
    assert torch.float32 not in dtypes_yielded(open_runner(tuned, tmp_path, weights=weights))


def test_it_runs_in_bfloat16(tuned):
    assert_close(values(tuned, "bfloat16"), values(tuned), 0.1)


def test_gradients_flow_through_it(checkpoint, tmp_path):
    def gradient(name):
        reference = Reference(opened(tmp_path / name))
        found, [log_probabilities] = reference.run([INPUTS[0].tokens], "mlp")
        return torch.autograd.grad(log_probabilities[0, 7], found.attention)

    save_adapter(tmp_path / "tuned", checkpoint("llama"), tmp_path / "merged")
    torch.testing.assert_close(gradient("tuned"), gradient("merged"), atol=1e-10, rtol=0)


def test_beside_full_weights_it_is_applied_once_and_to_them(tuned, tmp_path):
    expected = results(open_runner(tuned, tmp_path))
    assert opened(tuned).weights_used == "the LoRA adapter tuned on base"
    assert opened(tmp_path / "base").weights_used == "the weights of base"
    shutil.copytree(
        tuned, both := (tmp_path / "base").rename(tmp_path / "both"), dirs_exist_ok=True
    )
    assert results(open_runner(both, tmp_path)) == expected
    assert opened(both).weights_used == "the LoRA adapter both on the full weights beside it"


def test_its_identity_covers_both_sets_of_weights(tuned, tmp_path):
    identities = {opened(tuned).identity}
    for file in (tuned / "adapter_model.safetensors", tmp_path / "base/model.safetensors"):
        tensors = {name: -tensor for name, tensor in safetensors.torch.load_file(file).items()}
        safetensors.torch.save_file(tensors, file, metadata={"edited": "yes"})
        identities.add(opened(tuned).identity)
    assert (len(identities), opened(tuned).revision) == (3, None)


def test_both_may_be_on_the_hub(tuned, tmp_path, monkeypatch):
    expected, asked = results(open_runner(tuned, tmp_path)), set()
    edit_json(tuned / "adapter_config.json", base_model_name_or_path="lab/base", revision="v2")
    commits = {"lab/tuned": "a" * 40, "lab/base": "b" * 40}

    def download(source, revision, allow_patterns, **_):
        asked.add((source, revision))
        (snapshot := tmp_path / commits[source]).mkdir(exist_ok=True)
        for pattern in allow_patterns:
            for file in (tmp_path / source.removeprefix("lab/")).glob(pattern):
                if not (snapshot / file.name).exists():
                    (snapshot / file.name).symlink_to(file)
        return snapshot

    monkeypatch.setattr(files, "snapshot_download", download)
    assert results(open_runner("lab/tuned", tmp_path)) == expected
    assert asked == {("lab/tuned", None), ("lab/base", "v2")}
    found = opened("lab/tuned")
    assert found.revision == "a" * 40
    assert found.weights_used == "the LoRA adapter lab/tuned on lab/base (commit bbbbbbb)"


def test_its_own_tokenizer_comes_before_its_bases(tuned, checkpoint, tmp_path):
    def tokens(folder):
        return open_runner(folder, tmp_path).tokenizer.encode("Q: Where is Oslo?")

    edit_json(tuned / "adapter_config.json", base_model_name_or_path="../base")
    assert tokens(tuned) == tokens(checkpoint("llama"))
    for file in checkpoint("mistral").glob("tokenizer*"):
        shutil.copy(file, tuned)
    assert tokens(tuned) == tokens(checkpoint("mistral")) != tokens(checkpoint("llama"))


def test_without_peft_the_extra_is_named(tuned, monkeypatch):
    monkeypatch.setattr(adapter, "find_spec", lambda _: None)
    with pytest.raises(DepthprobeError, match=r"pip install '\.\[lora\]'"):
        opened(tuned)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "of the kind PREFIX_TUNING"),
        ({"alora_invocation_tokens": [7]}, "alora_invocation_tokens is not supported"),
        ({"init_lora_weights": "pissa"}, "'pissa' is not supported"),
        ({"base_model_name_or_path": None}, "names no base_model_name_or_path"),
        ({"base_model_name_or_path": "/no/such/base"}, "its base the model /no/such/base: no such"),
        ({"base_model_name_or_path": "."}, "holds an adapter too"),
        ({"r": 3}, "does not fit its base model: size mismatch"),
        ({"target_modules": ["q_proj"]}, "tensors are unexpected"),
        ({"target_modules": ["c_attn"]}, "does not fit its base model.*c_attn"),
        ({"use_dora": True}, "tensors are missing"),
    ],
)
def test_an_adapter_that_we_would_get_wrong_is_refused(tuned, tmp_path, edit, cause):
    edit_json(tuned / "adapter_config.json", **edit)
    with pytest.raises(DepthprobeError, match=cause):
        results(open_runner(tuned, tmp_path))


@pytest.mark.parametrize("lost", ["adapter_config.json", "adapter_model.safetensors"])
def test_half_an_adapter_beside_full_weights_is_refused(tuned, tmp_path, lost):
    (tuned / lost).unlink()
    with pytest.raises(DepthprobeError, match=f"it has no {lost}"):
        opened(shutil.copytree(tuned, tmp_path / "base", dirs_exist_ok=True))


def test_damaged_adapter_weights_are_refused(tuned, tmp_path):
    file = tuned / "adapter_model.safetensors"
    tensors = {name: t * torch.nan for name, t in safetensors.torch.load_file(file).items()}
    safetensors.torch.save_file(tensors, file)
    with pytest.raises(DepthprobeError, match=r"lora_A.* holds NaN"):
        results(open_runner(tuned, tmp_path))
    file.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(DepthprobeError, match="is a Git LFS pointer"):
        opened(tuned)


def test_an_adapter_with_added_tokens_is_told_to_merge(checkpoint, tmp_path):
    save_adapter(tuned := tmp_path / "tuned", checkpoint("mistral"), modules_to_save=["lm_head"])
    tensors = safetensors.torch.load_file(file := tuned / "adapter_model.safetensors")
    longer = {name: torch.ones(514, 32) for name in tensors if name.endswith("lm_head.weight")}
    safetensors.torch.save_file(tensors | longer, file)
    with pytest.raises(DepthprobeError, match=r"514.* trained with added tokens, merge it"):
        results(open_runner(tuned, tmp_path))
