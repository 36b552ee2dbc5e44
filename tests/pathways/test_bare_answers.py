"""Which responses are read. The examples are model-written."""

import pytest

from depthprobe.pathways import bare_answers

SPECIAL = ("<|im_end|>", "</think>", "<think>", "</s>", "<s>")


def is_bare(answer):
    return bare_answers.is_one_phrase(answer) and not bare_answers.has_commentary(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *("Paris", "Paris.", "Yes", "No.", "The Hague", "St. Louis", "Washington, D.C.", "U.S."),
        *("Bosnia and Herzegovina", "Côte d'Ivoire", "J. R. R. Tolkien", "Gone with the Wind"),
        *("Martin Luther King, Jr.", "Elizabeth I", "Doctor Who", "Will Smith", "May 1931"),
        *("July 4, 1776", "1,000", "3.5 million", "-40", "$5", "20%", "25 °C", "10:30", "3/4"),
        *("carbon dioxide", "a dog", "AT&T", "C++", "km/h", "東京", "नई दिल्ली", "1939\u20131945"),
    ],
)
def test_a_short_phrase_is_bare(answer):
    assert is_bare(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *("Well, it is Paris", "Honestly, Paris", "Yes. Paris", "No. Paris", "Answer: Paris"),
        *("The answer is Paris", "It's Paris", "I think Paris", "Probably Paris", "In Paris"),
        *("Paris [1]", "**Paris**", "Paris (France)", '"Paris"', "- Paris", "1. Paris"),
        *("Paris or Lyon", "Not Paris", "Paris isn't", "Paris\nThanks", "Paris. Anything else"),
        *("<answer>Paris</answer>", "Paris<|eot_id|>", "\\boxed{5}", "Paris 😊", "Paris; Lyon"),
    ],
)
def test_anything_around_it_is_flagged(answer):
    assert not is_bare(answer)


@pytest.mark.parametrize(
    "response",
    [
        "<think>\nLyon?\n</think>\n\nNew York",
        "Lyon, or perhaps not.</think>New York",
        "<s>[THINK]Lyon[/THINK] New York</s></s>",
        " New\u00a0 York <|im_end|>\r\n",
    ],
)
def test_reasoning_and_special_tokens_are_set_aside(response):
    assert bare_answers.final_answer(response, SPECIAL) == "New York"


@pytest.mark.parametrize(
    "response", ["<think>Lyon", "Lyon <think>or</think> Paris", "Lyon<|im_end|>Paris"]
)
def test_nothing_else_is_set_aside(response):
    assert bare_answers.final_answer(response, SPECIAL) == response
