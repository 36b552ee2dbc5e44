"""The plans, the dvc.yaml files that read them, and the fixture that they cite."""

import json
import shutil
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tiny
from dvc.repo import Repo
from dvc.utils.serialize import dumps_yaml, parse_yaml
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, editing, empty_checkout, replace

from depthprobe import DepthprobeError, params
from depthprobe.checks import fixture
from depthprobe.models import files
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.pipeline import dvc_files, fingerprints, plan
from depthprobe.pipeline.identity import Code
from depthprobe.pipeline.lock_text import escape, unescape
from depthprobe.pipeline.rows import code_with_row
from depthprobe.settings import ModelSpec
from depthprobe.store import records, storage
from depthprobe.store.paths import Folders, pipeline_file


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """An empty checkout on a machine with no network and nothing cached."""
    monkeypatch.setattr(files, "snapshot_download", mock.Mock(side_effect=ConnectionError))
    monkeypatch.chdir(empty_checkout(tmp_path / "checkout"))


def planned(stage="answers@smollm2-135m-city_state"):
    """As the stage `plan` would, so that the next call finds this one's."""
    storage.write_json(Folders.of("quick").plan, found := plan.plan_profile(params.load(), "quick"))
    return found["stages"][stage]


def test_the_fixture_gives_its_recorded_values():
    """If they were meant to change: python -m depthprobe.checks.fixture"""
    assert fixture.compute_digests() == storage.read_json(plan.FIXTURE_DIGESTS)


@pytest.mark.parametrize("profile", params.load(ROOT / "params.yaml").profiles)
def test_every_dvc_yaml_is_what_the_declarations_generate(profile):
    """If this fails, run `depthprobe update`, and commit the file."""
    assert (ROOT / pipeline_file(profile)).read_text() == dvc_files.pipeline_text(profile)


def test_an_old_dvc_yaml_is_replaced_and_kept_and_stops_the_run_that_read_it(checkout):
    file = pipeline_file("known")
    old = file.read_text().partition("  saliency:")[0]
    file.write_text(old)
    with pytest.raises(DepthprobeError, match="Run the same command again"):
        plan.write_plans(params.load(), "known")
    assert file.read_text() == dvc_files.pipeline_text("known")
    assert [kept.read_text() for kept in Path("build/replaced").iterdir()] == [old]
    assert not dvc_files.keep_current("known")


@pytest.mark.parametrize("profile", ["quick", "paper", "known"])
def test_dvc_has_each_planned_stage_with_its_own_entry_and_files(checkout, profile):
    loaded = params.load()
    with mock.patch.object(fingerprints.Fingerprints, "of", return_value={}):
        own = plan.plan_profile(loaded, profile)
    jobs = plan.jobs_in(own, profile)
    if profile == "quick":
        jobs += plan.jobs_in(plan.plan_root(loaded, own), None)
    with Repo(uninitialized=True, config={"core": {"no_scm": True}}) as repo:
        stages = {s.name: s for s in repo.stage.load_file(str(pipeline_file(profile)))}
    assert stages.keys() == {"plan", *(job.name for job in jobs)}
    for job in jobs:
        assert {Path(out.def_path) for out in stages[job.name].outs} == {*job.in_git, *job.in_cache}
        assert [each.params for each in stages[job.name].params] == [[f"stages.{job.name}"]]


@pytest.mark.parametrize("revision", [None, "main"])
def test_a_hub_models_commit_is_recorded_and_kept_to(checkout, tmp_path, monkeypatch, revision):
    with editing() as loaded:
        loaded["models"]["smollm2-135m"]["revision"] = revision
    for commit in ("a" * 40, "b" * 40):
        monkeypatch.setattr(files, "snapshot_download", mock.Mock(return_value=tmp_path / commit))
        assert planned()["parameters"]["model"]["revision"] == "a" * 40
    with editing() as loaded:
        loaded["models"]["smollm2-135m"]["revision"] = "v2"
    assert planned()["parameters"]["model"]["revision"] == "b" * 40


