"""A variant is a separate run with those parameters, for less work."""

import shutil

import numpy as np
import pytest
import reference as plain
import tiny
from support import ROOT

from depthprobe import DepthprobeError, params
from depthprobe.charts.figures import draw_profile
from depthprobe.machine import Machine
from depthprobe.models.engine.network import Network
from depthprobe.pathways.controls.comparisons import COLUMNS
from depthprobe.pathways.fits import cross_fit
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.samples import read_samples
from depthprobe.pipeline.jobs import record_jobs, tables_of
from depthprobe.pipeline.stages.tables import PlannedPair
from depthprobe.reports.tables import build
from depthprobe.settings import ChartSettings, ClaimSettings, ControlSettings, ProbeSettings
from depthprobe.store import layout, shards, storage
from depthprobe.store.charts import indexed_charts, write_charts
from depthprobe.store.paths import Folders, Pair, PairVariant, WholeProfile

WRITTEN = params.read_yaml(ROOT / "params.yaml")
VARIANTS = WRITTEN["profiles"]["paper"]["variants"] | {
    "both": {"activations": {"site": "attention", "token": "final"}, "probes": {"threshold": 0.6}}
}


@pytest.fixture(scope="module")
def run(checkpoint, tmp_path_factory):
    """Runs every stage of a tiny profile, and gives its pair and each stage's tokens."""
    model, root = checkpoint("llama"), tmp_path_factory.mktemp("variants")
    rows = tiny.partly_known([model], root, tiny.CITIES[:80])
    file = tiny.write_jsonl(root / "quiz.jsonl", rows)
    profile = WRITTEN["profiles"]["quick"] | {
        "models": ["m"],
        "datasets": ["d"],
        "samples": 60,
        "skip_challenges": ["m"],
        "safety": WRITTEN["profiles"]["study"]["safety"],
    }
    top = WRITTEN | {
        "answers": tiny.ANSWERS,
        "probes": {"folds": 2, "seeds": 2},
        "models": {"m": {"source": str(model)}},
        "datasets": {"d": {"file": str(file)}},
    }

    def run(name, **own):
        loaded = params.Params.model_validate(top | {"profiles": {"quick": profile | own}}).of(
            "quick"
        )
        tokens, forward = {}, Network.forward

        def counted(network, batch, rows):
            tokens[job.kind] = tokens.get(job.kind, 0) + len(batch.tokens)
            return forward(network, batch, rows)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Network, "forward", counted)
            for job in (jobs := record_jobs(loaded, root / name)):
                job.run(Machine(device="cpu", resume=root / "resume"))
        key = WholeProfile(Folders.of("quick", root / name), "quick")
        tables_of(loaded, loaded.method, jobs).run(key, Machine())
        return Pair(Folders.of("quick", root / name), "m", "d"), tokens

    return run


@pytest.fixture(scope="module")
def varied(run):
    return run("varied", variants=VARIANTS)


def lines(path, variant=None):
    found = path.read_bytes().splitlines()[1:]
    lead = f"{variant},".encode() if variant else b""
    return [line.removeprefix(lead) for line in found if line.startswith(lead)]


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_is_a_separate_run_byte_for_byte(run, varied, name):
    (pair, _), (alone, _) = varied, run(name, **VARIANTS[name])
    own = PairVariant(pair.folders, pair.model, pair.dataset, name)
    assert own[layout.VARIANT_SCORES].read_bytes() == alone[layout.SCORES].read_bytes()
    probabilities = own[layout.VARIANT_PROBABILITIES].read_bytes()
    assert probabilities == alone[layout.PROBABILITIES].read_bytes()
    assert (
        own[layout.VARIANT_SCORES].read_bytes() != pair[layout.SCORES].read_bytes()
        or "final" in name
    )
    for table in ("pathways", "controls", "detection"):
        columns = COLUMNS[table]
        rows = [
            row
            for row in storage.read_table(own[layout.VARIANT_ESTIMATES])
            if row["table"] == table
        ]
        separate = storage.read_table(alone.folders.table(table))
        # A variant stores the published detectors alone.
        assert [[r[c] for c in columns] for r in rows] == [
            [r[c] for c in columns] for r in separate if r.get("method") != "combined"
        ]
    assert lines(pair.folders.table("variants"), name) == lines(alone.folders.table("pathways"))
    fitted = lines(pair.folders.table("one_mechanism_variants"), name)
    assert any(b",excess_gap," in line for line in fitted)
    assert set(fitted) <= set(lines(alone.folders.table("one_mechanism_fit")))
    claims = [b",".join(line.split(b",")[:7]) for line in lines(alone.folders.table("claims"))]
    judged = [line for line in claims if not line.endswith(b"not run")]
    varied_claims = lines(pair.folders.table("robustness"), name)
    assert [line for line in varied_claims if not line.endswith(b"not run")] == judged
    assert len(varied_claims) >= 20


