"""What can be done again on a pair's recorded answers, with no model: the draw, and the grading."""

from collections.abc import Iterator, Mapping

from depthprobe.grading import is_correct
from depthprobe.pathways.exact_tokens import restates
from depthprobe.pathways.samples import draw
from depthprobe.questions.question import Question
from depthprobe.store import layout, records, storage
from depthprobe.store.paths import Pair


def faults_of_draw(pair: Pair, size: int) -> Iterator[str]:
    answers = records.read(pair[layout.ANSWERS])
    drawn = draw(answers["correct"].tolist(), size)
    expected = [(answers["id"][at], int(answers["correct"][at])) for at in drawn]
    samples = records.to_rows(records.read(pair[layout.SAMPLE_RECORDS]))
    digests = storage.read_table(pair[layout.DIGESTS], ("id", "correct"))
    for name, rows in {"samples.parquet": samples, "digests.csv": digests}.items():
        if [(row["id"], int(row["correct"])) for row in rows] != expected:
            yield f"the draw on the recorded labels gives other samples than {name} has."


def faults_of_grading(pair: Pair, questions: Mapping[str, Question]) -> Iterator[str]:
    answers = records.to_rows(records.read(pair[layout.ANSWERS]))
    if [row["id"] for row in answers] != list(questions)[: len(answers)]:
        yield "other questions would be asked, or in another order."
        return
    for row in (row for row in answers if row["answer"]):  # those with a flaw are not on record
        asked, answer = questions[row["id"]], row["answer"]
        label = asked.correct
        if label is None:
            label = is_correct(answer, asked.answers, asked.question)
        if label != row["correct"] or restates(answer, asked.question):
            yield f"the answer to {row['id']} is now graded otherwise."
