"""From a profile's records to its tables and its overview."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from depthprobe.claims import rates, robustness
from depthprobe.claims import table as claims
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism import tables as one_mechanism
from depthprobe.pathways.controls import comparisons
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.pathways.records import PairRecords, count_answers
from depthprobe.safety import separation
from depthprobe.safety import tables as safety
from depthprobe.settings import ClaimSettings, ControlSettings
from depthprobe.store import layout, legacy
from depthprobe.store.records import Records
from depthprobe.store.storage import Cells, Row

_PAIR = ("model", "dataset")
COLUMNS = {
    **{name: (*_PAIR, *own) for name, own in comparisons.COLUMNS.items()},
    "claims": claims.COLUMNS,
    **{table.table_name: (*_PAIR, *table.columns) for table in layout.GATHERED},
    "rates": rates.COLUMNS,
    "variants": ("variant", *_PAIR, *comparisons.COLUMNS["pathways"]),
    "robustness": robustness.COLUMNS,
    "safety": safety.COLUMNS,
    "representations": ("model", "steps", *separation.COLUMNS),
    **{name: (*_PAIR, *own) for name, own in one_mechanism.COLUMNS.items()},
    "one_mechanism_variants": ("variant", *_PAIR, *one_mechanism.COLUMNS["one_mechanism_fit"]),
    "planted_worlds": (*_PAIR, *planted.COLUMNS),
}
Tables = dict[str, list[Cells]]


@dataclass(frozen=True)
class FinishedVariant:
    estimates: list[Cells]
    probabilities: Records | None
    threshold: float


@dataclass(frozen=True)
class FinishedPair:
    key: str  # the model's, in params.yaml
    family: str
    dataset: str
    label: str
    records: PairRecords
    gathered: dict[str, list[Cells]] = field(default_factory=dict)
    variants: dict[str, FinishedVariant] = field(default_factory=dict)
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
        found = comparisons.pair_tables(
            own.samples, own.probabilities, scores, threshold, DETECTORS
        )
        for name, rows in found.items():
            tables[name] += [
                pair.names | r for r in rows if comparisons.is_wanted(name, r, controls)
            ]
        for name, rows in one_mechanism.pair_tables(own, threshold).items():
            tables[name] += [pair.names | row for row in rows]
        for name, rows in pair.gathered.items():
            tables[name] += [pair.names | row for row in rows]
        for name, variant in pair.variants.items():
            names = {"variant": name} | pair.names
            kept = [names | row for row in _wanted(variant.estimates, controls)]
            varied += kept
            with_c_1 += kept if name == pair.variant_with_c_1 else []
            tables["one_mechanism_variants"] += [names | row for row in _fit_rows(own, variant)]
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


def _fit_rows(records: PairRecords, variant: FinishedVariant) -> list[Cells]:
    """Fits the one-mechanism model to a variant's probabilities."""
    if variant.probabilities is None:
        return []
    varied = replace(records, probabilities=variant.probabilities, scores={})
    return one_mechanism.fit_rows(varied, variant.threshold)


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
