import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run two at a time
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")  # a test may import torch before us
for name in [name for name in os.environ if name.startswith(("DEPTHPROBE_", "OPENAI_"))]:
    if not name.startswith("DEPTHPROBE_TEST_"):
        del os.environ[name]

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a tiny random model of the given kind."""
    import tiny

    root = tmp_path_factory.mktemp("models")
    return cache(lambda kind, seed=0: tiny.save_model(root / f"tiny-{kind}-{seed}", kind, seed))


@pytest.fixture(scope="session")
def tiny_run(checkpoint, tmp_path_factory):
    """The arguments of a `depthprobe run` that takes a moment, and the folder that it wrote."""
    import json

    import tiny
    from support import command

    folder, model = tmp_path_factory.mktemp("run"), checkpoint("llama-wide")
    rows = tiny.partly_known([model], folder / "resume", tiny.CITIES[:160])
    questions = tiny.write_jsonl(folder / "cities.jsonl", rows)
    (folder / "params.yaml").write_text(json.dumps({"answers": tiny.ANSWERS}))
    arguments = ["run", "--model", model, "--questions", questions, "--samples", 120]
    arguments += ["--params", folder / "params.yaml"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEPTHPROBE_DEVICE", "cpu")
        result = command(*arguments, "--out", folder / "out")
    assert result.code == 0, result.text
    return arguments, folder / "out"


@pytest.fixture
def data():
    if not (folder := os.environ.get("DEPTHPROBE_TEST_DATA")):
        pytest.skip("DEPTHPROBE_TEST_DATA does not name the folder of benchmark data")
    return Path(folder)
