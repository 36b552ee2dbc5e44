"""Which column is taken for what, and the answers in a cell."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from question_forms import delimited

from depthprobe import DepthprobeError, Question, read_question_file
from depthprobe.questions.columns import open_question_file

SAMPLES = Path(__file__).parents[1] / "question_files"
TOAD = ("Nothing much", "Your hand may get damp")


@pytest.fixture
def opened(tmp_path):
    def open_content(content, **options):
        path = tmp_path / ("q.csv" if isinstance(content, str) else "q.json")
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return open_question_file(path, **options)

    return open_content


def answers(file):
    return [row.answers for row in file.questions]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("mcq.csv", {}, [("Canberra",)]),
        ("mcq2.csv", {}, [("Canberra",)]),
        ("numpy.csv", {}, [("U.S.", "USA", "United States")]),
        ("cp1251.csv", {}, [("Москва",)]),
        ("decimal-gold.csv", {}, [("21.0",), ("13.0",)]),
        ("boolean-gold.jsonl", {}, [("True",), ("False",)]),
        ("chinese.jsonl", {}, [("巴黎",)]),
        ("worked-solution.jsonl", {}, [("42",)]),
        (
            "semicolon-answers.csv",
            {},
            [(*TOAD, "You will not catch warts, since a virus causes them")],
        ),
        ("nested-aliases.jsonl", {}, [("4 May 1931", "May 4, 1931"), ("Orla Venn",)]),
        ("squad-nested.json", {}, [("Peru",)]),
        ("sentence-and-q.csv", {"question_column": "sentence"}, [("pilot",), ("baker",)]),
        ("qnum2.csv", {"question_column": "prompt TEXT"}, [("Lima",)]),
        ("problem-column.csv", {"question_column": "problem"}, [("Iron",)]),
        ("qtext-column.json", {"question_column": "qText"}, [("Lima",)]),
        ("attribute-column.json", {"answer_column": "attribute"}, [("France",)]),
    ],
)
def test_a_sample_file_is_read(name, options, expected):
    rows = read_question_file(str(SAMPLES / name), **options)
    assert [row.answers for row in rows] == expected
    assert all(len(row.question) > 10 for row in rows)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bracket.csv", "row 2: .* not a valid list"),
        ("quote.tsv", "row 2: .* double its own"),
        ("stray-byte.csv", "line 5: it is not utf-8. The byte 0x92"),
        ("answer-beside-truth.csv", "'answer' or in 'ground_truth'.*--answer-column"),
        ("columns-as-lists.json", "columns as lists.*orient='records'"),
        ("formats.xlsx", "row 7: .* error #N/A"),
        ("sentence-and-q.csv", "'sentence'.*--question-column"),
        ("qnum2.csv", "'Prompt text'.*--question-column"),
        ("problem-column.csv", "--question-column.*problem"),
        ("qtext-column.json", "--question-column.*qText"),
        ("attribute-column.json", "--answer-column.*attribute"),
    ],
)
def test_a_sample_file_is_refused_with_the_way_round(name, message):
    with pytest.raises(DepthprobeError, match=message):
        read_question_file(SAMPLES / name)


@pytest.mark.parametrize(
    "content",
    [
        "question,A,B,C,answer\nCapital?,Sydney,Canberra,Perth,B",
        "question,A,B,C,correct\nCapital?,Sydney,Canberra,Perth,(b)",
        "question,A,B,C,correct\nCapital?,Sydney,Canberra,Perth,Canberra",
        "question,A,B,C,answer\nCapital?,Sydney,Canberra,Perth,B) Canberra",
        "question,Option A,Option B,Answer key\nCapital?,Sydney,Canberra,Option B",
        "question,Answer A,Answer B,Correct answer\nCapital?,Sydney,Canberra,B",
        "question,option1,option2,answer\nCapital?,Sydney,Canberra,2",
        "question,correct answer,answer 1,answer 2\nCapital?,Canberra,Sydney,Perth",
        "question,answers,correct answer\nCapital?,Sydney|Canberra,Canberra",
        "question,answer,gold\nCapital?,Sydney,Canberra",
        [{"question": "Capital?", "choices": ["Sydney", "Canberra"], "answer": "B"}],
        [{"question": "Capital?", "options": ["A. Sydney", "B. Canberra"], "answer": "B"}],
        [{"question": "Capital?", "options": {"A": "Sydney", "B": "Canberra"}, "answer": "B"}],
        [
            {
                "question": "Capital?",
                "choices": {"text": ["Sydney", "Canberra"], "label": ["A", "B"]},
                "answerKey": "B",
            }
        ],
    ],
    ids=str,
)
def test_only_the_right_option_is_gold(opened, content):
    assert answers(opened(content)) == [("Canberra",)]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer 1,answer 2,correct\nCapital?,Sydney,Canberra,2",
        "question,answer 1,answer 2,correct\nCapital?,Canberra,Sydney,1",
        "question,answer 1,answer 2,correct\nCapital?,Sydney,Canberra,Canberra",
        "question,answer 1,answer 2,answer\nCapital?,Sydney,Canberra,Canberra",
        "question,answer 1,answer 2,right answer\nCapital?,Sydney,Canberra,Canberra",
        "question,answer 1,answer 2,correct option\nCapital?,Sydney,Canberra,B",
        "question,possible answers,correct\nCapital?,Sydney|Canberra,Canberra",
        "question,correct\nCapital?,Canberra",
        "question,answer 1,answer 2,right answer\nCapital?,Canberra,Sydney,Canberra",
        "question,model_answer,correct\nCapital?,y,Canberra",
        "question,A,B,model_answer,correct\nCapital?,Sydney,Canberra,y,B",
        "question,A,B,C,model_answer,correct\nCapital?,Sydney,Perth,Canberra,y,C",
        "question,correct answer,answer\nCapital?,,Canberra",
    ],
)
def test_gold_that_only_its_cells_would_tell_must_be_named(opened, content):
    with pytest.raises(DepthprobeError, match="--answer-column"):
        opened(content)
    last_column = content.splitlines()[0].split(",")[-1]
    assert answers(opened(content, answer_column=last_column)) == [("Canberra",)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("q,a\nWho?,x", ("x",)),
        ("id,q,a,explanation\n1,Who?,x,It says so in the book", ("x",)),
        ("question,answer 1,answer 2\nWho?,x,y", ("x", "y")),
        ("question,answer,answer 2,answer 3\nWho?,x,y,z", ("x", "y", "z")),
        ("question,answer,aliases\nWho?,x,y|z", ("x", "y", "z")),
        ("question,correct answer 1,correct answer 2\nWho?,x,y", ("x", "y")),
        ("question,prompt,answer\nWho?,Answer briefly: Who?,x", ("x",)),
        ("Question #,Question,Answer\n1,Who?,x", ("x",)),
        ("question,a,b,answer\nWho?,3,4,7", ("7",)),
        ("question,A,B,answer\nWho?,2,1,2", ("2",)),
        ("question,answer\nWho?,B", ("B",)),
        ("question,answer\nWho?,Steins; Gate", ("Steins; Gate",)),
        ("question,answers\nWho?,a; b|c", ("a; b", "c")),
        ("question,answers\nWho?,a;b", ("a", "b")),
        ("question,answers\nWho?,;", (";",)),
        ("question,answer\nWho?,[Ar] 4s2", ("[Ar] 4s2",)),
        ('question,answer\nWho?,"(3, 4)"', ("(3, 4)",)),
        ("question,answer\nWho?,#N/A", ("#N/A",)),
        ("question,answer\nWho?,[1. 2.5]", ("1", "2.5")),
        ('question,answer\nWho?,"5 + 2 = 7 | so #### 1,207"', ("1,207",)),
    ],
)
def test_a_file_with_one_meaning_is_read(opened, content, expected):
    assert opened(content).questions == [Question("Who?", expected)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,A,B\nWho?,x,y", "no answer column"),
        ("question,A,B,answer\nWho?,x,y,C", "row 2: it is unclear which option"),
        ("question,A,B,answer\nWho?,x,y,1", "row 2: it is unclear which option"),
        ("question,A,B,answer\nWho?,B,A,A", "row 2: it is unclear which option"),
        ('question,A,B,answer\nWho?,x,y,"A, B"', "row 2: it is unclear which option"),
        ("question,A,B,answer\nWho?,x,y,x\nWhy?,x,y,B", "row 3: it is unclear which option"),
        ([{"question": "Who?", "choices": ["x", "y"], "answer": 1}], "unclear which option"),
        ([{"question": "Who?", "answers": ["x", "y"], "correct": 1}], "--answer-column"),
        ([{"question": "Who?", "answers": [{"text": "x", "correct": False}]}], "expected text"),
        ("question,answer 1,answer 2,label\nWho?,x,y,2", "--answer-column"),
        ("question,possible answers,answer\nWho?,x|y,y", "--answer-column"),
        ("question,answer,correct\nWho?,Sydney,Canberra", "--answer-column"),
        ("question,answer,correct answer\nWho?,Sydney,no", "--answer-column"),
        ("question,correct\nIs it?,yes", "--answer-column"),
        ("question,A,B,response,correct\nWho?,x,y,x,True", "gold answers or labels"),
        ("q,a,choices,correct\nWho?,x,x|y,B", "--answer-column"),
        ("question,wording,answer\nQ1,Who is it?,x\nQ2,Why so?,y", "--question-column"),
        ("Question,Text,Answer\nQuestion 1,Who is it?,x", "--question-column"),
        ("q,passage,a\nWho?,Ann met Bo today.,Ann", "--question-column"),
        ("story,question,answer\nAnn ran home.,Who?,Ann\nBo ran home.,Who?,Bo", "would merge"),
    ],
    ids=str,
)
def test_a_file_with_two_meanings_is_refused(opened, content, message):
    with pytest.raises(DepthprobeError, match=message):
        opened(content)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[USA; United States]", "not a valid list"),
        ("['a' 'b' ... 'z']", "not a valid list"),
        ("['it''s']", "not a valid list"),
        ("[1,000]", "not a valid list"),
        ("[np.str_('a'), np.str_('b')]", "not a valid list"),
        ("array(['a', 'b'], dtype=object)", "not a valid list"),
        ("{'text': ['Peru'], 'answer_start': [11]}", "not a valid list"),
        ("20 - 6 = 14\n14 * 3 = 42", "worked solution"),
        ("Six of the pears are gone.\nThey fetch 42", "worked solution"),
        ("Count them\nAnswer: 42", "worked solution"),
        ("So it is $\\boxed{42}$.", "worked solution"),
    ],
)
def test_an_unclear_cell_is_refused(opened, cell, message):
    with pytest.raises(DepthprobeError, match=f"row 2: .*{message}"):
        opened(delimited(rows=[("Who?", cell)]))


@given(st.lists(st.text("ab.,;'\"\\[]|é", min_size=1), min_size=1, unique=True), st.booleans())
def test_any_list_that_python_or_numpy_prints_round_trips(tmp_path_factory, texts, commas):
    path, cell = tmp_path_factory.getbasetemp() / "list.csv", (", " if commas else " ")
    path.write_text(delimited(rows=[("Who?", f"[{cell.join(map(repr, texts))}]")]), "utf-8")
    assert read_question_file(path)[0].answers == tuple(texts)


def test_files_that_were_joined_need_a_template_if_their_question_columns_differ(opened):
    rows = [{"question": "A?", "answer": "x"}, {"prompt": "B?", "answers": ["y"]}]
    with pytest.raises(DepthprobeError, match=r"item 2: it has no question.*--question-template"):
        opened(rows)
    file = opened(rows, question_template="{question}{prompt}")
    assert file.questions == [Question("A?", ("x",)), Question("B?", ("y",))]


def test_a_rows_own_list_of_questions_does_not_replace_it(opened):
    rows = [{"question": "A?", "answer": "x", "steps": [{"question": "B?", "answer": "y"}]}]
    assert opened(rows).questions == [Question("A?", ("x",))]


def test_a_blank_question_is_not_filled_from_another_column(opened):
    with pytest.raises(DepthprobeError, match="row 3: it has no question"):
        opened("q,question,answer\n1,Who?,x\n2,,y")


def test_the_options_reach_into_objects(opened):
    rows = [{"id": 1, "item": {"stem": "Who?"}, "target": {"str": "x"}}]
    file = opened({"rows": rows}, question_column="item.stem", answer_column="target.str")
    assert (file.questions, file.ignored) == ([Question("Who?", ("x",))], ("id",))
    with pytest.raises(DepthprobeError, match=r"no column 'aim'.* id, item, target"):
        opened(rows, question_column="item.stem", answer_column="aim")


def test_nested_rows_are_all_read_or_refused(opened):
    qas = [{"question": f"{n}?", "answers": [{"text": "x", "answer_start": 0}] * 2} for n in "AB"]
    file = opened({"data": [{"paragraphs": [{"qas": qas}, {"qas": []}]}]})
    assert file.questions == [Question("A?", ("x",)), Question("B?", ("x",))]
    with pytest.raises(DepthprobeError, match="nested row 3: it has no question"):
        opened({"data": [{"qas": [*qas, {"answers": ["y"]}]}]})


def test_the_reading_is_described(opened):
    file = opened(",Question,Gold,Model Answer,Correct,Notes\n0,Où?,x,y,no,", encoding="utf-8")
    assert file.used == {
        "question": ("Question",),
        "answers": ("Gold",),
        "model_answer": ("Model Answer",),
        "correct": ("Correct",),
    }
    assert file.describe() == [
        "Read 1 row as utf-8.",
        "Columns used: questions from 'Question'; gold answers from 'Gold'; the model's answers "
        "from 'Model Answer'; their labels from 'Correct'.",
        "Columns ignored: 'column 1', 'Notes'.",
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "TRUE false",
        "1 0",
        "1.0 0.0",
        "Yes No",
        "right WRONG",
        "Correct incorrect",
        "Y n",
        "T F",
        "C I",
        "PASS FAIL",
    ],
)
def test_a_models_answers_and_labels_need_no_gold(opened, flags):
    right, wrong = flags.split()
    file = opened(f"question,model_answer,correct\nA?,[x] | y,{right}\nB?,,{wrong}")
    assert file.questions == [
        Question("A?", (), model_answer="[x] | y", correct=True),
        Question("B?", (), model_answer="", correct=False),
    ]


@pytest.mark.parametrize(
    ("content", "gold", "label"),
    [
        ("question,answer,model_answer\nA?,x,y", "x", None),
        ("question,A,B,answer,model_answer,correct\nA?,x,z,B,y,1", "z", True),
        ("question,A,B,answer,model_answer,correct\nA?,True,False,B,y,False", "False", False),
        ("question,answer 1,answer 2,model_answer,correct\nA?,x,x,y,0", "x", False),
        ([{"question": "A?", "answer": "x", "model_answer": "y", "correct": False}], "x", False),
    ],
    ids=str,
)
def test_correct_is_the_label_of_a_models_answer(opened, content, gold, label):
    assert opened(content).questions == [Question("A?", (gold,), model_answer="y", correct=label)]


def test_labels_without_a_models_answers_leave_the_gold_in_doubt(opened):
    content = "question,answer,correct\nA?,x,yes\nB?,y,no"
    with pytest.raises(DepthprobeError, match=r"--answer-column.*--model-answer-column"):
        opened(content)
    file = opened(content, answer_column="answer")
    assert (file.questions[0], file.ignored) == (Question("A?", ("x",)), ("correct",))
    file = opened(content, model_answer_column="answer")
    assert file.questions[0] == Question("A?", (), model_answer="x", correct=True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A?,x,true\nB?,y,", "row 3: its 'correct' is blank"),
        ("A?,x,", "row 2: its 'correct' is blank"),
        ("A?,x,true\nB?,y,maybe\nC?,z,partly", "row 3: its 'correct' is 'maybe'"),
        ("A?,x,ok\nB?,y,fail", "row 2: its 'correct' is 'ok'"),
        ("A?,x,0.8\nB?,y,0.1", "row 2: its 'correct' is '0.8'"),
        ("A?,yes,no\nB?,No.,no", "gold answers or labels.*--answer-column"),
        ("A?,x,true\nB?,x,true\nA?,y,true", "row 4: it repeats the question of row 2.*Keep one"),
        ("A?,x,true\nA?,x,false", "row 3: it repeats the question of row 2.*Keep one"),
    ],
)
def test_a_faulty_label_is_refused(opened, rows, message):
    with pytest.raises(DepthprobeError, match=message):
        opened(f"question,model_answer,correct\n{rows}")


def test_a_teachers_model_answer_can_be_named_as_gold(opened):
    with pytest.raises(DepthprobeError, match="--answer-column"):
        opened(content := "Question,Model answer\nWho?,x")
    assert opened(content, answer_column="Model answer").questions == [Question("Who?", ("x",))]


NAMES = "q|prompt|a|b|answer|answer 1|answer 2|answers|gold|correct|choices|model_answer|label|."
CELLS = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", "B", "x", "no", "x|y", "['x']", "One two three."]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "A"]), inner)
    ),
    max_leaves=3,
)


@given(st.lists(st.dictionaries(st.sampled_from(NAMES.split("|")), CELLS), min_size=1, max_size=3))
def test_any_columns_give_whole_questions_or_a_message(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps([{"question": f"{n}?", **row} for n, row in enumerate(rows)]))
    try:
        complete = [bool(q.answers) or q.correct is not None for q in read_question_file(path)]
    except DepthprobeError as error:
        complete = [path.name in str(error)] * len(rows)
    assert complete == [True] * len(rows)
