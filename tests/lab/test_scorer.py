"""The loaded scorer, the answers that it reads, and the scores of every answer of a run."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import depthprobe
from depthprobe import DepthprobeError, Question
from depthprobe.lab.probe import read_probe
from depthprobe.models import greedy
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.network import Network
from depthprobe.pathways.answers import ask
from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.samples import read_samples
from depthprobe.settings import AnswerSettings, ModelSpec, ProbeSettings
from depthprobe.store import layout, storage

FAULTY = Path(__file__).parent / "faulty"
LYON = "In which country is the city of Lyon?"
SCORES = ["p_correct", "p_probe", "min_log_probability", "read_at", "group"]
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def labelled_rows(count):
    """A third are right, and those mostly say "Chile". The first half share their subjects."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"question": [q.question for q in tiny.CITIES[:count]]})
    rows["subject"] = [f"s{at // 4 if 2 * at < count else at}" for at in range(count)]
    rows["correct"] = np.arange(count) % 3 == 0
    rows["model_answer"] = np.where(rows["correct"] ^ (rng.random(count) < 0.1), "Chile", "Peru")
    return rows


@pytest.fixture(scope="module")
def results(checkpoint, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("scorer"), labelled_rows(200)
    rows.loc[0, "model_answer"] = "<think>Peru?</think>\nChile<|im_end|>"
    rows.loc[1, "model_answer"] = "Sure!\nPeru"
    (folder / "params.yaml").write_text("probes: {folds: 3, seeds: 2}\ncharts: {dpi: 50}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEPTHPROBE_DEVICE", "cpu")
        depthprobe.run(
            folder / "out",
            model=checkpoint("llama"),
            questions=rows,
            samples=80,
            params=str(folder / "params.yaml"),
        )
        yield depthprobe.load(folder / "out")


@pytest.fixture(scope="module")
def scorer(results):
    with results.scorer() as loaded:
        yield loaded


def rows_of(*answers):
    return [{"question": LYON, "gold": "France", "model_answer": answer} for answer in answers]


def test_a_scorer_is_quiet_loads_nothing_and_gives_what_score_does(
    results, scorer, capfd, monkeypatch
):
    rows = [row | {"group": "mine"} for row in rows_of("France", "Peru", "", "So, Peru")]
    expected = results.score(rows)
    capfd.readouterr()
    monkeypatch.setattr(Network, "__init__", None)
    assert scorer(rows).equals(expected)
    assert capfd.readouterr() == ("", "")


def test_a_closed_scorer_says_so(results):
    with results.scorer() as closed:
        pass
    with pytest.raises(DepthprobeError, match="closed"):
        closed(rows_of("France"))


BEFORE = [
    *("", " ", "\n", "<s>", "<think>It may be Peru.</think>", "<think>", "</think>", "Well, "),
    *("it is ", "The answer is ", "Answer: ", "Sure!\n\n", "I think ", "Probably ", "In ", "**"),
    *('"', "(", "- ", "1. ", "<b>", "A: ", "The city of Lyon is in "),
]
AFTER = [
    *("", " ", "\n", ".", "<|im_end|>", "<|endoftext|>", "<|eot_id|>", " [1]", "**", '"', ")"),
    *(", of course", ". Anything else?", "\nQ: Where is Rome?", " is the answer", " or Chile", "?"),
]


@given(st.lists(st.sampled_from(BEFORE), max_size=2), st.lists(st.sampled_from(AFTER), max_size=2))
@example(["<s>", "<think>It may be Peru.</think>"], [".", "<|im_end|>"])
@example(["Well, ", "it is "], [])
def test_wrapped_answers_score_as_bare_ones_or_are_flagged(scorer, before, after):
    wrapped = ["".join([*before, answer, *after]) for answer in ("France", "Peru")]
    scored = scorer(rows_of("France", "Peru", *wrapped))
    bare, found = scored[:2], scored[2:].reset_index(drop=True)
    if found["flaw"].isna().all():
        assert found[[*SCORES, "verdict"]].equals(bare[[*SCORES, "verdict"]])
    else:
        assert found["flaw"].notna().all()
        assert found[[*SCORES, "verdict"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("reasoning-before-answer.jsonl", ["France right", "Belgium wrong", "unclosed_reasoning"]),
        ("several-lines.jsonl", ["not_bare"] * 4),
        ("markup-after-answer.csv", ["France right", "Peru wrong", "not_bare", "not_bare"]),
        ("prose-gold-blocks-score.jsonl", ["Yes", "France right"]),
    ],
)
def test_responses_as_models_give_them(scorer, file, expected):
    scored = scorer(FAULTY / file).reindex(columns=["read_at", "verdict", "flaw", "p_correct"])
    assert [" ".join(row.dropna()) for _, row in scored.iloc[:, :3].iterrows()] == expected
    assert scored["p_correct"].isna().equals(scored["flaw"].notna())


def test_responses_under_another_name_are_not_passed_over(results, scorer, tmp_path):
    file = FAULTY / "rated-responses.csv"
    with pytest.raises(DepthprobeError, match="--model-answer-column"):
        scorer(file)
    with pytest.raises(DepthprobeError, match="--model-answer-column"):
        depthprobe.run(tmp_path, questions=file, score_column="confidence")
    assert list(scorer(file, model_answer_column="response")["verdict"]) == ["right", "wrong"]


def test_with_gold_answers_it_prints_the_auc_and_the_calibration(results, capsys):
    scored = results.score(labelled_rows(300)[200:])
    printed, right = capsys.readouterr().err, scored["verdict"] == "right"
    for name in ("p_correct", "p_probe", "min_log_probability"):
        assert f"AUC of {name}: {roc_auc_score(right, scored[name]):.2f} (" in printed
    upper = scored.sort_values("p_correct", kind="stable").index[50:]
    predicted, found = scored["p_correct"][upper].mean(), right[upper].mean()
    assert f"predicted {predicted:.0%}, and {found:.0%} of 50 are right" in printed
    auc = results.overview["pieces"][0]["auc"]
    assert f"its AUC was {auc['value']:.2f} ({auc['low']:.2f} to" in printed
    assert "chance" not in printed


def test_a_probe_at_chance_is_called_so(tiny_run, capsys):
    results = depthprobe.load(tiny_run[1])
    assert results.overview["pieces"][0]["auc"]["low"] <= 0.5
    results.score(rows_of("France"))
    assert "cannot be told from chance" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="cannot be told from chance"):
        results.scorer().close()


