"""DVC and its stages in this process, which spares importing DVC and torch for each."""

import shlex
import sys
from pathlib import Path
from unittest import mock

import dvc.cli
import dvc.stage.run
from dvc.stage.exceptions import StageCmdFailedError
from support import command, commit

from depthprobe.pipeline import __main__ as entry
from depthprobe.pipeline import dvc_calls
from depthprobe.pipeline.jobs import Job

DRAWN = {"figures", "published_figures", "paper"}
ANALYSIS = {"tables", *DRAWN}
ran = []  # the names of the stages that were not switched off


def install(patch, folder):
    patch.setattr(dvc.stage.run, "_run", _run_stage)
    patch.setattr(dvc_calls, "run_dvc", lambda *arguments: dvc.cli.main(list(arguments)))
    patch.setattr(entry.provenance, "note", _noted)
    patch.setenv("DEPTHPROBE_DEVICE", "cpu")
    patch.setenv("DVC_NO_ANALYTICS", "1")
    patch.setenv("DVC_SITE_CACHE_DIR", str(folder / "site"))


def _run_stage(_executable, cmd, **_):
    with mock.patch.object(sys, "argv", shlex.split(cmd)[2:]):
        try:
            entry.main()
        except SystemExit as stop:
            raise StageCmdFailedError(cmd, stop.code) from None


def _noted(job: Job, *rest, note=entry.provenance.note):
    if job.stage:
        ran.append(job.name)
    note(job, *rest)


def call_dvc(*arguments):
    ran.clear()
    return dvc.cli.main(list(map(str, arguments)))


def repro(*arguments):
    assert call_dvc("repro", *arguments) == 0
    return list(ran)


def update(*arguments):
    ran.clear()
    result = command("update", *arguments)
    assert result.code == 0, result.text
    return result.text


def kinds(names):
    return {name.partition("@")[0] for name in names}


def verified():
    commit(Path())
    result = command("verify")
    assert result.code == 0, result.text
    return result.text
