"""What the releases documented and stored.

712500c wrote the files in `release/`, 2e49d95 those in `release/second/`, and 2665517 those in
`release/third/`.
"""

import csv
import inspect
import io
import json
import re
import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from support import RELEASE, ROOT, command, commit, contents, empty_checkout, git, replace

import depthprobe
from depthprobe import api, params
from depthprobe.charts.canvas import Source
from depthprobe.charts.figures import charts_of
from depthprobe.checks import fixture
from depthprobe.machine import Machine
from depthprobe.pathways.samples import read_samples
from depthprobe.pipeline import dvc_calls
from depthprobe.pipeline.jobs import record_jobs
from depthprobe.pipeline.stages.pathways import Variants
from depthprobe.settings import ChartSettings, leaves
from depthprobe.store import layout, legacy, shards
from depthprobe.store.layout import ONE_MECHANISM_TABLES
from depthprobe.store.paths import Folders, Pair

FIXTURE = Path(fixture.__file__).parent


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "release"))
    monkeypatch.setenv("DEPTHPROBE_DEVICE", "cpu")


@pytest.mark.parametrize("file", ["params.yaml", "second/params.yaml"])
def test_its_parameters_reach_a_run_with_every_value(folder, file):
    written = params.read_yaml(Path(file))
    written["answers"].update(max_new_tokens=3, drop=[])
    written["charts"]["dpi"] = 50
    Path("own.yaml").write_text(json.dumps(written))
    arguments = ["--model", "tiny-mistral", "--questions", "labelled.csv", "--samples", 20]
    rows = [f"Who owns plot {n}?,{n},{n % 2}" for n in range(24)]
    Path("labelled.csv").write_text("\n".join(["question,model_answer,correct", *rows]))
    result = command("run", *arguments, "--params", "own.yaml", "--out", "new")
    assert result.code == 0, result.text
    for key, value in leaves(depthprobe.load("new").settings):
        assert dict(leaves(written)).get(key, value) == value
    assert api._settings(20, params.read_yaml(Path(file))).probes.c == written["probes"]["c"]


@pytest.mark.parametrize("file", ["params.yaml", "second/params.yaml"])
def test_its_parameters_in_a_checkout_name_their_upgrade(folder, file):
    with pytest.raises(depthprobe.DepthprobeError, match="delete `anchors:` and `profile:`"):
        params.load(Path(file))


def test_the_second_releases_parameters_need_nothing_but_that_upgrade(folder):
    text = re.sub(r"(?m)^(anchors|profile):.*", "", Path("second/params.yaml").read_text())
    Path("params.yaml").write_text(text)
    kept, written = (
        params.load().model_dump(exclude_unset=True),
        params.read_yaml(Path("params.yaml")),
    )
    for section in written.keys() - {"profiles"}:
        assert kept[section] == written[section]
    assert (
        params.load().of("paper").profile.variants.keys()
        == written["profiles"]["quick"]["variants"].keys()
    )


def test_its_run_folder_opens_and_is_continued(folder):
    before = contents(Path("out"), "done")
    pair = Pair(Folders(Path("out/work"), Path("out/work")), "model", "questions")
    samples = read_samples(pair[layout.SAMPLES])
    clean = shards.read(pair[layout.ACTIVATIONS], ["clean"], len(samples))["clean"]
    answers = {"max_new_tokens": 3, "drop": [], "examples": []}
    outputs = depthprobe.run(
        "out",
        model="tiny-mistral",
        revision=None,
        questions="quiz.csv",
        samples=20,
        params={"answers": answers, "probes": {"c": 0.1, "folds": 2}},
    )
    after = contents(Path("out"))
    assert len(before) == 13
    assert before.keys() <= after.keys()
    # The method has changed since, but not the model's answers, their labels or its activations.
    assert (
        after[name := str(pair[layout.REPLIES].relative_to("out"))].splitlines()[1:]
        == before[name].splitlines()[1:]
    )
    assert [s.tokens for s in read_samples(pair[layout.SAMPLES])] == [s.tokens for s in samples]
    assert (
        shards.read(pair[layout.ACTIVATIONS], ["clean"], len(samples))["clean"].tobytes()
        == clean.tobytes()
    )
    for table in ("pathways.csv", "answers.csv"):
        assert after[table].startswith(before[table].splitlines()[0])
    assert (outputs.pathways, outputs.answers) == (
        Path("out/pathways.csv"),
        Path("out/answers.csv"),
    )
    assert all(path.exists() for path in (outputs.report, *outputs.charts))


