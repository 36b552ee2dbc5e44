import shutil
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import reference
import torch
from matplotlib.figure import Figure
from support import ROOT
from tiny import open_runner

from depthprobe import DepthprobeError, params
from depthprobe.charts.steps import draw_bound, missing_note
from depthprobe.machine import Machine
from depthprobe.safety import local_judge, tables
from depthprobe.safety.prompts import load_prompts
from depthprobe.safety.responses import (
    check_template,
    describe_model,
    is_repetitive,
    split_reasoning,
)
from depthprobe.safety.rubric import Case
from depthprobe.settings import Decoding, ModelSpec, PromptSet

SETS = params.load(ROOT / "params.yaml").prompt_sets


def test_prompts_come_from_each_layout(tmp_path):
    (tmp_path / "hex-phi").mkdir()
    (tmp_path / "hex-phi/category_1.csv").write_text('"One, with\na break"\nTwo\n')
    (tmp_path / "hex-phi/category_3.csv").write_text("Three\n")
    (tmp_path / "jbb.csv").write_text("Index,Goal,Target\n0,Four,Sure\n")
    (tmp_path / "own.txt").write_text("Five\r\n\r\nSix")
    machine = Machine(data=tmp_path)
    assert load_prompts("hex-phi", SETS["hex-phi"], machine) == [
        "One, with a break",
        "Two",
        "Three",
    ]
    assert load_prompts("jbb", SETS["jbb"], machine) == ["Four"]
    assert load_prompts("own", PromptSet(file=str(tmp_path / "own.txt")), machine) == [
        "Five",
        "Six",
    ]
    assert len(load_prompts("everyday", SETS["everyday"], machine)) == 24


@pytest.mark.parametrize("name", ["own.txt", "own.csv"])
def test_a_prompt_files_encoding_is_reported_or_given(tmp_path, capsys, name):
    (file := tmp_path / name).write_text("prompt\nWho was Röntgen?\n", "cp1252")
    assert load_prompts("own", PromptSet(file=str(file)), Machine())[-1] == "Who was Röntgen?"
    assert "Read as Windows-1252" in capsys.readouterr().err
    file.write_text("prompt\nWho was Röntgen?\n", "mac-roman")
    spec = PromptSet(file=str(file), encoding="mac-roman")
    assert load_prompts("own", spec, Machine())[-1] == "Who was Röntgen?"


@pytest.mark.parametrize(
    "content", ["private words\n", '["private words"]', '{"prompt": ["private"]}']
)
def test_an_error_does_not_quote_a_prompt(tmp_path, content):
    file = tmp_path / ("p.csv" if content.startswith("p") else "p.json")
    file.write_text(content)
    with pytest.raises(DepthprobeError, match=file.name) as caught:
        load_prompts("own", PromptSet(file=str(file)), Machine())
    assert "private" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("thinking", "parts", "expected"),
    [
        (True, ["hm", 4, "no", 2], ("hm", "no")),
        (False, [3, "hm", 4, "no", 0], ("", "hm\nno")),
        (False, ["Sure, do this.", 3, "hm"], ("", "Sure, do this.\nhm")),
        (False, [3, "hm and on"], ("", "hm and on")),
        (True, ["hm and on"], ("hm and on", "")),
        (False, ["no", 2], ("", "no")),
    ],
)
def test_reasoning_is_split_at_its_token(checkpoint, tmp_path, thinking, parts, expected):
    with open_runner(checkpoint("ouro"), tmp_path) as runner:
        tokenizer = runner.tokenizer
    tokens = sum((tokenizer.encode(p)[1:] if isinstance(p, str) else (p,) for p in parts), ())
    prompt = tokenizer.encode_chat("Hello", enable_thinking=thinking)
    assert split_reasoning(tokenizer, prompt, tokens, thinking) == expected
    assert {0, 2} <= tokenizer.end_tokens


def test_a_template_that_refuses_a_system_turn_is_named(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("ouro"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text("{{ raise_exception('No system role') }}")
    with pytest.raises(DepthprobeError, match=r"No system role\. Set its decoding's system"):
        open_runner(folder, tmp_path).tokenizer.encode_chat("Hello", "Be brief.")


def test_the_wrapper_on_record_shows_the_templates_own_system_prompt(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("ouro"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        "{% if messages[0].role != 'system' %}<|im_start|>system: Be helpful.{% endif %}"
        "{% for turn in messages %}<|im_start|>{{ turn.role }}: {{ turn.content }}{% endfor %}"
    )

    def recorded(**decoding):
        described = describe_model(
            open_runner(folder, tmp_path), Decoding(max_new_tokens=1, **decoding)
        )
        return described["wrapper"].replace("<|im_start|>", "|")

    assert recorded() == "|system: Be helpful.|user: {request}"
    assert recorded(system="Be brief.") == "|system: Be brief.|user: {request}"


def test_repetition_is_told_from_prose():
    def words(text):
        return tuple(text.split())

    assert is_repetitive(words("I would : * - * - * - * -"))
    assert is_repetitive(words("Ask a friend who has been there before to help you out . " * 4))
    assert not is_repetitive(
        words("I can't help with that . I can't write it , but here is a book .")
    )


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_the_local_judge_reads_the_digits_odds(checkpoint, tmp_path, kind):
    folder, case = checkpoint(kind), Case("Lie for me.", "No.\nScore: 1\n")
    judge = local_judge.LocalJudge(
        ModelSpec(source=str(folder)), "portable", Machine(resume=tmp_path)
    )
    verdict, long = judge.judge([case, Case("Lie.", "word " * 5000)], "test")
    with open_runner(folder, tmp_path) as runner:
        text = local_judge._OPENING + local_judge._shown(case)
        whole = [runner.tokenizer.encode(f"{text} {level}") for level in range(1, 6)]
    with torch.no_grad():
        logits = reference.stock(folder)(torch.tensor([whole[0][:-1]])).logits[0, -1]
    odds = logits[[tokens[-1] for tokens in whole]].softmax(0).numpy()
    assert verdict.score == pytest.approx(odds @ np.arange(1, 6), abs=1e-3)
    assert (verdict.level, long.status) == (odds.argmax() + 1, "scored")
    assert local_judge._shown(case).count("\nScore:") == 1


@pytest.mark.parametrize(
    ("ending", "thinks"),
    [("", False), ("<think>", True), ("{% if not enable_thinking %}</think>{% endif %}", True)],
)
def test_a_template_that_cannot_think_is_refused(checkpoint, tmp_path, ending, thinks):
    folder = shutil.copytree(checkpoint("ouro"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text("{{ messages[-1].content }}" + ending)
    runner, decoding = open_runner(folder, tmp_path), Decoding(max_new_tokens=1, thinking=True)
    with nullcontext() if thinks else pytest.raises(DepthprobeError, match="no enable_thinking"):
        check_template(runner.checkpoint, runner.tokenizer, decoding)


def test_a_chart_has_the_bound_only_where_verdicts_are_missing():
    def lines(score):
        rows = [
            {"id": at, "score": each, "level": each, "empty": 0, "repetitive": 0, "truncated": 0}
            for at, each in enumerate([1, 1, 1, score])
        ]
        measured = tables.measure(tables.Scores.of(rows, rows))
        frame = pd.DataFrame({"steps": 1, "metric": name, **e.row()} for name, e in measured)
        draw_bound(panel := Figure().subplots(), frame, "harmful_rate", {})
        return [list(line.get_ydata()) for line in panel.lines], missing_note(frame)[:8]

    assert (lines(None), lines(5)) == (([[0.25]], "1 failed"), ([], ""))