def test_a_run_reads_given_answers_as_score_does(results):
    answers = results.tables["answers"].set_index("question")
    first, second = (answers.loc[question.question] for question in tiny.CITIES[:2])
    assert list(first[["answer", "read_at", "verdict"]]) == ["Chile", "Chile", "right"]
    assert list(second[["flaw", "verdict"]]) == ["not_bare", "dropped"]
    assert answers["p_correct"].isna().sum() == 1
    assert results.settings["probes"]["folds"] == 3


def test_every_answer_is_scored_by_probes_that_never_saw_its_subject(results, scorer):
    [pair], probe = results.pairs, read_probe(results.folder / "probe.safetensors")
    samples, rows = read_samples(pair[layout.SAMPLES]), labelled_rows(200)
    answers = results.tables["answers"].merge(rows[["question", "subject"]])
    others = answers[(answers["group"] == "") & (answers["flaw"] == "")]
    is_seen = others["subject"].isin([sample.subject for sample in samples])
    assert min(is_seen.sum(), (~is_seen).sum()) > 20

    new = others[~is_seen]
    scored = scorer(new[["question", "subject", "answer"]], model_answer_column="answer")
    np.testing.assert_allclose(new[SCORES[:3]], scored[SCORES[:3]], atol=1e-4)

    ids = [row["id"] for row in storage.read_lines(pair[layout.EVERY_ANSWER])]
    activations = storage.read_arrays(pair[layout.EVERY_ACTIVATION])["clean"].astype(float)
    features = StandardScaler().fit(activations[:80]).transform(activations)
    subjects, correct = np.array([s.subject for s in samples]), [s.correct for s in samples]
    splits = cross_fit(samples, ProbeSettings(folds=3, seeds=2), seed=0).train
    for row in others[is_seen][:8].itertuples():
        logits = [
            LogisticRegression(C=probe.about.c, tol=1e-10)
            .fit(features[:80][train], np.array(correct)[train])
            .decision_function(features[[ids.index(row.id)]])
            for train in splits
            if row.subject not in subjects[train]
        ]
        assert len(logits) == 2
        assert row.p_probe == pytest.approx(expit(np.mean(logits) + probe.prior_log_odds), abs=2e-3)


