"""Folders as training scripts, copies and clones leave them: each runs, or its fault is named."""

import json
import re
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from passes import results
from support import command
from tiny import YARN, edit_json, open_runner, save_adapter
from tokenizers import Tokenizer, processors

from depthprobe import DepthprobeError
from depthprobe.models import reference
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import attention
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input
from depthprobe.settings import ModelSpec

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n"
PROMPT, INDEX = "Q: Where is Oslo?\nA:", "model.safetensors.index.json"


@pytest.fixture
def copy(checkpoint, tmp_path):
    return lambda kind="mistral": shutil.copytree(checkpoint(kind), tmp_path / "model")


@pytest.fixture
def sharded(copy):
    folder = copy()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.save_pretrained(folder, max_shard_size="50KB")
    (folder / "model.safetensors").unlink(missing_ok=True)
    return folder, sorted(folder.glob("model-*.safetensors"))[1]


def encode(folder, text=PROMPT):
    return open_runner(folder, folder.parent).tokenizer.encode(text)


def run(folder, tokens=None):
    with open_runner(folder, folder.parent) as runner:
        return runner.collect(Activations("mlp"), [Input(tokens or encode(folder))])


def assert_refused(folder, cause, tokens=None):
    with pytest.raises(DepthprobeError, match=cause):
        run(folder, tokens)


def edit_tensors(folder, changes):
    file = folder / "model.safetensors"
    safetensors.torch.save_file(safetensors.torch.load_file(file) | changes, file)


@pytest.mark.parametrize("kind", ["mistral", "llama"])
@pytest.mark.parametrize("how", ["saved", "setting", "template"])
def test_no_end_token_is_appended_to_a_prompt(copy, kind, how):
    folder = copy(kind)
    expected = encode(folder), encode(folder, "")
    if how == "saved":
        options = {"add_bos_token": True, "add_eos_token": True}
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
        assert tokenizer.encode(PROMPT)[-1] == 0
        tokenizer.save_pretrained(folder)
    elif how == "setting":
        edit_json(folder / "tokenizer_config.json", add_eos_token=True)
    else:
        backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A <|im_end|> <|endoftext|>",
            special_tokens=[("<s>", 5), ("<|im_end|>", 2), ("<|endoftext|>", 0)],
        )
        backend.save(str(folder / "tokenizer.json"))
    assert (encode(folder), encode(folder, "")) == expected


def test_a_token_with_no_embedding_is_refused_where_it_is_used(copy):
    folder = copy("llama")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["Bergen"])
    tokenizer.save_pretrained(folder)
    assert len(run(folder)) == 1
    assert_refused(folder, r"'Bergen' \(id 512\) has no embedding", encode(folder, "In Bergen"))


@pytest.mark.parametrize(
    ("file", "setting", "value"),
    [
        ("config.json", "pad_token_id", 512),
        ("config.json", "pad_token_id", -600),
        ("config.json", "eos_token_id", [0, 512]),
        ("generation_config.json", "eos_token_id", 600),
        ("generation_config.json", "eos_token_id", "</s>"),
    ],
)
def test_a_special_token_past_the_vocabulary_is_refused(copy, file, setting, value):
    edit_json((folder := copy()) / file, **{setting: value})
    assert_refused(folder, f"{setting} in {file} is .* not in the vocabulary of 512")


@pytest.mark.parametrize("kind", ["llama", "mistral", "qwen2", "gpt2", "gemma2"])
@pytest.mark.parametrize("lost", ["tokenizer*", "tokenizer.json"])
def test_missing_tokenizer_files_are_named(copy, kind, lost):
    for file in (folder := copy(kind)).glob(lost):
        file.unlink()
    assert_refused(folder, "it has no tokenizer files")


def test_a_git_lfs_pointer_in_place_of_any_file_is_named(sharded):
    folder, _ = sharded
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        file.write_text(POINTER)
        assert_refused(folder, f"{file.name} is a Git LFS pointer")
        file.write_bytes(content)
    (folder / "tokenizer.model").write_text(POINTER)
    assert len(run(folder)) == 1  # tokenizer.json is read in its place
    (folder / "tokenizer.json").unlink()
    assert_refused(folder, "tokenizer.model is a Git LFS pointer")


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_weights_that_are_not_finite_are_named(copy, value):
    weight = torch.ones(32, 48, dtype=torch.bfloat16)
    weight[17, 5] = value
    edit_tensors(folder := copy(), {"model.layers.2.mlp.down_proj.weight": weight})
    assert_refused(folder, r"layers\.2\.mlp\.down_proj\.weight holds NaN or infinite")


def test_a_tensor_of_another_size_is_named_with_no_traceback(copy, tmp_path):
    edit_tensors(folder := copy(), {"lm_head.weight": torch.ones(513, 32)})
    result = command("run", "--model", folder, "--out", tmp_path / "out")
    assert result.code == 2
    assert "lm_head.weight has the size [513, 32], and config.json implies [512, 32]" in result.text


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_truncated_shard_is_named(sharded, kept):
    folder, shard = sharded
    shard.write_bytes(shard.read_bytes()[:kept])
    assert_refused(folder, f"{shard.name} is cut short")


def test_a_missing_shard_or_index_is_named(sharded, checkpoint, tmp_path):
    folder, shard = sharded
    whole = open_runner(checkpoint("mistral"), tmp_path)
    assert results(open_runner(folder, tmp_path)) == results(whole)
    shard.unlink()
    assert_refused(folder, f"it lacks 1 of the .* such as {shard.name}")
    (folder / INDEX).write_text("{}")
    assert_refused(folder, "lacks its weight_map")
    (folder / INDEX).unlink()
    assert_refused(folder, f"no {INDEX}")


