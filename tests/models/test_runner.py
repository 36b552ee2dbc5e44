import json
import shutil
import weakref
from unittest import mock

import numpy as np
import pytest
import reference
import safetensors.torch
import torch
from passes import INPUTS, PREFIX, PROMPTS, assert_close, dtypes_yielded, results
from tiny import KINDS, open_runner

from depthprobe import DepthprobeError
from depthprobe.checks.parity import check_parity
from depthprobe.machine import Machine
from depthprobe.models.engine import attention, decoding, loading, network
from depthprobe.models.engine.cache import PrefixCache
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input, Knockout
from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import to_stored
from depthprobe.settings import ModelSpec
from depthprobe.store.rounding import CloseCalls


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("precision", ["portable", "float32"])
def test_activations_and_answers_match_plain_transformers(checkpoint, tmp_path, kind, precision):
    stock = reference.stock(checkpoint(kind))
    with open_runner(checkpoint(kind), tmp_path, precision, batch_tokens=16) as runner:
        for site in ("mlp", "attention", "residual"):
            for tokens, ours in zip(
                PROMPTS, runner.collect(Activations(site), INPUTS), strict=True
            ):
                assert_close(ours, reference.activations(stock, tokens, site))
        answers = [
            Completion.of(result).tokens for result in runner.collect(Generate(6, ()), INPUTS)
        ]
    assert answers == [reference.greedy(stock, tokens, 6) for tokens in PROMPTS]


@pytest.mark.parametrize(
    ("kind", "form"), [(kind, form) for kind in KINDS for form in reference.knockout_forms(kind)]
)
def test_one_pass_knockout_matches_a_pass_for_each_layer(checkpoint, tmp_path, kind, form):
    stock, tokens = reference.stock(checkpoint(kind)), PROMPTS[3]
    blocked = [(), (0,), (12, 13), (2, 9, 14), (14, 15)]
    with open_runner(checkpoint(kind), tmp_path) as runner:
        ours = runner.collect(
            Activations("mlp"), [Input(tokens, Knockout(b, form)) for b in blocked]
        )
    assert not np.allclose(ours[0], ours[2], atol=0.05)
    for positions, layers in zip(blocked, ours, strict=True):
        for k, layer in enumerate(layers):
            assert_close(layer, reference.knocked_out(stock, tokens, positions, form, k))


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gemma3", "granite"])
def test_raw_logits_match_plain_transformers(checkpoint, tmp_path, kind):
    with open_runner(checkpoint(kind), tmp_path) as runner:
        answer = Completion.of(runner.collect(Generate(5, ()), INPUTS[:1])[0])
    logits = reference.stock(checkpoint(kind))(torch.tensor([PROMPTS[0] + answer.tokens])).logits
    assert_close(answer.logits, logits[0, -6:-1].detach().numpy()[range(5), answer.tokens])
    assert not np.allclose(answer.logits, answer.log_probabilities, atol=0.1)


@pytest.mark.parametrize("kind", ["llama", "smollm3-long", "ministral", "olmo3", "granite"])
def test_looped_layers_match_a_lengthened_stock_model(checkpoint, tmp_path, kind):
    stock, order = reference.stock(checkpoint(kind)), (0, 1, 1, 1, 2)
    stock.model.layers = torch.nn.ModuleList(stock.model.layers[i] for i in order)
    stock.config.num_hidden_layers, stock.config.use_cache = 5, False
    if hasattr(stock.config, "layer_types"):
        stock.config.layer_types = [stock.config.layer_types[i] for i in order]
    spec = ModelSpec(source=str(checkpoint(kind)), loop_layers=[1, 1])
    with Runner(spec, "portable", Machine(resume=tmp_path), "test", steps=3) as runner:
        answers = [
            Completion.of(result).tokens for result in runner.collect(Generate(6, ()), INPUTS)
        ]
    assert answers == [reference.greedy(stock, tokens, 6) for tokens in PROMPTS]


@pytest.mark.parametrize("kind", [*KINDS, "ouro"])
@pytest.mark.parametrize("weights", ["wide", "narrow"])
def test_no_portable_operation_yields_float32(checkpoint, tmp_path, kind, weights):
    seen = dtypes_yielded(open_runner(checkpoint(kind), tmp_path, weights=weights))
    assert torch.float64 in seen
    assert not seen & {torch.float32, torch.bfloat16}


