import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from question_forms import CLEAN, FORMS, OBJECTS, PAIRS, delimited
from support import command

from depthprobe import DepthprobeError, Question, read_question_file
from depthprobe.questions import limits


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_question_file(folder / name)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_files_result(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == CLEAN


@pytest.mark.parametrize(
    "cell",
    [
        *('["a, b", "c"]', "['a, b', 'c']", "['a, b' 'c']", "['a, b'\n \"c\"]"),
        *("('a, b', 'c')", "{'a, b', 'c'}", "a, b | c", "a, b\nc"),
    ],
)
def test_a_cell_may_list_answers(tmp_path, cell):
    assert read(tmp_path, "q.csv", delimited(rows=[("Q?", cell)]))[0].answers == ("a, b", "c")


@pytest.mark.parametrize("title", ["Questions", "Questions, 2024", "Prompt; round 1"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_title_is_not_taken_for_the_header(tmp_path, title, separator):
    assert read(tmp_path, "q.csv", f"{title}\n{delimited(separator)}") == CLEAN


def test_empty_rows_are_left_out_in_any_format(tmp_path):
    frame = pd.DataFrame([OBJECTS[0], {}, *OBJECTS[1:]])
    assert read(tmp_path, "q.parquet", frame.to_parquet()) == CLEAN
    assert read(tmp_path, "q.json", frame.to_json(orient="records")) == CLEAN


@pytest.mark.parametrize("name", ["q[1]*.csv", "a::b.csv"])
def test_a_files_name_is_no_pattern_or_address(tmp_path, name):
    assert read(tmp_path, name, delimited()) == CLEAN
    assert read(tmp_path, f"{name}.GZ", gzip.compress(delimited().encode())) == CLEAN


def test_a_nan_from_pandas_is_an_empty_cell(tmp_path):
    line = '{"question": "A?", "answer": "x", "popularity": NaN}'
    assert read(tmp_path, "q.jsonl", line) == [Question("A?", ("x",))]


def test_unicode_line_breaks_do_not_split_a_json_line(tmp_path):
    line = '{"question": "a\u2028b\u0085c?", "answer": "x"}\n'
    assert [q.question for q in read(tmp_path, "q.jsonl", line * 2)] == ["a b c?"] * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "question,answer\nA?,x\nB?,\n", "row 3: it has no answer"),
        ("q.csv", "question,answer\n,x\n", "row 2: it has no question"),
        ("q.csv", "question,answer\nA, or B?,x\n", "row 2: it has more cells"),
        ("q.csv", 'question,answer\n"A?,x\nB?,y\n', "row 2: .* quotes"),
        ("q.csv", "a?,b\n", "no header row has a 'question' column"),
        ("q.csv", "question,answer\n", "no rows"),
        ("q.csv", b"\x89PNG\r\n\x1a\n\0\0", "not text, Parquet or xlsx"),
        ("q.csv", 'question,answer\r\n\r\n"A\r\n\r\n?",x\r\nB?,\r\n', "row 6: it has no answer"),
        ("q.csv", "question,Question,answer\nA?,B?,x\n", "two columns are named 'question'"),
        ("q.tsv", 'question\tanswer\n"Al" who?\tx\nB?\t"y"\n', "row 2: .* double its own"),
        ("q.tsv", 'question\tanswer\nB?\t"y\nz"\n"Al" who?\tx\n', "row 4: .* double its own"),
        ("q.csv", f"question,answer\n{'a' * 4001},x\n", "row 2: .* limit of 4000"),
        ("q.jsonl", '{"question": "A?", "answer": "x"}\n{"question": \n', "line 2: bad JSON"),
        ("q.jsonl", '{"question": "A?", "answer": "x", "answer": "y"}', "key 'answer' twice"),
        (
            "q.jsonl",
            '{"question": "A?", "answer": {"aliases": [], "value": "<unk>"}}',
            "test split",
        ),
        ("q.json", "[" * 100_000, "nested past the limit"),
        ("q.xlsx", b"PK\x03\x04 broken", "cannot be read as an xlsx"),
        ("q.parquet", b"PAR1 broken", "cannot be read as a Parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_row(tmp_path, name, content, message):
    with pytest.raises(DepthprobeError, match=message):
        read(tmp_path, name, content)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "q.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 2**20)
    result = command("questions", tmp_path / "q.csv")
    assert (result.code, "past the limit" in result.text) == (2, True)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_ROWS", 5, "4 rows"), ("MAX_CELLS", 14, "9 cells"), ("MAX_ANSWERS", 5, "4 answers")],
)
def test_each_limit_holds_in_each_format(tmp_path, monkeypatch, name, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    assert read(tmp_path, name, FORMS[name]) == CLEAN
    monkeypatch.setattr(limits, limit, int(message.split()[0]))
    with pytest.raises(DepthprobeError, match=f"past the limit of {message}"):
        read(tmp_path, name, FORMS[name])


def test_a_repeated_text_counts_each_time_towards_the_size(tmp_path, monkeypatch):
    content = pd.DataFrame([{"question": "a" * 4000, "answer": "x"}] * 300).to_parquet()
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(DepthprobeError, match="past the limit of 1 MiB"):
        read(tmp_path, "q.parquet", content)


def test_tabs_may_separate_text_whose_quotes_are_its_own(tmp_path):
    [row] = read(tmp_path, "q.tsv", 'question\tanswer\n"Weird Al" is who?\tAl "W" Yankovic\n')
    assert row == Question('"Weird Al" is who?', ('Al "W" Yankovic',))


WORDS = st.lists(st.text("ab,;\"'é=0", min_size=1), min_size=1, max_size=4).map(" ".join)


@given(st.lists(st.tuples(WORDS.map("{}?".format), WORDS), min_size=1), st.sampled_from(",;\t"))
def test_any_table_round_trips(tmp_path_factory, rows, separator):
    found = read(tmp_path_factory.getbasetemp(), "any.csv", delimited(separator, rows=rows))
    assert found == [Question(question, (answer,)) for question, answer in rows]


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 400), st.binary(max_size=4))
def test_damage_gives_questions_or_a_message(tmp_path_factory, name, at, junk):
    try:
        found = read(
            tmp_path_factory.getbasetemp(), name, FORMS[name][:at] + junk + FORMS[name][at + 2 :]
        )
    except DepthprobeError as error:
        found = error
    assert name in str(found) if isinstance(found, Exception) else all(q.answers for q in found)


@pytest.mark.parametrize("arguments", [["--help"], ["questions", "q.csv"]])
def test_light_commands_import_no_heavy_library(tmp_path, arguments):
    (tmp_path / "q.csv").write_bytes(FORMS["plain.csv"])
    call = [sys.executable, "-X", "importtime", "-m", "depthprobe", *arguments]
    run = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "sklearn", "matplotlib", "pandas", "dvc"}
    if "questions" in arguments:
        assert json.loads(run.stdout.splitlines()[3]) == {
            "question": PAIRS[3][0],
            "answers": ["007"],
        }
