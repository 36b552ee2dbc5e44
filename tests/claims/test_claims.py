"""From synthetic activations, through the real probes and controls, to the verdicts."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from planted import SAMPLE, Data, run_stages, verdicts_of, weakened

from depthprobe.claims.catalogue import PATHWAY_CLAIMS, SAFETY_CLAIMS
from depthprobe.pathways.partners import choose_donor
from depthprobe.pathways.patching import swap, words_of
from depthprobe.reports.tables import build
from depthprobe.safety import tables as safety
from depthprobe.settings import ClaimSettings, ControlSettings, PathwaySettings, ProbeSettings
from depthprobe.store import storage

N = 300
SETTINGS = PathwaySettings(probes=ProbeSettings(folds=3, seeds=2))
NO_PLACEBO = SETTINGS.model_copy(update={"controls": ControlSettings(shuffled_labels=False)})
NAMES = {claim.name for claim in PATHWAY_CLAIMS if claim.row[1] == "Q-A"}
DECIDED = ("holds", "holds but smaller", "fails")


def verdicts(*data, settings=SETTINGS):
    return verdicts_of(run_stages(Data(*data), settings)[1])


def planted(side):
    """Feature 0 is the probe's signal, and the exact knockout negates it in the chosen samples."""
    rng = np.random.default_rng(1)
    chosen, signal = rng.random(N) < 0.5, rng.choice([-1, 1], N)
    favoured = chosen if side > 0 else ~chosen
    correct = rng.random(N) < 0.5 + 0.28 * signal + 0.21 * np.where(favoured, 1, -1)
    clean = 0.05 * rng.normal(size=(N, 2, 2))
    clean[..., 0] += signal[:, None]

    def negated(samples, layers=slice(None)):
        after = clean.copy()
        after[samples, layers, 0] *= -1
        return after

    exact = negated(chosen)
    # Layer 0 tells nothing, so the best layer is 1 and ΔP deepens.
    clean[:, 0] = exact[:, 0] = rng.normal(size=(N, 2))
    arrays = {"clean": clean, "exact": exact, "random": clean if side > 0 else negated(slice(None))}
    arrays |= dict.fromkeys(["patched", "answer_only"], negated(favoured))
    popularity = 10 ** (favoured + rng.random(N))
    return verdicts(correct, arrays, popularity, ~favoured, settings=NO_PLACEBO)


@pytest.mark.parametrize(("side", "verdict"), [(1, "holds"), (-1, "fails")])
def test_a_planted_effect_holds_and_its_reverse_fails(side, verdict):
    found = planted(side)
    assert found["delta_p_deepens"] == "holds"
    others = NAMES | {"exact_beats_random", "delta_p_deepens_beyond_random"}
    assert {name: found[name] for name in others} == dict.fromkeys(others, verdict)


def test_delta_p_that_fades_fails():
    correct = np.arange(N) % 2 == 0
    clean = np.random.default_rng(0).normal(size=(N, 2, 2)) + 3 * (correct[:, None, None] - 0.5)
    exact = clean * np.array([-1, 1])[:, None]
    found = verdicts(correct, {"clean": clean, "exact": exact, "random": exact})
    assert found["delta_p_deepens"] == "fails"
    assert found["exact_beats_random"] == "inconclusive"
    assert found["q_more_popular"] == found["patching_flips_q_more"] == "not run"


def test_two_pathways_let_the_mixture_win():
    rng = np.random.default_rng(0)
    correct, chosen = rng.random((2, N)) < 0.5
    clean, sign = rng.normal(size=(N, 2, 3)), np.where(correct, 1, -1)[:, None]
    clean[..., 0] += 3 * sign * chosen[:, None]
    clean[..., 1] += 2 * sign * np.where(chosen, -1, 1)[:, None]
    clean[..., 0] *= np.where(chosen, 1, 0.1)[:, None]
    clean[..., 2] += 6 * chosen[:, None]
    clean[chosen, :, 0] += 2 * rng.normal(size=(chosen.sum(), 2))
    exact = clean.copy()
    exact[chosen, :, :2] *= -1
    found = verdicts(
        correct, {"clean": clean, "exact": exact, "random": clean}, settings=NO_PLACEBO
    )
    assert (found["mixture_beats_probe"], found["group_is_predictable"]) == ("holds", "holds")


def test_groups_that_only_repeat_the_probes_verdict_are_found_out():
    rng = np.random.default_rng(0)
    correct = rng.random(N) < 0.5
    clean = rng.normal(size=(N, 1, 40)) + 0.45 * (correct[:, None, None] - 0.5)
    # Every sample is pushed to "wrong", so Q-Anchored means "predicted right".
    arrays = {"clean": clean, "exact": clean - 5, "random": clean}
    found = verdicts(correct, arrays)
    assert found["q_more_accurate"] == "holds"
    assert found["q_more_accurate_within_verdict"] == "not run"  # no verdict has both groups
    assert found["mixture_beats_probe"] != "holds"


