import json
import math
from importlib.resources import files as files_of

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthprobe import is_correct


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("Rontgen", "Röntgen"),
        ("New\u00a0York", "New York"),
        ("four", "4"),
        ("21", "twenty-one"),
        ("4 July 1776", "July 4th, 1776"),
        ("1969-07-20", "20 July 1969"),
        ("It is Paris.", "paris"),
        ("Einstein", "Albert Einstein"),
        ("The The", "The The"),
        ("!!!", "!!!"),
        ("U.S.A.", "USA"),
        ("1,000", "1000"),
        ("東京", "東京"),
    ],
)
def test_matches(answer, gold):
    assert is_correct(answer, [gold])


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("Stuttgart", "art"),
        ("police officer", "pol"),
        ("The Beatles", "The The"),
        ("anything", "!!!"),
        ("anything", "---"),
        ("anything", ""),
        ("", "Paris"),
        ("West Virginia", "Virginia"),
        ("North Dakota", "South Dakota"),
        ("Austria", "Australia"),
        ("5 July 1776", "4 July 1776"),
        ("1.5", "15"),
        ("-40", "40"),
        ("C", "C++"),
    ],
)
def test_misses(answer, gold):
    assert not is_correct(answer, [gold])


WRONG = {
    "another number": [
        ("-$40", "40"),
        ("minus £40", "£40"),
        ("$40", "-€40"),
        ("Before 1950", "1950"),
        ("More than 17", "17"),
        ("17 or 18", "17"),
        ("Either seventeen or eighteen", "18"),
        (r"\frac{2}{3}", r"\frac{3}{2}"),
        (r"\frac{2}{3}", "2"),
        (r"\binom{5}{2}", r"\binom{2}{5}"),
    ],
    "one letter that makes another word": [
        ("microevolution", "macroevolution"),
        ("trichloroethane", "trichloroethene"),
        ("intracellular", "intercellular"),
        ("Vitamin B", "A"),
    ],
    "another first name": [
        ("Henry Talbot, 1st Earl of Marden", "Thomas Talbot, 1st Earl of Marden"),
        ("It was Sir Henry Talbot, the 1st Earl of Marden", "Thomas Talbot, 1st Earl of Marden"),
    ],
    "containing place": [
        ("Germany", "Koblenz, Germany"),
        ("It is in Texas.", "Austin, Texas"),
        ("New York", "Brooklyn, New York"),
        ("New South Wales", "Sydney, New South Wales"),
        ("Massachusetts, United States", "Boston, Massachusetts, United States"),
        ("Bonn, Germany", "Koblenz, Germany"),
        ("Portland, Maine", "Portland, Oregon"),
        ("France", "Lyon (France)"),
        ("Germany", "Koblenz in Germany"),
        ("germany", "koblenz, germany"),
        ("Mexico", "Gulf of Mexico"),
        ("Kansas", "Kansas City, Kansas"),
        ("New Mexico", "University of New Mexico"),
    ],
    "name that holds the gold": [
        ("Dominican Republic", "Dominica"),
        ("the dominican republic", "dominica"),
        ("Guinea-Bissau", "Guinea"),
        ("guinea-bissau", "guinea"),
        ("Guinea Bissau", "Guinea"),
        ("It lies on the coast of Guinea-Bissau.", "Guinea"),
        ("Papua New Guinea", "Guinea"),
        ("Austria-Hungary", "Hungary"),
        ("Kansas City", "Kansas"),
        ("American Samoa", "Samoa"),
        ("Inner Mongolia", "Mongolia"),
        ("Nigeria", "Niger"),
        ("Indiana", "India"),
        ("Paris Hilton", "Paris"),
        ("Rocky II", "Rocky"),
        ("New York Times", "New York"),
        ("Vice President", "President"),
        ("Democratic Republic of the Congo", "Republic of the Congo"),
    ],
    "name that the gold holds": [
        ("City", "Mexico City"),
        ("Mexico", "Mexico City"),
        ("Republic", "Czech Republic"),
        ("Ocean", "Pacific Ocean"),
        ("Island", "Rhode Island"),
        ("United", "Manchester United"),
        ("Guinea", "Guinea-Bissau"),
        ("Bissau", "Guinea-Bissau"),
        ("Dominica", "Dominican Republic"),
        ("Samoa", "American Samoa"),
        ("New Guinea", "Papua New Guinea"),
        ("York", "New York"),
        ("John Wayne", "Wayne, Bruce"),
        ("Salvador", "El Salvador"),
        ("II", "Elizabeth II"),
        ("Earl Warren", "Warren Earl Burger"),
        ("It was the work of King Henry VII.", "King Henry VIII"),
    ],
    "negation": [
        ("not Jane Austen", "Jane Austen"),
        ("It wasn't Jane Austen.", "Jane Austen"),
        ("It was not written by J. K. Rowling", "Rowling"),
        ("I don't think it is Paris", "Paris"),
        ("Neither Paris nor Rome", "Rome"),
        ("Dickens, not Austen", "Austen"),
        ("Anyone but Austen", "Austen"),
        ("Dickens rather than Austen", "Austen"),
        ("Jane Austen did not write it.", "Jane Austen"),
        ("Definitely NOT Paris", "Paris"),
        ("never 12", "12"),
        ("non-ferrous", "ferrous"),
        ("guilty", "not guilty"),
        ("不是巴黎", "巴黎"),
        ("東京ではありません", "東京"),
    ],
    "number": [
        ("one hundred", "1"),
        ("two thousand", "2"),
        ("5", "5 million"),
        ("5 million", "5"),
        ("five billion", "5 million"),
        ("$5m", "5"),
        ("5k", "5"),
        ("5,5", "5"),
        ("5万", "5"),
        ("3 pm", "3 am"),
        ("millions", "1,000,000"),
        (".5", "5"),
        ("0.5", "5"),
        ("3/4", "4/3"),
        ("3/4", "3"),
        ("two thirds", "2"),
        ("2½", "2"),
        ("3-1", "1-3"),
        ("4:30", "4"),
        ("10²", "102"),
        ("minus forty", "40"),
        ("no one", "1"),
        ("1990s", "1990"),
        ("4", "4 July 1776"),
        ("5 miles", "5 km"),
        ("二十", "二"),
    ],
    "combining marks": [
        ("दिल्ली", "दाल"),
        ("दिल", "दाल"),
        ("কাল", "কুল"),
        ("பல்", "பால்"),
        ("ข้าว", "ขาว"),
        ("ガス", "カス"),
        ("мой", "мои"),
    ],
    "yes or no": [
        ("No", "true"),
        ("Yes", "False"),
        ("Not true", "true"),
        ("No idea", "false"),
        ("Yes and no", "yes"),
        ("There is no way to know", "no"),
    ],
    "no spaces": [
        ("是伦敦。", "巴黎"),
        ("巴西", "巴黎"),
        ("東京都", "京都"),
        ("インドネシア", "インド"),
    ],
}
RIGHT = {
    "sign, bound or letter": [
        ("-$40", "-40"),
        ("Before 1950", "before 1950"),
        ("17 or 18", "17 or 18"),
        ("1950, after 3 years", "1950"),
        (r"\frac{2}{3}", "2/3"),
        ("Vitamin A", "A"),
        ("The letter S", "S"),
        ("organisation", "organization"),
        ("Talbot, 1st Earl of Marden", "Thomas Talbot, 1st Earl of Marden"),
    ],
    "place": [
        ("Koblenz", "Koblenz, Germany"),
        ("The city is Koblenz, on the Rhine.", "Koblenz, Germany"),
        ("Koblenz, Germany", "Koblenz"),
        ("Koblenz, Germany", "Germany"),
        ("Spain", "Kingdom of Spain"),
        ("New York City", "New York"),
    ],
    "name": [
        ("Guinea Bissau", "Guinea-Bissau"),
        ("Albert Einstein", "Einstein"),
        ("Harvard University", "Harvard"),
        ("Everest", "Mount Everest"),
        ("IMF", "International Monetary Fund (IMF)"),
        ("It uses ATP.", "adenosine triphosphate (ATP)"),
        ("a fee", "a fee or a toll"),
        ("Pacific", "Pacific Ocean"),
        ("a Paris-based firm", "Paris"),
        ("John Ronald Reuel Tolkien", "J. R. R. Tolkien"),
        ("J.R.R. Tolkien", "J. R. R. Tolkien"),
    ],
    "negation": [
        ("Not Dickens but Austen", "Austen"),
        ("Austen, not Dickens", "Austen"),
        ("It was not finished until 1889.", "1889"),
        ("The one that cannot fly is the emu.", "emu"),
        ("Not guilty.", "not guilty"),
        ("It is Never Let Me Go", "Never Let Me Go"),
        ("No, it was Austen.", "Austen"),
    ],
    "number": [
        ("21", "21.0"),
        ("$12.00", "12"),
        ("one hundred", "100"),
        ("a hundred and one", "101"),
        ("5,000,000", "5 million"),
        ("two point five million", "2,500,000"),
        ("$1.2bn", "1.2 billion"),
        ("half a million", "500 000"),
        ("a dozen", "12"),
        (".5", "0.50"),
        ("three quarters", "0.75"),
        ("6/8", "¾"),
        ("two and a half", "2.5"),
        ("1e3", "1000"),
        ("nineteen eighty-four", "1984"),
        ("minus forty", "\u221240"),
        ("a two-year term", "2 years"),
        ("fifty per cent", "50%"),
        ("World War 2", "World War II"),
        ("Henry the Fifth", "Henry V"),
        ("1914-18", "1914 to 1918"),
        ("४२", "42"),
    ],
    "combining marks": [
        ("राजधानी दिल्ली है।", "दिल्ली"),
        ("சென்னை.", "சென்னை"),
        ("مِصْر", "مصر"),
        ("Αθηνα", "Αθήνα"),
    ],
    "yes or no": [
        ("Yes", "true"),
        ("No", "false"),
        ("No, it is a mammal.", "False"),
        ("True.", "yes"),
        ("That is not true", "no"),
        ("The answer is yes", "True"),
    ],
    "no spaces": [
        ("是巴黎。", "巴黎"),
        ("不是伦敦,是巴黎", "巴黎"),
        ("首都は東京です", "東京"),
        ("เมืองหลวงคือกรุงเทพ", "กรุงเทพ"),
        ("서울입니다", "서울"),
        ("是1949年", "1949"),
        ("答案是Python。", "Python"),
    ],
}


