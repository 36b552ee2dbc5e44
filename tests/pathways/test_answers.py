"""Prompts, stops, exact tokens and the balanced sample, with both kinds of tokenizer."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import ANSWERS, CITIES, open_runner, partly_known

from depthprobe import DepthprobeError, Question
from depthprobe.machine import Machine
from depthprobe.pathways import exact_tokens
from depthprobe.pathways.answers import ask, ask_until_filled, to_sample
from depthprobe.pathways.interventions import (
    knockouts,
    matched_tokens,
    probed_tokens,
    random_tokens,
)
from depthprobe.pathways.phrases import key_phrases
from depthprobe.pathways.replies import generated_reply, prompt_tokens
from depthprobe.pathways.samples import read_samples
from depthprobe.pipeline.stages.pathways import Answers
from depthprobe.questions.question import write_questions
from depthprobe.settings import ActivationSettings, AnswerSettings, ModelSpec
from depthprobe.store import layout, records, storage
from depthprobe.store.paths import Folders, Pair


@pytest.fixture(scope="module", params=["llama", "mistral"])
def tokenizer(request, checkpoint, tmp_path_factory):
    with open_runner(checkpoint(request.param), tmp_path_factory.mktemp("resume")) as runner:
        return runner.tokenizer


def reply_of(tokenizer, question, answer, style="few_shot"):
    settings = AnswerSettings(style=style)
    prompt = prompt_tokens(tokenizer, question.question, settings)
    new = tokenizer.encode("A:" + answer)[len(tokenizer.encode("A:")) :]
    return generated_reply(tokenizer, question, prompt, new, settings)


def text_at(tokenizer, sample, positions):
    return tokenizer.decode([sample.tokens[at] for at in positions]).replace(" ", "")


@pytest.mark.parametrize("style", ["few_shot", "zero_shot", "chat"])
@pytest.mark.parametrize("city", ["Zürich", "東京", "San José"])
def test_exact_tokens_spell_the_subject_and_property(tokenizer, style, city):
    question = Question(f"In which country is the city of {city}?", ("Peru",), city, "country")
    sample = to_sample(tokenizer, reply_of(tokenizer, question, " Peru\n", style))
    assert text_at(tokenizer, sample, sample.exact_tokens) == f"country{city}".replace(" ", "")
    assert text_at(tokenizer, sample, sample.other_tokens).removesuffix("?") == "Inwhichisthecityof"
    control = random_tokens(sample, 0)
    assert set(control) <= set(sample.other_tokens)
    assert len(control) == min(len(sample.exact_tokens), len(sample.other_tokens))


@given(words=st.lists(st.text("abcZü東😀'9", min_size=1, max_size=6), min_size=1, max_size=8))
def test_spans_cover_any_question_and_no_more(tokenizer, words):
    question = Question(" ".join(["Name", *words]) + "?", ("x",))
    sample = to_sample(tokenizer, reply_of(tokenizer, question, " Peru\n"))
    spelt = text_at(tokenizer, sample, sample.question_tokens)
    assert spelt.removesuffix("?") in (
        text := question.question.replace(" ", "")[:-1],
        text.rstrip("'😀"),
    )
    assert sample.exact_tokens
    assert set(sample.exact_tokens) <= set(sample.question_tokens)


@pytest.mark.parametrize(
    "marked",
    [
        "[Ada Lovelace] worked on the engine of which [inventor]?",
        "[The Bank of England] stands in which [street]?",
        "In which [year] did [J. R. R. Tolkien] leave his college?",
        "Which [ship] did [Vasco da Gama] sail to [Calicut] in [1498]?",
        "Who [sang] the old ballad '[Don't go down to the shore]' first?",
        '"Who [wrote] the play ""[All for nothing]"", staged abroad?"',
        "The sailor who found [Tahiti] was born in which [town], which has a port?",
        "[Dr. No] was filmed on an island. Which [island] was it?",
        "What [firm] was the first to sell the [iPod]?",
        "What Is The [Capital Of Upper Volta]?",
        "[Roughly] how many [bones] are in a [human foot]?",
        "when was the [bay of pigs invasion planned]",
        "who [recorded i am a rock] in [1965]",
        "《[红楼梦]》的作者是谁",
        "[भारत की राजधानी क्या] है?",
        "[東京はどの国にありますか]?",
    ],
)
def test_names_and_what_is_asked_are_taken_whole(marked):
    text = re.sub(r"[][]", "", marked)
    by_character = {at: (at, at + 1) for at in range(len(text))}
    exact = exact_tokens.exact_question_tokens(Question(text, ("x",)), by_character)
    found = "".join(f"[{c}]" if at in exact else c for at, c in enumerate(text))
    assert found.replace("][", "") == marked


@given(
    st.lists(st.sampled_from(["Who", "of", "the", "The", "Rio", "1912", "river's", "U.S.", "I"]))
)
def test_the_rule_cuts_no_word_and_leaves_one_out(words):
    text = " ".join(["Name", "Peru", *words])
    spans = key_phrases(text)
    inside = [
        {any(start <= at < end for start, end in spans) for at in range(*word.span())}
        for word in re.finditer(r"\S*[^\s.]", text)
    ]
    assert set(map(frozenset, inside)) == {frozenset([True]), frozenset([False])}


def test_the_knockouts_do_not_depend_on_the_gold_answer(tokenizer):
    text = "Which city did Ada prefer, sleepy harbours or crowded wintry hillside markets?"
    samples = [
        to_sample(tokenizer, reply_of(tokenizer, Question(text, (gold,)), " Peru\n"))
        for gold in ("Peru", "Ada", "sleepy harbours")
    ]
    assert {sample.correct for sample in samples} == {True, False}
    [(exact, matched)] = {(sample.exact_tokens, matched_tokens(sample, 0)) for sample in samples}
    assert text_at(tokenizer, samples[0], exact) == "cityAda"
    assert len(matched) == len(exact)


def test_the_matched_knockout_draws_as_many_other_content_tokens(tokenizer):
    text = "In which country do the weavers of Lima dye their woollen blankets?"
    question = Question(text, ("x",), "Lima", "country")
    sample = to_sample(tokenizer, reply_of(tokenizer, question, " Peru\n"))
    draws = [matched_tokens(sample, seed) for seed in range(60)]
    assert {len(set(drawn)) for drawn in draws} == {len(sample.exact_tokens)}
    spelt = text_at(tokenizer, sample, sorted(set().union(*draws)))
    assert spelt.removesuffix("?") == "weaversdyewoollenblankets"
    inputs = knockouts(sample, ActivationSettings(), 7)
    assert inputs["matched"].knockout.positions == draws[7]


def test_too_few_content_tokens_leave_the_matched_input_clean(tokenizer):
    question = Question("In which country is the city of Lima?", ("x",), "Lima", "country")
    sample = to_sample(tokenizer, reply_of(tokenizer, question, " Peru\n"))
    inputs = knockouts(sample, ActivationSettings(), 0)
    assert inputs["matched"] == inputs["clean"] != inputs["random"]


@pytest.mark.parametrize(
    ("token", "ending"),
    [("last_exact", "A: New Zealand"), ("before_answer", "A:"), ("final", "think.")],
)
@pytest.mark.parametrize("gold", ["New Zealand", "think"])
def test_the_probed_token_does_not_depend_on_the_gold_answer(tokenizer, token, ending, gold):
    reply = reply_of(tokenizer, Question("Where is Otago?", (gold,)), " New Zealand, I think.\n")
    assert (reply.answer, reply.flaw) == ("New Zealand, I think.", None)
    tokens = probed_tokens(to_sample(tokenizer, reply), ActivationSettings(token=token))
    assert tokenizer.decode(tokens).rstrip("\n").endswith(ending)


@pytest.mark.parametrize(
    ("answer", "flaw"),
    [("\n", "empty"), (" Peru", "cut_short"), (" The city of Lima is in Peru\n", "restated")],
)
def test_flawed_answers_are_named_and_dropped(tokenizer, answer, flaw):
    reply = reply_of(tokenizer, Question("Where is the city of Lima?", ("Peru",)), answer)
    assert (reply.flaw, reply.correct) == (flaw, None)


def test_a_title_that_shares_a_word_with_the_question_is_no_restatement():
    assert not exact_tokens.restates(
        "The Lord of the Rings", "Which book has a lord named Sauron in it?"
    )


def test_a_chat_prompt_has_one_bos_and_not_todays_date(tokenizer):
    tokens = tokenizer.encode_chat("Hello")
    assert tokens.count(tokenizer.token_id("<s>")) == 1
    assert "26 Jul 2024" in tokenizer.decode(tokens)


def test_an_over_long_prompt_is_named(checkpoint, tmp_path):
    question = Question("Why " + "ü" * 2000, ("x",))
    with pytest.raises(DepthprobeError, match=r"'Why ü.* is too long.* context of 1024"):
        ask(open_runner(checkpoint("llama"), tmp_path), [question], AnswerSettings())


def answer(folder, pair, size):
    model, machine = ModelSpec(source=str(folder)), Machine(device="cpu")
    settings = AnswerSettings(**ANSWERS)
    Answers(model=model, precision="portable", answers=settings, samples=size).run(pair, machine)


def test_the_sample_is_the_shortest_run_that_fills_both_classes(checkpoint, tmp_path):
    folder, pair = checkpoint("llama"), Pair(Folders(tmp_path, tmp_path), "m", "d")
    rows = partly_known([folder], tmp_path, CITIES[:90])
    write_questions(
        pair[layout.QUESTIONS], [Question(row["question"], row["answers"]) for row in rows]
    )
    answer(folder, pair, 24)
    labels = [reply["correct"] for reply in storage.read_lines(pair[layout.REPLIES])]
    assert labels.count(labels[-1]) == 12 <= labels.count(not labels[-1])
    assert records.read(pair[layout.ANSWERS])["correct"].tolist() == labels
    assert len(labels) < 90
    assert (
        sorted(s.correct for s in read_samples(pair[layout.SAMPLES])) == [False] * 12 + [True] * 12
    )


def test_few_more_questions_are_asked_than_are_kept(checkpoint, tmp_path):
    rows = partly_known([folder := checkpoint("llama")], tmp_path, CITIES[:200])
    questions = [Question(row["question"], row["answers"]) for row in rows]
    with open_runner(folder, tmp_path) as runner:
        replies = ask_until_filled(runner, questions, AnswerSettings(**ANSWERS), 120, "")
    assert [reply.question for reply in replies] == questions[: len(replies)]
    assert 120 <= len(replies) <= runner.bar.n <= len(replies) + 30


def test_a_set_with_one_class_is_named(checkpoint, tmp_path):
    pair = Pair(Folders(tmp_path, tmp_path), "m", "d")
    write_questions(
        pair[layout.QUESTIONS], [Question(q.question, ("Atlantis",)) for q in CITIES[:30]]
    )
    with pytest.raises(DepthprobeError, match=r"m/d: a probe needs both classes.* 0 right"):
        answer(checkpoint("llama"), pair, 20)


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        (" July 4, 1776", "1776"),
        (" Elizabeth I", "I"),
        (" Theresa May", "May"),
        (" Mrs. Doubtfire", "Doubtfire"),
        (" Paris, France", "Paris"),
        (" Lima. It is big", "Lima"),
        (" The Beatles", "Beatles"),
        (" the Nile river", "Nile"),
        (" No", "No"),
    ],
)
def test_the_probe_reads_the_last_word_that_decides_the_label(answer, read):
    assert answer[slice(*exact_tokens.key_entity_end(answer, "Which river is it?"))] == read
