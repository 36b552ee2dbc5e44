"""Runs the jobs one at a time, and writes their figures into build/bench.json."""

import argparse
import json
import os
import platform
import tempfile
from pathlib import Path

from depthprobe.errors import reported  # before torch, as in our commands
from depthprobe.models import numpy_products
from depthprobe.store import storage

# isort: split
import torch

from bench.jobs import JOBS, Bench

OUTPUT = Path("build/bench.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; the others' figures stay")
    parser.add_argument("--rivals", required=True, help="the Python that has bench/rivals.txt")
    parser.add_argument("--questions", type=int, default=48)
    given = parser.parse_args()
    if unknown := [name for name in given.jobs if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]}. Choose from {', '.join(JOBS)}.")
    with reported(), tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.rivals, given.questions)
        figures = storage.read_json(OUTPUT) if given.jobs and OUTPUT.exists() else {}
        figures["machine"] = {
            "platform": platform.platform(),
            "processor": torch.cpu.get_capabilities().get("cpu_name"),
            "cores": os.cpu_count(),
            "torch_kernels": torch.backends.cpu.get_cpu_capability(),
            "openblas_kernels": numpy_products.kernels(),
            "products": "numpy" if numpy_products.are_faster() else "torch",
        }
        for name in given.jobs or JOBS:
            found = JOBS[name](bench)
            storage.write_json(OUTPUT, figures := figures | found)
            print(json.dumps(found, indent=2), flush=True)


if __name__ == "__main__":
    main()
