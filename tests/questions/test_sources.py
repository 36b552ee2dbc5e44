import json

import datasets
import pandas as pd
import pytest
from huggingface_hub import constants
from support import ROOT, serving
from tiny import write_jsonl

from depthprobe import DepthprobeError, Question, params
from depthprobe.machine import Machine
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.pipeline.stages.pathways import Questions
from depthprobe.questions.question import in_sampling_order, read_questions, write_questions
from depthprobe.questions.sources import load_rows, question_set
from depthprobe.settings import DatasetSpec, ModelSpec
from depthprobe.store import layout
from depthprobe.store.paths import Folders, QuestionSet

PARAMS = params.load(ROOT / "params.yaml")
# Invented rows in each benchmark's layout, with the answers that they hold.
LAYOUTS = {
    "popqa": {"id": 1, "subj": "Ada", "prop": "job", "s_pop": 7, "possible_answers": '["a", "b"]'},
    "triviaqa": {"question_id": "x", "answer": {"value": "b", "aliases": ["a", "b"]}},
    "hotpotqa": {"id": "x", "answer": "a | b", "context": {"title": ["T"]}, "level": "hard"},
    "nq": {"answer": ["a", "b"]},
}


@pytest.mark.parametrize("key", LAYOUTS)
def test_datasets_and_a_local_file_give_the_same_bytes(tmp_path, monkeypatch, key):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    rows = [{"question": f"What is Ada's job no. {n}?", **LAYOUTS[key]} for n in range(9)]
    source, repository = PARAMS.datasets[key].hub, tmp_path / "repository"
    repository.mkdir()
    pd.DataFrame(rows).to_parquet(repository / "rows.parquet")
    files = f"data_files: [{{split: {source.split}, path: rows.parquet}}]"
    (repository / "README.md").write_text(
        f"---\nconfigs: [{{config_name: {source.config}, {files}}}]\n---\n"
    )
    spec = DatasetSpec(hub=source.model_copy(update={"id": str(repository)}))
    write_jsonl(tmp_path / "data" / f"{key}.jsonl", rows[::-1])

    stored = []
    for machine in (Machine(), Machine(data=tmp_path / "data")):
        loaded = load_rows(key, spec, machine, None)
        assert {question.answers for question in loaded} == {("a", "b")}
        questions, summary = question_set(loaded, key)
        write_questions(tmp_path / "questions", questions)
        (tmp_path / "summary").write_text(json.dumps(summary))
        stored.append((tmp_path / "questions").read_bytes() + (tmp_path / "summary").read_bytes())
    assert stored[0] == stored[1]


@pytest.mark.parametrize(
    ("key", "rows"), [("popqa", 2801), ("triviaqa", 11313), ("hotpotqa", 7405), ("nq", 3610)]
)
def test_every_real_row_is_read(data, key, rows):
    subset = PARAMS.profiles["study"].subset(key)
    loaded = load_rows(key, PARAMS.datasets[key], Machine(data=data), subset and ROOT / subset)
    assert len(loaded) == rows


def set_digest(rows):
    return question_set(rows, "quiz")[1]["digest"]


def test_a_benchmarks_popularity_is_binned_and_a_users_is_not(tmp_path):
    rows = [{"question": f"{n}?", "answer": "a", "s_pop": n} for n in (0, 950, 1100, 1234)]
    file, machine = write_jsonl(tmp_path / "popqa.jsonl", rows), Machine(data=tmp_path)
    benchmark, own = (
        [question.popularity for question in load_rows("popqa", spec, machine, None)]
        for spec in (PARAMS.datasets["popqa"], DatasetSpec(file=str(file)))
    )
    assert benchmark == [0, 999, 999, 1257.93]
    assert own == [0, 950, 1100, 1234]


def test_a_repeated_question_becomes_one_and_a_subset_keeps_its_ids(tmp_path):
    rows = [
        {"id": n, "question": "Who wrote Home?", "answer": name} for n, name in enumerate("abc")
    ]
    spec, ids = DatasetSpec(file=str(write_jsonl(tmp_path / "q.jsonl", rows))), tmp_path / "ids"
    ids.write_text("0\n2\n")
    [merged] = in_sampling_order(load_rows("q", spec, Machine(), ids))
    assert merged.answers == ("a", "c")
    ids.write_text("7\n")
    with pytest.raises(DepthprobeError, match="lacks 1 of the ids"):
        load_rows("q", spec, Machine(), ids)


@pytest.mark.parametrize("key", ["city_country", "city_state"])
def test_the_built_in_sets_have_their_committed_digests(key):
    questions = in_sampling_order(load_rows(key, PARAMS.datasets[key], Machine(), None))
    committed = json.loads((ROOT / f"results/quick/records/questions/{key}.json").read_text())
    assert set_digest(questions) == committed["digest"]


def test_a_models_answer_is_stored_only_where_there_is_one(tmp_path):
    rows = [Question("A?", ("x",)), Question("A?", (), model_answer="", correct=False)]
    write_questions(tmp_path / "stored", rows)
    assert read_questions(tmp_path / "stored") == rows
    assert (tmp_path / "stored").read_text().splitlines()[1] == (
        '{"question": "A?", "answers": ["x"], "subject": null, "property": null, '
        '"popularity": null}'
    )
    relabelled = Question("A?", (), model_answer="", correct=True)
    assert set_digest(rows[1:]) != set_digest([relabelled])
    with pytest.raises(DepthprobeError, match="Keep one"):
        in_sampling_order([rows[1], relabelled])


def test_a_data_set_names_its_columns_and_encoding(tmp_path, capsys):
    (file := tmp_path / "q.csv").write_text("task,key,notes\nWho?,Röntgen,\n", "mac-roman")
    options = {"question_column": "task", "answer_column": "key", "encoding": "mac-roman"}
    files = QuestionSet(Folders(tmp_path, tmp_path), "quiz")
    Questions(dataset=DatasetSpec(file=str(file), **options)).run(files, Machine())
    assert read_questions(files[layout.QUESTIONS]) == [Question("Who?", ("Röntgen",))]
    printed = capsys.readouterr().err
    assert all(word in printed for word in ("mac-roman", "'task'", "'key'", "ignored: 'notes'"))


@pytest.mark.parametrize(
    ("status", "code", "remedy"),
    [
        (401, "GatedRepo", "set HF_TOKEN to your token"),
        (403, "GatedRepo", "account has not been given access"),
        (404, "RepoNotFound", "Check the spelling"),
        (404, "RevisionNotFound", "has no revision"),
        (0, "", "cannot be reached"),
    ],
)
@pytest.mark.parametrize("kind", ["model", "data set"])
def test_each_fault_of_the_hub_has_its_own_remedy(
    tmp_path, monkeypatch, status, code, remedy, kind
):
    source = PARAMS.datasets["nq"].hub.model_copy(update={"id": "some/thing"})

    def fetch():
        if kind == "model":
            Checkpoint(ModelSpec(source=source.id, revision=source.revision))
        load_rows("nq", DatasetSpec(hub=source), Machine(), None)

    with serving(lambda _: (status, {"X-Error-Code": code}, {})) as address:
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", not status)
        with pytest.raises(DepthprobeError, match=f"{kind} some/thing: .*{remedy}"):
            fetch()


def test_a_cached_model_opens_offline(monkeypatch):
    spec = PARAMS.models["smollm2-135m"]
    folder = Checkpoint(spec).fetch_weights()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Checkpoint(spec).fetch_weights() == folder
