"""Each sample's move under the knockout: the data to which the untouched share is fitted.

Yes-or-no answers are marked. We singled them out after seeing the study, so no verdict uses this.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthprobe.common import storage
from depthprobe.common.paths import Folders, Piece
from depthprobe.pathways.controls.untouched import untouched_share
from depthprobe.pathways.records import Records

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


def read_moves(folders: Folders) -> Iterator[Moves]:
    """For each piece that has records, which those of version 0.1 lack."""
    for described in storage.read_json(folders.overview)["pieces"]:
        piece = Piece(folders, described.get("key", ""), described["dataset"])
        if not piece.score_records.exists():
            continue
        answers = Records.of_answers(piece)
        scores = answers.joined(piece.score_records)
        if "common_clean" in scores:
            marked = np.array([is_yes_or_no(row["answer"] or "") for row in answers.rows])
            logits = scores["common_clean"], scores["common_exact"]
            yield Moves(described, *logits, answers["correct"], marked)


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
