"""findings.json: every conclusion that is drawn from a profile's tables. The paper words them."""

import math
from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from depthprobe.claims import mechanism, predictions
from depthprobe.claims.catalogue import CLAIMS, PATHWAY_CLAIMS, SECOND_SOURCE, Claim, overall
from depthprobe.claims.mechanism import Tables
from depthprobe.claims.table import by_key, evidence_of
from depthprobe.claims.verdicts import POOLED, Verdict, pool
from depthprobe.pathways.controls.catalogue import CONTROLS
from depthprobe.pathways.controls.detectors import COMBINED, GAIN_OVER_LOGITS_MIN
from depthprobe.pathways.controls.measures import Control
from depthprobe.pathways.variants import DEFAULT
from depthprobe.questions.worlds import WORLDS
from depthprobe.store.storage import Cells, Row

# Of a world's draws, for the claim of a second source to count as sound:
MOST_FALSE, FEWEST_TRUE = 0.1, 0.9
_REFUTED = (Verdict.FAILS, Verdict.RULED_OUT)


def findings(profile: str, overview: Row, tables: Tables) -> Row:
    judged = {claim.name: _summary(claim, tables["claims"]) for claim in CLAIMS}
    claims = {name: own for name, own in judged.items() if own}
    measures = pooled_measures(overview["pieces"], tables)
    pooled = {name: own["pooled"] for name, own in claims.items()} | measures
    return {
        "predictions": _outcomes(profile, overview, pooled),
        "claims": claims,
        "published": _standings(claims),
        "gaps": _gaps(claims),
        "measures": measures,
        "variants": _variants(tables["robustness"]),
        "one_mechanism": mechanism.summary(overview["pieces"], tables),
        "baselines": _baselines(tables),
        "worlds": _worlds(tables["rates"]),
    }


def is_unfinished_scale(profile: str, overview: Row) -> bool:
    """The rule for `scale` is that only all of its pairs together decide an outcome."""
    return profile == "scale" and len(overview["pieces"]) < overview["pieces_planned"]


def _outcomes(profile: str, overview: Row, pooled: Mapping[str, Row]) -> Row | None:
    if profile not in predictions.REGISTERED:
        return None
    measured = {} if is_unfinished_scale(profile, overview) else pooled
    return predictions.outcomes(measured, predictions.REGISTERED[profile])


def _holds(row: Cells) -> bool:
    return Verdict(row["verdict"]).holds


def _numbers(row: Mapping[str, str | float], *columns: str) -> Row:
    """JSON has no NaN."""
    found = {name: float(row[name]) if row[name] != "" else math.nan for name in columns}
    return {k: None if math.isnan(v) else round(v, 4) + 0.0 for k, v in found.items()}


def _summary(claim: Claim, table: list[Cells]) -> Row | None:
    rows = [r for r in table if r["claim"] == claim.name and r["verdict"] != Verdict.NOT_RUN]
    pairs, pooled = [r for r in rows if r["model"] != POOLED], rows[-1:]
    if not pairs:
        return None
    held = list(filter(_holds, pairs))
    is_refuted = pooled[0]["verdict"] in _REFUTED or all(r["verdict"] in _REFUTED for r in pairs)
    if held:
        standing = "everywhere" if held == pairs else "in_part"
    else:
        standing = "contradicted" if is_refuted else "open"
    return {
        "statement": claim.statement,
        "is_published": claim.is_published,
        "digits": claim.digits,
        "standing": standing,
        "tested": len(pairs),
        "holds": len(held),
        "mostly_holds": 2 * len(held) > len(pairs),
        "holds_beyond_placebos": sum(row["specific"] == "true" for row in held),
        "fails_for": [[r["model"], r["dataset"]] for r in pairs if r["verdict"] == Verdict.FAILS],
        "pooled": _numbers(pooled[0], "value", "low", "high", "placebo_low", "placebo_high")
        | {"verdict": pooled[0]["verdict"]},
    }


def _standings(claims: Mapping[str, Row]) -> dict[str, list[str]]:
    """Of the pathway paper. The published penalty is unknown, so one penalty refutes nothing."""
    found: dict[str, list[str]] = {k: [] for k in ("everywhere", "in_part", "contradicted", "open")}
    for claim in (c for c in CLAIMS if c.is_published and c.name in claims):
        standing, with_c_1 = claims[claim.name]["standing"], claims.get(f"{claim.name}_c_1")
        if standing == "contradicted" and with_c_1 and with_c_1["standing"] != standing:
            standing = "open"
        if not claim.is_of_safety:
            found[standing].append(claim.name)
    return found


