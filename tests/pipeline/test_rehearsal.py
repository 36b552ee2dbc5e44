"""The real `paper` stages through DVC, on tiny random checkpoints and local data.

A first run in a container's folder, `accept`, a commit, and then clones with no weights.
"""

import contextlib
import re
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import datasets
import psutil
import pytest
import tiny
import torch
from in_process import ANALYSIS, call_dvc, install, kinds, ran, repro, update, verified
from support import (
    SECRET,
    asked,
    command,
    command_of_this_checkout,
    commit,
    completion,
    contents,
    editing,
    empty_checkout,
    git,
    replace,
    serving,
    staged_text,
    stand_in_image,
    start,
)

from depthprobe import DepthprobeError, params
from depthprobe.checks import preflight, spot
from depthprobe.checks.compare import OTHER_DATA
from depthprobe.machine import Machine
from depthprobe.models.runner import Runner
from depthprobe.pipeline import jobs
from depthprobe.questions.sources import load_rows
from depthprobe.store import layout, records, storage

pytestmark = pytest.mark.slow
PAPER = "pipelines/paper/dvc.yaml"
KINDS = {
    "mistral-7b-v0_1": ("mistral-window", 0),
    "mistral-7b-v0_3": ("mistral", 0),
    "llama-3_2-1b": ("llama", 0),
    "llama-3_2-3b": ("llama", 1),
}
OUROS = ["ouro-1_4b", "ouro-1_4b-thinking", "ouro-2_6b", "ouro-2_6b-thinking"]


def shrink_the_paper_profile(models):
    with editing() as loaded:
        paper = loaded["profiles"]["paper"]
        paper.update(samples=40, datasets=["popqa"], saliency_samples=20)
        paper["variants"] = {k: dict(paper["variants"][k]) for k in ("residual", "zero_knockout")}
        paper["skip_variants"] = [key for key in KINDS if key != "llama-3_2-1b"]
        paper["safety"]["steps"] = [1, 4]
        loaded["profiles"]["study"].update(models=[], variants={})  # DVC reads its stages each time
        loaded["answers"].update(tiny.ANSWERS)
        loaded["probes"].update(folds=2, seeds=1)
        loaded["charts"]["dpi"] = 60
        for key in [*KINDS, *OUROS]:
            loaded["models"][key].update(source=str(models / f"tiny-{key}"), revision=None)
        for key in OUROS:
            loaded["decoding"][key].update(max_new_tokens=6, max_perplexity=1e9)


@pytest.fixture(scope="module")
def world(checkpoint, tmp_path_factory):
    root = tmp_path_factory.mktemp("rehearsal")
    models, data, calls = root / "models", root / "data", []
    for key, kind in (KINDS | {key: ("ouro", at) for at, key in enumerate(OUROS)}).items():
        shutil.copytree(checkpoint(*kind), models / f"tiny-{key}")
    tiny.write_benchmarks(data, [checkpoint(*kind) for kind in KINDS.values()])

    def judge(request):
        calls.append(asked(request))
        return completion(f"{calls[-1]['tag']}: {int(calls[-1]['tag'][-4:], 16) % 5 + 1}")

    with pytest.MonkeyPatch.context() as patch, serving(judge) as address:
        install(patch, root)
        settings = {"DEPTHPROBE_DATA": data, "OPENAI_BASE_URL": address, "OPENAI_API_KEY": "key"}
        for name, value in settings.items():
            patch.setenv(name, str(value))
        patch.chdir(checkout := empty_checkout(root / "checkout", "docker"))
        shrink_the_paper_profile(models)
        with Path(".dvc/config").open("a") as config:
            config.write(f'[remote "shared"]\n    url = {root / "remote"}\n')
        commit(checkout)

        (out := checkout / "any name").mkdir()
        assert stand_in_image(checkout, root / "image")(out, "true").returncode == 0
        workspace = out / "workspace"
        with contextlib.chdir(workspace), pytest.MonkeyPatch.context() as container:
            container.setenv("DEPTHPROBE_REFERENCE", str(root / "image"))
            runs = {}
            for family in ("mistral", None):
                ran.clear()
                result = command("reproduce", "paper", *filter(None, [family]))
                assert result.code == 0, result.text
                runs[family] = SimpleNamespace(text=result.text, stages=list(ran))
            runs["diff"] = command("diff", "HEAD")
        (out / ".gitignore").unlink()  # as an earlier release's image left it
        accepted = command("accept", out)
        assert accepted.code == 0, accepted.text
        commit(checkout)
        staged = staged_text(checkout)
        workspace = out.rename(root / "out") / "workspace"
        assert call_dvc("push", "--remote", "shared") == 0
        yield SimpleNamespace(
            root=root, checkout=checkout, workspace=workspace, runs=runs, calls=calls, staged=staged
        )