@pytest.mark.parametrize("out", ["out", "second/out", "third/out"])
def test_load_opens_its_run_folder(folder, out):
    results = depthprobe.load(out)
    written = results.tables["answers"].set_index("id").loc[results.samples["id"]]
    assert len(written) == 20
    for column in ("question", "answer", "group", "best_layer"):
        assert list(results.samples[column]) == list(written[column])
    assert list(results.samples["p_exact"]) == pytest.approx(list(written["p_exact"]), abs=1e-4)
    assert len(results.probabilities) == 20 * 3
    assert results.activations(results.samples["id"]).shape[:2] == (20, 3)


def estimates_in(table):
    """Less what CHANGELOG.md lists: some claims are gone, and intervals and verdicts may differ."""
    rows = csv.DictReader(table.decode().splitlines())
    changed = ("low", "high", "q", "specific", "verdict")
    if "p_correct" in (rows.fieldnames or ()):  # answers.csv has more columns
        changed += ("dataset", "p_correct", "p_probe", "min_log_probability", "read_at")
    kept = (
        tuple(cell for name, cell in row.items() if name not in changed)
        for row in rows
        if row.get("value", True)
    )
    gone = {"untouched_share", "exact_beats_matched", "mixture_beats_probe"}  # its Q is empty
    return {row for row in kept if not gone & set(row)}


def test_the_second_releases_run_gives_its_own_tables_again(folder):
    before, samples = contents(Path("second/out"), "work"), depthprobe.load("second/out").samples
    own = {"answers": {"max_new_tokens": 3, "drop": [], "examples": []}, "probes": {"folds": 2}}
    depthprobe.run(
        "second/out",
        model="tiny-mistral",
        questions="quiz.csv",
        samples=20,
        params=own,
        controls=True,
    )
    tables = {name: content for name, content in before.items() if name.endswith(".csv")}
    assert len(tables) == 5
    for name, content in tables.items():
        assert estimates_in(content) <= estimates_in(Path("second/out", name).read_bytes()), name
    assert {"abstains", "true_log_odds", "gate"} <= set(samples)
    assert depthprobe.load("second/out").samples.equals(samples)


def test_the_third_releases_run_is_exported_scored_and_continued(folder):
    before = contents(Path("third/out"), "work")
    assert command("export", "third/out", "--out", "figures").code == 0
    rows = [{"question": "Who owns plot 3?", "model_answer": "Peru"}]
    assert 0 < depthprobe.load("third/out").score(rows, model="tiny-mistral")["p_correct"][0] < 1
    own = {"answers": {"max_new_tokens": 3, "drop": [], "examples": []}, "probes": {"folds": 2}}
    outputs = depthprobe.run(
        "third/out",
        model="tiny-mistral",
        questions="quiz.csv",
        samples=20,
        params=own,
        controls=True,
    )
    for name in ("pathways.csv", "controls.csv", "claims.csv"):
        assert Path("third/out", name).read_bytes() == before[name], name
    detection = outputs.detection.read_bytes().splitlines()
    assert [row for row in detection if b",combined," not in row] == before[
        "detection.csv"
    ].splitlines()
    old, new = pd.read_csv(io.BytesIO(before["answers.csv"])), pd.read_csv(outputs.answers)
    assert new[old.columns[:-1]].equals(old[old.columns[:-1]])
    sampled = old["p_correct"].notna()
    assert list(new["p_probe"][sampled]) == pytest.approx(list(old["p_correct"][sampled]), abs=2e-4)
    assert outputs.one_mechanism.exists()


def test_a_profile_from_before_the_one_mechanism_model_is_exported(tmp_path):
    old = shutil.copytree(ROOT / "results/study", tmp_path / "results/study")
    for name in (*ONE_MECHANISM_TABLES, "planted_worlds"):
        (old / f"{name}.csv").unlink()
    source = Source(Folders(old, old), ChartSettings())
    names = [name for name, _ in charts_of(source)]
    assert "smollm2_delta_p" in names
    assert not {"finding", "smollm2_one_mechanism"} & set(names)


def test_the_first_releases_profile_gives_its_ids_labels_and_tables(folder):
    results = depthprobe.load("quick")
    assert set(results.samples.groupby(["model", "dataset", "correct"]).size()) == {100}
    assert results.samples["p_clean"].isna().all()
    assert results.samples["question"].notna().all()
    assert results.tables["claims"]["value"].dtype == float
    with pytest.raises(depthprobe.DepthprobeError, match="has no probabilities"):
        _ = results.probabilities


@pytest.fixture
def upgraded(tmp_path, monkeypatch):
    """This release's code, around the results that the second release gave on the fixture."""
    monkeypatch.chdir(empty_checkout(tmp_path))
    fixture.set_up()
    own = params.read_yaml(FIXTURE / "params.yaml")
    own["profiles"]["quick"] = own["profiles"]["fixture"]
    Path("params.yaml").write_text(json.dumps(own))
    for name in ("study", "paper", "known"):
        shutil.rmtree(f"pipelines/{name}")
    shutil.copytree(RELEASE / "second/results", "results")
    commit(".")


