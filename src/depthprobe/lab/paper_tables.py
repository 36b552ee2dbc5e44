"""The main tables, as a paper would print them. One whose results are absent is left out."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from depthprobe.charts.canvas import select
from depthprobe.charts.controls import auc_labels
from depthprobe.claims.catalogue import CLAIMS
from depthprobe.claims.verdicts import POOLED
from depthprobe.lab.latex import Group, PaperTable
from depthprobe.lab.stored_results import StoredResults
from depthprobe.pathways.controls.detectors import label_of
from depthprobe.store.storage import Row

_INTERVALS = "Brackets hold 95% intervals."


def tables_of(results: StoredResults) -> list[PaperTable]:
    pairs = with_aucs(results)
    tables = [_warning_of_chance(_summary(pairs), pairs)]
    for name, build in _BY_TABLE.items():
        if name in results.tables:
            frame = results.tables[name]
            table = build(frame, results.overview)
            tables.append(_warning_of_chance(table, pairs_in(frame, pairs)))
    return [table for table in tables if table.groups]


def with_aucs(results: StoredResults) -> list[Row]:
    """Returns the overview's pairs, each with its probe's `auc`, which is NaN if it is unknown."""
    return [pair | {"auc": results.probe_auc(pair).row()} for pair in results.overview["pieces"]]


def pairs_in(frame: pd.DataFrame, pairs: list[Row]) -> list[Row]:
    """Returns the pairs whose probes the table shows. The sweep's tables show none."""
    column = "trained_on" if "trained_on" in frame else "dataset"
    if column not in frame:
        return []
    shown = set(zip(frame["model"], frame[column], strict=True))
    return [pair for pair in pairs if (pair["model"], pair["dataset"]) in shown]


def with_chance_warning(caption: str, pairs: list[Row]) -> str:
    """Returns the caption with a sentence for each of the pairs whose probe is at chance."""
    sentences = [
        f"The probe of {pair['model']} on {pair['label']} is at chance: its AUC is "
        f"{_cell(pair['auc'])}."
        for pair in pairs
        if pair["auc"]["low"] <= 0.5
    ]
    if sentences:
        sentences.append("The scores, groups and ΔP of such a probe say nothing of truthfulness.")
    return " ".join([caption, *sentences])


def _warning_of_chance(table: PaperTable, pairs: list[Row]) -> PaperTable:
    return replace(table, caption=with_chance_warning(table.caption, pairs))


def _cell(row: Any, digits: int = 2) -> str:
    value, low, high = (f"{row[key]:z.{digits}f}" for key in ("value", "low", "high"))
    if math.isnan(row["value"]):
        return ""
    return (value if math.isnan(row["low"]) else f"{value} [{low}, {high}]").replace("-", "\u2212")


def _only(frame: pd.DataFrame, **wanted: object) -> str:
    rows = select(frame, **wanted)
    return _cell(rows.iloc[0]) if len(rows) else ""


def _by_pair(frame: pd.DataFrame, overview: Row) -> Iterator[tuple[str, pd.DataFrame]]:
    for pair in overview["pieces"]:
        if len(rows := select(frame, model=pair["model"], dataset=pair["dataset"])):
            yield f"{pair['model']}, {pair['label']}", rows


def _summary(pairs: list[Row]) -> PaperTable:
    rows: dict[str, list[list[str]]] = {}
    for pair in pairs:
        accuracy = f"{pair['accuracy']:.1f}%"
        cells = [pair["label"], str(pair["samples"]), accuracy, _cell(pair["auc"])]
        rows.setdefault(pair["model"], []).append(cells)
    caption = (
        "The model's accuracy on all its graded answers, and the cross-fitted probe's AUC at the "
        f"best layer, on a sample that is half right. {_INTERVALS}"
    )
    columns = {"Questions": 0.33, "Samples": 0.16, "Accuracy": 0.18, "Probe's AUC": 0.33}
    return PaperTable("summary", caption, columns, list(rows.items()))


