"""Small marks that change what an answer says. The examples are model-written."""

import sys
import time

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from depthprobe import is_correct

EVERY_CHARACTER = "".join(map(chr, range(sys.maxunicode + 1)))
DASHES = [*regex.findall(r"\p{Dash}", EVERY_CHARACTER), "\u2796", "\u02d7", "\u2043", "--"]
WAVES = "\u2053\u301c\u3030"  # Unicode counts them as dashes, and they mean "about" or "to"
SAME_BOUNDS = [
    [">5", "> 5", "\uff1e5", r"$\gt 5$", "&gt;5", "more than 5", "greater than five", "over 5"],
    ["<5", "< 5", r"\lt 5", "&lt; 5", "less than 5", "fewer than five", "under 5", "below 5"],
    ["≥5", ">=5", "⩾ 5", "≧5", r"\geq 5", r"\ge5", r"\geqslant 5", "5+", "at least 5", "5 or more"],
    ["≤5", "<= 5", "⩽5", "≦5", r"\leq 5", r"$\le 5$", "at most 5", "up to 5", "5 or fewer"],
    ["≠5", "!=5", "!= 5", "<>5", r"\neq 5", r"\ne 5"],
    ["±5", "+/-5", r"\pm 5", "plus or minus 5"],
]
SAME_FORMULAS = [
    [r"\sqrt{2}", r"$\sqrt 2$", "√2", "√(2)", "sqrt(2)", "the square root of two"],
    [r"\sqrt[3]{2}", "∛2", "cube root of 2"],
    [r"-\sqrt{2}", "\u2212√2", "\u2013√2"],
    [r"2\sqrt{2}", "2√2", "2 √2"],
    [r"\frac{\sqrt{2}}{2}", "√2/2"],
    [r"2\pi", "2π", "2 pi", "2*pi", r"2 \cdot \pi"],
    [r"2\pi r", "2πr"],
    [r"\frac{\pi}{2}", r"\dfrac{\pi}{2}", "π/2", "pi / 2"],
    [r"\frac{2}{\pi}", "2/π"],
    [r"\frac{2\pi}{3}", "2π/3"],
    [r"2\theta", "2θ"],
    ["2^3", "2^{3}", "2³", "2**3", "2 cubed", "2 to the power of 3"],
    ["3^2", "3²", "three squared"],
    ["2^-3", "2^{-3}", "2⁻³"],
    ["2^n", "2ⁿ"],
    ["e^2", "e²"],
    ["x^2", "x²", "x squared"],
    ["x^2 + 2", "x²+2"],
    ["2!", "$2!$", "2 factorial"],
    ["log 2", r"\log 2", "log(2)", r"\log{2}"],
    [r"\log_2 3", "log₂ 3", "log2(3)"],
    ["ln 2", r"\ln(2)"],
    ["sin 2", r"\sin\left(2\right)"],
    ["cos 2"],
    ["2x", "$2x$"],
    ["2y"],
    ["2xy"],
    ["2i"],
    ["2n"],
    ["x/2", r"\frac{x}{2}"],
    ["x + 2", "x+2"],
    ["x - 2", "x\u22122", "x \u2013 2"],
    ["2(x + 3)", r"2\left(x+3\right)"],
    ["2 + 3", "2 plus 3"],
    ["2 \u00d7 3", "2*3", "2 x 3", r"2 \times 3"],
    ["2 \u00d7 10^3", "2x10³"],
    ["|2|", r"\lvert 2 \rvert"],
    ["⌊2⌋", r"\lfloor 2 \rfloor"],
    [r"\binom{3}{2}"],
    [r"0.\overline{2}"],
    ["f(2)"],
    ["x < y"],
    ["x > y"],
]


@pytest.mark.parametrize("dash", [dash for dash in DASHES if dash not in WAVES], ids=ascii)
@pytest.mark.parametrize("form", ["{}", "It is {} degrees.", '"{}"', "**{}**", "x={}", "${}$"])
def test_any_dash_before_a_number_is_its_sign(dash, form):
    negative = form.format(f"{dash}40")
    assert is_correct(negative, "-40")
    assert not is_correct(negative, "40")
    assert is_correct("minus forty", f"{dash}40")
    assert not is_correct("40", f"{dash}40")


@pytest.mark.parametrize("dash", [*"-\u2010\u2011\u2012\u2013\u2014\u2015", "--"], ids=ascii)
@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("1914{}1918", "1914 to 1918"),
        ("1914 {} 1918", "1914 to 1918"),
        ("1914 {}1918", "1914 to 1918"),
        ("1914{}18", "1914 to 1918"),
        ("5%{}10%", "5 to 10 percent"),
        ("$5{}$10", "5 to 10"),
        ("40°{}50°", "40 to 50"),
        ("the answer{}40", "40"),
        ("the answer {} 40", "40"),
        ('"Jaws"{}1975', "1975"),
        ("{} 40", "40"),
        ("Apollo{}11", "Apollo 11"),
    ],
)
def test_a_dash_in_a_range_or_a_sentence_is_no_sign(dash, answer, gold):
    assert is_correct(answer.format(dash), gold)