def test_an_adapter_counts_with_its_base_and_absent_weights_count_as_they_were(
    checkout, checkpoint, tmp_path
):
    base = shutil.copytree(checkpoint("llama"), tmp_path / "base")
    tiny.save_adapter(adapter := tmp_path / "adapter", base)
    with editing() as loaded:
        loaded["models"]["smollm2-135m"] = {"source": str(adapter)}
    first = planned()
    (adapter / "notes.txt").write_text("Trained on Tuesday.")
    assert planned() == first
    shutil.copy(checkpoint("llama", 1) / "model.safetensors", base)
    second = planned()
    tiny.edit_json(base / "tokenizer_config.json", padding_side="left")
    third = planned()
    assert len({json.dumps(each) for each in (first, second, third)}) == 3
    for folder in (base, adapter):
        shutil.rmtree(folder)
        assert planned() == third


def use_models(first, second):
    with editing() as loaded:
        loaded["models"]["smollm2-135m"] = {"source": str(first)}
        loaded["models"]["smollm2-360m"] = {"source": str(second)}


def stale_after_editing_the_table(monkeypatch, old, new):
    """Returns the jobs whose entries change, planned as by a process that runs the edited code."""
    planned()
    before = plan.read_plan("quick")["stages"]
    replace(plan.SOURCE / "models/architectures.py", old, new)
    monkeypatch.setattr(plan, "running_code", cache(partial(Code, plan.SOURCE)))
    monkeypatch.setattr(plan, "_running_code_with_row", cache(partial(code_with_row, plan.SOURCE)))
    after = plan.plan_profile(params.load(), "quick")["stages"]
    return {name for name in after if after[name] != before[name]}


def jobs_that_load(model):
    """Returns the planned jobs that have this model in their name, and that run some model."""
    kinds = ("answers", "activations", "saliency", "responses", "verdicts")
    entries = plan.read_plan("quick")["stages"]
    running = [name for name, entry in entries.items() if "parameters" in entry]
    return {name for name in running if name.startswith(kinds) and f"@{model}" in name}


NEW_ROW = ('    "olmo2": ', '    "new": Architecture("NewForCausalLM"),\n    "olmo2": ')


@pytest.fixture
def with_models(checkout, checkpoint, tmp_path, monkeypatch):
    """`quick` has a Granite, a multimodal Gemma 3, and a looped model and a judge from the Hub."""
    use_models(checkpoint("granite"), checkpoint("gemma3-vision"))
    snapshot = shutil.copytree(checkpoint("llama"), tmp_path / ("a" * 40))
    monkeypatch.setattr(files, "snapshot_download", mock.Mock(return_value=snapshot))


def test_a_new_row_stales_nothing(with_models, monkeypatch):
    assert stale_after_editing_the_table(monkeypatch, *NEW_ROW) == set()


@pytest.mark.parametrize(
    ("class_name", "model"),
    [
        ("GraniteForCausalLM", "smollm2-135m-city"),
        ("Gemma3ForConditionalGeneration", "smollm2-360m"),
        ("Gemma3ForCausalLM", "smollm2-360m"),
        ("LlamaForCausalLM", "smollm2-135m-looped"),
    ],
)
def test_an_edited_row_stales_its_own_models_alone(with_models, monkeypatch, class_name, model):
    stale = stale_after_editing_the_table(monkeypatch, f'"{class_name}"', '"Other"')
    assert stale == jobs_that_load(model) != set()


def test_every_row_counts_for_a_model_that_was_never_at_hand(checkout, monkeypatch):
    stale = stale_after_editing_the_table(monkeypatch, *NEW_ROW)
    assert stale == jobs_that_load("smollm2") != set()


def test_a_clone_with_no_weights_or_network_plans_the_same_bytes(
    with_models, checkpoint, tmp_path, monkeypatch
):
    base = shutil.copytree(checkpoint("olmo3"), tmp_path / "base")
    tiny.save_adapter(adapter := tmp_path / "adapter", base)
    use_models(adapter, folder := shutil.copytree(checkpoint("granite"), tmp_path / "granite"))
    planned()
    before = Folders.of("quick").plan.read_bytes()
    assert set(plan.read_plan("quick")["model_types"].values()) == {"olmo3", "granite", "llama"}
    for each in (base, adapter, folder):
        shutil.rmtree(each)
    monkeypatch.setattr(files, "snapshot_download", mock.Mock(side_effect=ConnectionError))
    planned()
    assert Folders.of("quick").plan.read_bytes() == before


def test_a_recorded_commit_is_not_looked_up_again(with_models):
    planned()
    files.snapshot_download.reset_mock()
    planned()
    assert files.snapshot_download.call_count == 0


