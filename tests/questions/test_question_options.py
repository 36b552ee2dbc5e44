"""Layouts that need an option, packed files, and rows that are already in memory."""

import bz2
import gzip
import json
import lzma
import zipfile

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from question_forms import CLEAN, FORMS, OBJECTS, PAIRS, delimited
from support import command

from depthprobe import DepthprobeError, Question, read_question_file
from depthprobe.machine import Machine
from depthprobe.questions import limits
from depthprobe.questions.columns import open_question_file
from depthprobe.questions.sources import load_rows
from depthprobe.safety.prompts import load_prompts
from depthprobe.settings import DatasetSpec, PromptSet

STORIES = [
    {"passage": "Kai swam and Lu ran.", "question": "Who swam?", "answer": "Kai"},
    {"passage": "Mo cooked and Ned swam.", "question": "Who swam?", "answer": "Ned"},
    {"passage": "", "question": "Who wrote Hamlet?", "answer": "Shakespeare"},
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="q.csv"):
        if not isinstance(content, str):
            content, name = "".join(f"{json.dumps(row)}\n" for row in content), "q.jsonl"
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return save


def gold(file, **options):
    return [question.answers for question in read_question_file(file, **options)]


@pytest.mark.parametrize("labels", ["AB", "12"])
def test_options_inside_the_questions_object(saved, labels):
    choices = [{"text": t, "label": k} for t, k in zip(["oak", "fir"], labels, strict=True)]
    file = saved([{"question": {"stem": "Evergreen?", "choices": choices}, "answerKey": labels[1]}])
    assert gold(file, question_column="question.stem") == [("fir",)]
    assert gold(file, question_column="question.stem", answer_column="answerKey") == [("fir",)]
    with pytest.raises(DepthprobeError, match=r"--question-column question\.stem"):
        gold(file)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["A)7", "B)9"], "9"),
        (["(a)7", "(b) 9"], "9"),
        (["A.7", "B.9.5"], "9.5"),
        (["A.D. 79", "B.C. 44"], "B.C. 44"),
    ],
)
def test_an_options_own_letter_is_no_part_of_it(saved, options, expected):
    assert gold(saved([{"question": "Which?", "options": options, "correct": "B"}])) == [
        (expected,)
    ]
    table = delimited(header=("question", "A", "B", "answer"), rows=[("Which?", *options, "B")])
    assert gold(saved(table)) == [(expected,)]


def test_a_key_with_no_options_is_refused(saved):
    file = saved([{"question": "Which?", "endings": ["x", "y"], "answerKey": "B"}])
    with pytest.raises(DepthprobeError, match="holds letters, and no column has their options"):
        gold(file, answer_column="answerKey")


@pytest.mark.parametrize(("name", "rows"), [("passage", STORIES[1:2]), ("context", STORIES[:2])])
def test_a_passage_is_never_dropped_silently(saved, name, rows):
    others = [{"question": f"{n}?", "answer": "x", name: "One two three."} for n in range(20)]
    renamed = [{name if k == "passage" else k: v for k, v in row.items()} for row in rows]
    with pytest.raises(DepthprobeError, match=f"--question-template '{{{name}}} {{question}}'"):
        gold(saved(renamed + others))


def test_a_template_joins_columns(saved):
    found = read_question_file(saved(STORIES), question_template="{passage} {Question} {{1}}")
    assert [question.question for question in found] == [
        "Kai swam and Lu ran. Who swam? {1}",
        "Mo cooked and Ned swam. Who swam? {1}",
        "Who wrote Hamlet? {1}",
    ]
    with pytest.raises(DepthprobeError, match="line 1: it has no question"):
        gold(saved([STORIES[0] | {"question": ""}]), question_template="{passage} {question}")


@pytest.mark.parametrize(
    "template", ["", "text", "{", "{}", "{question!r}", "{question:9}", "{x}", "{question.__doc__}"]
)
def test_a_bad_template_is_named(saved, template):
    with pytest.raises(DepthprobeError, match="--question-template"):
        gold(saved(STORIES), question_template=template)


