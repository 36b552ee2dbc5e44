"""A run's stored probe on new answers, against plain transformers and scikit-learn."""

import csv
import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import reference as plain
import tiny
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from support import RELEASE, command, contents, copy_checkout, opened_probe
from transformers import AutoModelForCausalLM, AutoTokenizer

import depthprobe
from depthprobe import DepthprobeError
from depthprobe.models.engine.network import Network

NEW = [{"question": q.question, "subject": q.subject} for q in tiny.CITIES[200:230]]
SCORES = ["p_correct", "p_probe", "min_log_probability"]


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cpu")


@pytest.fixture
def out(tiny_run, tmp_path):
    return shutil.copytree(tiny_run[1], tmp_path / "out")


def by_hand(file, source, rows):
    """Returns the three scores for answers of one word, whose last token is the one probed."""
    arrays, about = opened_probe(file)
    model, tokenizer = plain.stock(source), AutoTokenizer.from_pretrained(source)
    scores = []
    for row in rows:
        prompt = about["prompt"].replace("{question}", row["question"])
        tokens = tokenizer(f"{prompt} {row['model_answer']}").input_ids
        layers = plain.activations(model, tokens, about["activations"]["site"])
        logit = (layers[about["layer"]] @ arrays["weight"] + arrays["bias"]).item()
        ends = range(len(tokenizer(prompt).input_ids) + 1, len(tokens) + 1)
        least = min(plain.log_probability(model, tokens[:end]) for end in ends)
        combined = arrays["combination"] @ [logit, np.log(max(-least, 1e-5)), 1]
        scores.append([*expit(np.array([combined, logit]) + arrays["prior_log_odds"]), least])
    return np.array(scores)


def test_the_stored_probe_is_scikit_learns(out):
    (arrays, about), results = opened_probe(out / "probe.safetensors"), depthprobe.load(out)
    samples = results.samples
    assert about["layer"] == samples["best_layer"].mode()[0]
    assert about["trained_on"] == list(samples["id"])
    raw = results.activations(samples["id"])[:, about["layer"]].astype(float)
    features = StandardScaler().fit_transform(raw)
    theirs = LogisticRegression(C=about["c"], tol=1e-10).fit(features, samples["correct"])
    ours = raw @ arrays["weight"] + arrays["bias"]
    assert ours.std() > 1e-3
    np.testing.assert_allclose(ours, theirs.decision_function(features), atol=0.01 * ours.std())
    assert str(out.parent.parent).encode() not in (out / "probe.safetensors").read_bytes()


def test_scores_are_the_probe_on_plain_transformers_activations(checkpoint, tmp_path):
    model = checkpoint("llama")
    rows = [
        {"question": q.question, "model_answer": ["Peru", "Chile"][right], "correct": right}
        for right, q in zip([1, 1, 1, 0] * 12, tiny.CITIES, strict=False)
    ]
    [file] = depthprobe.run(tmp_path, model=model, questions=rows, samples=100).probes
    assert expit(opened_probe(file)[0]["prior_log_odds"]) == pytest.approx(0.75)
    new = [row | {"model_answer": answer} for row in NEW[:6] for answer in ("Peru", "Chile")]
    scored = depthprobe.load(tmp_path).score(new)
    np.testing.assert_allclose(scored[SCORES], by_hand(file, model, new), atol=2e-3)
    assert list(scored["read_at"]) == list(scored["model_answer"])
    assert scored["p_correct"][::2].max() < 0.5 < scored["p_correct"][1::2].min()
    assert not scored[["in_training", "generated"]].any().any()


def test_the_samples_are_answered_grouped_and_flagged_as_in_the_run(tiny_run, out):
    results, (arrays, about) = depthprobe.load(out), opened_probe(out / "probe.safetensors")
    scored = results.score(tiny_run[0][4]).set_index("question")
    samples = results.samples
    assert (len(scored), scored["in_training"].sum()) == (160, 120)
    own = scored.loc[samples["question"]]
    assert own["in_training"].all()
    assert list(own["model_answer"]) == list(samples["answer"])
    assert list(own["verdict"] == "right") == list(samples["correct"])
    clean, exact = (
        results.activations(samples["id"], condition=name)[:, about["layer"]] @ arrays["weight"]
        + arrays["bias"]
        for name in ("clean", "exact")
    )
    assert list(own["group"] == "Q") == list((clean >= 0) != (exact >= 0))
    assert set(own["group"]) == {"Q", "A"}


