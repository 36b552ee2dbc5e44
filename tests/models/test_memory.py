"""The preflight and the run on simulated cards, with the published shapes and no weights."""

import json
import re
from collections import Counter

import published
import pytest
import safetensors.torch
import torch
from support import ROOT
from tiny import make_tokenizer

from depthprobe import DepthprobeError, params
from depthprobe.checks.preflight import Survey
from depthprobe.models import hardware
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import loading, network
from depthprobe.pipeline.jobs import record_jobs
from depthprobe.settings import ModelSpec

SHAPES = {
    "mistral-7b-v0_1": (published.MISTRAL_7B, 7_241_732_096),
    "llama-3_2-1b": (published.LLAMA_1B, 1_235_814_400),
    "llama-3_2-3b": (published.LLAMA_3B, 3_212_749_824),
    "ouro-1_4b-thinking": (published.OURO_1_4B, 1_434_652_673),
    "ouro-2_6b-thinking": (published.OURO_2_6B, 2_667_974_657),
}
CARDS = {"24": [22.0], "40": [39.0], "80": [78.5], "2x24": [22.0, 22.0]}  # free GiB
REFUSED = {("24", "ouro-2_6b-thinking")}


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Gives the preflight's problems, and a function that loads the model as the run does."""

    def simulated(key, cards, new_tokens=8192):
        (tmp_path / "config.json").write_text(json.dumps(SHAPES[key][0] | {"dtype": "bfloat16"}))
        make_tokenizer(False).save_pretrained(tmp_path)
        safetensors.torch.save_file({}, tmp_path / "model.safetensors")
        monkeypatch.setattr(hardware, "choose_device", lambda _: torch.device("cuda"))
        monkeypatch.setattr(hardware, "free_bytes", lambda _: [int(c * 2**30) for c in cards])
        monkeypatch.setattr(torch.nn.Module, "to", lambda model, _: model)
        monkeypatch.setattr(loading, "spread", lambda *_: None)
        monkeypatch.setattr(loading, "read_weights", on_no_device)
        loaded, spec = (
            params.load(ROOT / "params.yaml").of("paper"),
            ModelSpec(source=str(tmp_path)),
        )
        loaded.models[key] = spec
        if is_ouro := "ouro" in key:
            loaded.decoding[key] = loaded.decoding[key].model_copy(
                update={"max_new_tokens": new_tokens}
            )
        jobs = [job for job in record_jobs(loaded) if job.stage and key in job.key.parts.values()]
        survey = Survey(loaded, [job for job in jobs if job.kind != "verdicts"])
        checkpoint = Checkpoint(spec, 8 if is_ouro else None)
        assert checkpoint.parameter_count == SHAPES[key][1]
        machine = loaded.profile.machine()
        given = ("bfloat16", machine, new_tokens) if is_ouro else ("portable", machine)
        problems = [problem for problem in survey.problems if "the disk of" not in problem]
        return problems, lambda: network.Network(checkpoint, *given)

    return simulated


def on_no_device(checkpoint, _dtype, _attention):
    with torch.device("meta"):
        return checkpoint.architecture.model_class(checkpoint.config).bfloat16()


@pytest.mark.parametrize("cards", CARDS)
@pytest.mark.parametrize("key", SHAPES)
def test_the_preflight_and_the_run_agree(simulate, key, cards):
    problems, load = simulate(key, CARDS[cards])
    if (cards, key) in REFUSED:
        with pytest.raises(DepthprobeError) as refusal:
            load()
        assert problems == [str(refusal.value)]
        return
    loaded, held = load(), Counter()
    assert problems == []
    assert loaded.cache_tokens >= 512 + 8192 * ("ouro" in key)
    config, card_of_layer = loaded.model.config, loaded.plan.card_of_layer
    for name, tensor in loaded.model.named_parameters():
        layer = re.search(r"layers\.(\d+)", name)
        held[card_of_layer[int(layer[1])] if layer else 0] += tensor.nbytes
    for card in card_of_layer:  # 8 steps of 2 bytes, or one of 8
        per_token = 2 * config.num_key_value_heads * config.head_dim * (16 if "ouro" in key else 8)
        held[card] += loaded.cache_tokens * per_token
    assert all(size < (CARDS[cards][card] - 1) * 2**30 for card, size in held.items())


def test_the_readmes_first_pilot_fits_one_24_gb_card(simulate):
    readme = (ROOT / "README.md").read_text()
    family = re.search(r"depthprobe reproduce paper (\w*) ?--pilot", readme)[1]
    models = params.load(ROOT / "params.yaml").models
    keys = [key for key in SHAPES if models[key].family == family]
    assert keys
    assert [simulate(key, CARDS["24"])[0] for key in keys] == [[]] * len(keys)


def test_a_refusal_says_what_to_set_and_that_fits(simulate):
    [problem], _ = simulate("ouro-2_6b-thinking", CARDS["24"])
    assert "safety.steps to 4 or fewer" in problem
    most = int(re.search(r"max_new_tokens to (\d+) or less", problem)[1])
    assert simulate("ouro-2_6b-thinking", CARDS["24"], most)[0] == []
    assert simulate("ouro-2_6b-thinking", CARDS["24"], most + 1)[0] != []
