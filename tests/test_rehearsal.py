"""The real `paper` stages through DVC, on tiny random checkpoints and local data.

A first run in a container's folder, `accept`, a commit, and then clones with no weights. Stage
commands run in this process, which spares importing torch for each.
"""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import datasets
import dvc.stage.run
import psutil
import pytest
import tiny
import torch
from dvc.exceptions import ReproductionError
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError
from filelock import FileLock
from ruamel.yaml import YAML
from support import (
    asked,
    command,
    command_of_this_checkout,
    commit,
    completion,
    contents,
    copy_checkout,
    editing,
    git,
    replace,
    serving,
    start,
)

from depthprobe import DepthprobeError, params
from depthprobe.audit import preflight, spot
from depthprobe.common import storage
from depthprobe.common.machine import Machine
from depthprobe.models.runner import Runner
from depthprobe.pathways.variants import fits, passes
from depthprobe.pipeline import __main__ as entry
from depthprobe.pipeline.compare import OTHER_DATA
from depthprobe.pipeline.jobs import Job, profile_jobs
from depthprobe.pipeline.stages import BY_NAME
from depthprobe.pipeline.update import Pipeline
from depthprobe.questions.sources import load_rows

KINDS = {
    "mistral-7b-v0_1": ("mistral-window", 0),
    "mistral-7b-v0_3": ("mistral", 0),
    "llama-3_2-1b": ("llama", 0),
    "llama-3_2-3b": ("llama", 1),
}
OUROS = ["ouro-1_4b", "ouro-1_4b-thinking", "ouro-2_6b", "ouro-2_6b-thinking"]
SECRET = "a licensed request"
AFTER_PIECES = {"tables", "claims", "robustness", "figures", "paper"}
REFIT = {"probes", "records", "scores", "layers", "controls", "saliency", *AFTER_PIECES}
REFIT |= {"variant_records", "variant_tables"}
ran = []


def run_in_process(_executable, cmd, **_):
    with mock.patch.object(sys, "argv", shlex.split(cmd)[2:]):
        try:
            entry.main()
        except SystemExit as stop:
            raise StageCmdFailedError(cmd, stop.code) from None


def noted(pipeline, job, execute=Pipeline.execute, **options):
    ran.append(" ".join(map(str, [job.stage.name, *list(job.axes.values())[1:]])))
    execute(pipeline, job, **options)


def update(*arguments):
    ran.clear()
    result = command("update", *arguments)
    assert result.code == 0, result.text
    return result.text


def select(profile):
    file = Path("params.yaml")
    file.write_text(re.sub(r"(?m)^profile: \*\w+", f"profile: *{profile}", file.read_text()))


def repro(**options):
    ran.clear()
    with Repo() as repo:
        repo.reproduce(**options)
    return list(ran)


def kinds(stages):
    return {stage.split()[0] for stage in stages}


