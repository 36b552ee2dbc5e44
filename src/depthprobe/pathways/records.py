"""Each sample's records, which git keeps. The tables follow from these, with no activations.

A record holds no question text, so an answer with a flaw is left out: it may restate the question.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from depthprobe.pathways.interventions import matched_tokens, random_tokens
from depthprobe.pathways.samples import Sample
from depthprobe.store import layout, records, storage
from depthprobe.store.hashing import digest
from depthprobe.store.paths import Pair, Record
from depthprobe.store.records import Records
from depthprobe.store.storage import Row

FLAWS = ("empty", "cut_short", "restated", "no_exact_tokens")
FLAWS_OF_GIVEN_ANSWERS = ("not_bare", "unclosed_reasoning")
ANSWER_FIELDS = ("id", "answer", "correct", "flaw")
DIGEST_COLUMNS = ("id", "correct", "answer", "activations", "sketch")
VARIANT_DIGEST_COLUMNS = ("id", "same_pass", "own_pass")
_DIGESTED = (
    *("id", "question", "gold_answers", "subject", "popularity", "answer", "correct", "tokens"),
    *("log_probabilities", "question_tokens", "exact_tokens", "answer_start"),
    *("last_exact_answer_token", "exact_text", "content_tokens", "logits", "exact_spans"),
)


@dataclass(frozen=True)
class PairRecords:
    """`answers` has every question that was asked, and the others have the balanced sample."""

    notes: Row  # the model's name and revision, and what came from the question file
    answers: Records
    samples: Records
    challenges: Records
    probabilities: Records
    scores: Records


def read_pair(pair: Pair) -> PairRecords:
    return PairRecords(
        samples=records.read(pair[layout.SAMPLE_RECORDS]),
        challenges=read_of_same_samples(pair, layout.CHALLENGES),
        probabilities=read_of_same_samples(pair, layout.PROBABILITIES),
        scores=read_of_same_samples(pair, layout.SCORES),
        answers=records.read(pair[layout.ANSWERS]),
        notes=records.read_notes(pair[layout.ANSWERS]),
    )


def read_of_same_samples(pair: Pair, file: Record) -> Records:
    """Reads a record, and checks that it has the pair's samples in their order."""
    found, samples = records.read(pair[file]), records.read(pair[layout.SAMPLE_RECORDS])
    if found["id"].tolist() != samples["id"].tolist():
        raise storage.damaged(pair[file], ValueError("its samples are not the pair's"))
    return found


def answer_records(replies: Sequence[Row]) -> Records:
    rows = [reply | {"answer": None} if reply["flaw"] else reply for reply in replies]
    return records.of_rows(rows, ANSWER_FIELDS)


def sample_records(samples: Sequence[Sample], scores: Sequence[Row], answers: Records) -> Records:
    """`scores` has the `log_probabilities` and `logits` of each sample's answer."""
    said = dict(zip(answers["id"], answers["answer"], strict=True))
    rows = [
        {
            "id": sample.id,
            "answer": said[sample.id],
            "correct": sample.correct,
            "sample": digest(ascii(list(map((vars(sample) | own).get, _DIGESTED)))),
            "popularity": sample.popularity,
            "exact_tokens": len(sample.exact_tokens),
            # The seed chooses which tokens, and not how many.
            "random_tokens": len(random_tokens(sample, seed=0)),
            "matched_tokens": len(matched_tokens(sample, seed=0)),
            "log_probabilities": list(own["log_probabilities"]),
            "logits": list(own["logits"]),
        }
        for sample, own in zip(samples, scores, strict=True)
    ]
    return records.of_rows(rows)


def count_answers(answers: Records) -> dict[str, int]:
    labels, flaws = Counter(answers["correct"].tolist()), Counter(answers["flaw"].tolist())
    return {
        "asked": labels.total(),
        "right": labels[True],
        "wrong": labels[False],
        "dropped": labels[None],
        **{flaw: flaws[flaw] for flaw in FLAWS},
        **{flaw: flaws[flaw] for flaw in FLAWS_OF_GIVEN_ANSWERS if flaws[flaw]},
    }
