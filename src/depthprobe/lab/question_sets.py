"""The question sets of one run, each under a name of its own."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depthprobe.errors import DepthprobeError
from depthprobe.questions.columns import QuestionFile, open_question_file
from depthprobe.questions.files import Rows, is_path, name_of
from depthprobe.questions.sources import FACTS

_ONLY_SET = "questions"


@dataclass(frozen=True)
class OwnSet:
    key: str  # names its folders, and its rows in the tables
    label: str
    read: QuestionFile
    file: Path | None
    reading: list[str]  # how it was understood


def open_sets(
    questions: Rows, score_columns: Sequence[str], options: Mapping[str, Any]
) -> list[OwnSet]:
    """`questions` is None for the built-in facts, one set, a list of sets, or sets by name."""
    if questions is None:
        facts = FACTS / "city_country.jsonl"
        read = open_question_file(facts, score_columns=score_columns, **options)
        return [OwnSet(facts.stem, "city to country", read, facts, [])]
    labelled, sets = _labelled(questions), list[OwnSet]()
    for label, rows in labelled:
        read = open_question_file(rows, score_columns=score_columns, **options)
        reading = read.describe()
        key = _ONLY_SET
        if len(labelled) > 1:
            key, reading[0] = _key(label, sets), f"{label}: {reading[0]}"
        print(*reading, sep="\n", file=sys.stderr)
        file = Path(rows).expanduser() if is_path(rows) else None
        sets.append(OwnSet(key, label, read, file, reading))
    return sets


def _labelled(questions: Rows) -> list[tuple[str, Rows]]:
    if isinstance(questions, Mapping) and questions:
        return [(str(name), rows) for name, rows in questions.items()]
    is_list = isinstance(questions, list | tuple) and questions
    if not is_list or isinstance(questions[0], dict):  # a list of dictionaries is one set
        return [
            (name_of(Path(questions).expanduser()) if is_path(questions) else _ONLY_SET, questions)
        ]
    paths = {at: Path(rows).expanduser() for at, rows in enumerate(questions) if is_path(rows)}
    places = [path.resolve() for path in paths.values()]
    if repeated := [place for place in places if places.count(place) > 1]:
        raise DepthprobeError(f"{repeated[0]} is given twice as --questions.")
    counts, labels = Counter(map(name_of, paths.values())), {}
    for at, path in paths.items():
        is_shared = counts[name := name_of(path)] > 1
        labels[at] = f"{name_of(path.resolve().parent)}/{name}" if is_shared else name
    return [(labels.get(at, f"set-{at + 1}"), rows) for at, rows in enumerate(questions)]


def _key(label: str, earlier: list[OwnSet]) -> str:
    """Safe as a file's name and as a table's cell. The pooled rows have taken "all"."""
    stem = re.sub(r"^-|[^\w-]", "_", label)[:50] or "set"
    taken = {"all", *(each.key.casefold() for each in earlier)}
    keys = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(key for key in keys if key.casefold() not in taken)