def test_sites_and_tokens_come_from_the_one_pass_and_probes_run_no_model(run, varied):
    (pair, tokens), (plainly, usual) = varied, run("plain")
    assert set(tokens) == {"answers", "activations"}
    scores = [each[layout.SCORES].read_bytes() for each in (pair, plainly)]
    assert scores[0] == scores[1]
    shared = {name: VARIANTS[name] for name in ("residual", "before_answer", "fixed_penalty")}
    # The one pass goes on to the final token.
    assert run("shared", variants=shared)[1]["activations"] < 1.2 * usual["activations"]
    assert lines(plainly.folders.table("robustness")) == []


def test_the_residual_stream_is_transformers_hidden_state(checkpoint, varied):
    pair, model = varied[0], plain.stock(checkpoint("llama"))
    samples = read_samples(pair[layout.SAMPLES])
    ours = shards.read(
        pair[layout.SAME_PASS_ACTIVATIONS], ["clean"], len(samples), "residual last_exact mask 0 "
    )["clean"]
    tokens = probed_tokens(samples[7], params.load(ROOT / "params.yaml").activations)
    states = model(plain.torch.tensor([tokens]), output_hidden_states=True).hidden_states
    expected = np.array([state[0, -1].detach() for state in states[1:-1]])  # the last is normed
    np.testing.assert_allclose(ours[7, :-1], expected, atol=2e-3 * abs(expected).max())


def test_folds_by_answer_keep_an_answer_together(varied):
    samples = read_samples(varied[0][layout.SAMPLES])
    samples = [
        type(s)(**vars(s) | {"answer": f"No {at % 12}" + "." * (at % 5)})
        for at, s in enumerate(samples)
    ]
    for split_by, together in {"answer": True, "subject": False}.items():
        folds = cross_fit(samples, ProbeSettings(split_by=split_by), 0).folds
        assert (folds[:, 12:] == folds[:, :-12]).all() == together


def test_a_chart_parameter_draws_a_variants_own_charts(varied, tmp_path):
    settings = ChartSettings(dpi=50, variants=["residual"])
    write_charts(tmp_path, draw_profile(varied[0].folders.results, settings))
    drawn = indexed_charts(tmp_path)
    own = {"robustness", "model_delta_p.residual", "model_answer_accuracy.residual"}
    assert {file.stem for file in drawn if "robust" in file.name or "." in file.stem} == own
    assert "Variant residual." in (tmp_path / "model_delta_p.residual.svg").read_text()
    drawing = (tmp_path / "robustness.svg").read_text()
    names = [*(name.replace("_", " ") for name in VARIANTS), "default", "tiny-llama-0"]
    assert all(f"<!-- {name}" in drawing for name in names)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{site: attention}}", "{site: head}}", "variants.attention.activations.site: .*'head'"),
        (
            "{probes: {c: 1.0}}",
            "{probes: {C: 1.0}}",
            "fixed_penalty.probes: unknown parameter 'C'",
        ),
        ("{seed: 1}", "{answers: {style: chat}}", "'answers' .known: seed, activations, probes"),
        ("another_seed:", "default:", "rename the variant 'default'"),
        ("another_seed:", "Fixed_Penalty:", "'fixed_penalty' is there twice"),
        ("variants: []", "variants: [nope]", "no profile has a variant 'nope'"),
        ("skip_saliency: [", "skip_saliency: [nope, ", "'nope' is not a key"),
    ],
)
def test_a_bad_variant_is_named(tmp_path, old, new, message):
    text = (ROOT / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(text.replace(old, new, 1))
    with pytest.raises(DepthprobeError, match=message):
        params.load(tmp_path / "params.yaml")


def test_the_default_rows_are_the_profiles_own_estimates(varied):
    folders = varied[0].folders
    claims = storage.read_table(folders.table("claims"))
    rows = [
        r for r in storage.read_table(folders.table("robustness")) if r.pop("variant") == "default"
    ]
    assert rows
    assert all(any(row.items() <= claim.items() for claim in claims) for row in rows)


def test_the_mixture_is_also_judged_with_the_variant_that_fixes_c(varied):
    folders = varied[0].folders
    claims, variants = (storage.read_table(folders.table(t)) for t in ("claims", "robustness"))
    judged = [row for row in claims if row["claim"] == "mixture_beats_probe_c_1"]
    expected = [
        row
        for row in variants
        if (row["variant"], row["claim"]) == ("fixed_penalty", "mixture_beats_probe")
    ]
    assert expected[0]["value"]
    assert [(r["value"], r["low"]) for r in judged] == [(r["value"], r["low"]) for r in expected]


def test_records_with_no_probabilities_of_the_variants_give_the_other_tables(varied, tmp_path):
    """Release 0.3.0 kept those out of git."""
    pair, _ = varied
    profile = WholeProfile(Folders.of("quick", tmp_path), "quick")
    ignored = shutil.ignore_patterns("*.probabilities.parquet")
    shutil.copytree(pair.folders.records, profile.folders.records, ignore=ignored)
    planned = PlannedPair(
        model="m", dataset="d", family="m", label="d", gathered=[], variants={"both": 0.6}
    )
    assert all(file.exists() for file in planned.files(profile))
    built = build([planned.read(profile)], None, 0.5, ControlSettings(), ClaimSettings())
    assert built["one_mechanism_variants"] == []
    assert len(built["variants"]) == len(lines(pair.folders.table("variants"), "both")) > 0