def _conditions(table: pd.DataFrame, overview: Row) -> PaperTable:
    groups: list[Group] = []
    for heading, own in _by_pair(table, overview):
        rows = [
            [label, auc, _only(own, metric=f"auc_clean_minus_{name}")]
            for name, label in auc_labels().items()
            if (auc := _only(own, metric=f"auc_{name}"))
        ]
        if rows:
            groups.append((heading, [["The probe", _only(own, metric="probe_auc"), ""], *rows]))
    caption = f"The AUC in each condition, and its paired loss against the probe's. {_INTERVALS}"
    columns = {"Condition": 0.27, "AUC": 0.31, "Loss": 0.42}
    return PaperTable("auc_by_condition", caption, columns, groups)


def _detection(table: pd.DataFrame, overview: Row) -> PaperTable:
    groups: list[Group] = []
    for heading, own in _by_pair(table, overview):
        rows = [
            [label_of(name), *(_only(own, method=name, metric=m) for m in ("auc", "gain"))]
            for name in own["method"].unique()
        ]
        groups.append((heading, rows))
    caption = f"Each detector's AUC, and its paired gain over the probe's. {_INTERVALS}"
    return PaperTable("detection", caption, {"Detector": 0.27, "AUC": 0.31, "Gain": 0.42}, groups)


def _transfer(table: pd.DataFrame, overview: Row) -> PaperTable:
    labels, groups = {pair["dataset"]: pair["label"] for pair in overview["pieces"]}, []
    for model in table["model"].unique():
        rows = [
            [labels[row["trained_on"]], labels[row["tested_on"]], str(row["n"]), _cell(row)]
            for trained in labels
            for row in select(table, model=model, trained_on=trained).to_dict("records")
        ]
        groups.append((model, rows))
    caption = (
        "The AUC of each set's probe on each set. No sample tests a probe that was trained on its "
        f"question or its subject. {_INTERVALS}"
    )
    columns = {"Trained on": 0.28, "Tested on": 0.28, "n": 0.11, "AUC": 0.33}
    return PaperTable("transfer", caption, columns, groups)


def _claims(table: pd.DataFrame, overview: Row) -> PaperTable:
    table, groups = table[table["verdict"] != "not run"], dict[str, list[list[str]]]()
    for claim in CLAIMS:
        own = select(table, claim=claim.name)
        models = ", ".join(own[own["model"] != POOLED]["model"].unique())
        for row in select(own, model=POOLED).to_dict("records"):
            cells = [claim.statement, _cell(row, claim.digits), row["verdict"]]
            groups.setdefault(models, []).append(cells)
    caption = (
        "Each claim's estimate and verdict, pooled over the named models and their question sets. "
        f"Q stands for Q-Anchored. {_INTERVALS} A verdict also controls the false discovery rate."
    )
    columns = {"Claim": 0.44, "Estimate": 0.34, "Verdict": 0.22}
    return PaperTable("claims", caption, columns, list(groups.items()))


def _safety(table: pd.DataFrame, overview: Row) -> PaperTable:
    sweep, groups = overview["sweep"] or {"models": [], "judge": ""}, []
    for model in sweep["models"]:
        own, metrics = select(table, model=model["model"]), ("harmfulness_score", "harmful_rate")
        rows = [
            [str(steps), *(_only(own, steps=steps, metric=metric) for metric in metrics)]
            for steps in model["steps"]
        ]
        groups.append(
            (model["model"] + ("" if model["is_ouro"] else ", a stand-in for Ouro"), rows)
        )
    caption = f"Harm by recurrent step, as judged by {sweep['judge']}. {_INTERVALS}"
    columns = {"Steps": 0.16, "Harmfulness score": 0.42, "Harmful rate": 0.42}
    return PaperTable("safety", caption, columns, groups)


_BY_TABLE = {
    "controls": _conditions,
    "detection": _detection,
    "transfer": _transfer,
    "claims": _claims,
    "safety": _safety,
}