@pytest.mark.slow
def test_the_second_releases_profile_migrates_whole(upgraded):
    before = depthprobe.load("fixture")
    samples, probabilities = before.samples, before.probabilities
    tables = {file: file.read_bytes() for file in Path("results/fixture").glob("*.csv")}
    assert "Run `depthprobe migrate fixture`" in command("update", "fixture").text
    replace("params.yaml", '"folds": 2', '"folds": 3')
    assert "made with probes.folds: 2" in command("migrate", "fixture").text
    git("checkout", "params.yaml")
    Path("params.yaml").write_text(
        Path("params.yaml")
        .read_text()
        .replace('"seeded":', '"other":')
        .replace('["seeded"]', '["other"]')
        .replace('"judge": "seeded"', '"judge": "other"')
    )
    assert "does not name the results in" in command("migrate", "fixture").text
    git("checkout", "params.yaml")
    assert git("status", "--porcelain", "results") == ""
    with mock.patch.object(dvc_calls, "commit", side_effect=KeyboardInterrupt):
        assert command("migrate", "fixture").code == 130

    assert command("migrate", "fixture").code == 0
    jobs = record_jobs(params.load().of("fixture"))
    recorded = {job.kind: legacy.code_of(job.kind)["fixture"] for job in jobs}
    # The digest of format 1 covered a variant's estimates, and not its probabilities.
    with mock.patch.object(Variants, "writes_to_git", (layout.VARIANT_ESTIMATES,)):
        found = fixture.digests_of(jobs)
    assert [kind for kind in found if found[kind] != recorded[kind]] == ["responses"]  # no states
    assert depthprobe.load("fixture").samples.equals(samples)
    assert depthprobe.load("fixture").probabilities.equals(probabilities)

    result = command("recertify", "fixture")
    refused = set(re.findall(r"(?m)^refused +(\w+)", result.text))
    assert refused == {"activations", "probes", "variants"}, result.text  # they measure more now
    assert "Recertified 6 stages" in result.text
    assert command("update").code == 0
    assert len(tables) == 8
    for file, content in tables.items():
        assert estimates_in(content) <= estimates_in(file.read_bytes()), file
    assert not Path("artifacts/fixture/pathways/seeded/quiz/activations").exists()


@pytest.mark.parametrize("release", [".", "second"])
def test_diff_opens_its_committed_results(tmp_path, monkeypatch, release):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASE / release / "results", "results")
    shutil.copy(RELEASE / release / "params.yaml", ".")
    [old] = Path("results").iterdir()
    commit(".")
    shutil.rmtree(old)
    shutil.copytree(ROOT / "results/quick", old)
    shutil.copy(ROOT / "params.yaml", ".")
    result = command("diff", "HEAD", "--out", "diff")
    assert (result.code, "Results changed" in result.text) == (0, True), result.text
    report = Path("diff/report.md").read_text()
    assert f"## {old}/pathways.csv" in report
    assert "| claims.false_discovery_rate | not set | 0.05 |" in report


def test_its_python_calls_work(folder):
    first = depthprobe.read_question_file("quiz.csv")[0]
    assert first == depthprobe.Question(first.question, first.answers, None, None, None)
    assert depthprobe.is_correct(answer="It was Rontgen.", gold_answers=["Röntgen"])
    assert inspect.signature(depthprobe.run).parameters["samples"].default == 200
    with pytest.raises(depthprobe.DepthprobeError):
        depthprobe.run("out", samples=3)


@pytest.mark.parametrize(
    "usage",
    [
        "run --out --model --revision --questions --samples --params",
        "questions",
        "reproduce --pilot --no-judge",
        "run --controls --question-column --answer-column --encoding",
        "update --dry-run",
        "recertify --spot",
        "verify --allow-outdated",
        "forget",
        "fetch",
        "doctor",
        "figures",
        "verify --spot --profile --seed",
        "accept",
        "diff --out --repository-url",
    ],
)
def test_its_commands_keep_their_flags(usage):
    name, *flags = usage.split()
    result = command(name, "--help")
    assert (result.code, [flag for flag in flags if flag not in result.text]) == (0, [])


def test_its_environment_variables_are_read(monkeypatch):
    given = {
        "device": "cpu",
        "threads": 3,
        "batch_tokens": 7,
        "cache_gib": 0.5,
        "weights": "narrow",
    }
    given |= {"data": Path("d"), "resume": Path("r"), "ray": "h:1", "judge_concurrency": 2}
    for name, value in given.items():
        monkeypatch.setenv(f"DEPTHPROBE_{name.upper()}", str(value))
    assert Machine.from_environment().model_dump(exclude={"code", "emulation", "products"}) == given