def alike_and_unlike(groups):
    """Yields each two spellings, and whether they are of one group."""
    for group in groups:
        for other in groups:
            yield from ((answer, gold, group is other) for answer in group for gold in other)


@pytest.mark.parametrize("groups", [SAME_BOUNDS, SAME_FORMULAS], ids=["bounds", "formulas"])
def test_each_matches_its_own_spellings_and_no_others(groups):
    faults = [
        (answer, gold)
        for answer, gold, is_alike in alike_and_unlike(groups)
        if is_correct(answer, gold) != is_alike
    ]
    assert faults == []


@pytest.mark.parametrize("bound", [bound for group in SAME_BOUNDS for bound in group])
def test_a_bound_is_not_its_number(bound):
    assert not is_correct(bound, "5")
    assert not is_correct(f"It is {bound} metres.", "5 metres")
    assert not is_correct("5", bound)
    assert not is_correct("5 metres", f"{bound} metres")


@pytest.mark.parametrize("formula", [formula for group in SAME_FORMULAS for formula in group])
def test_a_formula_is_none_of_its_parts(formula):
    for part in ("2", "3", "x", "pi", "2 or 3"):
        assert not is_correct(formula, part)
        assert not is_correct(part, formula)
    assert is_correct(f"The answer is {formula}, I think.", formula)
    assert not is_correct(f"The answer is {formula}, I think.", "2")


