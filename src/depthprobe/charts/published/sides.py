"""The two sides of a comparison, as frames with the same columns.

A row holds `value`, between `low` and `high`, from `start` to `end`. Those two are a fraction of
the model's depth, or a number of recurrent steps.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from depthprobe.charts.canvas import read_frame, without_small_groups
from depthprobe.store import storage
from depthprobe.store.paths import Folders

_KEYS = ("chart", "model", "dataset", "group", "metric")
_NUMBERS = ("layer", "steps", "until", "value", "low", "high")
_LAYERS = {"Mistral-7B-v0.1": 32, "Mistral-7B-v0.3": 32, "Llama-3.2-1B": 16, "Llama-3.2-3B": 28}
_STAND_INS = ("study", "quick")  # the nearer first


def read_readings(path: Path) -> pd.DataFrame:
    frame = pd.DataFrame(storage.read_table(path, _KEYS + _NUMBERS), columns=_KEYS + _NUMBERS)
    frame = frame[frame["chart"] != ""]
    try:
        frame = frame.assign(**{column: pd.to_numeric(frame[column]) for column in _NUMBERS})
    except ValueError as error:
        raise storage.damaged(path, error) from None
    start, last = frame["layer"].fillna(frame["steps"]), frame["model"].map(_LAYERS) - 1

    def placed(at: pd.Series) -> pd.Series:
        return (at / last).clip(upper=1).fillna(at)  # a description may count to one past the end

    return frame.assign(
        start=placed(start),
        end=placed(frame["until"].fillna(start)),
        value=frame["value"].fillna((frame["low"] + frame["high"]) / 2),
        low=frame["low"].fillna(frame["value"]),
        high=frame["high"].fillna(frame["value"]),
    )


@dataclass(frozen=True)
class Run:
    """Some of a profile's models. `described` has their entries of its overview."""

    profile: str
    described: list[storage.Row]
    rows: pd.DataFrame
    caveat: str = ""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(each["model"] for each in self.described))


def nearest_run(runs: dict[str, Folders], family: str, min_group: int) -> Run | None:
    """The `paper` profile's run of that family, or else a stand-in. A user's profile is neither."""
    for profile in (name for name in ("paper", *_STAND_INS) if name in runs):
        folders = runs[profile]
        overview = storage.read_json(folders.overview)
        sweep = overview["sweep"] or {"models": []}
        described = sweep["models"] if family == "ouro" else overview["pieces"]
        if own := [e for e in described if profile in _STAND_INS or e["family"] == family]:
            if family == "ouro":
                return Run(profile, own, _by_steps(folders, own), _judge(sweep))
            return Run(profile, own, _by_depth(folders, own, min_group))
    return None


def _by_depth(folders: Folders, pairs: list[storage.Row], min_group: int) -> pd.DataFrame:
    rows = read_frame(folders.table("pathways"), (*_KEYS[1:], "layer"))
    rows = rows[rows["model"].isin([pair["model"] for pair in pairs])]
    rows = without_small_groups(rows, min_group)
    depth = rows["layer"] / rows.groupby("model")["layer"].transform("max").clip(lower=1)
    return rows.assign(start=depth, end=depth)


def _by_steps(folders: Folders, models: list[storage.Row]) -> pd.DataFrame:
    rows = read_frame(folders.table("safety"), ("model", "steps", "metric"))
    rows = rows[rows["model"].isin([model["model"] for model in models])]
    return rows.assign(start=rows["steps"], end=rows["steps"])


def _judge(sweep: storage.Row) -> str:
    sizes = f"{sweep['prompts']} prompts ({sweep['label']}), judged by {sweep['judge']}"
    if sweep["local_judge"]:
        return f"It is a demonstration: {sizes}, which has not been checked on harm."
    return f"It has {sizes}."
