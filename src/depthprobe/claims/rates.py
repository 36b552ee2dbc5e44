"""rates.csv: in how many draws of each known world a claim holds."""

from collections import Counter
from itertools import groupby

from depthprobe.claims.table import judged, pathway_evidence
from depthprobe.claims.verdicts import POOLED, Verdict
from depthprobe.store.storage import Cells, as_cells

COLUMNS = ("world", "claim", "runs", "holds")


def rates_of(world: str, rows: list[Cells], false_discovery_rate: float) -> list[Cells]:
    """Each draw is judged alone, as a run of one pair would be. One that is "not run" counts."""
    holds: Counter[str] = Counter()
    runs = 0
    for _, own in groupby(rows, lambda row: row["draw"]):
        placed = [{"model": "", "dataset": world} | row for row in own]
        runs += 1
        for row in judged(list(pathway_evidence(placed, [("", world)])), false_discovery_rate):
            if row["model"] != POOLED and row["verdict"] != Verdict.NOT_RUN:
                holds[row["claim"]] += Verdict(row["verdict"]).holds
    return [
        as_cells({"world": world, "claim": claim, "runs": runs, "holds": count})
        for claim, count in holds.items()
    ]
