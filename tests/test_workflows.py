"""The workflows' rules, and the script that posts the comment, with a stand-in for `gh`."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from depthprobe.params import read_yaml

WORKFLOWS = {file.stem: read_yaml(file) for file in (ROOT / ".github/workflows").glob("*.yml")}
GH = """\
import json, pathlib, sys

state = json.loads((file := pathlib.Path(__file__).with_name("state.json")).read_text())
given, comments = sys.argv[1:], state["comments"]
if given[0] == "run":
    if state["artifact"] is None:
        sys.exit(1)
    (folder := pathlib.Path(given[-1])).mkdir()
    (folder / "comment.md").write_text(state["artifact"])
elif "--method" in given:
    body, place = pathlib.Path(given[5].removeprefix("body=@")).read_text(), given[3].split("/")
    if given[2] == "POST":
        user = {"login": "github-actions[bot]"}
        comments.append({"id": len(comments), "on": place[-2], "user": user, "body": body})
    else:
        comments[int(place[-1])]["body"] = body
    file.write_text(json.dumps(state))
elif "pulls" in given[-1]:
    print(json.dumps([{"number": 6, "head": {"sha": "other"}}]))  # a page each
    print(json.dumps([{"number": 7, "head": {"sha": "abc"}}]))
else:
    print(json.dumps([each for each in comments if each["on"] == given[-1].split("/")[-2]]))
"""


def test_every_action_is_pinned_and_every_job_has_a_time_limit():
    text = "".join(file.read_text() for file in (ROOT / ".github").rglob("*.yml"))
    used = [name for name in re.findall(r"uses: (\S+)", text) if not name.startswith("./")]
    assert used
    assert [name for name in used if not re.search("@[0-9a-f]{40}$", name)] == []
    jobs = [job for workflow in WORKFLOWS.values() for job in workflow["jobs"].values()]
    assert all(job["timeout-minutes"] <= 120 for job in jobs)


def test_no_job_that_runs_a_pull_requests_code_can_write():
    writers = {
        (name, key): job
        for name, workflow in WORKFLOWS.items()
        for key, job in workflow["jobs"].items()
        if "write" in job.get("permissions", workflow["permissions"]).values()
    }
    assert writers.keys() == {("comment", "comment"), ("image", "publish")}
    assert writers["image", "publish"]["if"] == "github.ref_type == 'tag'"
    checkout, post = writers["comment", "comment"]["steps"]
    assert not checkout["with"].keys() & {"ref", "repository"}
    assert post["run"] == ".github/post_comment.sh"
    assert not [each for each in WORKFLOWS.values() if "pull_request_target" in each["on"]]
    assert WORKFLOWS["comment"]["on"]["workflow_run"]["workflows"] == [WORKFLOWS["diff"]["name"]]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_one_comment_is_kept_up_to_date(tmp_path):
    (tmp_path / "gh").write_text(f"#!{sys.executable}\n{GH}")
    (tmp_path / "gh").chmod(0o755)
    quoting = {
        "id": 0,
        "on": "7",
        "user": {"login": "a"},
        "body": "<!-- depthprobe figure diff -->",
    }
    (state := tmp_path / "state.json").write_text(json.dumps({"comments": [quoting]}))

    def push(artifact, sha="abc"):
        state.write_text(json.dumps(json.loads(state.read_text()) | {"artifact": artifact}))
        given = {"GITHUB_REPOSITORY": "a/b", "GITHUB_SERVER_URL": "https://example.invalid"}
        given |= {"RUN_ID": "5", "HEAD_SHA": sha, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        subprocess.run([ROOT / ".github/post_comment.sh"], env=given, cwd=tmp_path, check=True)
        theirs, ours = json.loads(state.read_text())["comments"]
        assert (theirs, ours["on"]) == (quoting, "7")
        return ours["body"]

    assert "(https://example.invalid/a/b/actions/runs/5)" in push("First.")
    second = push("$(touch ran) `touch ran`")
    assert ("$(touch ran) `touch ran`" in second, "First." in second) == (True, False)
    assert not (tmp_path / "ran").exists()
    assert push("Of an older commit.", sha="old") == second
    assert len(push("x" * 10**6)) < 65536
    assert "could not be compared" in push(None)
