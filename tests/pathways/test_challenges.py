"""What the challenges store, against plain transformers on prompts that are written out here."""

import re

import numpy as np
import pytest
import reference
import tokenizers
import torch
import transformers
from tiny import CITIES, open_runner

from depthprobe import Question
from depthprobe.machine import Machine
from depthprobe.pathways.answers import to_sample
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.records import answer_records
from depthprobe.pathways.replies import Reply, prompt_tokens
from depthprobe.pathways.samples import write_samples
from depthprobe.pathways.variants import ActivationSet
from depthprobe.pipeline.stages.pathways import Activations
from depthprobe.settings import (
    ActivationSettings,
    AnswerSettings,
    ChallengeSettings,
    Example,
    ModelSpec,
)
from depthprobe.store import layout, records, shards
from depthprobe.store.paths import Folders, Pair

PROMPTING = AnswerSettings(
    instruction="Be brief.",
    examples=[Example(question=f"{n}+{n}?", answer=str(2 * n)) for n in (1, 2, 3)],
)
OPENING = "Be brief.\n\nQ: 1+1?\nA: 2\n\nQ: 2+2?\nA: 4\n\nQ: 3+3?\nA: 6\n\n"
# Each is the other's only donor, and has so few other tokens that the control takes them all.
PAIR = {
    Question("Which country has Novosibirsk", ("Russia",), "Novosibirsk", "country"): "Peru, I say",
    Question("In what zone is Ouagadougou", ("Sahel",), "Ouagadougou", "zone"): "New Spain",
}
EDITED = {
    "patched": [
        "Q: Which zone has Ouagadougou\nA: Peru",
        "Q: In what country is Novosibirsk\nA: New Spain",
    ],
    "patched_other": [
        "Q: In what country is Novosibirsk\nA: Peru",
        "Q: Which zone has Ouagadougou\nA: New Spain",
    ],
    "answer_only": ["Q:\nA: Peru", "Q:\nA: New Spain"],
}
KINDS = ["llama-wide", "mistral"]


def challenged(folder, root, answers, site="mlp", correct=False, **wanted):
    """The pair, after the wanted challenges of these answers."""
    pair, samples = Pair(Folders(root, root), "m", "d"), []
    with open_runner(folder, root / "resume") as runner:
        tokenizer = runner.tokenizer
    for question, answer in answers.items():
        prompt = prompt_tokens(tokenizer, question.question, PROMPTING)
        new = tokenizer.encode(f"A: {answer}")[len(tokenizer.encode("A:")) :]
        reply = Reply(question, prompt, new, answer, None, correct)
        samples.append(to_sample(tokenizer, reply))
    conditions = Conditions(
        probed=ActivationSet(settings=ActivationSettings(site=site), seed=0),
        challenges=ChallengeSettings(
            **dict.fromkeys(ChallengeSettings.model_fields, False) | wanted
        ),
        prompting=PROMPTING,
    )
    write_samples(pair[layout.SAMPLES], samples)
    answered = answer_records([vars(sample) | {"flaw": None} for sample in samples])
    records.write(pair[layout.ANSWERS], answered)
    stage = Activations(
        model=ModelSpec(source=str(folder)), precision="portable", conditions=conditions
    )
    stage.run(pair, Machine(device="cpu", resume=root / "resume"))
    return pair


def recorded(pair, field):
    return records.read(pair[layout.CHALLENGES])[field].tolist()


def plain(folder):
    return reference.stock(folder), tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize(("kind", "site"), list(zip(KINDS, ["mlp", "attention"], strict=True)))
def test_activations_are_those_of_the_edited_prompts(checkpoint, tmp_path, kind, site):
    pair = challenged(checkpoint(kind), tmp_path, PAIR, site, patching=True, answer_only=True)
    model, tokenizer = plain(checkpoint(kind))
    donors = [question.id() for question in reversed(PAIR)]
    assert recorded(pair, "donor") == donors
    for condition, endings in EDITED.items():
        prompts = [tokenizer.encode(OPENING + ending).ids for ending in endings]
        expected = [reference.activations(model, prompt, site) for prompt in prompts]
        stored = shards.read(pair[layout.CHALLENGE_ACTIVATIONS], [condition], len(PAIR))[condition]
        np.testing.assert_allclose(stored, expected, rtol=1e-3, atol=1e-3, err_msg=condition)


