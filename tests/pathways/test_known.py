"""The trained transformer whose sources of truth are known, and the rates measured on it."""

import importlib.util
import json
from collections import Counter
from pathlib import Path

import pytest
import reference
import tokenizers
import torch
from support import ROOT, command_of_this_checkout, copy_checkout, replace

from depthprobe import DepthprobeError, params
from depthprobe.machine import Machine
from depthprobe.models.runner import Runner
from depthprobe.pathways.draws import estimates_of
from depthprobe.pipeline.jobs import record_jobs
from depthprobe.questions import worlds
from depthprobe.stats.logistic import workers
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls

MODEL = ROOT / "inputs/known-transformer"
RESULTS = ROOT / "results/known"


def draws_of(world):
    return storage.read_table(RESULTS / f"records/pathways/known-transformer/{world}/draws.csv")


def test_a_second_source_is_found_where_there_is_one_and_nowhere_else():
    rows = [r for r in storage.read_table(RESULTS / "rates.csv") if r["claim"] == "second_source"]
    assert [row["world"] for row in rows] == list(worlds.WORLDS)
    for row in rows:
        runs, holds = int(row["runs"]), int(row["holds"])
        assert runs >= 20
        assert holds <= 0.1 * runs if row["world"] == "one_source" else holds >= 0.9 * runs
        lows = [
            float(own["low"])
            for own in draws_of(row["world"])
            if own["metric"] == "auc_no_question_retrained"
        ]
        assert (len(lows), sum(low > 0.5 for low in lows) >= holds) == (runs, True)


def test_a_recorded_draw_is_what_the_code_gives(monkeypatch):
    monkeypatch.chdir(ROOT)
    job = [job for job in record_jobs(params.load().of("known")) if job.kind == "draws"][-1]
    stage, calls = (
        job.stage,
        CloseCalls(job.key[job.stage.close_calls]).under(f"{job.key.dataset} 7"),
    )
    given = (worlds.draw_world(stage.world, 7), stage.samples, stage.conditions, stage.probes)
    with Runner(stage.model, "portable", Machine(device="cpu"), "") as runner, workers(1):
        rows = estimates_of(runner, *given, calls, "")
    assert rows == [row for row in draws_of(stage.world) if row.pop("draw") == "7"]


@pytest.mark.parametrize("world", worlds.WORLDS)
def test_the_first_draw_is_what_the_profiles_own_stages_give(world):
    columns = ("metric", "group", "within", "n", "value", "low", "high")
    table = storage.read_table(RESULTS / "controls.csv")
    own = {tuple(row[c] for c in columns) for row in table if row["dataset"] == world}
    first = [row for row in draws_of(world) if (row["draw"], row["table"]) == ("0", "controls")]
    assert len(first) > 50
    assert {tuple(row[c] for c in columns) for row in first} <= own


def test_the_model_knows_both_sources_and_no_subject_that_it_never_saw():
    model = reference.stock(MODEL)
    tokenizer = tokenizers.Tokenizer.from_file(str(MODEL / "tokenizer.json"))
    asked = [q for draw in range(3) for q in worlds.draw_world("two_sources", draw)]
    lines = [tokenizer.encode(f"Q: {q.question}\nA: {q.model_answer}").ids for q in asked]
    said = model(torch.tensor(lines)).logits[:, -1].argmax(dim=-1).tolist()
    agreed = {"number": [], "seen": [], "unseen": []}
    for question, token in zip(asked, said, strict=True):
        kind = "seen" if question.popularity else "unseen"
        agreed["number" if question.model_answer.isdigit() else kind].append(
            (tokenizer.decode([token]) == " true") == question.correct
        )
    shares = {kind: sum(own) / len(own) for kind, own in agreed.items()}
    assert min(shares["number"], shares["seen"]) > 0.97
    assert shares["unseen"] < 0.65


def test_with_one_source_no_answer_looks_right_or_wrong():
    asked = [q for draw in range(40) for q in worlds.draw_world("one_source", draw)]
    right = Counter(q.model_answer for q in asked if q.correct)
    shown = Counter(q.model_answer for q in asked)
    assert shown.keys() == set(worlds.PLACES)
    assert all(right[place] / shown[place] == pytest.approx(0.5, abs=0.04) for place in shown)
    assert all((q.model_answer in q.answers) == q.correct for q in asked)
    with pytest.raises(DepthprobeError, match="no world 'three'"):
        worlds.draw_world("three", 0)


def test_the_script_makes_a_model_of_the_committed_shape(tmp_path):
    spec = importlib.util.spec_from_file_location("train", ROOT / "scripts/train_known.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    script.train(tmp_path, steps=5)
    for name in ("config.json", "tokenizer.json"):
        assert (tmp_path / name).read_bytes() == (MODEL / name).read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    samples: 200 ", "    draws: 2\n    samples: 200 ", "only the profile known"),
        ("[one_source, ", "[nq, ", "each name a `world`"),
    ],
)
def test_draws_need_the_known_worlds(tmp_path, old, new, message):
    (tmp_path / "params.yaml").write_text((ROOT / "params.yaml").read_text().replace(old, new, 1))
    with pytest.raises(DepthprobeError, match=message):
        params.load(tmp_path / "params.yaml")


ENTRIES = {
    "pathways/interventions.py": (
        "EDITS = (\n",
        'Edit("shouted", lambda c: Edited(c.sample.question.upper(), c.sample), auc="capitals"),',
    ),
    "pathways/controls/catalogue.py": (
        "CONTROLS: tuple[Control | Gap, ...] = (\n",
        'Gap("sureness", lambda probe: abs(probe.scores["clean"]), title="Sureness"),',
    ),
    "claims/catalogue.py": (
        "PATHWAY_CLAIMS = (\n",
        'Claim("knows", "It knows a thing or two", overall("probe_auc"), null=0.5),',
    ),
    "charts/figures.py": (
        "CHARTS = (\n",
        'Chart("again", Inputs(("detection",)), draw_detection),',
    ),
}


@pytest.mark.slow
def test_an_intervention_a_control_a_claim_and_a_chart_are_one_entry_each(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_checkout(tmp_path, ["src"]))
    for file, (opening, entry) in ENTRIES.items():
        replace(f"src/depthprobe/{file}", f"\n{opening}", f"\n{opening}{entry}\n")
    rows = [json.dumps(vars(question)) for question in worlds.draw_world("one_source", 0)]
    Path("world.jsonl").write_text("\n".join(rows))
    known = params.read_yaml(ROOT / "params.yaml")["profiles"]["known"]
    Path("own.yaml").write_text(json.dumps({k: known[k] for k in ("answers", "challenges")}))
    arguments = ["--model", MODEL, "--questions", "world.jsonl", "--params", "own.yaml"]
    result = command_of_this_checkout("run", *arguments, "--controls", "--out", "out")
    assert result.code == 0, result.text
    metrics = {row["metric"] for row in storage.read_table(Path("out/controls.csv"))}
    assert {"sureness", "auc_capitals", "auc_capitals_retrained"} <= metrics
    assert "Sureness" in Path("out/pathways_controls.svg").read_text()
    assert "Capitals, retrained" in Path("out/pathways_auc_by_condition.svg").read_text()
    assert "It knows a thing or two" in Path("out/report.html").read_text()
    assert Path("out/pathways_again.png").exists()
