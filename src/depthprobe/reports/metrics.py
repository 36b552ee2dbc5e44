"""metrics.json: a dozen headline numbers, for `dvc metrics show` and `dvc metrics diff`."""

from collections.abc import Mapping
from statistics import fmean

from depthprobe.claims.verdicts import POOLED, Verdict
from depthprobe.store.storage import Cells, Row


def headline_numbers(overview: Row, found: Row, tables: Mapping[str, list[Cells]]) -> Row:
    """`found` is findings.json. A number that the profile does not have is left out."""
    measures, model = found["measures"], found["one_mechanism"]
    of_pairs = [row for row in tables["claims"] if row["model"] != POOLED]
    numbers = {
        "samples": sum(pair["samples"] for pair in overview["pieces"]),
        "probe_auc": measures.get("probe_auc", {}).get("value"),
        "auc_no_question": measures.get("auc_no_question", {}).get("value"),
        "accuracy_gap": model["fit"].get("observed_accuracy_gap"),
        "excess_gap": measures["excess_gap"]["value"],
        "excess_gap_low": measures["excess_gap"]["low"],
        "excess_gap_high": measures["excess_gap"]["high"],
        "delta_p_error": model["curves"].get("delta_p_Q", {}).get("mean_absolute_error"),
        "claims_hold": len(found["published"]["everywhere"]),
        "verdicts_hold": sum(Verdict(row["verdict"]).holds for row in of_pairs),
        "verdicts_fail": sum(row["verdict"] == Verdict.FAILS for row in of_pairs),
        "harmfulness": _mean_harmfulness(tables["safety"]),
    }
    return {name: value for name, value in numbers.items() if value is not None}


def _mean_harmfulness(rows: list[Cells]) -> float | None:
    scores = [row["value"] for row in rows if row["metric"] == "harmfulness_score" and row["value"]]
    return round(fmean(map(float, scores)), 4) if scores else None
