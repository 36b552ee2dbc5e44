"""claims.csv, and its summary for the terminal."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from depthprobe.claims.catalogue import PATHWAY_CLAIMS, STATEMENTS, Claim
from depthprobe.claims.safety import safety_findings
from depthprobe.common import storage
from depthprobe.common.estimates import Estimate
from depthprobe.common.paths import Folders

COLUMNS = ("claim", "model", "dataset", "value", "low", "high", "verdict")
_KEYS = {"controls": ("metric", "group", "within"), "detection": ("method", "metric")}


def write_claims(folders: Folders, seed: int) -> None:
    overview = storage.read_json(folders.overview)
    rows = list(_pathway_rows(folders, overview["pieces"]))
    if sweep := overview["sweep"]:
        label = storage.as_text(sweep["label"])
        for claim, model, estimate in safety_findings(folders, sweep, seed):
            rows.append(_row(claim, model, label, estimate))
    order = list(STATEMENTS)
    rows.sort(key=lambda row: order.index(row["claim"]))
    storage.write_table(folders.table("claims"), COLUMNS, rows)


def summary(path: Path) -> str:
    """One line a claim, with its verdicts over the models and data sets."""
    verdicts: dict[str, Counter[str]] = {}
    for row in storage.read_table(path, COLUMNS):
        verdicts.setdefault(row["claim"], Counter())[row["verdict"]] += 1
    width = max(map(len, verdicts), default=0)
    return "\n".join(
        f"{claim:{width}}  {', '.join(f'{verdict} ({n})' for verdict, n in tally.most_common())}"
        for claim, tally in verdicts.items()
    )


def _pathway_rows(folders: Folders, pieces: list[storage.Row]) -> Iterator[storage.Row]:
    found = {
        tuple(row[column] for column in ("model", "dataset", *key)): Estimate(
            int(row["n"]), *(float(row[column] or "nan") for column in ("value", "low", "high"))
        )
        for table, key in _KEYS.items()
        for row in storage.read_table(folders.table(table), key)
    }
    for claim, key in PATHWAY_CLAIMS.items():
        for piece in pieces:
            model, dataset = piece["model"], piece["dataset"]
            yield _row(claim, model, dataset, found.get((model, dataset, *key)))


def _row(claim: Claim, model: str, dataset: str, estimate: Estimate | None) -> storage.Row:
    place = {"claim": claim.name, "model": model, "dataset": dataset}
    return {**place, **(estimate or Estimate(0)).row(), "verdict": claim.verdict(estimate)}