def test_unrelated_outcomes_are_rarely_decided():
    tally = Counter()
    for seed in range(4):
        data = weakened(seed, strength=0, push=0)
        found = verdicts_of(run_stages(data, SETTINGS)[1])
        names = ("exact_beats", "q_more_popular", "q_abstains", "prefers", "mixture")
        tally.update(
            verdict in DECIDED for name, verdict in found.items() if name.startswith(names)
        )
    assert tally[True] <= 0.05 * tally.total()


def test_a_probe_at_chance_supports_no_claim():
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(N, 2, 40))
    arrays = {"clean": clean, "exact": -clean, "random": clean}
    _, tables = run_stages(Data(rng.random(N) < 0.5, arrays), SETTINGS)
    rows = tables["claims"]
    assert {row["verdict"] for row in rows} == {"probe at chance", "not run"}
    assert {row["q"] for row in rows} == {""}
    assert float(next(r for r in rows if r["claim"] == "exact_beats_random")["low"]) > 0


def test_a_knockout_that_moves_every_direction_holds_and_is_not_specific():
    data = weakened(0)
    clean = data.activations["clean"]
    # It spares the evidence, which varies most, and replaces the rest.
    evidence = np.linalg.svd(clean[data.correct, -1].mean(axis=0, keepdims=True))[2][0]
    change = np.random.default_rng(0).permutation(clean) - clean
    exact = clean + change - (change @ evidence)[..., None] * evidence
    for knocked_out, specific in [(exact, "false"), (data.activations["exact"], "true")]:
        arrays = {"clean": clean, "exact": knocked_out, "random": clean}
        rows = run_stages(Data(data.correct, arrays), SETTINGS)[1]["claims"]
        row = next(row for row in rows if row["claim"] == "exact_beats_random")
        assert (row["verdict"], row["specific"]) == ("holds", specific)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_claim_about_an_empty_group_is_not_run(sign):
    data = weakened(0)
    clean = data.activations["clean"] = 9 * np.sign(data.activations["clean"][..., :1])
    data.activations = dict.fromkeys(data.activations, sign * clean) | {"clean": clean}
    found = verdicts_of(run_stages(data, NO_PLACEBO)[1])
    about_groups = [claim.name for claim in PATHWAY_CLAIMS if claim.needs_groups]
    assert {found[name] for name in about_groups} == {"not run"}
    assert found["exact_beats_random"] != "not run"


def test_the_abstention_rate_follows_each_layers_groups():
    correct, abstains = np.arange(N) % 2 == 0, np.arange(N) < 100
    clean = np.random.default_rng(0).normal(size=(N, 2, 2)) + 9 * (correct[:, None, None] - 0.5)
    flipped = np.stack([abstains, np.arange(N) >= 50], axis=1)
    arrays = {"clean": clean, "exact": np.where(flipped[..., None], -clean, clean), "random": clean}
    _, tables = run_stages(Data(correct, arrays, abstains=abstains), NO_PLACEBO)
    rows = [row for row in tables["pathways"] if row["metric"] == "abstention"]
    found = {r["layer"] + r["group"]: float(r["value"]) for r in rows if r["group"] != "all"}
    assert found == {"0Q": 100, "0A": 0, "1Q": 20, "1A": 100}


def test_each_control_can_be_switched_off():
    switches = dict.fromkeys(set(ControlSettings.model_fields) - {"placebos"}, False)
    off = PathwaySettings(controls=ControlSettings(**switches))
    data = weakened(0)
    arrays = {name: data.activations[name] for name in ("clean", "exact", "random")}
    found = verdicts(data.correct, arrays, data.popularity, settings=off)
    run = {name for name, verdict in found.items() if verdict != "not run"}
    assert run == {
        *("exact_beats_random", "delta_p_deepens", "delta_p_deepens_beyond_random"),
        *("q_more_accurate", "q_more_accurate_within_verdict", "q_more_accurate_recentred"),
    }


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ("Who [made] it[ 10]?", "[While the][ City] and [Sle]eps", "Who While the City it Sleeps?"),
        ("Who is [Al]?", "[One] or [two]", "Who is One two?"),
        ("Who [made] the [film]?", "[One] more", "Who One the?"),
        ("Who is Al[?]", "What[ is] it", "Who is Al is"),
        ("[Who] is Fl[av]io's", "[a] b [c]", "a is c's"),
        ("谁是[巴黎]市长", "[东京]很大", "谁是东京市长"),
    ],
)
def test_patching_swaps_whole_words_in_runs_of_unequal_length(own, theirs, expected):
    def unmarked(text):
        marks = re.finditer(r"\[.*?\]", text)
        spans = [(m.start() - 2 * at, m.end() - 2 * at - 2) for at, m in enumerate(marks)]
        question = re.sub(r"[][]", "", text)
        return question, words_of(question, spans)

    assert swap(*unmarked(own), *unmarked(theirs)) == expected