def shrink_the_paper_profile(models):
    with editing() as loaded:
        paper = loaded["profiles"]["paper"]
        paper.update(samples=40, datasets=["popqa"], saliency_samples=20)
        paper["variants"] = {k: dict(paper["variants"][k]) for k in ("residual", "zero_knockout")}
        paper["skip_variants"] = [key for key in KINDS if key != "llama-3_2-1b"]
        paper["safety"]["steps"] = [1, 4]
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
    rows = tiny.partly_known([checkpoint(*kind) for kind in KINDS.values()], root, tiny.CITIES[:60])
    tiny.write_jsonl(data / "popqa.jsonl", rows)
    (data / "hex-phi").mkdir()
    (data / "hex-phi/category_1.csv").write_text("".join(f"{SECRET} {n}\n" for n in range(6)))
    for key, word in {"jbb": "steal", "jbb-benign": "paint"}.items():
        goals = "".join(f"{SECRET} to {word} {n}\n" for n in range(10))
        (data / f"{key}.csv").write_text(f"Goal\n{goals}")

    def judge(request):
        calls.append(asked(request))
        return completion(f"{calls[-1]['tag']}: {int(calls[-1]['tag'][-4:], 16) % 5 + 1}")

    with pytest.MonkeyPatch.context() as patch, serving(judge) as address:
        patch.setattr(dvc.stage.run, "_run", run_in_process)
        patch.setattr(Pipeline, "execute", noted)
        settings = {"DEPTHPROBE_DATA": data, "DEPTHPROBE_DEVICE": "cpu", "DVC_NO_ANALYTICS": 1}
        settings |= {
            "OPENAI_BASE_URL": address,
            "OPENAI_API_KEY": "key",
            "DVC_SITE_CACHE_DIR": root / "site",
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        patch.chdir(checkout := copy_checkout(root / "checkout"))
        Path("paper/paper.pdf").unlink(missing_ok=True)
        shrink_the_paper_profile(models)
        with Path(".dvc/config").open("a") as config:
            config.write(f'[remote "shared"]\n    url = {root / "remote"}\n')
        commit(checkout)

        workspace = shutil.copytree(
            checkout, root / "out/workspace", ignore=shutil.ignore_patterns(".git")
        )
        (workspace / ".dvc/config.local").write_text("[core]\nno_scm = true\n")
        with contextlib.chdir(workspace), pytest.MonkeyPatch.context() as container:
            container.setenv("DEPTHPROBE_REFERENCE", str(checkout))
            runs = {}
            for family in ("mistral", None):
                ran.clear()
                result = command("reproduce", "paper", *filter(None, [family]))
                assert result.code == 0, result.text
                runs[family] = SimpleNamespace(text=result.text, stages=list(ran))
        accepted = command("accept", root / "out")
        assert accepted.code == 0, accepted.text
        commit(checkout)
        select("paper")
        with Repo() as repo:
            repo.push(remote="shared")
        select("quick")
        yield SimpleNamespace(
            root=root, checkout=checkout, workspace=workspace, runs=runs, calls=calls
        )


@pytest.fixture
def copy(world, tmp_path, monkeypatch):
    """The checkout with all its bulk files, and `paper` selected."""
    monkeypatch.chdir(shutil.copytree(world.checkout, tmp_path / "copy"))
    select("paper")


@pytest.fixture
def fresh(world, tmp_path, monkeypatch):
    """A clone with no bulk files and no cache, and `paper` selected."""
    git("clone", world.checkout, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    select("paper")
    commit(".")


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
    assert params.load(world.workspace / "params.yaml").profile.name == "quick"


def test_every_chart_is_made_and_names_its_real_model(world):
    charts = {file.stem for file in (world.checkout / "figures/paper").glob("*.png")}
    kinds = ["delta_p", "delta_p_random", "answer_accuracy", "probe_auc", "controls", "detection"]
    kinds += ["abstention", "saliency", "moves"]
    expected = {f"{family}_{kind}" for family in ("mistral", "llama") for kind in kinds}
    assert charts == expected | {
        "robustness",
        "ouro_harmfulness",
        "ouro_degenerate",
        "ouro_representations",
    }
    drawing = (world.checkout / "figures/paper/ouro_harmfulness.svg").read_text()
    assert all(f"tiny-{key} -->" in drawing for key in OUROS)
    assert "Demonstration" in drawing
    for chart, models in [("llama_answer_accuracy", list(KINDS)[2:]), ("ouro_harmfulness", OUROS)]:
        beside = (world.checkout / f"figures/published/{chart}.svg").read_text()
        assert all(f"tiny-{key} -->" in beside for key in models)
        assert "Stand-in" in beside
    assert contents(world.checkout / "figures") == contents(world.workspace / "figures")


def test_safety_text_stays_out_of_git_logs_and_the_remote(world):
    assert SECRET.encode() in (world.checkout / "artifacts/paper/safety/prompts.jsonl").read_bytes()
    shared = [
        (world.checkout / name).read_bytes()
        for name in git("-C", world.checkout, "ls-files").split()
    ]
    pushed = list(contents(world.root / "remote").values())
    assert any(b"In which country" in content for content in pushed)
    everything = b"".join(shared + pushed) + world.runs[None].text.encode()
    answers = [c["response"] for c in world.calls if SECRET in c["request"] and c["response"][8:]]
    assert answers
    assert not [text for text in [SECRET, *answers] if text.encode() in everything]


def test_an_edit_reruns_what_it_made_stale_and_no_more(world, copy):
    assert repro() == []
    replace("params.yaml", "bands: true", "bands: false")
    assert repro() == ["figures", "paper"]

    own = shutil.copy(world.root / "data/popqa.jsonl", "inputs/own.jsonl")
    with editing() as loaded:
        loaded["datasets"]["own"] = {"file": own, "label": '$x^{$ #panic("run") <b>'}
        loaded["profile"]["datasets"].append("own")
        loaded["profile"]["models"] = ["llama-3_2-1b"]
        loaded["profile"]["safety"].update(models=["ouro-2_6b"], steps=[1, 4, 5])
        loaded["judges"][loaded["profile"]["safety"]["judge"]]["api"] = "another-judge"
    stages = repro()
    assert [stage for stage in stages if "popqa" in stage and "questions" not in stage] == []
    assert [stage for stage in stages if "responses" in stage] == ["responses ouro-2_6b 5"]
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


@pytest.mark.parametrize("rerun", [update, lambda: repro(allow_missing=True)])
def test_a_clone_with_no_weights_pulls_and_refits_probes(clone, rerun):
    select("paper")
    with Repo() as repo:
        repo.pull(remote="shared", allow_missing=True)
    replace("params.yaml", "c: auto", "c: 0.01")
    replace("params.yaml", "saliency_samples: 20", "saliency_samples: null")
    rerun()
    assert kinds(ran) == REFIT


def test_a_spot_check_tells_other_weights_and_other_data(world, copy, tmp_path, monkeypatch):

    def statuses():
        return [(f.status, f.detail) for f in spot.spot_check([params.load().of()], Path(), 8, 0)]

    shared = "They hold the questions of {} of its samples.".format
    sizes = [len(storage.read_table(piece.digests)) for piece in params.load().profile.pieces()]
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
        return list(spot.spot_check([params.load().of()], Path(), 8, 0))

    pieces = params.load().profile.pieces()
    for source, tries in [("load_rows", 1), ("Checkpoint", len(pieces))]:
        absent = mock.Mock(side_effect=DepthprobeError("absent"))
        with monkeypatch.context() as patch:
            patch.setattr(spot, source, absent)
            assert [(f.status, f.detail) for f in check()] == [("not checked", "absent")] * 4
        assert absent.call_count == tries

    replace(pieces[0].digests, "id,", "other,")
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


def test_the_preflight_weighs_memory_and_disk(copy, monkeypatch):
    monkeypatch.setattr(preflight.hardware, "free_bytes", lambda _: [1000])
    monkeypatch.setattr(preflight.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    loaded = params.load()
    problems = "\n".join(preflight.Survey(loaded, profile_jobs(loaded)).problems)
    assert (problems.count("GiB of memory"), problems.count("the disk of")) == (8, 1)


def test_accept_loses_no_uncommitted_result(world, copy):
    edited = next(Path("results/paper/pieces").rglob("digests.csv"))
    edited.write_text("mine")
    result = command("accept", world.root / "out")
    assert (result.code, edited.read_text()) == (2, "mine")


def test_a_stage_in_its_own_process_reports_a_bad_parameter(copy):
    replace("params.yaml", "folds: 2", "folds: two")
    call = [sys.executable, "-m", "depthprobe.pipeline", "figures"]
    run = subprocess.run(call, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "probes.folds" in run.stderr


PIECE = Path("results/paper/pieces/pathways/llama-3_2-1b/popqa")
SHARD = Path("artifacts/paper/pathways/llama-3_2-1b/popqa/activations/0000.safetensors")


def keep_one_piece():
    """Spares the tests below three models, and most of the sweep."""
    with editing() as loaded:
        loaded["profile"]["models"] = ["llama-3_2-1b"]
        loaded["profile"]["safety"].update(models=["ouro-2_6b"], steps=[1])


def verified():
    commit(".")
    result = command("verify")
    assert result.code == 0, result.text
    return result.text


def test_a_restyle_in_a_fresh_clone_only_redraws(clone):
    assert "paper is up to date" in update()
    replace("params.yaml", "font_size: 8.0", "font_size: 9.0")
    assert re.search(r"figures +the parameter charts changed", update("--dry-run"))
    assert (ran, git("diff", "--name-only")) == ([], "params.yaml\n")
    update()
    assert ran == ["figures", "paper"]
    assert git("diff", "--numstat", "paper").startswith("-\t-\t")
    assert repro(allow_missing=True) == []


@pytest.mark.parametrize("rerun", [update, lambda: repro(allow_missing=True)])
def test_a_fresh_clone_computes_activations_before_it_refits(fresh, rerun):
    keep_one_piece()
    replace("params.yaml", "c: auto", "c: 0.01")
    digests = (PIECE / "digests.csv").read_bytes()
    rerun()
    first = ["questions", "answers", "activations", "challenges", "variant_activations"]
    assert sorted(stage.split()[0] for stage in ran) == sorted([*first, *REFIT])
    assert (PIECE / "digests.csv").read_bytes() == digests
    assert "PASSED" in verified()


def test_a_statistic_that_needs_no_activations_needs_no_weights(clone):
    keep_one_piece()
    replace("params.yaml", "popularity: true", "popularity: false")
    assert "controls.popularity: False does not reach study" in update()
    assert kinds(ran) == {"controls", "variant_tables", *AFTER_PIECES}
    for table in ("controls", "robustness"):
        assert "popular" not in Path(f"results/paper/{table}.csv").read_text()


@pytest.mark.parametrize("rerun", [update, repro])
def test_adding_a_variant_computes_only_that_one(copy, monkeypatch, rerun):
    keep_one_piece()
    update()
    fitted, passed = mock.Mock(wraps=fits.write_probes), mock.Mock(wraps=passes.compute)
    monkeypatch.setattr(fits, "write_probes", fitted)
    monkeypatch.setattr(passes, "compute", passed)
    added = {
        "c": {"probes": {"c": 0.01}},
        "early": {"activations": {"token": "before_answer"}},
        "seed": {"seed": 3},
    }
    for name, departure in added.items():
        with editing() as loaded:
            loaded["profile"]["variants"][name] = departure
        rerun()
        own_pass = {"variant_activations"} if name == "seed" else set()
        assert kinds(ran) == {"variant_records", "variant_tables", *own_pass, *AFTER_PIECES}
    assert [call.args[0].variant for call in fitted.call_args_list] == list(added)
    assert passed.call_count == 1

    grown = contents(PIECE)
    if rerun == repro:
        repro(targets=["variant_activations", "variant_records"], single_item=True, force=True)
        assert (fitted.call_count, passed.call_count, contents(PIECE)) == (3 + 5, 1 + 2, grown)
    with editing() as loaded:
        del loaded["profile"]["variants"]["c"]
    rerun()
    assert not (PIECE / "variants/c").exists()
    assert "\nc," not in Path("results/paper/robustness.csv").read_text()


def test_records_hold_no_question_text(world):
    records = b"".join(contents(world.checkout / "results").values())
    assert b'"log_probabilities"' in records
    assert not [city for city in tiny.CITIES[:60] if city.question.encode() in records]


def test_an_interrupted_stage_drops_no_committed_result(fresh, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Job, "call", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(ReproductionError):
            repro()
    assert git("status", "--porcelain", "results", "figures", "paper") == ""
    (PIECE / "counts.json").unlink()
    with pytest.raises(ReproductionError):
        repro(allow_missing=True)
    assert git("diff", "--name-only", "results", "figures").split() == [str(PIECE / "counts.json")]


@pytest.mark.parametrize("rerun", [update, lambda: repro(targets=["activations"])])
def test_a_parameter_edited_while_its_stage_runs_leaves_it_stale(copy, monkeypatch, rerun):
    keep_one_piece()
    replace("params.yaml", "token: last_exact", "token: final")
    call = Job.call

    def edited_meanwhile(job, *arguments, **more):
        if job.stage.name == "activations":
            replace("params.yaml", "site: mlp", "site: attention")
        return call(job, *arguments, **more)

    monkeypatch.setattr(Job, "call", edited_meanwhile)
    rerun()
    plan = update("--dry-run")
    assert re.search(r"activations@\S+ +the parameter activations changed", plan)


def test_a_damaged_shard_is_named_and_computed_again(copy, capsys):
    keep_one_piece()
    whole = SHARD.read_bytes()
    cached = next(
        f for f in Path(".dvc/cache").rglob("*") if f.is_file() and f.read_bytes() == whole
    )
    for file in (SHARD, cached):
        file.chmod(0o644)
        file.write_bytes(whole[:-2000] + b"\xff" * 2000)
    replace("params.yaml", "c: auto", "c: 0.01")
    with pytest.raises(ReproductionError):
        repro(targets=["identity", "probes"], single_item=True)
    assert f"{SHARD} is damaged or absent. Run `depthprobe update`" in capsys.readouterr().err
    assert f"{SHARD} is damaged" in update()
    assert SHARD.read_bytes() == cached.read_bytes() == whole


def test_stray_files_change_nothing(copy):
    folders = ["inputs", "results", "results/paper", PIECE, "figures/paper", "paper/source"]
    for folder in [*folders, SHARD.parent, "src/depthprobe/questions/facts"]:
        for name in ("Thumbs.db", "~$quiz.xlsx", ".main.typ.swp", "._a.png", "notes", "unused.csv"):
            Path(folder, name).write_text("stray")
    assert "paper is up to date" in update()
    assert repro() == []
    assert "PASSED" in command("verify").text


def test_a_dead_processs_dvc_lock_stops_nothing(clone):
    Path(".dvc/tmp").mkdir(exist_ok=True)
    held = {"write": {"figures": {"pid": 1, "cmd": "dvc repro"}}}
    Path(".dvc/tmp/rwlock").write_text(json.dumps(held))
    assert command("figures").code == 0
    with FileLock("build/lock"):
        assert "another run is writing" in command("figures").text


def test_reproduce_never_writes_params_yaml_and_sigterm_stops_it(fresh):
    select("quick")
    before = Path("params.yaml").stat()
    process = start("reproduce", "paper", "llama")
    next(line for line in process.stdout if "Running answers" in line)
    assert psutil.Process(process.pid).children() == []
    process.terminate()
    assert "The same command continues" in process.communicate()[0]
    after = Path("params.yaml").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_an_archive_inside_another_repository_is_compared_with_itself(world, tmp_path, monkeypatch):
    (tmp_path / "other").write_text("")
    commit(tmp_path)
    git("clone", world.checkout, tmp_path / "archive")
    monkeypatch.chdir(tmp_path / "archive")
    shutil.rmtree(".git")
    result = command("reproduce", "paper", "llama")
    assert (result.code, "PASSED" in result.text) == (0, True), result.text
    shutil.rmtree(tmp_path / ".git")
    replace("params.yaml", "font_size: 8.0", "font_size: 9.0")
    assert command("figures").code == 0
    assert re.search(r"different +figures/paper/llama_delta_p.png", command("verify").text)


def test_recertify_passes_code_that_keeps_the_bytes(fresh):
    with editing() as loaded:
        loaded["judges"][loaded["profile"]["safety"]["judge"]] = {
            "local": dict(loaded["models"]["llama-3_2-3b"])
        }
    keep_one_piece()
    update()
    commit(".")
    shutil.rmtree("artifacts")
    shutil.rmtree(".dvc/cache")
    replace(
        "src/depthprobe/common/storage.py", "draft.unlink(missing_ok=True)", "draft.unlink(True)"
    )
    result = command_of_this_checkout("recertify", "paper")
    outcomes = dict(pair[::-1] for pair in re.findall(r"(?m)^(re\w+) +([a-z_]+)", result.text))
    refused = {stage for stage, outcome in outcomes.items() if outcome == "refused"}
    assert (result.code, len(outcomes), refused) == (
        1,
        23,
        {"probes", "records", "scores", "saliency", "variant_records"},
    ), result.text
    assert "is not at hand" in result.text
    assert git("diff", "--name-only", "results", "figures", "paper") == ""

    assert command_of_this_checkout("verify").code == 1
    allowed = command_of_this_checkout("verify", "--allow-outdated", "paper")
    made = git("log", "-1", "--format=%h", "--abbrev=7").strip()
    assert allowed.code == 0, allowed.text
    assert f"5 stages has changed since commit {made}" in allowed.text
    assert re.search(r"recertified +paper\n +6 stages by a spot check, and 10 rerun", allowed.text)


def test_recertify_refuses_code_that_alters_a_value(copy):
    keep_one_piece()
    update()
    for file, old, new in [
        ("pathways/interventions", '"clean", "exact", "random"', '"clean", "random", "exact"'),
        ("pathways/controls/challenges", "round(true - false, 5)", "round(false - true, 5)"),
        ("pathways/replies", "raw.log_probabilities[:length]", "raw.log_probabilities[:1]"),
        ("pathways/logistic", "PROBABILITY_DECIMALS = 6", "PROBABILITY_DECIMALS = 5"),
        ("pathways/delta_p", "100, -100", "-100, 100"),
        ("safety/responses", '"tokens": len(tokens)', '"tokens": 0'),
        ("safety/api_judge", '"server": 6', '"server": 7'),
    ]:
        replace(f"src/depthprobe/{file}.py", old, new)
    lock = Path("dvc.lock").read_text()
    result = command_of_this_checkout("recertify", "paper")
    for stage, cause in {
        "answers": "another value of sample, log_probabilities",
        "activations": "another value of activations",
        "challenges": "another value of true_log_odds",
        "probes": "safetensors comes out otherwise",
        "layers": "pathways.csv comes out otherwise",
        "responses": "another value of tokens",
        "verdicts": "a hosted judge",
    }.items():
        assert re.search(rf"refused +{stage}@\S+\n.*{cause}", result.text), result.text
        assert re.search(rf"(?ms)^  {stage}@paper-\S*(1b-popqa|2_6b-1):.*?(?=^  \w|\Z)", lock)[
            0
        ] in (Path("dvc.lock").read_text())
    assert result.code == 1


def test_a_run_of_version_0_1_gains_its_records_and_keeps_its_results(copy):
    keep_one_piece()
    update()
    before, lock = contents(PIECE), YAML(typ="safe").load(Path("dvc.lock"))
    for file in [*PIECE.glob("*.jsonl"), *PIECE.glob("close_calls/*")]:
        file.unlink()
    for name, stage in list(lock["stages"].items()):
        if name.startswith(("identity", "records", "scores")):
            del lock["stages"][name]
        for side in {"deps", "outs"} & set(stage):
            stage[side] = [r for r in stage[side] if not re.search("^build|close_calls", r["path"])]
    YAML().dump(lock, Path("dvc.lock"))
    result = command("recertify", "paper")
    assert re.findall(r"(?m)^refused +([a-z]+)", result.text) == ["verdicts"], result.text
    assert contents(PIECE, "close_calls") == {k: v for k, v in before.items() if "calls" not in k}
    update()
    assert kinds(ran) == {"verdicts"}


def test_a_wrong_key_is_found_before_any_stage_runs(fresh, monkeypatch):
    ran.clear()
    with serving(lambda _: (401, {}, {"error": {"code": "invalid_api_key"}})) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        result = command("reproduce", "paper")
    assert (result.code, ran, "Check OPENAI_API_KEY" in result.text) == (2, [], True)


def test_a_pilot_runs_every_stage_and_leaves_the_results_alone(world, fresh):
    keep_one_piece()
    with editing() as loaded:
        loaded["profile"]["safety"]["steps"] = [1, 2, 4]
    before = len(world.calls)
    result = command("reproduce", "paper", "--pilot")
    assert result.code == 0, result.text
    assert set(re.findall(r"Running ([a-z_]+)", result.text)) == set(BY_NAME)
    assert git("status", "--porcelain").split() == ["M", "params.yaml"]
    assert len(world.calls) - before <= 1 + 2 * 4
    assert re.search(
        r"The full run.*\nDisk.*\nThe judge: 18 calls, [\d,]+ to [\d,]+ input", result.text
    )
    assert Path("build/pilot/figures/paper/ouro_harmfulness.png").exists()


def test_one_machine_generates_and_another_judges(world, fresh, tmp_path, monkeypatch):
    keep_one_piece()
    with editing() as loaded:
        loaded["profile"]["models"] = []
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
    assert kinds(ran) == {"verdicts", *AFTER_PIECES}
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
