"""From a profile's records to its tables, its overview and its metrics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from depthprobe.claims import rates, robustness
from depthprobe.claims import table as claims
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism import tables as one_mechanism
from depthprobe.pathways import flows
from depthprobe.pathways.controls import comparisons
from depthprobe.pathways.records import PairRecords, count_answers
from depthprobe.safety import separation
from depthprobe.safety import tables as safety
from depthprobe.settings import ClaimSettings, ControlSettings
from depthprobe.store import legacy, storage
from depthprobe.store.paths import Folders
from depthprobe.store.storage import Cells, Row

_PAIR = ("model", "dataset")
COLUMNS = {
    **{name: (*_PAIR, *own) for name, own in comparisons.COLUMNS.items()},
    "claims": claims.COLUMNS,
    "saliency": (*_PAIR, *flows.COLUMNS),
    "rates": rates.COLUMNS,
    "variants": ("variant", *_PAIR, *comparisons.COLUMNS["pathways"]),
    "robustness": robustness.COLUMNS,
    "safety": safety.COLUMNS,
    "representations": ("model", "steps", *separation.COLUMNS),
    **{name: (*_PAIR, *own) for name, own in one_mechanism.COLUMNS.items()},
    "planted_worlds": (*_PAIR, *planted.COLUMNS),
}
_HEADLINES = ("delta_p", "delta_p_random", "answer_accuracy", "probe_auc")
Tables = dict[str, list[Cells]]


@dataclass(frozen=True)
class FinishedPair:
    key: str  # the model's, in params.yaml
    family: str
    dataset: str
    label: str
    records: PairRecords
    saliency: list[Cells] = field(default_factory=list)
    variants: dict[str, list[Cells]] = field(default_factory=dict)
    variant_with_c_1: str | None = None
    world: str = ""
    draws: list[Cells] = field(default_factory=list)

    @property
    def names(self) -> Cells:
        return {"model": self.records.notes["model"], "dataset": self.dataset}


def build(
    pairs: Sequence[FinishedPair],
    sweep: safety.Sweep | None,
    threshold: float,
    controls: ControlSettings,
    rules: ClaimSettings,
) -> Tables:
    tables: Tables = {name: [] for name in COLUMNS}
    varied: list[Cells] = []
    with_c_1: list[Cells] = []
    for pair in pairs:
        own = pair.records
        scores = own.challenges | own.scores
        found = comparisons.pair_tables(own.samples, own.probabilities, scores, threshold)
        for name, rows in found.items():
            tables[name] += [
                pair.names | r for r in rows if comparisons.is_wanted(name, r, controls)
            ]
        for name, rows in one_mechanism.pair_tables(own, threshold).items():
            tables[name] += [pair.names | row for row in rows]
        tables["saliency"] += [pair.names | row for row in pair.saliency]
        for variant, rows in pair.variants.items():
            kept = [{"variant": variant} | pair.names | row for row in _wanted(rows, controls)]
            varied += kept
            with_c_1 += kept if variant == pair.variant_with_c_1 else []
        draws = _wanted(pair.draws, controls)
        tables["rates"] += rates.rates_of(pair.world, draws, rules.false_discovery_rate)
    if sweep:
        tables["safety"], tables["representations"] = safety.rows(sweep)
    places = [(pair.names["model"], pair.dataset) for pair in pairs]
    tables["claims"] = claims.judge_claims(
        tables, with_c_1, places, sweep, rules.false_discovery_rate
    )
    tables["variants"] = [legacy.bounded(row) for row in varied if row["table"] == "pathways"]
    tables["robustness"] = robustness.judge_variants(tables, varied, rules.false_discovery_rate)
    return tables


def planted_worlds(pairs: Sequence[FinishedPair], threshold: float) -> list[Cells]:
    rows = []
    for pair in pairs:
        real = one_mechanism.at_best_layer(pair.records, threshold)
        layers = pair.records.probabilities["best_layer"]
        worlds = planted.world_rows(real, layers, f"{pair.key}/{pair.dataset}")
        rows += [pair.names | row for row in worlds]
    return rows


def _wanted(rows: list[Cells], controls: ControlSettings) -> list[Cells]:
    return [row for row in rows if comparisons.is_wanted(row["table"], row, controls)]


def write(folders: Folders, tables: Tables, names: Iterable[str]) -> None:
    for name in names:
        storage.write_table(folders.table(name), COLUMNS[name], tables[name])


def describe(pair: FinishedPair) -> Row:
    """What the charts and the paper need beside the tables: names and counts."""
    counts = count_answers(pair.records.answers)
    return {
        "dataset": pair.dataset,
        "label": pair.label,
        "model": pair.names["model"],
        "family": pair.family,
        **pair.records.notes,
        "samples": len(pair.records.samples["id"]),
        **counts,
        "accuracy": round(100 * counts["right"] / (counts["right"] + counts["wrong"]), 1),
        "key": pair.key,
        **({"variant_with_c_1": pair.variant_with_c_1} if pair.variant_with_c_1 else {}),
    }


def metrics(pairs: Sequence[FinishedPair], pathways: list[Cells]) -> Row:
    """For `dvc metrics`: each headline metric's mean over the later half of the layers."""
    by_pair = {}
    for pair in pairs:
        layers = pair.records.probabilities["clean"].shape[1]
        values: dict[str, list[float]] = {}
        for row in pathways:
            is_late = row.items() >= pair.names.items() and int(row["layer"]) >= layers // 2
            if is_late and row["metric"] in _HEADLINES and row["value"]:
                values.setdefault(f"{row['metric']}_{row['group']}", []).append(float(row["value"]))
        by_pair[f"{pair.key}/{pair.dataset}"] = {name: _mean(own) for name, own in values.items()}
    return by_pair


def _mean(values: list[float]) -> float:
    # Python 3.12 changed how sum() adds floats.
    return round(math.fsum(values) / len(values), 4) + 0.0
