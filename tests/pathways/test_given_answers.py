"""A file's own answers are read through the model as plain transformers reads them."""

from dataclasses import replace

import pytest
import reference as plain
import tiny

from depthprobe import DepthprobeError, Question
from depthprobe.pathways.activations import read_all
from depthprobe.pathways.answers import ask, to_sample
from depthprobe.settings import AnswerSettings
from depthprobe.store.rounding import CloseCalls

ANSWERS = ["Zürich", "the Kingdom of the Netherlands", "1912", "(none)", "France"]


@pytest.mark.parametrize("style", ["few_shot", "chat"])
@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_its_tokens_and_log_probabilities(checkpoint, tmp_path, kind, style):
    asked = [replace(q, model_answer=a) for q, a in zip(tiny.CITIES, ANSWERS, strict=False)]
    with tiny.open_runner(checkpoint(kind), tmp_path, batch_tokens=8) as runner:
        replies = ask(runner, asked, AnswerSettings(style=style))
        samples = [to_sample(runner.tokenizer, reply) for reply in replies]
        _, scores = read_all(runner, samples, {}, CloseCalls())
    model, tokenizer = plain.stock(checkpoint(kind)), runner.tokenizer
    for sample, scored, answer in zip(samples, scores, ANSWERS, strict=True):
        text = tokenizer.decode(sample.tokens)
        assert text.endswith(f"\n{answer}" if style == "chat" else f"?\nA: {answer}")
        if style != "chat":
            assert tokenizer.encode(text.removeprefix("<s>").lstrip()) == sample.tokens
        ends = range(sample.answer_start + 1, len(sample.tokens) + 1)
        expected = [plain.log_probability(model, sample.tokens[:end]) for end in ends]
        assert scored["log_probabilities"] == pytest.approx(expected, abs=2e-3)
        logits = model(plain.torch.tensor([sample.tokens[:-1]])).logits[0, -1]
        assert scored["logits"][-1] == pytest.approx(logits[sample.tokens[-1]].item(), abs=2e-3)


def test_a_label_replaces_the_grader_and_a_flaw_still_drops(checkpoint, tmp_path):
    question = "In which country is the city of Lyon?"
    cases = [
        ("France", None, (True, None)),
        ("Spain", None, (False, None)),
        ("France", False, (False, None)),
        ("Spain", True, (True, None)),
        ("", True, (None, "empty")),
        ("The city of Lyon is in France", True, (None, "restated")),
    ]
    asked = [Question(question, ("France",), model_answer=a, correct=c) for a, c, _ in cases]
    with tiny.open_runner(checkpoint("llama"), tmp_path) as runner:
        replies = ask(runner, asked, AnswerSettings(max_new_tokens=40))
        assert [(r.correct, r.flaw) for r in replies] == [case[2] for case in cases]
        long = [replace(asked[0], model_answer="zq " * 600)]
        assert [(r.correct, r.flaw) for r in ask(runner, long, AnswerSettings())] == [
            (None, "cut_short")
        ]
        [kept] = ask(runner, asked[:1], AnswerSettings(max_new_tokens=1, drop=[]))
        assert (kept.correct, kept.flaw) == (True, None)
        with pytest.raises(DepthprobeError, match=r"model_answer .* too long"):
            ask(runner, long, AnswerSettings(drop=[]))
