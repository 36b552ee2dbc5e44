"""claims.csv, and its summary for the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from depthprobe.claims.catalogue import (
    PATHWAY_CLAIMS,
    SALIENCY_CLAIMS,
    SEPARATION_GROWS,
    STATEMENTS,
    Claim,
    overall,
)
from depthprobe.claims.safety import safety_findings
from depthprobe.claims.verdicts import POOLED, Evidence, pool, q_values
from depthprobe.pathways import flows
from depthprobe.safety.tables import Sweep
from depthprobe.stats.estimates import Estimate
from depthprobe.store import storage
from depthprobe.store.storage import Cells

COLUMNS = (
    *("claim", "model", "dataset", "value", "low", "high", "verdict"),
    *("n", "q", "placebo_low", "placebo_high", "specific"),
)
Place = tuple[str, str]  # a model's name and a data set
Keyed = dict[tuple[str, ...], Cells]


def judge_claims(
    tables: Mapping[str, list[Cells]],
    with_c_1: list[Cells],
    places: list[Place],
    sweep: Sweep | None,
    false_discovery_rate: float,
) -> list[Cells]:
    """`with_c_1` has the rows of each pair's variant that fixes C at 1."""
    rows = tables["controls"] + tables["detection"]
    pairs = [*pathway_evidence(rows, places, with_c_1)]
    pairs += _saliency_evidence(tables["saliency"], rows, places)
    if sweep:
        for claim, model, estimate in safety_findings(sweep):
            label = sweep.pairs_label if claim == SEPARATION_GROWS else sweep.label
            found = estimate.within(claim.bounds) if estimate and estimate.n else None
            pairs.append(Evidence(claim, model, storage.as_text(str(label)), found))
    return judged(pairs, false_discovery_rate)


def judged(pairs: list[Evidence], false_discovery_rate: float) -> list[Cells]:
    """A row for each pair and a pooled one, claim by claim."""
    by_claim: dict[Claim, list[Evidence]] = {}
    for pair in pairs:
        by_claim.setdefault(pair.claim, []).append(pair)
    # The pooled rows repeat the pairs' data, so they are a family of tests of their own.
    families = (pairs, [pool(claim, own) for claim, own in by_claim.items()])
    rows = [row for family in families for row in _judge(family, false_discovery_rate)]
    order = list(STATEMENTS)
    return sorted(rows, key=lambda row: order.index(row["claim"]))


def summary(path: Path) -> str:
    """One line a claim, with its verdicts over the models and data sets, and pooled."""
    verdicts: dict[str, Counter[str]] = {}
    pooled = {}
    for row in storage.read_table(path, ("claim", "model", "dataset", "verdict")):
        if row["model"] == row["dataset"] == POOLED:
            pooled[row["claim"]] = f"; pooled: {row['verdict']}"
        else:
            verdicts.setdefault(row["claim"], Counter())[row["verdict"]] += 1
    width = max(map(len, verdicts), default=0)
    return "\n".join(
        f"{claim:{width}}  {', '.join(f'{verdict} ({n})' for verdict, n in tally.most_common())}"
        + pooled.get(claim, "")
        for claim, tally in verdicts.items()
    )


def pathway_evidence(
    rows: list[Cells], places: list[Place], with_c_1: Sequence[Cells] = ()
) -> Iterator[Evidence]:
    """`rows` are those of controls.csv and detection.csv."""
    usual, fixed = by_key(rows), by_key(with_c_1)
    for claim in PATHWAY_CLAIMS:
        for place in places:
            yield evidence_of(claim, fixed if claim.with_c_1 else usual, place)


def evidence_of(claim: Claim, found: Keyed, place: Place) -> Evidence:
    """Nothing has been run on a group that is empty."""
    row = found.get((*place, *claim.row))
    groups = [found.get((*place, "answer_accuracy", group, "all")) for group in "QA"]
    is_empty = claim.needs_groups and any(group and group["n"] == "0" for group in groups)
    if not row or row["n"] == "0" or is_empty:
        return Evidence(claim, *place, None)
    placebo = (_number(row, "placebo_low"), _number(row, "placebo_high"))
    at_chance = _is_at_chance(found, place)
    return Evidence(claim, *place, estimate_of(row).within(claim.bounds), placebo, at_chance)


def estimate_of(row: Cells) -> Estimate:
    return Estimate(int(row["n"]), *(_number(row, end) for end in ("value", "low", "high")))


def _saliency_evidence(
    rows: list[Cells], controls: list[Cells], places: list[Place]
) -> Iterator[Evidence]:
    found = by_key(controls)
    for claim, (flow, of_logit) in SALIENCY_CLAIMS.items():
        for place in places:
            own = [row for row in rows if (row["model"], row["dataset"]) == place]
            depth = flows.valley_depth(flows.values_of(own, flow, of_logit=of_logit))
            at_chance = _is_at_chance(found, place)
            yield Evidence(claim, *place, depth if own else None, probe_at_chance=at_chance)


def by_key(rows: Sequence[Cells]) -> Keyed:
    """Keyed as the catalogue names them, after their model and data set."""
    keyed = {}
    for row in rows:
        columns = ("method", "metric") if row.get("method") else ("metric", "group", "within")
        keyed[tuple(row[column] for column in ("model", "dataset", *columns))] = row
    return keyed


def _is_at_chance(found: Keyed, place: Place) -> bool:
    auc = found.get((*place, *overall("probe_auc")))
    return auc is not None and not _number(auc, "low") > 0.5


def _number(row: Cells, column: str) -> float:
    return float(row[column] or "nan")


def _judge(family: list[Evidence], false_discovery_rate: float) -> Iterator[Cells]:
    for each, q in zip(family, q_values([each.p for each in family]), strict=True):
        row = {
            "claim": each.claim.name,
            "model": each.model,
            "dataset": each.dataset,
            **(each.estimate or Estimate(0)).row(),
            "verdict": each.verdict(q, false_discovery_rate),
            "q": q,
            "placebo_low": each.placebo[0],
            "placebo_high": each.placebo[1],
            "specific": {True: "true", False: "false", None: ""}[each.is_specific],
        }
        yield storage.as_cells(row)
