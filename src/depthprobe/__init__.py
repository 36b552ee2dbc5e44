"""How a language model behaves along its depth: by layer, and by recurrent step."""

from depthprobe.common.errors import DepthprobeError
from depthprobe.pathways.grading import is_correct
from depthprobe.pipeline.standalone import Outputs, run
from depthprobe.questions.columns import read_question_file
from depthprobe.questions.question import Question

__all__ = ["DepthprobeError", "Outputs", "Question", "is_correct", "read_question_file", "run"]