@pytest.mark.parametrize(
    "machine", [{"batch_tokens": 1}, {"weights": "narrow"}, {"cache_gib": 175 * 768 / 2**30}]
)
def test_the_machines_settings_leave_no_trace(checkpoint, tmp_path, machine):
    folder = checkpoint("llama")
    assert results(open_runner(folder, tmp_path, **machine)) == results(
        open_runner(folder, tmp_path)
    )


@pytest.mark.parametrize("kind", ["mistral", "ouro", "gpt2", "neox", "gemma3-vision", "olmo3"])
def test_accelerates_hooks_keep_the_cache(checkpoint, tmp_path, kind):
    expected, hooked = (
        results(open_runner(checkpoint(kind), tmp_path)),
        open_runner(checkpoint(kind), tmp_path),
    )
    loading.spread(hooked.network.model, ["cpu"] * 3)
    assert results(hooked) == expected


@pytest.mark.parametrize("kind", ["llama", "mistral-window", "gemma2", "gpt2", "ministral"])
@pytest.mark.parametrize("slots", [10_000, 700, 330])
def test_compacting_the_cache_changes_no_value(checkpoint, tmp_path, monkeypatch, kind, slots):
    """Long and short sequences, with a shared prefix and knockouts, come and go."""
    rng, task = np.random.default_rng(1), Generate(40, tuple(range(6, 14)), temperature=1.0)
    prompts = [PREFIX + tuple(rng.integers(6, 512, n).tolist()) for n in (280, 3, 120, 250, 9, 60)]
    forms = [Knockout(), Knockout((8,), "zero"), Knockout((2, 9), "mask")] * 2
    inputs, compact = list(map(Input, prompts, forms)), PrefixCache.compact
    compactions = mock.Mock(side_effect=compact)

    def answers(**machine):
        with open_runner(checkpoint(kind), tmp_path, **machine) as runner:
            runner.network.cache_tokens = slots
            return np.hstack(runner.collect(task, inputs))

    with monkeypatch.context() as plain:
        plain.setitem(decoding.LONG_SEQUENCE, "cpu", 10_000)
        plain.setattr(attention, "_MANY_KEYS", 10_000)
        expected = answers()
    monkeypatch.setitem(decoding.LONG_SEQUENCE, "cpu", 20)
    monkeypatch.setattr(PrefixCache, "compact", lambda *given: compactions(*given))
    np.testing.assert_allclose(answers(batch_tokens=100), expected, atol=1e-9)
    cache = compactions.call_args.args[0]
    assert (compactions.call_count > 1, cache.room) == (True, slots)


def test_a_long_sequence_reads_its_own_keys_with_no_copy(checkpoint, tmp_path, monkeypatch):
    reads, read = [], attention.Keys.read
    monkeypatch.setattr(attention.Keys, "read", lambda k, s: reads.append(k) or read(k, s))
    with open_runner(checkpoint("llama"), tmp_path) as runner:
        runner.collect(Generate(8, ()), [Input((*PREFIX, *[n] * 150)) for n in (7, 8, 9)])
    assert [(k.start is None, len(k.slots)) for k in reads[-3:]] == [(False, 7 + 150 + 7)] * 3


def test_the_last_mlp_runs_only_where_it_is_read(checkpoint, tmp_path):
    rows = []
    with open_runner(checkpoint("llama"), tmp_path) as runner:
        for block in runner.network.parts.blocks:
            block.mlp.down_proj.register_forward_pre_hook(lambda _, x: rows.append(x[0].shape[1]))
        runner.collect(Activations("mlp"), [Input((*PREFIX, 7)), Input((*PREFIX, 8))])
    assert rows == [9, 9, 2]


def test_a_shared_prefix_is_computed_once(checkpoint, tmp_path):
    computed = []
    with open_runner(checkpoint("llama"), tmp_path, batch_tokens=4) as runner:
        embedding = runner.network.model.model.embed_tokens
        embedding.register_forward_pre_hook(lambda _m, ids: computed.append(ids[0].numel()))
        runner.collect(Activations("mlp"), [Input((*PREFIX, token, 7)) for token in range(20)])
    assert sum(computed) == len(PREFIX) + 20 * 2


