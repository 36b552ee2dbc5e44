"""The conditions under which a pair's samples go through the model."""

from pydantic import Field

from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pathways.variants import ActivationSet
from depthprobe.settings import AnswerSettings, ChallengeSettings, Section

EDITS = ("patched", "patched_other", "answer_only")  # of the question, by the challenges


class Conditions(Section):
    probed: ActivationSet
    challenges: ChallengeSettings
    prompting: AnswerSettings
    # For the variants:
    same_pass: list[ActivationSet] = Field(default=[])
    own_passes: list[ActivationSet] = Field(default=[])

    @property
    def edits(self) -> int:
        return 2 * self.challenges.patching + self.challenges.answer_only

    @property
    def inputs_per_sample(self) -> int:
        asked = self.challenges.abstention + self.challenges.p_true
        return len(CONDITIONS) * (1 + len(self.own_passes)) + self.edits + asked
