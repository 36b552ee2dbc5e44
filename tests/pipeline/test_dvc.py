"""What DVC's own commands do in a checkout whose `quick` and `study` each have one tiny pair."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import tiny
from dvc.dvcfile import Lockfile
from in_process import ANALYSIS, DRAWN, call_dvc, install, kinds, ran, repro, update, verified
from support import (
    ROOT,
    command,
    command_of_this_checkout,
    commit,
    contents,
    editing,
    empty_checkout,
    git,
    replace,
)

import depthprobe
from depthprobe import params
from depthprobe.pipeline import dvc_calls, dvc_files, plan
from depthprobe.pipeline.jobs import Job
from depthprobe.store import storage

pytestmark = pytest.mark.slow
STUDY = "pipelines/study/dvc.yaml"
PAIR = Path("results/quick/records/pathways/tiny/quiz")
SHARD = Path("artifacts/quick/pathways/tiny/quiz/activations/0000.safetensors")
OF_QUICK = ANALYSIS - {"paper"}  # which shows nothing of it
REFIT = {"probes", "saliency", "variants", *OF_QUICK}


@pytest.fixture(scope="module")
def world(checkpoint, tmp_path_factory):
    root = tmp_path_factory.mktemp("dvc")
    model = shutil.copytree(checkpoint("llama"), root / f"a {'long ' * 20}name" / "tiny")
    rows = tiny.partly_known([model], root, tiny.CITIES[:70])
    with pytest.MonkeyPatch.context() as patch:
        install(patch, root)
        patch.chdir(empty_checkout(root / "checkout"))
        with editing() as loaded:
            loaded["models"]["tiny"] = {"source": str(model)}
            loaded["datasets"]["quiz"] = {
                "file": str(tiny.write_jsonl(Path("inputs/q.jsonl"), rows))
            }
            loaded["charts"]["dpi"] = 50
            quick, study, paper = (loaded["profiles"][k] for k in ("quick", "study", "paper"))
            for profile in (quick, study):
                profile.update(
                    models=["tiny"], datasets=["quiz"], samples=44, variants={}, subsets={}
                )
                profile["safety"].update(models=[], steps=[])
            for sections in (loaded, study):
                sections["answers"].update(tiny.ANSWERS)
                sections["probes"].update(folds=2, seeds=1)
            quick["variants"] = {
                k: dict(paper["variants"][k]) for k in ("residual", "zero_knockout")
            }
            quick["saliency_samples"], study["saliency_samples"] = 20, None
            paper.update(models=["tiny"], datasets=["quiz"], variants={})
            paper["safety"].update(models=[], steps=[])
        # The rehearsal draws the published charts, which are slow.
        readings = Path("paper/published.csv")
        rows = [
            row for row in storage.read_table(readings) if row["chart"] in ("", "ouro_harmfulness")
        ]
        storage.write_table(readings, list(rows[0]), rows)
        with Path(".dvc/config").open("a") as config:
            config.write(f'[remote "shared"]\n    url = {root / "remote"}\n')
        commit(".")
        repro(STUDY)
        repro()
        commit(".")
        assert call_dvc("push", "--remote", "shared") == 0
        yield SimpleNamespace(root=root, checkout=root / "checkout", model=model)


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
def clone(world, fresh):
    """The same with no weights."""
    hidden = world.model.rename(world.root / "hidden")
    yield
    hidden.rename(world.model)


def changed():
    return git("status", "--porcelain", "--untracked-files=all").split()[1::2]


def test_a_clone_with_no_weights_has_nothing_to_do(clone):
    assert repro("--allow-missing") == repro("--allow-missing", STUDY) == []
    assert "quick is up to date" in update()
    assert (ran, changed()) == ([], [])


def test_reproduce_computes_every_stage_of_quick_and_ends_in_two_lines(fresh):
    ran.clear()
    result = command("reproduce")
    assert kinds(ran) == {"questions", "answers", "activations", *REFIT, "paper"}
    assert not [name for name in ran if "study" in name]
    assert (result.code, changed()) == (0, [])
    verdict, where = result.text.split("\n\n")[-1].splitlines()
    assert (verdict, "figures/quick/" in where) == ("PASSED: the same bytes.", True)
    assert re.search(r"stages computed in this folder.*: \d+ identical", command("verify").text)


def test_the_paper_needs_no_weights_whatever_is_stale_in_quick(clone):
    Path("paper/paper.pdf").unlink()
    assert (repro("paper"), changed()) == (["paper"], [])
    replace("params.yaml", "c: auto", "c: 0.01")
    replace("params.yaml", "false_discovery_rate: 0.05", "false_discovery_rate: 0.01")
    assert repro("paper") == ["tables@study", "paper"]
    assert "paper/paper.pdf" in changed()


def test_a_restyle_needs_no_weights(clone):
    replace("params.yaml", "font_size: 8.0", "font_size: 9.0")
    assert re.search(r"figures@study +the parameter charts.font_size changed", update("--dry-run"))
    assert (ran, changed()) == ([], ["params.yaml"])
    assert repro("figures@study") == ["figures@study"]
    assert "figures/study/model_delta_p.png" in changed()
    update()
    assert ran == ["figures@quick", "published_figures", "paper"]
    assert "paper/paper.pdf" in changed()
    assert not [name for name in changed() if name.startswith("results")]
    assert repro("--allow-missing") == []


def test_a_statistic_that_needs_no_activations_needs_no_weights(clone):
    replace("params.yaml", "popularity: true", "popularity: false")
    assert "controls.popularity: False does not reach study" in update()
    assert (kinds(ran), "tables@study" in ran) == (OF_QUICK, False)
    for table in ("controls", "robustness"):
        assert "popular" not in Path(f"results/quick/{table}.csv").read_text()


def test_a_label_and_a_family_rerun_no_model(clone):
    with editing() as loaded:
        loaded["datasets"]["quiz"]["label"] = '$x^{$ #panic("run") <b>'
        loaded["models"]["tiny"]["family"] = "other"
    assert kinds(repro("--allow-missing")) == ANALYSIS
    assert Path("figures/study/other_delta_p.png").exists()
    assert not Path("figures/study/model_delta_p.png").exists()


def test_an_experiment_keeps_a_value_set_under_a_profile(copy):
    assert call_dvc("exp", "run", "-S", "profiles.quick.samples=40") == 0
    assert params.load().of("quick").profile.samples == 40
    assert len(storage.read_table(PAIR / "digests.csv")) == 40
    assert "samples: 40" in Path("dvc.lock").read_text()


def test_gc_and_pull_see_every_profile(world, copy):
    before = contents(Path("artifacts"))
    assert call_dvc("gc", "--workspace", "--force") == 0
    for source in (["checkout"], ["pull", "--remote", "shared"]):
        shutil.rmtree("artifacts")
        call_dvc(*source, "--allow-missing")
        kept = {name: own for name, own in before.items() if "/safety/" not in name}
        assert kept.items() <= contents(Path("artifacts")).items()
        shutil.rmtree(".dvc/cache")
    assert {name.split("/")[0] for name in kept} == {"quick", "study"}


def test_a_shared_cache_has_dvcs_own_modes(fresh):
    assert call_dvc("config", "cache.shared", "group") == 0
    repro("questions@quiz")
    folders = [each for each in Path(".dvc/cache/files/md5").iterdir() if each.is_dir()]
    assert {folder.stat().st_mode & 0o777 for folder in folders} == {0o775}


@pytest.mark.parametrize("rerun", [update, lambda: repro("--allow-missing")])
def test_a_clone_with_no_weights_pulls_and_refits_probes(clone, rerun):
    call_dvc("pull", "--remote", "shared", "--allow-missing")
    replace("params.yaml", "c: auto", "c: 0.01")
    replace("params.yaml", "saliency_samples: 20", "saliency_samples: null")
    rerun()
    assert kinds(ran) == REFIT - {"saliency"}


@pytest.mark.parametrize("rerun", [update, repro])
def test_a_fresh_clone_computes_activations_before_it_refits(fresh, rerun):
    replace("params.yaml", "c: auto", "c: 0.01")
    digests = (PAIR / "digests.csv").read_bytes()
    rerun()
    assert kinds(ran) == {"questions", "answers", "activations", *REFIT}
    assert len(ran) == len(set(ran))
    assert (PAIR / "digests.csv").read_bytes() == digests
    assert "PASSED" in verified()


def test_a_stale_stage_whose_bulk_is_absent_fails_and_drops_nothing(clone):
    replace("params.yaml", "c: auto", "c: 0.01")
    assert call_dvc("repro", "--allow-missing") != 0
    assert changed() == [
        "dvc.lock",
        "params.yaml",
        "pipelines/plan.json",
        "results/quick/plan.json",
    ]


def test_adding_a_variant_computes_only_that_one(copy):
    added = {"c": {"probes": {"c": 0.01}}, "early": {"activations": {"token": "before_answer"}}}
    for name, departure in added.items():
        with editing() as loaded:
            loaded["profiles"]["quick"]["variants"][name] = departure
        update()
        assert [each for each in ran if kinds([each]) - ANALYSIS] == [f"variants@tiny-quiz-{name}"]
    with editing() as loaded:
        loaded["profiles"]["quick"]["variants"]["seed"] = {"seed": 3}
        del loaded["profiles"]["quick"]["variants"]["c"]
    assert kinds(repro()) == {"activations", "variants", *OF_QUICK}
    variants = {row["variant"] for row in storage.read_table(Path("results/quick/robustness.csv"))}
    assert variants == {"default", "residual", "zero_knockout", "early", "seed"}


def test_new_weights_in_the_same_folder_make_the_answers_stale(world, copy, checkpoint):
    weights = world.model / "model.safetensors"
    before, times = weights.read_bytes(), weights.stat()
    assert "up to date" in update("--dry-run")
    try:
        weights.write_bytes((checkpoint("llama", 1) / weights.name).read_bytes())
        os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert re.search(r"answers@tiny-quiz +the model .*tiny changed", update("--dry-run"))
        assert re.search(r"stale +study: the model", command("verify").text)
    finally:
        weights.write_bytes(before)
    assert "up to date" in update("--dry-run")


def test_an_outdated_study_keeps_its_own_settings_until_it_is_half_rewritten(copy, capsys):
    with editing() as loaded:
        loaded["profiles"]["study"]["probes"]["threshold"] = 0.6
        loaded["profiles"]["study"]["activations"]["site"] = "attention"
        loaded["claims"]["false_discovery_rate"] = 0.01
    assert "tables@study" in repro()
    assert "study is outdated in: activations, probes" in capsys.readouterr().err
    settings = storage.read_json(Path("results/study/overview.json"))["settings"]
    assert (settings["probes"]["threshold"], settings["activations"]["site"]) == (0.5, "mlp")

    commit(".")
    repro(f"{STUDY}:activations@tiny-quiz")
    assert call_dvc("repro") != 0
    assert "study's records are missing or half rewritten" in capsys.readouterr().err
    assert not [
        name for name in changed() if re.match(r"figures|paper|results/study/\w+.csv", name)
    ]
    update("study")
    assert "PASSED" in verified()


def test_one_pair_of_an_outdated_study_is_compared_by_itself(copy):
    shutil.copy("inputs/q.jsonl", "inputs/other.jsonl")
    with editing() as loaded:
        loaded["datasets"]["other"] = {"file": "inputs/other.jsonl"}
        loaded["profiles"]["study"]["datasets"] = ["quiz", "other"]
    update("study")
    commit(".")

    def reproduced_with(threshold):
        with editing() as loaded:
            loaded["profiles"]["study"]["probes"]["threshold"] = threshold
        return command("reproduce", "study", "tiny/quiz")

    same = reproduced_with(0.499999999)  # makes both pairs stale, and moves no sample
    verdict, advice = same.text.split("\n\n")[-1].splitlines()
    assert (same.code, verdict) == (0, "PASSED: the same bytes.")
    assert advice.startswith("Only the records of tiny/quiz were compared")

    moved = reproduced_with(0.7)
    assert (moved.code, "FAILED" in moved.text) == (1, True)
    assert "records/pathways/tiny/quiz/scores.parquet" in moved.text
    assert not [name for name in changed() if re.match(r"figures|results/study/\w+.csv", name)]


def test_new_samples_outdate_the_activations_though_the_answers_are_the_same(copy):
    samples = SHARD.parents[1] / "samples.jsonl"
    samples.unlink()
    samples.write_text("other samples")
    dvc_calls.commit("quick", ["answers@tiny-quiz"])
    shutil.rmtree("artifacts")
    assert f"{samples} has been made anew" in command("verify").text


def test_an_interrupted_stage_drops_no_committed_result(fresh, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(Job, "run", mock.Mock(side_effect=KeyboardInterrupt))
        assert call_dvc("repro") != 0
    assert changed() == []
    gone = Path("results/study/records/pathways/tiny/quiz/answers.parquet")
    gone.unlink()
    assert call_dvc("repro", "--allow-missing") != 0
    assert f"{gone} is gone" in capsys.readouterr().err
    assert git("diff", "--name-only", "results", "figures", "paper").split() == [str(gone)]


def test_a_parameter_edited_while_its_stage_runs_leaves_it_stale(copy, monkeypatch):
    replace("params.yaml", "token: last_exact", "token: final")
    run = Job.run

    def edited_meanwhile(job, machine):
        if job.kind == "activations":
            replace("params.yaml", "site: mlp", "site: attention")
        run(job, machine)

    monkeypatch.setattr(Job, "run", edited_meanwhile)
    repro("activations")
    assert re.search(r"activations@\S+ +the parameter \S+site changed", update("--dry-run"))


def test_code_edited_after_the_plan_is_not_locked_as_the_planned_code(copy):
    replace(
        "src/depthprobe/stats/logistic.py", "PROBABILITY_DECIMALS = 6", "PROBABILITY_DECIMALS = 5"
    )
    call = [sys.executable, "-m", "depthprobe.pipeline", "probes@tiny-quiz", "quick"]
    environment = os.environ | {"PYTHONPATH": "src"}
    done = subprocess.run(call, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, "changed since `plan` ran" in done.stderr) == (2, True)


def test_a_stage_in_its_own_process_reports_a_bad_parameter(copy):
    replace("params.yaml", "folds: 2", "folds: two")
    call = [sys.executable, "-m", "depthprobe.pipeline", "plan", "quick"]
    run = subprocess.run(call, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "probes.folds" in run.stderr


@pytest.mark.parametrize("rerun", [update, repro])
def test_a_damaged_shard_is_computed_again(copy, rerun):
    whole = SHARD.read_bytes()
    SHARD.chmod(0o644)
    SHARD.write_bytes(whole[:-2000] + b"\xff" * 2000)
    replace("params.yaml", "c: auto", "c: 0.01")
    rerun()
    assert ran[0] == "activations@tiny-quiz"
    assert SHARD.read_bytes() == whole


def test_stray_files_change_nothing(copy):
    for folder in ["inputs", "results", "results/quick", "figures/quick", SHARD.parent]:
        for name in ("notes", "unused.csv"):
            Path(folder, name).write_text("stray")
    folders = ["results/_digests", PAIR, "results/study/records", "figures", "figures/quick"]
    for folder in [*folders, "paper/source", SHARD.parent, "src/depthprobe/questions/facts"]:
        for name in ("Thumbs.db", "~$quiz.xlsx", ".main.typ.swp", "._a.png"):
            Path(folder, name).write_text("stray")
    assert "quick is up to date" in update()
    assert repro() == []
    assert "PASSED" in command("verify").text


def test_only_our_own_charts_are_ever_deleted(clone):
    mine = [Path("figures/talk/diagram.png"), Path("figures/quick/mine.svg")]
    for file in mine:
        storage.write_bytes(file, b"mine")
    replace("params.yaml", "saliency_samples: 20", "saliency_samples: null")
    Path("figures/study/model_controls.png").unlink()
    update()
    assert not Path("figures/quick/model_saliency.png").exists()
    assert Path("figures/study/model_controls.png").exists()
    commit(".")
    assert command("forget", "quick").code == 0
    assert [file.read_bytes() for file in mine] == [b"mine"] * 2
    assert [file.name for file in Path("figures/quick").iterdir()] == ["mine.svg"]


@pytest.mark.parametrize("name", ["sections/a.typ", "01-intro.typ", "picture.png"])
def test_any_file_of_the_papers_source_makes_it_stale(clone, name):
    storage.write_bytes(Path("paper/source", name), b"new")
    assert repro("--allow-missing") == ["paper"]


def test_forget_refuses_files_that_git_is_set_not_to_show(clone):
    git("config", "status.showUntrackedFiles", "no")
    storage.write_bytes(mine := Path("results/study/records/new.csv"), b"mine")
    assert "would be lost" in command("forget", "study").text
    assert mine.exists()


def test_the_remedy_for_a_merge_conflict_in_close_calls_works(copy):
    file = PAIR / "close_calls/probes.jsonl"
    for branch in ("theirs", "ours"):
        git("checkout", "-b", branch, "HEAD~" if branch == "ours" else "HEAD")
        storage.write_lines(file, [{"id": branch, "below": 0, "above": 1, "taken": 0}])
        commit(".")
    with pytest.raises(subprocess.CalledProcessError):
        git("merge", "theirs")
    result = command("update")
    assert result.code == 2
    git(*re.search(r"`git (checkout [^`]+)`", result.text)[1].split())
    update()
    assert ran == ["probes@tiny-quiz"]


def test_two_updated_branches_merge_as_the_docs_say(copy):
    edits = {"theirs": ("c: auto", "c: 0.01"), "ours": ("font_size: 8.0", "font_size: 9.0")}
    for branch, edit in edits.items():
        git("checkout", "-b", branch, "HEAD~" if branch == "ours" else "HEAD")
        replace("params.yaml", *edit)
        update()
        commit(".")
    with pytest.raises(subprocess.CalledProcessError):
        git("merge", "theirs")
    git(
        *re.search(r"(?m)^git (checkout --ours .*)", (ROOT / "docs/pipeline.md").read_text())[
            1
        ].split()
    )
    update()
    assert "PASSED" in verified()
    assert (params.load().probes.c, params.load().charts.font_size) == (0.01, 9)


def test_a_new_profile_gets_a_pipeline_and_leaves_with_it(copy):
    with editing() as loaded:
        loaded["profiles"]["mine"] = json.loads(json.dumps(loaded["profiles"]["study"]))
    update("mine")
    pipeline = Path("pipelines/mine/dvc.yaml")
    assert pipeline.read_text() == dvc_files.pipeline_text("mine")
    pipeline.write_text(pipeline.read_text().partition("  saliency:")[0])  # as from an old release
    update("mine")
    assert pipeline.read_text() == dvc_files.pipeline_text("mine")
    assert Path("figures/mine/model_delta_p.png").exists()
    commit(".")
    with editing() as loaded:
        del loaded["profiles"]["mine"]
    assert "`depthprobe forget mine`" in command("update").text
    assert command("forget", "mine").code == 0
    assert (plan.analysed(), repro()) == (["quick", "study"], [])


@pytest.mark.parametrize("kept", [0, 1500])
def test_a_lock_that_a_full_disk_cut_short_is_brought_back(copy, monkeypatch, kept):
    replace("params.yaml", "c: auto", "c: 0.01")
    dump = Lockfile.dump_stages

    def dump_until_the_disk_is_full(lock, stages, **options):
        if stages[0].name.startswith("saliency"):
            Path("dvc.lock").write_bytes(Path("dvc.lock").read_bytes()[:kept])
            raise OSError(errno.ENOSPC, "No space left on device")
        dump(lock, stages, **options)

    ran.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Lockfile, "dump_stages", dump_until_the_disk_is_full)
        result = command("update")
    assert (result.code, "the disk is full" in result.text) == (2, True), result.text
    assert "merge" not in result.text
    finished = [name for name in ran if not name.startswith("saliency")]
    assert "probes@tiny-quiz" in finished
    update()
    assert "saliency@tiny-quiz" in ran
    assert not set(finished) & set(ran)


def test_a_lock_that_a_kill_cut_short_is_brought_back(copy):
    lock = Path("dvc.lock")
    lock.write_bytes(lock.read_bytes()[:1500] + b"'")
    assert "was cut short" in update()
    assert kinds(ran) <= ANALYSIS


@pytest.mark.parametrize("last_kept", [b"    cmd: python", b"    outs:\n    - pa"])
def test_a_cut_lock_with_no_copy_is_named_whether_or_not_dvc_can_read_it(copy, last_kept):
    lock = Path("dvc.lock")
    shutil.rmtree("build/locks")
    cut = lock.read_bytes().partition(last_kept)[0] + last_kept
    lock.write_bytes(cut)
    result = command("update")
    assert result.code != 0
    assert "`git checkout -- dvc.lock`" in result.text
    assert lock.read_bytes() == cut


def test_load_takes_no_text_from_another_branchs_artifacts(copy):
    before = depthprobe.load("quick").samples
    assert before["question"].notna().all()
    git("checkout", "-b", "other")
    rows = [json.loads(line) for line in Path("inputs/q.jsonl").read_text().splitlines()]
    other = [row | {"answers": [*row["answers"], "Elsewhere"]} for row in rows]
    tiny.write_jsonl(Path("inputs/q.jsonl"), other)
    samples = SHARD.parents[1] / "samples.jsonl"
    stored = storage.read_lines(samples)
    repro("questions@quiz")
    storage.write_lines(
        samples, [row | {"answer": "Other", "tokens": [*row["tokens"], 7]} for row in stored]
    )
    commit(".")
    git("checkout", "-")
    after = depthprobe.load("quick").samples
    assert after["gold_answers"].isna().all()
    assert "Other" not in set(after["answer"])
    assert after["correct"].equals(before["correct"])


def test_an_experiment_gets_the_inputs_that_dvc_tracks(world, copy):
    shutil.copytree(world.model, "inputs/tiny")
    git("rm", "--cached", "inputs/q.jsonl")
    git("commit", "--message", "Track the questions with DVC")
    assert call_dvc("add", "inputs/q.jsonl", "inputs/tiny") == 0
    with editing() as loaded:
        loaded["models"]["tiny"]["source"] = "inputs/tiny"
    commit(".")
    printed = real_dvc("exp", "run", "--temp", "answers@tiny-quiz")
    assert "Running stage 'answers@tiny-quiz'" in printed


def test_a_stage_runs_the_code_of_the_checkout_that_it_is_in(copy):
    """A queued experiment runs in a copy of the checkout, with the main one's installed code."""
    replace("src/depthprobe/reports/metrics.py", '"samples":', '"samples_counted":')
    real_dvc("repro", "--single-item", "plan", "tables@quick")
    assert "samples_counted" in storage.read_json(Path("results/quick/metrics.json"))