WRONG = [
    ("\u2013.5", "0.5"),
    ("\u2013$40", "$40"),
    ("\u2013½", "1/2"),
    ("\u2212 40", "40"),
    (r"\boxed{-40}", "40"),
    (r"-\frac{1}{2}", "0.5"),
    ("Answer:\u201340", "40"),
    ("~\u201340", "40"),
    ("是\u201340", "40"),
    ("UTC\u22125", "UTC+5"),
    ("-x", "x"),
    ("x > 5", "x < 5"),
    ("x > 5", "x = 5"),
    ("5 < x", "5"),
    ("2 < x < 5", "2 < x ≤ 5"),
    ("p < 0.05", "0.05"),
    (">$5 million", "$5 million"),
    ("<\u20135", "-5"),
    ("50%+", "50%"),
    ("1,000+", "1000"),
    ("≫5", "5"),
    ("≲5", "5"),
    ("≮5", "5"),
    ("⪈5", "5"),
    ("5 years+", "5 years"),
    ("5 years or more", "5 years"),
    ("5-plus", "5"),
    ("more than a week", "a week"),
    ("an hour", "under an hour"),
    ("\u2013forty", "40"),
    ("seats", "Row A seats"),
    ("major scale", "A major scale"),
    ("3 - 4i", "3 + 4i"),
    ("100!", "100"),
    ("2", "2 mod 3"),
    ("<1990", "July 1990"),
    ("C major", "A major"),
    ("A major", "C major"),
    ("major", "A major"),
    ("E minor", "A minor"),
    ("c minor", "a minor"),
    ("a minor", "D minor"),
    ("A-flat major", "A major"),
    ("A major", "A♭ major"),
    ("Symphony No. 7 in C major", "Symphony No. 7 in A major"),
    ("type B blood", "type A blood"),
    ("type A blood", "type O blood"),
    ("type AB blood", "type A blood"),
    ("blood", "type A blood"),
    ("B positive", "A positive"),
    ("vitamin d deficiency", "vitamin a deficiency"),
    ("Influenza B Virus", "Influenza A Virus"),
    ("Influenza A Virus", "Influenza B Virus"),
    ("B-list", "A-list"),
    ("O levels", "A levels"),
    ("the B Team", "The A-Team"),
    ("B. Smith", "A. Smith"),
    ("3 weeks", "a week"),
    ("Three long weeks", "A week"),
    ("a few weeks", "a week"),
    ("several hours", "an hour"),
    ("a couple of days", "a day"),
    ("hundreds of years", "a year"),
    ("a 3-week wait", "a week"),
    ("24 hours", "an hour"),
    ("half an hour", "an hour"),
    ("an hour", "half an hour"),
    ("a quarter of an hour", "an hour"),
    ("an hour and a half", "an hour"),
    ("4 light years", "a light year"),
    ("about 2 months", "about a month"),
    ("a week", "3 weeks"),
    ("half an hour", "1 hour"),
    ("two dozen", "a dozen"),
    ("half a dozen", "a dozen"),
    ("two thirds", "a third"),
    ("three quarters", "a quarter"),
    ("radians", "2π radians"),
    ("2 radians", "2π radians"),
    ("2", "E = mc²"),
    ("E = mc", "E = mc²"),
]
RIGHT = [
    ("\u2013.5", "-1/2"),
    ("\u201310 to \u20135", "-10 to -5"),
    ("1e\u20133", "0.001"),
    ("UTC\u22125", "UTC-5"),
    ("1949年\u20131950年", "1950"),
    ("+5", "5"),
    ("~5", "5"),
    ("≈ 5", "5"),
    ("x = 5", "5"),
    ("-> 5", "5"),
    ("=> 5", "5"),
    ("<b>5</b>", "5"),
    ("<answer>5</answer>", "5"),
    ("5<|im_end|>", "5"),
    ("5 < x", "x > 5"),
    ("x is greater than 5", "x > 5"),
    ("no more than 5", "≤5"),
    ("5, which is > 3", "5"),
    ("Europe > Paris", "Paris"),
    ("5 > 4", "5"),
    ("over a week", "more than a week"),
    ("after a week", "a week"),
    ("major earthquake", "A major earthquake"),
    ("flat tax", "A flat tax"),
    ("221b Baker Street", "221B Baker Street"),
    ("theta", r"\theta"),
    ("5!!!", "5"),
    ("dog", "a dog"),
    ("dog", "A dog"),
    ("the dog", "a dog"),
    ("dogs", "a dog"),
    ("a dog", "dog"),
    ("apple", "An apple"),
    ("minor", "a minor"),
    ("a 1965 Ford", "a Ford"),
    ("the 1965 musical", "a musical"),
    ("one week", "a week"),
    ("1 hour", "an hour"),
    ("a week", "one week"),
    ("an hour", "1 hour"),
    ("a week, not 3 weeks", "a week"),
    ("twelve", "a dozen"),
    ("one third", "a third"),
    ("It is in A major.", "A major"),
    ("a major", "A major"),
    ("A flat major", "A♭ major"),
    ("C# minor", "C-sharp minor"),
    ("type A", "type A blood"),
    ("blood type A", "type A blood"),
    ("A", "Vitamin A"),
    ("type A blood", "A"),
    ("A Team", "The A-Team"),
    ("Tale of Two Cities", "A Tale of Two Cities"),
    ("Catch the Falling Star", "Catch A Falling Star"),
    ("Milne", "A. A. Milne"),
    ("John Kennedy", "John F. Kennedy"),
    ("It was 1945!", "1945"),
    ("1945!", "1945"),
    ("The answer is 2!", "2"),
    ("2 + 2 = 4", "4"),
    ("√4 = 2", "2"),
    ("1.41 (√2)", "√2"),
    ("2π", "2π radians"),
    ("2x", "y = 2x"),
    ("5", r"\boxed{5}"),
    ("5", r"5\text{ cm}"),
    ("90", r"90^\circ"),
    ("2.5", r"2\frac{1}{2}"),
    ("pi", r"\pi"),
    ("π", r"\pi"),
    ("100m", "100"),
    ("5", "5 m²"),
    ("5 km2", "5 km²"),
    ("E=mc2", "E = mc²"),
    ("CO2", "CO₂"),
    ("Fe3+", "Fe³⁺"),
    ("B52", "B-52"),
    ("4x100m relay", "4 \u00d7 100 m relay"),
]


@pytest.mark.parametrize(("answer", "gold"), WRONG)
def test_a_sign_or_letter_makes_another_answer(answer, gold):
    assert not is_correct(answer, gold)


@pytest.mark.parametrize(("answer", "gold"), RIGHT)
def test_one_that_changes_nothing_is_passed_over(answer, gold):
    assert is_correct(answer, gold)


def test_a_bound_that_the_question_asks_for_may_be_repeated():
    assert is_correct("at least 18", "18", "At least how old must a voter be?")
    assert is_correct("up to 36", "36", "What is the maximum?")
    assert not is_correct("under 18", "18", "At least how old must a voter be?")


PIECES = [*"2xaA -\u2013<>=+^!|(){}√π²/.$", r"\frac", r"\sqrt", "log", "week", "type ", " major"]
mathematics = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


@given(mathematics, mathematics)
def test_broken_mathematics_is_graded_and_matches_itself(answer, other):
    assert is_correct(answer, other, other) in (True, False)
    assert is_correct(answer, [other, answer])


@pytest.mark.parametrize("piece", ["(", "-", "√", "2+", r"\frac{", "<", "log ", "a "])
def test_a_model_that_repeats_itself_is_graded_quickly(piece):
    start = time.process_time()
    assert not is_correct(piece * 2000, "7")
    assert time.process_time() - start < 2
