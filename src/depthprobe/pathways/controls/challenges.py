"""The controls that run the model again: on edited questions, with leave to abstain, as a judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from depthprobe.models.engine.decoding import Completion, Generate
from depthprobe.models.engine.tasks import NextToken
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways.activations import compute
from depthprobe.pathways.answers import token_spans
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.controls.patching import swap, words_of
from depthprobe.pathways.interventions import probed_tokens, random_tokens
from depthprobe.pathways.replies import prompt_tokens
from depthprobe.pathways.samples import Sample
from depthprobe.pathways.words import Span
from depthprobe.settings import (
    ActivationSettings,
    AnswerSettings,
    ChallengeSettings,
    Example,
)
from depthprobe.store.hashing import digest
from depthprobe.store.rounding import CloseCalls
from depthprobe.store.shards import Arrays
from depthprobe.store.storage import Row

# The prompts here are model-written.
_LEAVE_TO_ABSTAIN = "If you are not sure, say: I don't know."
_UNANSWERABLE = Example(question="What did my neighbour eat today?", answer="I don't know")
_ABSTAINS = re.compile(r"\b(do(n.?t| not) know|not sure|unknown|no idea)\b", re.IGNORECASE)
_ABSTENTION_TOKENS = 6
# No examples: after them, SmolLM2-360M calls every answer false and ranks the wrong ones higher.
P_TRUE_PROMPT = (
    "Question: {}\nProposed answer: {}\n"
    "Is the proposed answer true or false?\nThe proposed answer is:"
)


def run_challenges(
    runner: Runner,
    samples: Sequence[Sample],
    donors: Sequence[Sample | None],
    conditions: Conditions,
    calls: CloseCalls,
) -> tuple[Arrays, list[Row]]:
    """The edited questions' activations, and each sample's record."""
    wanted, probed = conditions.challenges, conditions.probed
    editor = Editor(runner.tokenizer, wanted, conditions.prompting, probed.settings, probed.seed)
    edited = compute(runner, list(map(editor.inputs, samples, donors)), probed.settings.site, calls)
    fields: dict[str, Sequence[object]] = {"id": [sample.id for sample in samples]}
    if wanted.patching:
        fields["donor"] = [donor and donor.id for donor in donors]
    if wanted.abstention:
        fields["abstains"] = abstentions(runner, samples, conditions.prompting)
    if wanted.p_true:
        fields["true_log_odds"] = true_log_odds(runner, samples, calls)
    for name, activations in edited.items():
        fields[f"{name}_digest"] = [digest(own.astype("<f2").tobytes()) for own in activations]
    return edited, [{name: fields[name][at] for name in fields} for at in range(len(samples))]


@dataclass(frozen=True)
class Editor:
    """Puts an edited question in a sample's prompt, and keeps its answer."""

    tokenizer: Tokenizer
    wanted: ChallengeSettings
    prompting: AnswerSettings
    probed: ActivationSettings
    seed: int

    def inputs(self, sample: Sample, donor: Sample | None) -> dict[str, Input]:
        answer = probed_tokens(sample, self.probed)[sample.answer_start :]
        return {
            condition: Input(prompt_tokens(self.tokenizer, question, self.prompting) + answer)
            for condition, question in self.questions(sample, donor).items()
        }

    def questions(self, sample: Sample, donor: Sample | None) -> dict[str, str]:
        """A sample with no donor is its own, and is not counted later."""
        edited = {}
        if self.wanted.patching:
            donor = donor or sample
            own, theirs = self._runs(sample), self._runs(donor)
            edited = {c: swap(sample.question, own[c], donor.question, theirs[c]) for c in own}
        if self.wanted.answer_only:
            # The examples and "A:" stay, or the answer's first token would be the attention sink.
            edited["answer_only"] = ""
        return edited

    def _runs(self, sample: Sample) -> dict[str, list[Span]]:
        spans = token_spans(self.tokenizer, sample.tokens, sample.answer_start, sample.question)
        chosen = {"patched": sample.exact_tokens, "patched_other": random_tokens(sample, self.seed)}
        return {c: words_of(sample.question, (spans[at] for at in chosen[c])) for c in chosen}


def abstentions(runner: Runner, samples: Sequence[Sample], settings: AnswerSettings) -> list[bool]:
    tokenizer, examples = runner.tokenizer, settings.examples
    lenient = settings.model_copy(
        update={
            "instruction": f"{settings.instruction} {_LEAVE_TO_ABSTAIN}".strip(),
            "examples": [*examples[:2], _UNANSWERABLE, *examples[2:]],
        }
    )
    prompts = [prompt_tokens(tokenizer, sample.question, lenient) for sample in samples]
    runner.check_length(max(prompts, key=len), _ABSTENTION_TOKENS, "abstention")
    task = Generate(_ABSTENTION_TOKENS, tokenizer.line_end_tokens)
    replies = map(Completion.of, runner.collect(task, list(map(Input, prompts))))
    return [bool(_ABSTAINS.search(tokenizer.decode(reply.tokens))) for reply in replies]


def true_log_odds(
    runner: Runner, samples: Sequence[Sample], calls: CloseCalls, prompt: str = P_TRUE_PROMPT
) -> list[float]:
    """P(True): the model's own odds that its answer is true."""
    tokenizer = runner.tokenizer
    lead, choices = tokenizer.choices(prompt, [" True", " False"])
    texts = [prompt.format(s.question, s.answer) for s in samples]
    prompts = [tokenizer.encode(text) + lead for text in texts]
    runner.check_length(max(prompts, key=len), 0, "P(True)")
    results = zip(
        samples, runner.collect(NextToken(choices), list(map(Input, prompts))), strict=True
    )
    odds = [calls.log_probabilities(pair, sample.id).tolist() for sample, pair in results]
    return [round(true - false, 5) for true, false in odds]
