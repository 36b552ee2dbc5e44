"""The benchmark and the scripts are too slow to run here, but they must at least load."""

import subprocess
import sys

from support import ROOT


def test_the_benchmark_and_every_script_can_be_imported():
    scripts = sorted(file.stem for file in (ROOT / "scripts").glob("*.py"))
    modules = ["bench.__main__", "bench.probes", "bench.race", "bench.runners", *scripts]
    program = f"import sys; sys.path.append('scripts'); import {', '.join(modules)}"
    call = [sys.executable, "-c", program]
    done = subprocess.run(call, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "measure_rounding" in scripts