def _gaps(claims: Mapping[str, Row]) -> dict[str, str]:
    """What becomes of a gap that mostly holds, under each of our further tests of it.

    One can cease to hold because its interval widens, which is no sign that it has closed.
    """
    fates = {}
    for name, gap in claims.items():
        for test in (f"{name}_within_verdict", f"{name}_recentred"):
            if gap["mostly_holds"] and test in claims:
                before, after = gap["pooled"]["value"], claims[test]["pooled"]["value"]
                if claims[test]["mostly_holds"]:
                    fates[test] = "remains"
                elif before and after is not None:
                    fates[test] = "less_sure" if after / before > 0.5 else "closes"
    return fates


def pooled_measures(pairs: list[Row], tables: Tables) -> Row:
    """Each is pooled over the pairs whose probe is above chance."""
    found = _controls_and_detectors(pairs, tables)
    gains = [found.get(f"{COMBINED.name}_{metric}") for metric in ("gain", GAIN_OVER_LOGITS_MIN)]
    if gains[0] and gains[1]:
        # Both gains must clear a bound for this to, and it falls short if either one does.
        found["combined_least_gain"] = {end: min(gains[0][end], gains[1][end]) for end in gains[0]}
    return found | mechanism.measures(pairs, tables)


def _controls_and_detectors(pairs: list[Row], tables: Tables) -> Row:
    rows = {control.name: overall(control.name) for control in CONTROLS if type(control) is Control}
    rows |= {
        f"{r['method']}_{r['metric']}": (r["method"], r["metric"]) for r in tables["detection"]
    }
    places, found = [(pair["model"], pair["dataset"]) for pair in pairs], {}
    keyed = by_key(tables["controls"] + tables["detection"])
    for name, row in rows.items():
        bounds = (-1, 1) if row[1].startswith("gain") else (0, 1)
        measure = Claim(name, "", row, own_bounds=bounds)
        pooled = pool(measure, [evidence_of(measure, keyed, place) for place in places]).estimate
        if pooled and not math.isnan(pooled.value):
            found[name] = _numbers(pooled.row(), "value", "low", "high")
    return found


def _variants(table: list[Cells]) -> Row | None:
    """A repeat is one claim in one pair under one variant."""
    rows = [row for row in table if row["model"] != POOLED and row["verdict"] != Verdict.NOT_RUN]
    usual = {
        (r["claim"], r["model"], r["dataset"]): _holds(r) for r in rows if r["variant"] == DEFAULT
    }
    varied = [row for row in rows if row["variant"] != DEFAULT]
    kept = [row for row in varied if usual.get((row["claim"], row["model"], row["dataset"]))]
    others = [row for row in varied if row not in kept]
    if not varied:
        return None
    return {
        "names": list(dict.fromkeys(row["variant"] for row in varied)),
        "of_claims_that_hold": {"repeats": len(kept), "holds": sum(map(_holds, kept))},
        "of_the_others": {"repeats": len(others), "holds": sum(map(_holds, others))},
        "reversed_under": Counter(r["variant"] for r in kept if r["verdict"] == Verdict.FAILS),
    }


def _baselines(tables: Tables) -> Row:
    """How the probe compares with two scores that need little or none of the model's depth."""
    first_layer = [
        float(row["value"])
        for row in tables["pathways"]
        if (row["metric"], row["layer"]) == ("probe_auc", "0") and row["value"]
    ]
    gains = [
        float(row["value"])
        for row in tables["detection"]
        if (row["method"], row["metric"]) == ("logits_min", "gain") and row["value"]
    ]
    return {
        "mean_auc_at_layer_0": round(fmean(first_layer), 4) if first_layer else None,
        "logits_min_tested": len(gains),
        "logits_min_ahead": sum(gain > 0 for gain in gains),
    }


def _worlds(rates: list[Cells]) -> Row | None:
    shares = {(r["world"], r["claim"]): int(r["holds"]) / int(r["runs"]) for r in rates}
    sources = {r["world"]: WORLDS[r["world"]].sources for r in rates}
    if not rates:
        return None
    found = {world: shares.get((world, SECOND_SOURCE.name), 0) for world in sources}
    errs = any(
        share > MOST_FALSE if sources[world] == 1 else share < FEWEST_TRUE
        for world, share in found.items()
    )
    alone = [world for world in sources if sources[world] == 1]
    return {
        "sources": sources,
        "second_source_is_sound": set(sources.values()) == {1, 2} and not errs,
        "published_that_one_source_gives": [
            claim.name
            for claim in PATHWAY_CLAIMS
            if claim.is_published and any(shares.get((w, claim.name), 0) > 0.5 for w in alone)
        ],
    }