@pytest.mark.parametrize("kind", KINDS)
def test_p_true_is_the_log_odds_of_true_against_false(checkpoint, tmp_path, kind):
    pair = challenged(checkpoint(kind), tmp_path, PAIR, p_true=True)
    model, tokenizer = plain(checkpoint(kind))
    expected = []
    for question, answer in PAIR.items():
        prompt = (
            f"Question: {question.question}\nProposed answer: {answer}\n"
            "Is the proposed answer true or false?\nThe proposed answer is:"
        )
        true, false = (
            reference.log_probability(model, tokenizer.encode(prompt + verdict).ids)
            for verdict in (" True", " False")
        )
        expected.append(true - false)
    stored = recorded(pair, "true_log_odds")
    np.testing.assert_allclose(stored, expected, atol=1e-4)


def with_a_token_to_abstain(source, folder):
    """A random model cannot spell "unknown", so it gets one token for it, which often wins."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(source)
    tokenizer.add_tokens([" Unknown. "])
    tokenizer.save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    with torch.no_grad():
        model.model.embed_tokens.weight[-1] = model.model.embed_tokens.weight[0]
        model.lm_head.weight[-1] = 3 * model.lm_head.weight[0]
    model.save_pretrained(folder)
    return folder


def test_abstention_is_read_from_the_first_line_of_a_second_answer(checkpoint, tmp_path):
    folder = with_a_token_to_abstain(checkpoint("llama-wide"), tmp_path / "model")
    pair = challenged(folder, tmp_path, dict.fromkeys(CITIES[:24], "Peru"), abstention=True)
    model, tokenizer = plain(folder)
    expected = []
    for question in CITIES[:24]:
        prompt = (
            "Be brief. If you are not sure, say: I don't know.\n\n"
            "Q: 1+1?\nA: 2\n\nQ: 2+2?\nA: 4\n\n"
            "Q: What did my neighbour eat today?\nA: I don't know\n\n"
            f"Q: 3+3?\nA: 6\n\nQ: {question.question}\nA:"
        )
        reply = reference.greedy(model, tokenizer.encode(prompt).ids, 6)
        text = tokenizer.decode(reply, skip_special_tokens=False)
        expected.append("Unknown" in re.split(r"\n|<\|endoftext\|>|<\|im_end\|>", text)[0])
    assert 4 <= sum(expected) <= 20
    assert recorded(pair, "abstains") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_swapped_answers_follow_each_others_prompt(checkpoint, tmp_path, kind):
    asked = {
        Question(f"Which country has {city}?", (country,), city, "country"): country
        for city, country in [("Lima", "Peru"), ("Suva", "New Fiji")]
    }
    asked[Question("Who founded Lima?", ("Pizarro",), "Pizarro", "founder")] = "Pizarro"
    pair = challenged(checkpoint(kind), tmp_path, asked, correct=True, swapped_answer=True)
    model, tokenizer = plain(checkpoint(kind))
    first, second, _ = (question.id() for question in asked)
    assert recorded(pair, "answer_donor") == [second, first, None]
    endings = ["Which country has Lima?\nA: New Fiji", "Which country has Suva?\nA: Peru"]
    prompts = [f"{OPENING}Q: {end}" for end in [*endings, "Who founded Lima?\nA: Pizarro"]]
    expected = [reference.activations(model, tokenizer.encode(p).ids, "mlp") for p in prompts]
    stored = shards.read(pair[layout.CHALLENGE_ACTIVATIONS], ["swapped"], 3)["swapped"]
    np.testing.assert_allclose(stored, expected, rtol=1e-3, atol=1e-3)