def cases(kinds):
    return [(kind, *pair) for kind, pairs in kinds.items() for pair in pairs]


@pytest.mark.parametrize(("kind", "answer", "gold"), cases(WRONG))
def test_a_near_miss_is_wrong(kind, answer, gold):
    assert not is_correct(answer, [gold])


@pytest.mark.parametrize(("kind", "answer", "gold"), cases(RIGHT))
def test_another_wording_is_right(kind, answer, gold):
    assert is_correct(answer, [gold])


@pytest.mark.parametrize(
    ("question", "golds", "wrong", "right"),
    [
        ("Who is the Naked Chef?", "Jamie Oliver;The Naked Chef", "The Naked Chef", "Oliver"),
        (
            "Who is the Naked Chef?",
            "The Naked Chef;Jamie Oliver",
            "The Naked Chef is Gordon Ramsay",
            "The Naked Chef is Jamie Oliver",
        ),
        ("Who was the Iron Lady?", "Thatcher;Iron Lady of Britain", "Iron Lady", "Thatcher"),
        ("Which city is the Big Apple?", "New York;Big Apple", "The Big Apple", "New York"),
        ("As whom is Paul David Hewson known?", "Bono;Paul Hewson", "Paul Hewson", "Bono"),
        ("Who was the wife of John Adams?", "Abigail Adams", "Adams", "Abigail"),
        ("When is the 2018 final?", "15 July 2018", "2018", "July 15, 2018"),
        ("Which is older, Rome or Paris?", "Rome;Roma", "Rome or Paris", "Rome"),
        ("Which is older, Rome or Paris?", "Rome", "Paris is older than Rome", "Rome is older"),
        ("Who came first, Ann Lee or Bo Day?", "Ann Lee", "Day", "Lee"),
        ("Of Rome and Paris, which is older?", "Rome;Roma", "Paris", "Rome"),
        ("Which of these is red: Mars, Venus?", "Mars;Sol IV", "Venus", "Mars"),
        (
            "In which country is Mexico City?",
            "United Mexican States;Mexico",
            "Mexico City",
            "Mexico",
        ),
        ("which state is oklahoma city in", "OK;Oklahoma", "oklahoma city", "oklahoma"),
        ("What is the capital of Djibouti?", "Djibouti;Jibuti", "Obock", "Djibouti"),
        ("Which engine has it?", "a V8 engine", "a V6 engine", "a big V8"),
        ("Which city is it in?", "New York", "New York Mills", "New York City"),
        ("Who wrote the Inferno?", "Dante", "Virgil", "Dante Alighieri"),
        ("Which river is in Cairo?", "Nile River", "river", "Nile"),
        ("True or false: bats are birds?", "false", "True", "No"),
        ("谁是诗仙?", "李白;诗仙", "诗仙", "是李白"),
        ("北京还是上海更大?", "上海;沪", "北京", "上海"),
    ],
)
def test_an_echo_of_the_question_is_wrong(question, golds, wrong, right):
    assert not is_correct(wrong, golds.split(";"), question)
    assert is_correct(right, golds.split(";"), question)