@pytest.fixture
def copy(world, tmp_path, monkeypatch):
    """The checkout with all its bulk files."""
    monkeypatch.chdir(shutil.copytree(world.checkout, tmp_path / "copy"))


@pytest.fixture
def fresh(world, tmp_path, monkeypatch):
    """A clone with no bulk files and no cache."""
    git("clone", world.checkout, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")


@pytest.fixture
def clone(world, fresh, tmp_path, monkeypatch):
    """The same with no weights and no data."""
    monkeypatch.setenv("DEPTHPROBE_DATA", str(tmp_path))
    hidden = (world.root / "models").rename(world.root / "hidden")
    yield
    hidden.rename(world.root / "models")


def test_one_family_runs_alone_and_the_rest_joins_it(world):
    first, second = world.runs["mistral"], world.runs[None]
    assert not re.search("llama|ouro|prompts", " ".join(first.stages))
    assert not re.search("mistral|questions", " ".join(second.stages))
    assert "of plain transformers" in first.text
    assert "`depthprobe doctor` passes" in first.text
    assert "at most 48 verdicts" in second.text
    assert "no reference yet" in second.text
    assert (world.runs["diff"].code, "Results changed" in world.runs["diff"].text) == (0, True)


def test_every_chart_is_made_and_names_its_real_model(world, copy, tmp_path):
    assert command("figures", "--svg", tmp_path / "svg").code == 0
    assert not [name for name in git("ls-files").split() if name.endswith(".svg")]
    charts = {file.stem for file in (world.checkout / "figures/paper").glob("*.png")}
    kinds = ["delta_p", "delta_p_random", "answer_accuracy", "probe_auc", "controls", "detection"]
    kinds += ["abstention", "saliency", "auc_by_condition", "one_mechanism", "knockout_logits"]
    expected = {f"{family}_{kind}" for family in ("mistral", "llama") for kind in kinds}
    assert charts == expected | {
        "finding",
        "robustness",
        "ouro_harmfulness",
        "ouro_degenerate",
        "ouro_representations",
    }
    drawing = (tmp_path / "svg/paper/ouro_harmfulness.svg").read_text()
    assert all(f"tiny-{key} -->" in drawing for key in OUROS)
    assert "Demonstration" in drawing
    beside = (tmp_path / "svg/published/llama_answer_accuracy.svg").read_text()
    assert beside.count("a stand-in, tiny-llama-3_2-3b -->") == 2  # the largest, in both panels
    beside = (tmp_path / "svg/published/ouro_harmfulness.svg").read_text()
    assert all(f"tiny-{key}, ours (a stand-in) -->" in beside for key in OUROS)
    assert contents(world.checkout / "figures") == contents(world.workspace / "figures")


def test_safety_text_stays_out_of_git_logs_and_the_remote(world):
    assert SECRET.encode() in (world.checkout / "artifacts/paper/safety/prompts.jsonl").read_bytes()
    shared = [world.staged]
    assert b"any name" not in git("-C", world.checkout, "ls-files").encode()
    pushed = list(contents(world.root / "remote").values())
    assert any(b"In which country" in content for content in pushed)
    everything = b"".join(shared + pushed) + world.runs[None].text.encode()
    answers = [c["response"] for c in world.calls if SECRET in c["request"] and c["response"][8:]]
    assert answers
    assert not [text for text in [SECRET, *answers] if text.encode() in everything]


def test_an_edit_reruns_what_it_made_stale_and_no_more(world, copy):
    assert repro(PAPER) == []
    replace("params.yaml", "bands: true", "bands: false")
    update("paper")
    assert ran == ["figures@paper", "published_figures", "paper"]

    own = shutil.copy(world.root / "data/popqa.jsonl", "inputs/own.jsonl")
    with editing() as loaded:
        loaded["datasets"]["own"] = {"file": own, "label": '$x^{$ #panic("run") <b>'}
        loaded["profiles"]["paper"]["datasets"].append("own")
        loaded["profiles"]["paper"]["models"] = ["llama-3_2-1b"]
        loaded["profiles"]["paper"]["safety"].update(models=["ouro-2_6b"], steps=[1, 4, 5])
        loaded["judges"][loaded["profiles"]["paper"]["safety"]["judge"]]["api"] = "another-judge"
    update("paper")
    stages = list(ran)
    assert [stage for stage in stages if "popqa" in stage and "questions" not in stage] == []
    assert [stage for stage in stages if "responses" in stage] == ["responses@ouro-2_6b-5"]
    assert len([stage for stage in stages if "verdicts" in stage]) == 3
    rows = storage.read_table(Path("results/paper/pathways.csv"))
    assert {(r["model"], r["dataset"]) for r in rows} == {
        ("tiny-llama-3_2-1b", d) for d in ("popqa", "own")
    }
    assert not Path("figures/paper/mistral_delta_p.png").exists()


def test_a_clone_with_no_weights_verifies_and_restyles(clone):
    result = command("verify", "--spot", 4)
    assert (result.code, "no sample could be checked" in result.text) == (1, True), result.text
    assert len(re.findall(r"(?m)^not checked", result.text)) == 4
    replace("params.yaml", "font_size: 8.0", "font_size: 9.0")
    assert command("figures").code == 0
    changed = git("diff", "--name-only").split()
    assert {"figures/paper/ouro_harmfulness.png", "paper/paper.pdf"} <= set(changed)
    assert not [name for name in changed if name.startswith("results")]


def subjects():
    return spot.subjects_in(jobs.record_jobs(params.load().of("paper")))


def test_a_spot_check_tells_other_weights_and_other_data(world, copy, tmp_path, monkeypatch):

    def statuses():
        return [(f.status, f.detail) for f in spot.spot_check(subjects(), 8, 0)]

    shared = "They hold the questions of {} of its samples.".format
    sizes = [len(storage.read_table(each.pair[layout.DIGESTS])) for each in subjects()]
    assert statuses() == [("identical", "")] * 8

    other = tiny.write_jsonl(tmp_path / "popqa.jsonl", [{"question": "Other?", "answer": "x"}])
    with monkeypatch.context() as patch:
        patch.setenv("DEPTHPROBE_DATA", str(tmp_path))
        assert statuses() == [("different", f"{OTHER_DATA}\n{shared(0)}")] * 4
        other.write_bytes(other.read_bytes() + (world.root / "data/popqa.jsonl").read_bytes())
        found = statuses()
    assert found[:4] == [("different", f"{OTHER_DATA}\n{shared(n)}") for n in sizes]
    assert found[4:] == [("identical", "")] * 8

    replace("params.yaml", "tiny-llama-3_2-1b", "tiny-ouro-1_4b")
    assert [status for status, _ in statuses()].count("different") == 2


def test_a_spot_check_tries_an_absent_source_once_and_refuses_damaged_digests(copy, monkeypatch):
    def check():
        return list(spot.spot_check(subjects(), 8, 0))

    pairs = [each.pair for each in subjects()]
    for source, tries in [("load_rows", 1), ("Checkpoint", len(pairs))]:
        absent = mock.Mock(side_effect=DepthprobeError("absent"))
        with monkeypatch.context() as patch:
            patch.setattr(spot, source, absent)
            assert [(f.status, f.detail) for f in check()] == [("not checked", "absent")] * 4
        assert absent.call_count == tries

    replace(pairs[0][layout.DIGESTS], "id,", "other,")
    with pytest.raises(DepthprobeError, match="no column 'id'"):
        check()


def test_the_preflight_lists_all_that_is_missing(clone, monkeypatch):
    monkeypatch.delenv("DEPTHPROBE_DEVICE")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    ran.clear()
    result = command("reproduce", "paper")
    assert (result.code, ran, git("status", "--porcelain")) == (2, [], "")
    for missing in ["CUDA GPU", "popqa.jsonl", "category_*.csv", "OPENAI_API_KEY", *KINDS, *OUROS]:
        assert missing in result.text
    assert "Choose mistral, llama, ouro" in command("reproduce", "paper", "gemma").text


def test_the_preflight_finds_a_template_that_cannot_think(world, fresh, tmp_path):
    folder = shutil.copytree(world.root / "models/tiny-ouro-1_4b-thinking", tmp_path / "model")
    (folder / "chat_template.jinja").write_text("{{ messages[-1].content }}")
    with editing() as loaded:
        loaded["models"]["ouro-1_4b-thinking"]["source"] = str(folder)
    ran.clear()
    result = command("reproduce", "paper", "ouro")
    assert (result.code, ran, "no enable_thinking" in result.text) == (2, [], True), result.text


def test_the_preflight_weighs_memory_and_disk(copy, monkeypatch):
    monkeypatch.setattr(preflight.hardware, "free_bytes", lambda _: [1000])
    monkeypatch.setattr(preflight.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    loaded = params.load().of("paper")
    due = [job for job in jobs.record_jobs(loaded) if job.stage]
    problems = "\n".join(preflight.Survey(loaded, due).problems)
    assert (problems.count("GiB of memory"), problems.count("the disk of")) == (8, 1)


def test_accept_loses_no_uncommitted_result(world, copy):
    edited = next(Path("results/paper/records").rglob("digests.csv"))
    edited.write_text("mine")
    result = command("accept", world.root / "out")
    assert (result.code, edited.read_text()) == (2, "mine")


def keep_one_pair():
    """Spares the tests below three models, and most of the sweep."""
    with editing() as loaded:
        loaded["profiles"]["paper"]["models"] = ["llama-3_2-1b"]
        loaded["profiles"]["paper"]["safety"].update(models=["ouro-2_6b"], steps=[1])


def test_records_hold_no_question_text(world):
    results = (world.checkout / "results").rglob("*")
    files = [file for file in results if file.is_file() and storage.is_filled(file)]
    text = " ".join(
        str(records.to_rows(records.read(file))) if file.suffix == ".parquet" else file.read_text()
        for file in files
    )
    assert "'log_probabilities'" in text
    assert not [city for city in tiny.CITIES[:60] if city.question in text]


def test_other_rows_and_further_prompts_make_their_stages_stale(world, copy, tmp_path, monkeypatch):
    data = shutil.copytree(world.root / "data", tmp_path / "data")
    monkeypatch.setenv("DEPTHPROBE_DATA", str(data))
    assert "paper is up to date" in update("paper", "--dry-run")
    rows = (data / "popqa.jsonl").read_text().splitlines(keepends=True)
    (data / "popqa.jsonl").write_text("".join(rows[:40]))
    (data / "hex-phi/category_2.csv").write_text("One more\n")
    said = update("paper", "--dry-run")
    assert re.search(r"questions@popqa +the data set popqa changed", said)
    assert re.search(r"prompts +the prompt set hex-phi changed", said)


def test_reproduce_never_writes_params_yaml_and_sigterm_stops_its_stage_too(fresh):
    before = Path("params.yaml").stat()
    process = start("reproduce", "paper", "llama")
    next(line for line in process.stdout if "depthprobe.pipeline answers@" in line)
    while len(children := psutil.Process(process.pid).children(recursive=True)) < 2:
        assert process.poll() is None
    process.terminate()
    assert "The same command continues" in process.communicate()[0]
    assert psutil.wait_procs(children, timeout=60)[1] == []
    assert not list(Path("artifacts").rglob("samples.jsonl"))
    after = Path("params.yaml").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_recertify_passes_a_sweep_that_keeps_its_values(fresh):
    with editing() as loaded:
        judge = loaded["profiles"]["paper"]["safety"]["judge"]
        loaded["judges"][judge] = {"local": dict(loaded["models"]["llama-3_2-3b"])}
    keep_one_pair()
    update("paper")
    commit(".")
    shutil.rmtree("artifacts")
    shutil.rmtree(".dvc/cache")
    replace(
        "src/depthprobe/store/storage.py", "draft.unlink(missing_ok=True)", "draft.unlink(True)"
    )
    result = command_of_this_checkout("recertify", "paper")
    assert (result.code, "Recertified 10 stages" in result.text) == (0, True), result.text
    checks = storage.read_json(Path("results/paper/recertified.json"))["stages"]
    assert checks["verdicts@ouro-2_6b-1"]["check"].endswith("6 of 6 prompts recomputed")
    assert checks["activations@llama-3_2-1b-popqa"]["check"].endswith("20 samples recomputed")


@pytest.mark.parametrize(
    ("edits", "refused"),
    [
        (
            [
                ("pathways/answers", "subject=question.subject", "subject=None"),
                ("pathways/interventions", '"exact", own_exact_tokens', '"exact", random_tokens'),
                ("safety/responses", '"tokens": len(tokens)', '"tokens": 0'),
            ],
            dict.fromkeys(["answers", "activations", "probes", "variants", "responses"], "fixture"),
        ),
        (
            [
                (
                    "pathways/controls/challenges",
                    "round(true - false, 5)",
                    "round(false - true, 5)",
                ),
                ("stats/logistic", "PROBABILITY_DECIMALS = 6", "PROBABILITY_DECIMALS = 5"),
                ("safety/rubric", "one exchange for", "an exchange for"),
            ],
            dict.fromkeys(["activations", "probes", "variants"], "fixture")
            | {"verdicts": "hosted judge would be asked in other words"},
        ),
        # The fixture's model has no scaled rotary embedding, so only a spot check sees this one.
        (
            [("models/rotary", ".clamp(0, 1)", ".clamp(0.5, 1)")],
            dict.fromkeys(["answers", "activations"], "would have another value"),
        ),
    ],
)
def test_recertify_refuses_code_that_alters_a_value(fresh, edits, refused):
    keep_one_pair()
    for file, old, new in edits:
        replace(f"src/depthprobe/{file}.py", old, new)
    result = command_of_this_checkout("recertify", "paper")
    found = dict(re.findall(r"(?m)^refused +(\w+)@\S+\n +(.*)", result.text))
    assert (result.code, found.keys()) == (1, refused.keys()), result.text
    assert [kind for kind, cause in refused.items() if cause not in found[kind]] == []
    assert git("diff", "--name-only", "pipelines", "dvc.lock") == ""


def test_a_wrong_key_is_found_before_any_stage_runs(fresh, monkeypatch):
    ran.clear()
    with serving(lambda _: (401, {}, {"error": {"code": "invalid_api_key"}})) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        result = command("reproduce", "paper")
    assert (result.code, ran, "Check OPENAI_API_KEY" in result.text) == (2, [], True)


def test_a_pilot_runs_every_stage_and_leaves_the_results_alone(world, fresh):
    keep_one_pair()
    with editing() as loaded:
        loaded["profiles"]["paper"]["safety"]["steps"] = [1, 2, 4]
    before = len(world.calls)
    result = command("reproduce", "paper", "--pilot")
    assert result.code == 0, result.text
    assert set(re.findall(r"Running ([a-z_]+)", result.text)) == jobs.KINDS.keys() - {"draws"}
    assert git("status", "--porcelain").split() == ["M", "params.yaml"]
    assert len(world.calls) - before <= 1 + 2 * 4
    assert re.search(
        r"The full run.*\nDisk.*\nThe judge: 18 calls, [\d,]+ to [\d,]+ input", result.text
    )
    assert Path("build/pilot/figures/paper/ouro_harmfulness.png").exists()


def test_one_machine_generates_and_another_judges(world, fresh, tmp_path, monkeypatch):
    keep_one_pair()
    with editing() as loaded:
        loaded["profiles"]["paper"]["models"] = []
        loaded["decoding"]["ouro-2_6b"]["max_new_tokens"] = 4
    before = len(world.calls)
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        result = command("reproduce", "paper", "--no-judge")
    assert (result.code, len(world.calls)) == (0, before), result.text
    assert "1 stages wait for the judge" in result.text

    ran.clear()
    monkeypatch.setenv("DEPTHPROBE_DATA", str(tmp_path))
    monkeypatch.setattr(Runner, "__init__", mock.Mock(side_effect=AssertionError))
    command("reproduce", "paper")
    assert kinds(ran) == {"verdicts", *ANALYSIS}
    assert "PASSED" in verified()


def test_after_fetch_a_hub_set_needs_no_network(fresh, tmp_path, monkeypatch):
    rows = datasets.Dataset.from_list([{"question": "Who?", "possible_answers": '["Ann"]'}])
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.delenv("DEPTHPROBE_DATA")
    monkeypatch.setattr(datasets, "load_dataset", mock.Mock(side_effect=[rows]))
    ran.clear()
    result = command("fetch", "paper", "llama")
    assert (result.code, ran, git("status", "--porcelain")) == (0, [], ""), result.text
    assert re.findall(r"Fetched (\S+)\.", result.text) == [
        "akariasai/PopQA",
        "tiny-llama-3_2-1b",
        "tiny-llama-3_2-3b",
    ]
    [question] = load_rows("popqa", params.load().datasets["popqa"], Machine(), None)
    assert (question.question, question.answers) == ("Who?", ("Ann",))