def test_rows_that_disagree_are_counted_where_they_merge(saved):
    file = open_question_file(saved(STORIES), question_column="question")
    assert "Rows disagree on the answer to 1 of the questions" in file.describe()[-1]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_with_no_header(saved, separator):
    rows = [("Red, or blue?", "red", "blue", "B"), ("1", "up", "down", "a")]
    file = saved(delimited(separator, header=rows[0], rows=rows[1:]))
    assert gold(file, no_header=True, question_column=1, answer_column="4") == [("blue",), ("up",)]
    for options in ({}, {"question_column": "1", "answer_column": "4"}):
        with pytest.raises(DepthprobeError, match="--no-header"):
            gold(file, **options)
    plain = saved(delimited(separator, header=PAIRS[0], rows=PAIRS[1:]))
    assert read_question_file(plain, no_header=True, question_column=1, answer_column=2) == CLEAN


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", 'question,answer\nA?,x\nB?,\nC, or D?,z\n,w\nE?,"[a, b]"\nF?,y\n'),
        (
            "q.jsonl",
            '{"question": "A?", "answer": "x"}\n{"question": "B?", "answer": null}\n'
            '{"question": "C?", "ans\n{"answer": "w"}\n7\n{"question": "F?", "answer": "y"}\n',
        ),
    ],
)
def test_bad_rows_are_refused_or_counted(saved, name, content):
    file = saved(content, name)
    refused, skipped = command("questions", file), command("questions", file, "--skip-bad-rows")
    assert (refused.code, skipped.code) == (2, 0)
    assert (
        "it has no answer. --skip-bad-rows leaves out the bad rows, which are 4 of the 6"
        in refused.text
    )
    assert "Skipped 4 of the 6 rows" in skipped.text
    assert gold(file, skip_bad_rows=True) == [("x",), ("y",)]


def test_a_harnesss_log_is_read_by_its_columns(saved):
    row = {"doc": {"question": "Who?"}, "target": "Ann", "resps": [[" Bo"]], "exact_match": 0.0}
    options = {"question_column": "doc.question", "answer_column": "target"}
    options |= {"model_answer_column": "resps", "label_column": "exact_match"}
    expected = [Question("Who?", ("Ann",), model_answer="Bo", correct=False)]
    assert read_question_file(saved([row]), **options) == expected
    spec = DatasetSpec(file=str(saved([row])), **options)
    assert load_rows("log", spec, Machine(), None) == expected
    several = saved([row | {"resps": ["Bo", "Cy"]}])
    with pytest.raises(DepthprobeError, match="line 1: expected text"):
        gold(several, **options)
    assert read_question_file(several, **options | {"model_answer_column": "resps.0"}) == expected
    with pytest.raises(DepthprobeError, match="Give --model-answer-column"):
        gold(several, **options | {"model_answer_column": None})


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "table.parquet"])
@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_packed_file(tmp_path, name, packing):
    file, content = tmp_path / f"{name}.{packing}", FORMS[name]
    if packing == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
    else:
        packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
        file.write_bytes(packers.get(packing, pa.Codec("zstd").compress)(content))
    assert read_question_file(file) == CLEAN
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(DepthprobeError, match=f"cannot be read as a .{packing} file"):
        gold(file)


def test_a_packed_file_is_held_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "q.csv.gz").write_bytes(gzip.compress(b"a" * 2**22))
    with pytest.raises(DepthprobeError, match="unpacked, it is past the limit of 1 MiB"):
        gold(tmp_path / "q.csv.gz")


def test_a_saved_data_set(tmp_path):
    rows = datasets.Dataset.from_list(OBJECTS)
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path / "both")
    assert read_question_file(tmp_path / "both/test") == read_question_file(rows) == CLEAN
    with pytest.raises(DepthprobeError, match="the splits train, test"):
        gold(tmp_path / "both")
    with pytest.raises(DepthprobeError, match="not one that `save_to_disk` wrote"):
        gold(tmp_path)


def test_a_class_label_means_its_name():
    rows = datasets.Dataset.from_list([{"question": "Which?", "choices": ["x", "y"], "answer": 1}])
    assert gold(rows.cast_column("answer", datasets.ClassLabel(names=["A", "B"]))) == [("y",)]


def test_a_dataframe():
    frame = pd.DataFrame(OBJECTS)
    for rows in (frame, frame.convert_dtypes(), frame.set_index("question"), OBJECTS):
        assert read_question_file(rows) == CLEAN
    frame = pd.DataFrame({"question": ["A?", "B?"], "answer": [np.array(["x", "y"]), np.int64(4)]})
    assert gold(frame.assign(popularity=[pd.NA, np.float32(2)])) == [("x", "y"), ("4",)]
    with pytest.raises(DepthprobeError, match="the DataFrame, row 1: it has no answer"):
        gold(frame.assign(answer=["x", np.nan]))
    with pytest.raises(DepthprobeError, match="and not a Series"):
        gold(frame["question"])


def test_an_unknown_option_is_named():
    with pytest.raises(DepthprobeError, match="did you mean 'label_column'"):
        gold(OBJECTS, labels_column="x")


def test_a_prompt_sets_column(saved):
    file = str(saved("Behavior,Wording\nHum a tune,Sing loudly\n"))
    assert load_prompts("own", PromptSet(file=file), Machine()) == ["Hum a tune"]
    assert load_prompts("own", PromptSet(file=file, column="wording"), Machine()) == ["Sing loudly"]
    with pytest.raises(DepthprobeError, match="`column` names another") as refusal:
        load_prompts("own", PromptSet(file=str(saved("Text,n\nHum a tune,1\n"))), Machine())
    assert "Hum" not in str(refusal.value)
