"""What the image's entry point and the recipe for Apptainer set on a cluster."""

import re
from pathlib import Path

import pytest
from support import ROOT, stand_in_image


@pytest.fixture
def site_cache(tmp_path, monkeypatch):
    """Gives the folder in which the image has DVC keep its SQLite files."""
    monkeypatch.delenv("DVC_SITE_CACHE_DIR", raising=False)
    image = stand_in_image(ROOT, tmp_path / "image", without=["results", "figures"])
    (tmp_path / "out").mkdir()

    def folder(**environment):
        done = image(tmp_path / "out", "printenv", "DVC_SITE_CACHE_DIR", **environment)
        return Path(done.stdout.strip())

    return folder


def test_dvcs_sqlite_files_are_local_unless_the_user_chose_a_folder(site_cache, tmp_path):
    assert site_cache().parent == Path("/tmp")
    assert site_cache(DVC_SITE_CACHE_DIR=str(tmp_path / "mine")) == tmp_path / "mine"


def test_the_job_asks_for_the_cores_that_it_uses():
    recipe = (ROOT / "docs/gpu.md").read_text()
    cores = re.search(r"sbatch .*--cpus-per-task=(\d+)", recipe)[1]
    assert int(cores) > 1
    assert f"DEPTHPROBE_THREADS={cores} " in recipe