def real_dvc(*arguments):
    """Runs DVC and each stage in a process of its own."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    identity = {
        f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    done = subprocess.run(
        [sys.executable, "-m", "dvc", *arguments],
        env=os.environ | identity | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_a_second_command_on_one_checkout_is_refused(clone):
    with storage.sole_writer(Path("build/lock"), "here"):
        assert "another run is writing" in command("figures").text
    ran.clear()
    assert (command("figures").code, kinds(ran), changed()) == (0, DRAWN, [])


def test_an_archive_with_no_git_is_compared_with_itself(world, tmp_path, monkeypatch):
    (tmp_path / "other").write_text("")
    commit(tmp_path)
    git("clone", world.checkout, tmp_path / "archive")
    monkeypatch.chdir(tmp_path / "archive")
    shutil.rmtree(".git")
    result = command("reproduce", "study")  # inside another repository
    assert (result.code, "PASSED" in result.text) == (0, True), result.text
    shutil.rmtree(tmp_path / ".git")
    replace("params.yaml", "font_size: 8.0", "font_size: 9.0")
    assert command("figures").code == 0
    assert re.search(r"different +figures/study/model_delta_p.png", command("verify").text)


def test_recertify_passes_a_refactor_in_a_clone_and_edits_no_lock(fresh):
    replace(
        "src/depthprobe/pathways/samples.py",
        "return sorted(right[:per_class] + wrong[:per_class])",
        "chosen = {*right[:per_class], *wrong[:per_class]}\n"
        "    return [at for at in range(len(labels)) if at in chosen]",
    )
    replace(
        "src/depthprobe/store/storage.py", "draft.unlink(missing_ok=True)", "draft.unlink(True)"
    )
    commit(".")
    assert command_of_this_checkout("verify").code == 1
    for profile, stages in {"quick": 7, "study": 4}.items():
        result = command_of_this_checkout("recertify", profile)
        assert f"Recertified {stages} stages, and refused 0" in result.text, result.text
    assert changed() == [f"results/{name}/recertified.json" for name in ("quick", "study")]
    result = command_of_this_checkout("update")
    assert set(re.findall(r"Running stage '([a-z_]+)", result.text)) == {"plan", *ANALYSIS}
    assert not [name for name in changed() if "study" in name and "recertified" not in name]
    commit(".")
    result = command_of_this_checkout("verify")
    assert result.code == 0, result.text
    assert re.search(r"recertified +study\n +4 stages.*\n.*\(probes\).*fixture only", result.text)


def test_a_recertified_stage_is_stale_for_its_own_row_alone(fresh):
    table, first_row = "src/depthprobe/models/architectures.py", "ARCHITECTURES = {\n"
    [model_type] = plan.read_plan("study")["model_types"].values()
    own_row = f'"{model_type}": Architecture('
    replace(table, own_row, f"{own_row}class_name=")
    assert "refused 0" in command_of_this_checkout("recertify", "study").text
    replace(table, first_row, f'{first_row}    "new": Architecture("NewForCausalLM"),\n')
    assert "answers@" not in command_of_this_checkout("update", "study", "--dry-run").text
    replace(table, f"{own_row}class_name=", f"{own_row}norm_offset=1, class_name=")
    assert "answers@" in command_of_this_checkout("update", "study", "--dry-run").text


def test_recertify_recomputes_real_values_where_the_activations_are_here(copy):
    replace(
        "src/depthprobe/store/storage.py", "draft.unlink(missing_ok=True)", "draft.unlink(True)"
    )
    assert command_of_this_checkout("recertify", "quick").code == 0
    receipt = storage.read_json(Path("results/quick/recertified.json"))["stages"]
    for name in ("probes@tiny-quiz", "variants@tiny-quiz-residual"):
        assert "refitted on the real activations" in receipt[name]["check"]
    assert receipt["saliency@tiny-quiz"]["check"].endswith("20 samples recomputed")


@pytest.mark.parametrize(
    ("file", "old", "new", "refused"),
    [
        (
            "stats/logistic",
            "self._scale[(self._scale == 0)",
            "self._scale[(self._scale == 0) | (len(clean) == 44)",
            {"probes", "saliency", "variants"},
        ),
        (
            "pathways/controls/replicates",
            "range(REFITS)",
            "range(REFITS - (len(real.labels) == 44))",
            {"probes", "variants"},
        ),
    ],
)
def test_recertify_refuses_a_change_that_the_fixture_does_not_see(copy, file, old, new, refused):
    """Each edit acts only on 44 samples, and the fixture has 40."""
    replace(f"src/depthprobe/{file}.py", old, new)
    result = command_of_this_checkout("recertify", "quick")
    found = dict(re.findall(r"(?m)^refused +(\w+)@\S+\n +(.*)", result.text))
    assert found.keys() == refused, result.text
    assert not [cause for cause in found.values() if "fixture" in cause]


def test_recertify_refuses_a_changed_draw_and_verify_names_it(fresh):
    replace(
        "src/depthprobe/pathways/samples.py",
        "right[:per_class] + wrong[:per_class]",
        "right[-per_class:] + wrong[-per_class:]",
    )
    result = command_of_this_checkout("recertify", "study")
    assert result.code == 1
    assert re.search(r"refused +answers@tiny-quiz\n.*the draw on the recorded labels", result.text)
    assert changed() == ["src/depthprobe/pathways/samples.py"]
    result = command_of_this_checkout("verify", "--allow-outdated", "study")
    assert re.search(r"different +results/study/records/\S+\n.*the draw", result.text)
    made = git("log", "-1", "--format=%h", "--abbrev=7").strip()
    assert f"1 stages has changed since commit {made}" in result.text


def test_recertify_refuses_what_it_cannot_check(clone):
    replace(
        "src/depthprobe/store/storage.py", "draft.unlink(missing_ok=True)", "draft.unlink(True)"
    )
    with editing() as loaded:
        loaded["profiles"]["study"]["probes"]["c"] = 0.5
    refused = dict(
        re.findall(
            r"refused +(\w+)@\S+\n +(.*)", command_of_this_checkout("recertify", "study").text
        )
    )
    assert refused.keys() == {"answers", "activations", "probes"}
    assert "no such folder" in refused["answers"]
    assert "probes.c changed" in refused["probes"]
