"""Knockouts and edited prompts with the real tokenizers of Mistral, Llama 3 and Ouro."""

import json
import os
import re
from functools import cache

import pytest
import sentencepiece
from support import ROOT
from vocabularies import SAVERS, packaged

from depthprobe import Question, params
from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways.answers import to_sample, token_spans
from depthprobe.pathways.interventions import (
    EDITS,
    Case,
    matched_tokens,
    probed_tokens,
    random_tokens,
)
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.replies import Reply, prompt_tokens
from depthprobe.questions.question import in_sampling_order
from depthprobe.questions.sources import load_rows
from depthprobe.settings import AnswerSettings, ModelSpec

PARAMS = params.load(ROOT / "params.yaml")
# One example puts the same text around the question as four, in less time.
PROMPTING = AnswerSettings(instruction="", examples=PARAMS.answers.examples[-1:])
ROWS = int(os.environ.get("DEPTHPROBE_TEST_ROWS", "150"))


@pytest.fixture(scope="module")
def tokenizer_of(tmp_path_factory):
    @cache
    def load(family):
        SAVERS[family](folder := tmp_path_factory.mktemp(family))
        (folder / "config.json").write_text(json.dumps({"model_type": family}))
        return Tokenizer(Checkpoint(ModelSpec(source=str(folder))))

    return load


def sample_of(tokenizer, question):
    prompt = prompt_tokens(tokenizer, question.question, PROMPTING)
    answer = tokenizer.encode("A: opera")[len(tokenizer.encode("A:")) :]
    return to_sample(tokenizer, Reply(question, prompt, answer, "opera", None, True))


def edited_prompts(tokenizer, sample, donor):
    def spans(own):
        return token_spans(tokenizer, own.tokens, own.answer_start, own.question)

    answer = probed_tokens(sample, PARAMS.activations)[sample.answer_start :]
    shown = {edit.name: edit.apply(Case(sample, Partners(donor), 0, spans)) for edit in EDITS}
    return {
        k: prompt_tokens(tokenizer, v.question, PROMPTING) + answer for k, v in shown.items() if v
    }


@pytest.mark.parametrize("family", SAVERS)
def test_an_edited_question_reads_as_text(tokenizer_of, family):
    tokenizer = tokenizer_of(family)
    own, donor = (
        sample_of(
            tokenizer, Question(f"Who was the producer of {title}?", ("x",), title, "producer")
        )
        for title in ("10", "While the City Sleeps")
    )
    texts = {k: tokenizer.decode(v) for k, v in edited_prompts(tokenizer, own, donor).items()}
    assert texts["patched"].endswith(
        "\nQ: Who was the producer of While the City Sleeps?\nA: opera"
    )
    assert texts["answer_only"].endswith("\n\nQ:\nA: opera")


@pytest.mark.parametrize("family", SAVERS)
@pytest.mark.parametrize("dataset", ["popqa", "triviaqa", "hotpotqa", "nq"])
def test_on_the_benchmarks_knockouts_stay_inside_and_edits_are_well_formed(
    tokenizer_of, data, family, dataset
):
    tokenizer = tokenizer_of(family)
    rows = load_rows(dataset, PARAMS.datasets[dataset], Machine(data=data), None)
    samples = [sample_of(tokenizer, question) for question in in_sampling_order(rows)[:ROWS]]
    opening = tokenizer.decode(prompt_tokens(tokenizer, "", PROMPTING)).removesuffix("\nA:")
    for sample, donor in zip(samples, [*samples[1:], samples[0]], strict=True):
        assert sample.exact_tokens
        assert set(sample.exact_tokens) <= set(sample.question_tokens)
        assert {*random_tokens(sample, 0), *matched_tokens(sample, 0)} <= set(sample.other_tokens)
        first, last = sample.question_tokens[0], sample.question_tokens[-1]
        assert tokenizer.decode(sample.tokens[:first]).rstrip() == opening
        assert tokenizer.decode(sample.tokens[last + 1 :]).endswith("\nA: opera")
        both = f"{sample.question} {donor.question}"
        for tokens in edited_prompts(tokenizer, sample, donor).values():
            text = tokenizer.decode(tokens, special=False)
            assert tokenizer.encode(text) == tokens
            question = re.search(r"\n\nQ:((?: \S.*)?)\nA: opera$", text)[1]
            assert question == question.rstrip()
            assert question.count("  ") <= both.count("  ")
            assert set(re.findall(r"[A-Za-z]+", question)) <= set(re.findall(r"[A-Za-z]+", both))


def test_ouros_digits_rule_is_kept(tokenizer_of):
    tokenizer = tokenizer_of("ouro")
    pieces = [tokenizer.decode([token]) for token in tokenizer.encode("Steps:\n\n1. Go")]
    assert pieces[2:4] == ["\n\n", "1"]
    assert (tokenizer.token_id("<think>"), tokenizer.token_id("</think>")) == (3, 4)


def test_mistrals_tokens_are_sentencepieces(tokenizer_of):
    file = packaged("mistral_common", "data/tokenizer.model.v1")
    text = "Q: Which river flows through Zürich, or 東京, in 1912?\nA:"
    expected = sentencepiece.SentencePieceProcessor(str(file)).encode(text, add_bos=True)
    assert list(tokenizer_of("mistral").encode(text)) == expected
