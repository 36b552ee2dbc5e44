"""The user's rows with their scores beside them: as a DataFrame, and as a CSV file."""

import csv
import io
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.questions.cells import is_filled
from depthprobe.questions.columns import QuestionFile
from depthprobe.questions.files import Rows
from depthprobe.questions.number_formats import FormattedCell
from depthprobe.store import storage
from depthprobe.store.hashing import digest
from depthprobe.store.own_files import OwnFiles

_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_CSV_SUFFIXES = (".csv", ".txt", "")


def joined(
    rows: Rows, read: QuestionFile, scores: list[storage.Row], *, is_quiet: bool
) -> pd.DataFrame:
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
        if not is_quiet:
            print(f"The rows' own column '{name}' is kept as '{kept}'.", file=sys.stderr)
    return frame.assign(**{name: added[name].to_numpy() for name in added.columns})


def check_can_write(out: Path, source: Path) -> None:
    """Only scores that an earlier call wrote, and that nobody has edited, are replaced."""
    if out.is_dir():
        raise DepthprobeError(f"{out} is a folder, and --out names a CSV file.")
    if out.suffix.lower() not in _CSV_SUFFIXES:
        raise DepthprobeError(
            f"the scores are written as CSV, and {out.name} names another format. "
            f"Use --out {out.with_suffix('.csv')}."
        )
    if out.exists() and source.exists() and out.samefile(source):
        raise DepthprobeError(f"{out} would be overwritten by the scores. Choose another --out.")
    _own_file(out).check_can_write([out.name])


def _own_file(out: Path) -> OwnFiles:
    is_empty = out.is_file() and out.stat().st_size == 0  # as mktemp leaves it
    index = out.with_name(f".depthprobe-{digest(os.fsencode(out.name))}.scores.json")
    return OwnFiles(index, adopted=[out.name] if is_empty else [])


def write_csv(out: Path, frame: pd.DataFrame) -> None:
    text = io.StringIO()
    rows = [tuple(frame.columns), *frame.itertuples(index=False, name=None)]
    csv.writer(text).writerows([_as_cell(value) for value in row] for row in rows)
    _own_file(out).replace({out.name: text.getvalue().encode(errors="backslashreplace")})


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