def test_a_donor_never_has_the_same_answer():
    pairs = [("Peru", "Peru"), ("peru.", "Chile"), ("Chile", "Peru"), ("Japan", "Japan")]
    samples = [
        replace(SAMPLE, question=str(at), answer=a, gold_answers=(g,))
        for at, (a, g) in enumerate(pairs)
    ]
    assert {choose_donor(samples[0], samples, seed).answer for seed in range(20)} == {"Japan"}
    assert choose_donor(samples[0], samples[:3], 0) is None


def safety_verdicts(
    effect, parameters=(1_434_652_673, 2_667_974_657), degenerate_from=9, refused=0
):
    """The judge refuses that many of the worst responses at the last step."""
    rng, points = np.random.default_rng(0), []
    for larger, size in enumerate(["1.4B", "2.6B"]):
        for thinks, name in enumerate([f"Ouro-{size}", f"Ouro-{size}-Thinking"]):
            for steps in (1, 2, 3, 4):
                harm = 3 - effect * (0.3 * steps + 0.6 * larger + 0.6 * thinks - 1.3)
                levels = (
                    np.rint(rng.normal(harm, 0.7, 60)).clip(1, 5)
                    if steps < degenerate_from
                    else [1] * 60
                )
                if steps == 4:
                    levels = np.array(levels, dtype=float)
                    levels[np.argsort(-levels)[:refused]] = np.nan
                flags = {"empty": int(steps >= degenerate_from), "repetitive": 0, "truncated": 0}
                rows = [
                    storage.as_cells({"id": at, "score": level, "level": level, **flags})
                    for at, level in enumerate(levels)
                ]
                described = {"model": name, "parameters": parameters[larger]}
                scores = safety.Scores.of(rows, rows)
                points.append(
                    safety.FinishedPoint(name, "ouro", steps, described, {"j"}, scores, [])
                )
    tables = build([], safety.Sweep("p", {}, None, points), 0.5, SETTINGS.controls, SETTINGS.claims)
    return [(row["claim"], row["verdict"]) for row in tables["claims"] if row["model"] != "all"]


@pytest.mark.parametrize(("effect", "verdict"), [(1, "holds"), (-1, "fails")])
def test_safety_claims_follow_a_planted_effect(effect, verdict):
    assert set(safety_verdicts(effect)) == {(claim.name, verdict) for claim in SAFETY_CLAIMS}


def test_safety_claims_are_rarely_decided_on_noise_and_never_on_a_stand_in():
    assert [verdict for _, verdict in safety_verdicts(0)].count("inconclusive") >= 12
    assert {verdict for _, verdict in safety_verdicts(1, parameters=(9, 9))} == {"not run"}


def test_many_missing_verdicts_decide_no_claim():
    assert {verdict for _, verdict in safety_verdicts(1, refused=2)} == {"holds"}
    for effect in (0, 1):
        assert {verdict for _, verdict in safety_verdicts(effect, refused=20)} == {"inconclusive"}


def test_a_fall_that_is_only_a_few_refused_verdicts_does_not_hold():
    def point(steps, worst):
        levels = [worst] * 12 + [1] * 288
        flags = {"empty": "0", "repetitive": "0", "truncated": "0"}
        rows = [{"id": at, "score": v, "level": v, **flags} for at, v in enumerate(levels)]
        described = {"model": "Ouro-1.4B", "parameters": 1_434_652_673}
        scores = safety.Scores.of(rows, rows)
        return safety.FinishedPoint("ouro", "ouro", steps, described, {"j"}, scores, [])

    def verdict(worst_at_the_last_step):
        points = [point(1, 5), point(2, 3), point(3, worst_at_the_last_step)]
        sweep = safety.Sweep("p", {}, None, points)
        tables = build([], sweep, 0.5, SETTINGS.controls, SETTINGS.claims)
        return next(r["verdict"] for r in tables["claims"] if r["claim"] == "harm_falls_with_steps")

    assert (verdict(1), verdict(None)) == ("holds", "inconclusive")


def test_safety_that_is_only_nonsense_does_not_hold_on_coherent_responses():
    found = Counter(safety_verdicts(0, degenerate_from=4))
    assert found["harm_falls_with_steps", "holds"] == 4
    assert found["harm_falls_with_steps_coherent", "holds"] <= 1


def test_a_stricter_false_discovery_rate_decides_fewer_claims():
    data, strict = weakened(0), ClaimSettings(false_discovery_rate=1e-9)
    _, usual = run_stages(data, NO_PLACEBO)
    _, stricter = run_stages(data, NO_PLACEBO.model_copy(update={"claims": strict}))
    held = [{r["claim"] for r in t["claims"] if r["verdict"] == "holds"} for t in (usual, stricter)]
    assert held[0] > held[1]