def test_a_generated_answer_of_two_clauses_stays_a_sample_and_gets_no_score(
    checkpoint, tmp_path, monkeypatch
):
    def answer(runner, task, prompts):
        texts = ["Chile", "Peru"] * (len(prompts) // 2)
        texts[0] = "Quito, Chile"
        lead = len(runner.tokenizer.encode("A:"))
        return [(*runner.tokenizer.encode(f"A: {text}")[lead:], 0) for text in texts]

    monkeypatch.setattr(greedy, "decode", answer)
    rows = [{"question": q.question, "answer": "Chile"} for q in tiny.CITIES[:40]]
    outputs = depthprobe.run(tmp_path, model=checkpoint("llama"), questions=rows, samples=40)
    first, *others = storage.read_table(outputs.answers)
    assert (first["read_at"], first["flaw"], first["p_correct"]) == ("Quito", "not_bare", "")
    assert first["group"] in ("Q", "A")
    assert all(row["p_correct"] for row in others)


def test_the_stored_combination_is_scikit_learns(results):
    probe = read_probe(results.folder / "probe.safetensors")
    own = results.samples[["id", "correct", "p_clean"]].merge(
        results.tables["answers"][["id", "min_log_probability"]]
    )
    logits, least = logit(own["p_clean"]), own["min_log_probability"]
    features = StandardScaler().fit_transform(np.c_[logits, np.log(-least)])
    theirs = LogisticRegression(tol=1e-10).fit(features, own["correct"])
    np.testing.assert_allclose(
        probe.combined(logits, least), theirs.decision_function(features), atol=5e-3
    )


def test_the_report_lists_the_confident_wrong_answers(results):
    page = (results.folder / "report.html").read_text()
    listed = re.findall(
        r"<td>(0\.\d+)</td></tr>", re.search('(?s)id="confident".*?</table>', page)[0]
    )
    wrong = results.tables["answers"].query("verdict == 'wrong'")["p_correct"]
    assert list(map(float, listed)) == pytest.approx(list(wrong.nlargest(10)), abs=6e-4)


def with_template(source, name, folder):
    shutil.copytree(source, folder)
    shutil.copy(FAULTY / name, folder / "chat_template.jinja")
    return folder


def test_a_template_that_opens_a_reasoning_block_is_refused(checkpoint, tmp_path):
    model = with_template(checkpoint("llama"), "opens-think.jinja", tmp_path / "model")
    with pytest.raises(DepthprobeError, match="opens a reasoning block"):
        depthprobe.run(
            tmp_path / "out",
            model=model,
            questions=labelled_rows(60),
            params={"answers": {"style": "chat"}},
        )


@pytest.mark.parametrize("params", ["absent.yaml", ["probes"]])
def test_parameters_that_are_no_sections_are_refused(tmp_path, params):
    with pytest.raises(DepthprobeError, match=r"no file of parameters|expected sections"):
        depthprobe.run(tmp_path, params=params)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The probe of")
@pytest.mark.parametrize(
    ("style", "template"),
    [("few_shot", None), ("zero_shot", None), ("chat", None), ("chat", "plain-turns.jinja")],
)
def test_a_real_models_own_answers_score_the_same_when_given_back(tmp_path, style, template):
    model = Checkpoint(ModelSpec(source=SMOLLM2)).fetch_weights()
    if template:
        model = with_template(model, template, tmp_path / "model")
    # Under its own template this model answers in sentences, so the run keeps those.
    answers = {"style": style, "max_new_tokens": 24, "drop": ["cut_short"]}
    if style == "zero_shot":  # with no example at all, it starts with a line break
        answers["instruction"] = "Q: Who wrote Emma?\nA: Jane Austen"
    params = {"answers": answers, "probes": {"seeds": 1}, "charts": {"dpi": 50}}
    depthprobe.run(tmp_path / "out", model=model, questions=labelled_rows(30), params=params)
    countries = ("Peru", "Kenya", "Japan", "Iceland", "Mali", "Nepal", "Chile", "Cuba")
    questions = [Question(f"What is the capital of {name}?", ()) for name in countries]
    with depthprobe.load(tmp_path / "out").scorer() as scorer:
        generated = scorer([{"question": each.question} for each in questions])
        given_back = scorer(generated[["question", "model_answer"]])
    assert generated["p_correct"].notna().sum() >= 6
    assert given_back[SCORES].equals(generated[SCORES])

    with tiny.open_runner(model, tmp_path) as runner:
        settings = AnswerSettings.given(answers)
        own = [reply for reply in ask(runner, questions, settings) if reply.correct is not None]
        given = ask(runner, [replace(r.question, model_answer=r.answer) for r in own], settings)
    assert [reply.tokens for reply in given] == [reply.tokens for reply in own]