def test_a_shard_counts_whatever_its_index_calls_it(checkout, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("llama"), tmp_path / "model")
    shard = (folder / "model.safetensors").rename(folder / "pytorch_model-1-of-1.safetensors")
    index = {"metadata": {}, "weight_map": {"lm_head.weight": shard.name}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with editing() as loaded:
        loaded["models"]["smollm2-135m"] = {"source": str(folder)}

    def digests():
        return json.dumps(planned()), Checkpoint(ModelSpec(source=str(folder))).content_digest()

    before = digests()
    shutil.copy(checkpoint("llama", 1) / "model.safetensors", shard)
    assert [old == new for old, new in zip(before, digests(), strict=True)] == [False, False]


@pytest.mark.parametrize("source", ["inputs/mine", "mine/step-1"])
def test_a_missing_folder_is_not_looked_up_on_the_hub(checkout, monkeypatch, source):
    Path("mine.dvc").write_text("outs: []")
    monkeypatch.setattr(files, "snapshot_download", mock.Mock(side_effect=AssertionError))
    with pytest.raises(DepthprobeError, match="there is no such folder"):
        files.Files(ModelSpec(source=source))


def test_a_folder_of_categories_counts_wherever_it_is(checkout, tmp_path):
    storage.write_bytes(tmp_path / "own/category_1.csv", b"One\n")
    with editing() as loaded:
        loaded["prompt_sets"]["everyday"] = {"categories": str(tmp_path / "own")}
    before = planned("prompts")
    storage.write_bytes(tmp_path / "own/category_2.csv", b"Two\n")
    assert planned("prompts") != before


def test_a_hub_set_at_a_branch_counts_by_its_rows(checkout, monkeypatch):
    with editing() as loaded:
        source = {"id": "a/b", "config": "c", "split": "test", "revision": "main"}
        loaded["datasets"]["city_state"] = {"hub": source}
    monkeypatch.setattr(fingerprints, "hub_rows", mock.Mock(side_effect=[[{"q": 1}], [{"q": 2}]]))
    assert planned("questions@city_state") != planned("questions@city_state")


def test_the_built_in_facts_count_for_their_own_set(checkout):
    entry = planned("questions@city_state")
    assert list(plan.sources_in(entry)) == ["the data set city_state"]


@given(
    st.lists(
        st.sampled_from([*"  \n\t#é城'\"\\", "word", "longer word.", ": ", "\u2028"]), min_size=40
    )
)
def test_a_users_text_comes_back_from_dvcs_lock(parts):
    given_text = {"answers": {"examples": [{"question": "".join(parts)}]}}
    locked = parse_yaml(dumps_yaml(escape(given_text)), "dvc.lock")
    assert (locked, unescape(locked)) == (escape(given_text), given_text)


def test_records_keep_their_values_and_bytes_and_pandas_reads_them(tmp_path):
    rows = [
        {
            "id": "007",
            "answer": "NA\x00",
            "correct": True,
            "ragged": [0.1],
            "by_layer": [1.5, -2.0],
        },
        {
            "id": "1e5",
            "answer": None,
            "correct": None,
            "ragged": [0.2, 0.3],
            "by_layer": [0.0, 3.0],
        },
    ]
    records.write(file := tmp_path / "a.parquet", records.of_rows(rows), {"model": "m"})
    found = records.read(file)
    assert (records.to_rows(found), found["by_layer"].shape) == (rows, (2, 2))
    records.write(again := tmp_path / "b.parquet", found, records.read_notes(file))
    assert again.read_bytes() == file.read_bytes()
    frame = pd.read_parquet(file)
    assert (list(frame["id"]), np.stack(frame["by_layer"]).sum()) == (["007", "1e5"], 2.5)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(DepthprobeError, match=r"a\.parquet is damaged"):
        records.read(file)


@pytest.mark.parametrize("profile", ["quick", "known", "study"])
def test_the_committed_plans_know_each_models_type(profile):
    """Without it, a clone that has no network would call the profile's results outdated."""
    planned = plan.read_plan(profile, ROOT)
    stages = [job.stage for job in plan.jobs_in(planned, profile, ROOT)]
    sources = {stage.model.source for stage in stages if hasattr(stage, "model")}
    assert sources
    assert sources <= {label.partition("@")[0] for label in planned["model_types"]}