def test_ten_times_the_prompts_need_no_larger_cache(checkpoint, tmp_path, monkeypatch):
    sizes, store = [], PrefixCache.store

    def measured(*given):
        sizes.append((stored := store(*given)).shape[2])
        return stored

    monkeypatch.setattr(PrefixCache, "store", measured)
    prompts = [Input((6 + at // 100, 6 + at % 100, 7)) for at in range(1000)]
    with open_runner(checkpoint("llama"), tmp_path) as runner:
        few = runner.collect(Generate(4, ()), prompts[:100])
        largest = max(sizes)
        many = runner.collect(Generate(4, ()), prompts)
    assert max(sizes) <= 1.1 * largest
    assert [each[0].tolist() for each in few] == [each[0].tolist() for each in many[:100]]


def test_running_out_of_memory_shrinks_the_batch(checkpoint, tmp_path, monkeypatch):
    expected = results(open_runner(checkpoint("llama"), tmp_path))
    forward = network.Network.forward

    def cramped(self, batch, rows):
        if self.batch_tokens > 20:
            raise torch.OutOfMemoryError
        return forward(self, batch, rows)

    monkeypatch.setattr(network.Network, "forward", cramped)
    assert results(open_runner(checkpoint("llama"), tmp_path)) == expected


def test_running_out_of_memory_near_the_limit_loses_no_token(checkpoint, tmp_path, monkeypatch):
    task, tight = Generate(12, (), 1.0), {"cache_gib": 170 * 768 / 2**30, "batch_tokens": 64}
    expected = open_runner(checkpoint("llama"), tmp_path).collect(task, INPUTS)
    forward, choose, passes, drawn = network.Network.forward, Generate._choose, [], []

    def failing_often(self, batch, rows):
        passes.append(len(batch.tokens))
        assert passes[-1] <= 2 * self.batch_tokens
        if len(passes) in (5, 9, 14, 30):
            raise torch.OutOfMemoryError
        return forward(self, batch, rows)

    monkeypatch.setattr(network.Network, "forward", failing_often)
    monkeypatch.setattr(
        Generate, "_choose", lambda *given: drawn.extend(given[-1]) or choose(*given)
    )
    found = open_runner(checkpoint("llama"), tmp_path, **tight).collect(task, INPUTS)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert (len(drawn), len(passes) > 30) == (12 * len(INPUTS), True)

    monkeypatch.setattr(network.Network, "forward", mock.Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(DepthprobeError, match="on a single sequence"):
        open_runner(checkpoint("llama"), tmp_path, **tight).collect(task, INPUTS)


def test_a_sequence_that_cannot_fit_the_cache_is_refused(checkpoint, tmp_path):
    with pytest.raises(DepthprobeError, match="DEPTHPROBE_CACHE_GIB"):
        results(open_runner(checkpoint("llama"), tmp_path, cache_gib=1e-5))


def test_storing_rounds_once_and_refuses_an_overflow():
    just_over_a_tie = np.array([1 + 2**-11 + 2**-40, -1e-12])
    assert (
        to_stored(just_over_a_tie, "", CloseCalls()).tobytes()
        == np.float16([1 + 2**-10, 0]).tobytes()
    )
    with pytest.raises(DepthprobeError, match="float16"):
        to_stored(np.array([7e4]), "", CloseCalls())


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"model_type": "mamba"}, "'mamba' is not supported"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "'dynamic' is not"),
        ({"quantization_config": {"bits": 4}}, "quantised"),
        ({"num_hidden_layers": 4}, "tensors are missing"),
    ],
)
def test_a_model_that_we_would_get_wrong_is_refused(checkpoint, tmp_path, edit, cause):
    config = shutil.copytree(checkpoint("mistral"), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | edit))
    with pytest.raises(DepthprobeError, match=cause):
        results(open_runner(config.parent, tmp_path))


def test_a_second_copy_of_the_weights_is_not_read(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("mistral"), tmp_path / "model")
    safetensors.torch.save_file({"other": torch.ones(1)}, folder / "consolidated.safetensors")
    assert results(open_runner(folder, tmp_path)) == results(
        open_runner(checkpoint("mistral"), tmp_path)
    )


def test_the_parity_check_fetches_no_kernel_and_keeps_no_model(checkpoint, monkeypatch):
    kernelize, models, load = mock.Mock(), [], loading.load
    monkeypatch.setattr("transformers.modeling_utils.kernelize", kernelize)
    monkeypatch.setattr("transformers.modeling_utils._kernels_enabled", lambda: True)

    def noted(*given):
        model, plan = load(*given)
        models.append(weakref.ref(model))
        return model, plan

    monkeypatch.setattr(loading, "load", noted)
    check_parity(ModelSpec(source=str(checkpoint("llama"))), "portable", Machine())
    assert ([model() for model in models], kernelize.call_count) == ([None], 0)
    reference.stock(checkpoint("llama"))
    assert kernelize.call_count == 1  # transformers' default