def test_a_built_in_fact_takes_its_own_answers_and_no_other():
    files = files_of("depthprobe.questions").joinpath("facts").iterdir()
    lines = [
        line for f in files if f.name.endswith(".jsonl") for line in f.read_bytes().splitlines()
    ]
    facts = [json.loads(line) for line in lines]
    for fact in facts:
        assert all(is_correct(gold, fact["answers"], fact["question"]) for gold in fact["answers"])
    places = {fact["answers"][0] for fact in facts}
    assert [(a, b) for a in places for b in places if a != b and is_correct(a, b)] == []


@given(st.text(), st.lists(st.text()), st.text())
def test_any_text_can_be_graded(answer, golds, question):
    assert is_correct(answer, golds, question) in (True, False)


@pytest.mark.parametrize("answer", ["1/0", "9" * 5000, "1e99999999", "1/0 million", "\ud800"])
def test_an_absurd_answer_is_only_wrong(answer):
    assert not is_correct(answer, ["7"])


@given(st.integers(1, 99), st.integers(1, 99))
def test_a_fraction_matches_its_inverse_only_when_equal(above, below):
    assert is_correct(f"{above}/{below}", f"{below}/{above}") == (above == below)


@given(st.text(min_size=1).filter(str.strip), st.lists(st.text()))
def test_an_answer_matches_itself_among_any_other_aliases(answer, others):
    assert is_correct(answer, [*others, answer])


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_numbers_match_only_when_equal(one, other):
    assert is_correct(f"{one:,}", [str(other)]) == (one == other)


@pytest.mark.parametrize("with_question", [False, True])
@pytest.mark.parametrize(("most_words", "floor"), [(math.inf, 0.9083), (5, 0.9399)])
def test_agreement_with_people(data, with_question, most_words, floor):
    rows = [json.loads(line) for line in (data / "judged_answers.jsonl").read_bytes().splitlines()]
    agreed = [
        is_correct(r["model_answer"], r["gold_answers"], r["question"] if with_question else None)
        == r["human_correct"]
        for r in rows
        if len(r["model_answer"].split()) <= most_words
    ]
    assert sum(agreed) / len(agreed) >= floor