def test_an_old_gpt2s_constants_are_not_weights(copy, checkpoint, tmp_path):
    edit_tensors(folder := copy("gpt2"), {"transformer.h.0.attn.masked_bias": torch.tensor(-1e4)})
    whole = open_runner(checkpoint("gpt2"), tmp_path)
    assert results(open_runner(folder, tmp_path)) == results(whole)


@pytest.mark.parametrize(
    ("kind", "edit", "cause"),
    [
        ("llama", {"final_logit_softcapping": 30.0}, "soft cap final_logit_softcapping"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "soft cap attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "bidirectional"),
        ("llama", {"is_causal": False}, "bidirectional"),
        ("gpt2", {"add_cross_attention": True}, "cross-attention"),
        ("olmo2", {"partial_rotary_factor": 0.5}, "partial rotary"),
        ("qwen3", {"layer_types": ["linear_attention"] * 3}, "'linear_attention' .* knockout"),
        ("smollm3-long", {"use_sliding_window": False}, "use_sliding_window is false"),
        ("ministral", {"sliding_window": None}, "sliding_window is empty"),
        ("ministral", {"head_dim": None}, "gives no head_dim"),
        ("olmo3", {"rope_parameters": YARN}, "one set of rope_parameters"),
        ("olmo3", {"rope_parameters": None, "rope_theta": 1e4}, "sets rope_theta"),
        ("olmo3", {"rope_scaling": YARN | {"truncate": False}}, "YaRN's truncate"),
        ("granite", {"per_layer_config": {"1": {"intermediate_size": 8}}}, "differ by layer"),
        ("llama", {"hidden_act": "nothing"}, "config.json .*nothing"),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(copy, kind, edit, cause):
    edit_json((folder := copy(kind)) / "config.json", **edit)
    assert_refused(folder, cause)


@pytest.mark.parametrize(
    ("kind", "edit", "context"),
    [("gpt2", {}, 1024), ("phi3-long", {}, 256), ("llama", {"sliding_window": 64}, 64)],
)
def test_the_context_ends_where_values_would_go_wrong(copy, kind, edit, context):
    edit_json((folder := copy(kind)) / "config.json", **edit)
    assert open_runner(folder, folder.parent).checkpoint.context == context
    assert len(run(folder, (7,) * context)) == 1
    assert_refused(folder, f"past its context of {context}", (7,) * (context + 1))


@pytest.mark.parametrize(
    "option", [{"s_aux": torch.ones(4)}, {"dropout": 0.1}, {"is_causal": False}]
)
def test_attention_refuses_an_option_that_it_does_not_know(option):
    given, [name] = [torch.nn.Identity(), *torch.ones(3, 1, 4, 2, 8), None], option
    with pytest.raises(DepthprobeError, match=f"uses '{name}'"):
        attention.packed_attention(
            *given, scaling=1.0, packed=object.__new__(attention.Packed), **option
        )
    with pytest.raises(DepthprobeError, match=f"uses '{name}'"):
        reference.dense_attention(*given, scaling=1.0, this_pass=None, **option)


def test_the_published_layout_of_a_multimodal_gemma_3(tmp_path):
    """Its config.json leaves most of the text model to transformers' defaults."""
    text = {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    text |= {"model_type": "gemma3_text", "sliding_window": 1024}
    text |= {"rope_scaling": {"factor": 8.0, "rope_type": "linear"}}
    config = {"model_type": "gemma3", "text_config": text, "torch_dtype": "bfloat16"}
    (tmp_path / "config.json").write_text(json.dumps(config | {"eos_token_id": [1, 106]}))
    found = Checkpoint(ModelSpec(source=str(tmp_path)))
    assert (found.config.num_hidden_layers, found.config.hidden_size) == (34, 2560)
    assert (found.context, found.stored_width, found.end_tokens) == (131072, 2, {1, 106})
    assert round(found.parameter_count / 1e9, 2) == 3.88


def test_shards_beside_an_older_whole_file_are_refused(sharded, checkpoint):
    shutil.copy(checkpoint("mistral", 1) / "model.safetensors", sharded[0])
    assert_refused(sharded[0], r"both model\.safetensors and shards such as model-00001")


@pytest.mark.parametrize("kind", ["llama", "gpt2", "neox", "gemma3-vision"])
@pytest.mark.parametrize(
    "wrapped", [("^", "_orig_mod."), ("^", "module._orig_mod."), (r"(\.\d+\.)", r"\1_orig_mod.")]
)
def test_tensors_that_a_wrapper_renamed_are_the_same_model(copy, kind, wrapped):
    folder = copy(kind)
    expected, file = run(folder), folder / "model.safetensors"
    tensors = {name: own.clone() for name, own in safetensors.torch.load_file(file).items()}
    safetensors.torch.save_file({re.sub(*wrapped, k): v for k, v in tensors.items()}, file)
    assert (run(folder)[0] == expected[0]).all()


def test_an_adapter_on_a_quantised_base_names_the_remedy(copy, tmp_path):
    save_adapter(tmp_path / "adapter", base := copy())
    edit_json(base / "config.json", quantization_config={"load_in_4bit": True})
    assert_refused(tmp_path / "adapter", "Name the unquantised base as base_model_name_or_path")


def test_an_adapter_that_a_wrapper_renamed_is_the_same_adapter(checkpoint, tmp_path):
    save_adapter(folder := tmp_path / "adapter", checkpoint("llama"))
    expected, file = run(folder), folder / "adapter_model.safetensors"
    tensors = safetensors.torch.load_file(file)
    safetensors.torch.save_file({f"_orig_mod.{k}": v.clone() for k, v in tensors.items()}, file)
    assert (run(folder)[0] == expected[0]).all()