def test_every_cell_of_the_users_stays_and_stays_text(out, tmp_path):
    header = ["question", "model_answer", "group", "=note", "loss"]
    rows = [
        ["=1+1 is what?", "@two", "mine", 'a "b",\r\nc', "-0.123456789"],
        ["Who is Bond?", "007", "NA", "", "1e-9"],
        ["Who is Bond?", "", "x", "-1+cmd", ""],
        ["???", "none", "y", "", ""],
    ]
    with (tmp_path / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    result = command("score", out, tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    assert (result.code, "Scored 3 of 4 rows" in result.text) == (0, True), result.text
    assert "passes: 100%" in result.text
    found = pd.read_csv(tmp_path / "scores.csv", dtype=str, keep_default_na=False)
    assert list(found.columns[:7]) == [
        *header[:2],
        "input_group",
        "'=note",
        "loss",
        "p_correct",
        "group",
    ]
    assert list(found.iloc[0, :5]) == ["'=1+1 is what?", "'@two", *rows[0][2:]]
    assert list(found.iloc[1, :5]) == rows[1]
    assert (found["generated"][2], found["'=note"][2]) == ("True", "'-1+cmd")
    assert found["model_answer"][2]
    assert list(found.loc[3, ["p_correct", "group", "flaw"]]) == ["", "", "no_exact_tokens"]


def test_rows_in_memory_give_a_files_scores(out, tmp_path):
    results, frame = depthprobe.load(out), pd.DataFrame(NEW, index=[7] * len(NEW)).assign(n=1)
    expected = list(results.score(tiny.write_jsonl(tmp_path / "new.jsonl", NEW))["p_correct"])
    assert list(results.score(datasets.Dataset.from_list(NEW))["p_correct"]) == expected
    scored = results.score(frame)
    assert list(scored["p_correct"]) == expected
    assert scored[frame.columns].equals(frame)
    assert "p_correct" not in frame


def test_it_overwrites_only_earlier_scores(out, tmp_path):
    file, scores = tiny.write_jsonl(tmp_path / "new.jsonl", NEW[:2]), tmp_path / "scores.csv"
    assert [command("score", out, file, "--out", scores).code for _ in range(2)] == [0, 0]
    before = contents(tmp_path)
    for given, target in [(file, file), (file, out / "answers.csv"), (scores, scores), (file, out)]:
        assert command("score", out, given, "--out", target).code == 2
    assert contents(tmp_path) == before


def test_it_resumes(out, monkeypatch):
    monkeypatch.setenv("DEPTHPROBE_BATCH_TOKENS", "64")
    passes, forward, results = [], Network.forward, depthprobe.load(out)

    def counted(self, batch, rows):
        passes.append(len(batch.tokens))
        if len(passes) == stop:
            raise KeyboardInterrupt
        return forward(self, batch, rows)

    monkeypatch.setattr(Network, "forward", counted)
    stop = None
    whole, count = results.score(NEW), len(passes)
    stop = 2 * count - 2
    with pytest.raises(KeyboardInterrupt):
        results.score(NEW)
    assert results.score(NEW).equals(whole)
    assert len(passes) - stop < count / 3


def test_other_weights_are_refused_and_moved_ones_are_taken(out, checkpoint, tmp_path):
    results, moved = depthprobe.load(out), tmp_path / "moved"
    expected = results.score(NEW[:3])
    shutil.copytree(checkpoint("llama-wide"), moved)
    shutil.rmtree(out / "work")  # as in a clone
    with pytest.raises(DepthprobeError, match="Give their folder or Hub id with --model"):
        results.score(NEW[:3])
    assert results.score(NEW[:3], model=moved).equals(expected)
    shutil.copy(checkpoint("llama-wide", 1) / "model.safetensors", moved)
    with pytest.raises(DepthprobeError, match="has other weights"):
        results.score(NEW[:3], model=moved)
    (out / "probe.safetensors").write_bytes(b"cut")
    with pytest.raises(DepthprobeError, match=r"probe\.safetensors is damaged"):
        results.score(NEW[:3], model=moved)


def save_again(source, folder):
    """Saves the same weights in shards, beside a file that loading does not read."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("model.safetensors"))
    model = AutoModelForCausalLM.from_pretrained(source, dtype="auto")
    model.save_pretrained(folder, max_shard_size="20KB")
    (folder / "training_config.json").write_text('{"epochs": 3}')
    assert len(list(folder.glob("model-*.safetensors"))) > 1
    return folder


def test_weights_that_are_saved_again_give_the_same_scores(out, checkpoint, tmp_path):
    results, again = depthprobe.load(out), save_again(checkpoint("llama-wide"), tmp_path / "again")
    expected = results.score(NEW[:3])
    shutil.rmtree(out / "work")
    assert results.score(NEW[:3], model=again).equals(expected)
    tiny.edit_json(again / "config.json", rms_norm_eps=0.1)
    with pytest.raises(DepthprobeError, match="has other weights, settings"):
        results.score(NEW[:3], model=again)


def test_a_probe_of_release_0_3_still_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))
    rows = [{"question": "Who owns plot 3?", "model_answer": name} for name in ("Peru", "Chile")]
    scored = depthprobe.load("third/out").score(rows, model="tiny-mistral")
    arrays, about = opened_probe("third/out/probe.safetensors")
    tokenizer, model = AutoTokenizer.from_pretrained("tiny-mistral"), plain.stock("tiny-mistral")
    tokens = tokenizer(about["prompt"].replace("{question}", rows[0]["question"]) + " Peru")
    read = plain.activations(model, tokens.input_ids, "mlp")[about["layer"]]
    old = expit(read @ arrays["weight"] + arrays["bias"] + arrays["prior_log_odds"]).item()
    assert scored["p_probe"][0] == pytest.approx(old, abs=2e-3)
    assert not scored["p_correct"].equals(scored["p_probe"])

    again = save_again(Path("tiny-mistral"), tmp_path / "again")
    assert depthprobe.load("third/out").score(rows, model=again).equals(scored)

    shutil.rmtree("third/out/work")
    alone = depthprobe.load("third/out").score(rows, model="tiny-mistral")
    assert list(alone["p_correct"]) == list(scored["p_probe"])
    assert "p_correct is the probe's alone" in capsys.readouterr().err


@pytest.mark.parametrize("folder", ["out", "second/out"])
def test_an_earlier_releases_folder_gets_its_probe(tmp_path, monkeypatch, checkpoint, folder):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))
    results, before = depthprobe.load(folder), contents(Path(folder))
    scored = results.score("quiz.csv")
    seen = scored[scored["in_training"]]
    assert len(seen) == 20
    assert roc_auc_score(seen["verdict"] == "right", seen["p_probe"]) > 0.7
    assert contents(Path(folder), "resume") == before
    for other in (checkpoint("mistral", 1), checkpoint("llama")):
        with pytest.raises(DepthprobeError, match="has other weights"):
            results.score("quiz.csv", model=other)


def test_a_profile_with_no_activations_says_how_to_get_them(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_checkout(tmp_path, ["results/quick"]))
    with pytest.raises(DepthprobeError, match="--model SmolLM2-135M-Instruct --trained-on city_st"):
        depthprobe.load("quick").score(NEW)
    with pytest.raises(DepthprobeError, match="dvc pull"):
        depthprobe.load("quick").score(NEW, model="SmolLM2-135M-Instruct", trained_on="city_state")


@pytest.mark.slow
def test_a_real_models_probe_scores_the_unseen_half(tmp_path):
    source = "HuggingFaceTB/SmolLM2-135M-Instruct"
    facts = pd.DataFrame(map(vars, tiny.CITIES))[["question", "answers", "subject"]]
    facts = facts.sample(frac=1, random_state=0)
    seen, unseen = facts[: len(facts) // 2], facts[len(facts) // 2 :]
    [file] = depthprobe.run(tmp_path, model=source, questions=seen).probes
    scored = depthprobe.load(tmp_path).score(unseen[:300]).dropna(subset="verdict")
    right = scored["verdict"] == "right"
    assert not scored["in_training"].any()
    assert roc_auc_score(right, scored["p_correct"]) > 0.7
    assert scored["p_correct"].mean() == pytest.approx(right.mean(), abs=0.1)
    words = scored[scored["model_answer"].str.isalpha()][:8]
    expected = by_hand(file, source, words.to_dict("records"))
    np.testing.assert_allclose(words[SCORES], expected, atol=2e-3)


def test_edited_scores_and_other_formats_are_refused(tiny_run, tmp_path):
    rows, scores = tmp_path / "rows.csv", tmp_path / "scores.csv"
    rows.write_text("question,model_answer\nIn which country is Lyon?,Peru\n")
    given = ["score", tiny_run[1], rows, "--out"]
    scores.touch()
    assert command(*given, scores).code == 0
    scores.write_bytes(edited := scores.read_bytes().replace(b"Peru", b"Peru (checked)"))
    assert "has been edited" in command(*given, scores).text
    assert scores.read_bytes() == edited
    for name in ("scores.xlsx", "scores.jsonl", "scores.csv.gz"):
        assert "written as CSV" in command(*given, tmp_path / name).text
        assert not (tmp_path / name).exists()
