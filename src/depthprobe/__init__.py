"""How a language model behaves along its depth: by layer, and by recurrent step."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from depthprobe import processor

if TYPE_CHECKING:
    from depthprobe.api import run
    from depthprobe.errors import DepthprobeError
    from depthprobe.grading import is_correct
    from depthprobe.lab.run_outputs import Outputs
    from depthprobe.questions.columns import read_question_file
    from depthprobe.questions.question import Question
    from depthprobe.results import Results, load

# torch reads this on import. It would compile a CUDA product with Triton, and need a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
processor.let_idle_threads_sleep()

# Imported on first use, since every stage's process imports this package.
_MODULES = {
    "DepthprobeError": "errors",
    "Outputs": "lab.run_outputs",
    "Question": "questions.question",
    "Results": "results",
    "is_correct": "grading",
    "load": "results",
    "read_question_file": "questions.columns",
    "run": "api",
}
__all__ = [
    "DepthprobeError",
    "Outputs",
    "Question",
    "Results",
    "is_correct",
    "load",
    "read_question_file",
    "run",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
