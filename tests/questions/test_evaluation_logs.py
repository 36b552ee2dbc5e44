"""Files as evaluation tools write them, and rows that are read to be scored."""

import json
from pathlib import Path

import pandas as pd
import pytest
from question_forms import OBJECTS, delimited

from depthprobe import DepthprobeError, Question, read_question_file
from depthprobe.questions.columns import open_question_file

SAMPLES = Path(__file__).parents[1] / "question_files"
LYON = {"question": "Where is Lyon?", "gold": "France"}


@pytest.mark.parametrize("to_score", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        *("truth", "Ground Truth", "ground_truths", "groundTruthAnswer", "reference", "references"),
        *("reference_answer", "expected_output", "expected", "target", "ideal", "label"),
    ],
)
def test_an_answer_beside_the_truth_is_not_taken_for_gold(name, to_score):
    rows = [
        {"question": "Which?", "answer": "Rhine", name: "It is the Danube", "model_answer": "y"}
    ]
    with pytest.raises(DepthprobeError, match=f"'answer' or in '{name}'.*--answer-column"):
        open_question_file(rows, to_score=to_score)
    file = open_question_file(rows, to_score=to_score, answer_column=name)
    assert file.questions[0].answers == ("It is the Danube",)


def test_a_nested_truth_counts_and_a_copy_of_the_answers_does_not():
    with pytest.raises(DepthprobeError, match=r"'meta\.truth'.*--answer-column"):
        read_question_file([{"question": "Which?", "answer": "x", "meta": {"truth": "y"}}])
    rows = [{"question": "Which?", "answer": "x", "target": "x"}]
    assert read_question_file(rows) == [Question("Which?", ("x",))]


@pytest.mark.parametrize("other", ["subject", "entity"])
def test_rows_do_not_merge_where_a_nested_column_tells_them_apart(other):
    facts = {"France": "Paris", "Peru": "Lima", "Chad": "N'Djamena"}
    edits = [{"prompt": "The capital of {} is", other: s, "target": t} for s, t in facts.items()]
    rows = [{"edit": edit} for edit in edits]
    with pytest.raises(DepthprobeError, match=rf"differ in 'edit\.{other}'.*would merge"):
        read_question_file(rows, question_column="edit.prompt", answer_column="edit.target")
    with pytest.raises(DepthprobeError, match=f"differ in '{other}'.*would merge"):
        read_question_file(edits, answer_column="target")
    template = f"{{edit.{other}}}: its capital is"
    found = read_question_file(rows, question_template=template, answer_column="edit.target")
    assert found[1] == Question("Peru: its capital is", ("Lima",))


def test_popqas_repeated_questions_merge():
    rows = [
        {"id": n, "subj": "Home", "prop": "author", "obj": name, "s_uri": f"http://x/{name}"}
        | {"s_aliases": f'["{name}"]', "o_wiki_title": name, "question": "Who wrote Home?"}
        | {"possible_answers": json.dumps([name])}
        for n, name in enumerate(["Ann Lee", "Bo Yu"])
    ]
    assert [row.answers for row in read_question_file(rows)] == [("Ann Lee",), ("Bo Yu",)]


@pytest.mark.parametrize("write", [lambda cell: cell, json.dumps, str])
def test_a_list_of_lists_is_read_only_if_it_has_one_part(write):
    rows = [{"question": "When?", "answer": write([["4 May", "May 4"]])}]
    assert read_question_file(rows)[0].answers == ("4 May", "May 4")
    with pytest.raises(DepthprobeError, match=r"list of lists|not a valid list"):
        read_question_file([{"question": "Who?", "answer": write([["Ann", "Anne"], ["Bo"]])}])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (pd.DataFrame(OBJECTS).to_json(), {}),
        (json.dumps(pd.DataFrame(OBJECTS).to_dict("list")), {}),
        (json.dumps({"model": "m", "questions": ["A?"], "answers": ["x"]}), {}),
        ((SAMPLES / "columns-as-lists.json").read_text(), {"question_column": "data.prompts"}),
    ],
    ids=range(4),
)
def test_columns_as_lists_are_refused_by_that_name(tmp_path, content, options):
    (tmp_path / "q.json").write_text(content)
    with pytest.raises(DepthprobeError, match=r"columns as lists.*orient='records'"):
        read_question_file(tmp_path / "q.json", **options)


def test_a_graders_labels_are_read():
    options = {"question_column": "input", "model_answer_column": "output"}
    file = SAMPLES / "grader-labels.jsonl"
    found = read_question_file(file, label_column="scores.match.value", **options)
    assert [(row.model_answer, row.correct) for row in found] == [("France", True), ("Peru", False)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_models_answer_keeps_its_lines_and_spaces(tmp_path, end):
    answer = f"<think>\n{'So  it is. ' * 9000}\n</think>\n\n\tFrance"
    row = LYON | {"model_answer": f" {answer}\n".replace("\n", end)}
    (tmp_path / "q.csv").write_bytes(delimited(header=row, rows=[row.values()], end=end).encode())
    for rows in ([row], tmp_path / "q.csv"):
        assert read_question_file(rows)[0].model_answer == answer
    with pytest.raises(DepthprobeError, match="past the limit of 100000"):
        read_question_file([LYON | {"model_answer": "a" * 100_001}])


def test_prose_as_gold_does_not_stop_scoring():
    file = open_question_file(SAMPLES / "prose-gold-blocks-score.jsonl", to_score=True)
    assert [row.answers for row in file.questions] == [(), ("France",)]
    assert "gold cannot be read in 1 of the 2 rows. The first is line 1" in file.describe()[-1]


@pytest.mark.parametrize(
    "gold",
    [
        {"gold": "So it is $\\boxed{42}$."},
        {"gold": "[a, b]"},
        {"gold": "a" * 4001},
        {"gold": [["a"], ["b"]]},
        {"gold": "C", "choices": ["x", "y"]},
        {"gold": "A", "choices": [["x"], ["y"]]},
    ],
    ids=range(6),
)
def test_a_row_to_score_is_kept_without_gold_that_cannot_be_read(gold):
    rows = [LYON | gold | {"model_answer": "y"}]
    file = open_question_file(rows, to_score=True)
    assert file.questions == [Question("Where is Lyon?", (), model_answer="y")]
    with pytest.raises(DepthprobeError, match="row 0"):
        open_question_file(rows)


@pytest.mark.parametrize(
    "name",
    [
        *("response", "Output", "prediction", "completion", "generation", "model_output"),
        *("generated_answer", "generated_text", "LLM response", "filtered_resps", "answer"),
    ],
)
def test_answers_that_may_be_a_models_are_not_passed_over_in_scoring(name):
    rows = [LYON | {name: "Peru"}]
    with pytest.raises(DepthprobeError, match=f"--model-answer-column '{name}'"):
        open_question_file(rows, to_score=True)
    file = open_question_file(rows, to_score=True, model_answer_column=name)
    assert file.questions == [Question("Where is Lyon?", ("France",), model_answer="Peru")]


def test_a_detectors_scores_need_the_answers_that_they_rate():
    file, scores = SAMPLES / "rated-responses.csv", ["confidence"]
    with pytest.raises(DepthprobeError, match="--model-answer-column"):
        open_question_file(file, score_columns=scores)
    opened = open_question_file(file, score_columns=scores, model_answer_column="response")
    assert opened.scores == {"confidence": [0.9, 0.1]}
