"""Each sample's move under the knockout: the data to which the untouched share is fitted.

Yes-or-no answers are marked. We singled them out after seeing the study, so no verdict uses this.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthprobe.pathways.controls.untouched import untouched_share
from depthprobe.store import storage
from depthprobe.store.paths import Folders
from depthprobe.store.records import Records

COLUMNS = ("id", "correct", "yes_or_no", "clean", "knocked_out")
_YES_OR_NO = re.compile(r"(yes|no)\s*([,.!;]|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Moves:
    described: storage.Row
    clean: np.ndarray
    knocked_out: np.ndarray
    correct: np.ndarray
    yes_or_no: np.ndarray

    @property
    def change(self) -> np.ndarray:
        return np.asarray(self.knocked_out - self.clean)


def is_yes_or_no(answer: str) -> bool:
    return bool(_YES_OR_NO.match(answer))


def rows_of(samples: Records, scores: Records) -> Iterator[storage.Cells]:
    """A pair's rows of moves.csv: the logits at its most common best layer."""
    for at in range(len(scores.get("common_clean", ()))):
        row = {
            "id": samples["id"][at],
            "correct": int(samples["correct"][at]),
            "yes_or_no": int(is_yes_or_no(samples["answer"][at] or "")),
            "clean": scores["common_clean"][at],
            "knocked_out": scores["common_exact"][at],
        }
        yield storage.as_cells(row)


def read_moves(folders: Folders) -> Iterator[Moves]:
    table = storage.read_table(folders.table("moves"), ("model", "dataset", *COLUMNS))
    for described in storage.read_json(folders.overview)["pieces"]:
        rows = [row for row in table if all(row[k] == described[k] for k in ("model", "dataset"))]
        if rows:
            found = {name: np.array([float(row[name]) for row in rows]) for name in COLUMNS[1:]}
            flags = (found["correct"] == 1, found["yes_or_no"] == 1)
            yield Moves(described, found["clean"], found["knocked_out"], *flags)


def yes_or_no_summary(moves: Moves) -> storage.Row | None:
    """None unless there are both such answers and others that the probe called right."""
    marked, others = moves.yes_or_no, ~moves.yes_or_no
    called_right = others & (moves.clean > 0)
    if not (marked.any() and called_right.any()):
        return None
    share = untouched_share(moves.clean[others], moves.knocked_out[others])
    return {
        **{name: moves.described[name] for name in ("model", "dataset", "label")},
        "answers": int(marked.sum()),
        "right": int(moves.correct[marked].sum()),
        "called_right": int((moves.clean[marked] > 0).sum()),
        "median_move": round(float(np.median(moves.change[marked])), 4),
        "others_median_move": round(float(np.median(moves.change[called_right])), 4),
        "share_without": None if np.isnan(share.value) else share.row(),
    }
