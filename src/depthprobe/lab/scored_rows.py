"""The user's rows with their scores beside them: as a DataFrame, and as a CSV file."""

import csv
import io
import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.questions.columns import QuestionFile
from depthprobe.questions.files import Rows
from depthprobe.questions.number_formats import FormattedCell
from depthprobe.questions.table import is_filled
from depthprobe.store import storage

_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_LONGEST_HEADER = 2**16
_ENDS_AS_OURS = re.compile(rb",p_correct,group,in_training,generated,flaw(,verdict)?\r?\n")


def joined(rows: Rows, read: QuestionFile, scores: list[storage.Row]) -> pd.DataFrame:
    """Every column of the user's stays. A DataFrame also keeps its index and its types."""
    if isinstance(rows, pd.DataFrame):
        frame = rows.iloc[read.kept].copy()
    else:
        columns = read.table.columns
        cells = [[_shown(column.cells[at]) for column in columns] for at in read.kept]
        frame = pd.DataFrame(cells, columns=[column.name for column in columns], dtype=object)
    added = pd.DataFrame(scores, index=frame.index)
    if added["verdict"].isna().all():
        del added["verdict"]
    if read.used.get("model_answer") == ("model_answer",):
        answers = added.pop("model_answer").to_numpy()
        own = frame["model_answer"].astype(object)
        frame["model_answer"] = own.mask(added["generated"].to_numpy(), answers)
    for name in (name for name in added.columns if name in frame.columns):
        kept = f"input_{name}"
        while kept in frame.columns:
            kept = f"input_{kept}"
        frame = frame.rename(columns={name: kept})
        print(f"The rows' own column '{name}' is kept as '{kept}'.", file=sys.stderr)
    return frame.assign(**{name: added[name].to_numpy() for name in added.columns})


def check_can_write(out: Path, source: Path) -> None:
    """Only earlier scores are replaced."""
    if not out.exists():
        return
    if out.is_dir():
        raise DepthprobeError(f"{out} is a folder, and --out names a CSV file.")
    with out.open("rb") as file:
        header = file.readline(_LONGEST_HEADER)
    if (source.exists() and out.samefile(source)) or (header and not _ENDS_AS_OURS.search(header)):
        raise DepthprobeError(f"{out} would be overwritten by the scores. Choose another --out.")


def write_csv(out: Path, frame: pd.DataFrame) -> None:
    text = io.StringIO()
    rows = [tuple(frame.columns), *frame.itertuples(index=False, name=None)]
    csv.writer(text).writerows([_as_cell(value) for value in row] for row in rows)
    storage.write_bytes(out, text.getvalue().encode(errors="backslashreplace"))


def _shown(cell: Any) -> Any:
    if isinstance(cell, FormattedCell):
        with suppress(ValueError):
            return cell.shown()
        return cell.value
    return cell


def _as_cell(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if not (isinstance(value, str) or is_filled(value)):
        return ""
    return text if _NUMBER.fullmatch(text := str(value)) else storage.as_text(text)
