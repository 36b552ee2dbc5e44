"""robustness.csv: the claims under each variant, and under the profile's own settings."""

from collections.abc import Mapping

from depthprobe.claims.catalogue import PATHWAY_CLAIMS
from depthprobe.claims.table import by_key, judged, pathway_evidence
from depthprobe.pathways.variants import DEFAULT
from depthprobe.store.storage import Cells

COLUMNS = ("variant", "claim", "model", "dataset", "value", "low", "high", "verdict")


def judge_variants(
    tables: Mapping[str, list[Cells]], varied: list[Cells], false_discovery_rate: float
) -> list[Cells]:
    """`varied` has the rows of every variant's tables. Only pairs that have variants count."""
    places = list(dict.fromkeys((row["model"], row["dataset"]) for row in varied))
    controls = [row for row in varied if row["table"] != "pathways"]
    by_variant = {DEFAULT: tables["controls"] + tables["detection"]}
    for row in controls:
        by_variant.setdefault(row["variant"], []).append(row)
    # Every variant is judged on the same family of tests, which leaves out the challenges.
    keys = {key[2:] for key in by_key(controls)}
    measured = {claim for claim in PATHWAY_CLAIMS if claim.row in keys and not claim.with_c_1}
    rows = []
    for name, own in by_variant.items():
        evidence = [each for each in pathway_evidence(own, places) if each.claim in measured]
        rows += [{"variant": name, **row} for row in judged(evidence, false_discovery_rate)]
    return rows
