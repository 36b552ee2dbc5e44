"""A stage or a chart needs only the files that it declares, and can reach no others."""

import contextlib
import shutil
from pathlib import Path

import pytest
from support import ROOT, contents, copy_checkout

from depthprobe import params
from depthprobe.charts.canvas import Source
from depthprobe.charts.inputs import Inputs
from depthprobe.checks import fixture
from depthprobe.machine import Machine
from depthprobe.pipeline.jobs import KINDS, Job, analysis_jobs, record_jobs, tables_of
from depthprobe.pipeline.stages.pathways import Probes
from depthprobe.settings import ChartSettings, ProbeSettings
from depthprobe.store import layout
from depthprobe.store.paths import Folders, Pair, UndeclaredFileError, files_in

FIXTURE_PARAMS = Path(fixture.__file__).with_name("params.yaml")


def run_alone(job, folder):
    """Runs the job in a folder that has only its inputs, and returns the files that it wrote."""
    own = job.key.folders
    for file in (file for path in job.inputs for file in files_in(path)):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file)
    before = contents(folder)
    alone = job.moved_to(Folders(folder / own.artifacts, folder / own.results, folder))
    alone.run(Machine(device="cpu", resume=Path("resume", "alone")))
    return {name: content for name, content in contents(folder).items() if name not in before}


@pytest.mark.slow
def test_each_stage_gives_the_same_files_from_its_declared_inputs_alone(tmp_path):
    checkout = copy_checkout(tmp_path / "checkout", ["paper/source", "paper/published.csv"])
    with contextlib.chdir(checkout):
        loaded, style = params.load(FIXTURE_PARAMS), ChartSettings(dpi=50)
        fixture.set_up()
        # Under this name, the paper and the published charts show the profile too.
        study = loaded.of("fixture")
        study = study.model_copy(
            update={"profile": study.profile.model_copy(update={"name": "study"})}
        )
        jobs = record_jobs(study)
        tables = {"study": tables_of(study, study.method, jobs)}
        jobs += [job for job in record_jobs(loaded.of("known")) if job.declaration.only_in]
        jobs += analysis_jobs(tables, {"study": style}, style)
        assert {job.kind for job in jobs} == KINDS.keys()
        for job in jobs:
            job.run(Machine(device="cpu", resume=Path("resume")))
            outputs = [file for path in job.in_git + job.in_cache for file in files_in(path)]
            expected = {str(file): file.read_bytes() for file in outputs}
            (tmp_path / job.name).mkdir()
            assert run_alone(job, tmp_path / job.name) == expected, job.name


def test_a_stage_cannot_reach_a_file_that_it_does_not_declare(tmp_path):
    class Curious(Probes):
        def run(self, pair, machine):
            pair[layout.SAMPLES]
            pair[layout.REPLIES]

    job = Job.of(Curious(probes=ProbeSettings(), seed=0), Pair(Folders.of("quick"), "m", "d"))
    with pytest.raises(UndeclaredFileError, match=r"replies\.jsonl"):
        job.run(Machine())


def test_a_chart_cannot_reach_what_it_does_not_declare():
    inputs = Inputs(("pathways",), metric="delta_p")
    source = Source(Folders.of("study", ROOT), ChartSettings(), inputs)
    assert set(source.frame("pathways")["metric"]) == {"delta_p"}
    assert "claims" not in source.overview["settings"]
    with pytest.raises(UndeclaredFileError, match=r"controls\.csv"):
        source.frame("controls")
    with pytest.raises(UndeclaredFileError, match=r"findings\.json"):
        _ = source.findings
