"""The controls that run the model again: on edited questions, with leave to abstain, as a judge."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from depthprobe.models.engine.decoding import Completion, Generate
from depthprobe.models.engine.tasks import NextToken
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.activations import stored_activations
from depthprobe.pathways.answers import token_spans
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.interventions import Case, probed_tokens
from depthprobe.pathways.partners import Partners
from depthprobe.pathways.replies import prompt_tokens
from depthprobe.pathways.samples import Sample
from depthprobe.pathways.words import Span
from depthprobe.settings import (
    AnswerSettings,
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
    partners: Sequence[Partners],
    clean: np.ndarray,
    conditions: Conditions,
    calls: CloseCalls,
) -> tuple[Arrays, list[Row]]:
    """The edits' activations, and each sample's record. One that is not edited keeps `clean`."""
    wanted = conditions.challenges
    edited = _edited(runner, samples, partners, clean, conditions, calls)
    fields: dict[str, Sequence[object]] = {"id": [sample.id for sample in samples]}
    if wanted.patching:
        fields["donor"] = [each.donor and each.donor.id for each in partners]
    if wanted.swapped_answer:
        fields["answer_donor"] = [each.answer_donor and each.answer_donor.id for each in partners]
    if wanted.abstention:
        fields["abstains"] = abstentions(runner, samples, conditions.prompting)
    if wanted.p_true:
        fields["true_log_odds"] = true_log_odds(runner, samples, calls)
    for name, activations in edited.items():
        fields[f"{name}_digest"] = [digest(own.astype("<f2").tobytes()) for own in activations]
    return edited, [{name: fields[name][at] for name in fields} for at in range(len(samples))]


def _edited(
    runner: Runner,
    samples: Sequence[Sample],
    partners: Sequence[Partners],
    clean: np.ndarray,
    conditions: Conditions,
    calls: CloseCalls,
) -> Arrays:
    tokenizer, probed = runner.tokenizer, conditions.probed

    def spans(sample: Sample) -> dict[int, Span]:
        return token_spans(tokenizer, sample.tokens, sample.answer_start, sample.question)

    inputs = {}
    for edit, at in product(conditions.edits, range(len(samples))):
        if shown := edit.apply(Case(samples[at], partners[at], probed.seed, spans)):
            prompt = prompt_tokens(tokenizer, shown.question, conditions.prompting)
            answer = probed_tokens(shown.answer_of, probed.settings)[shown.answer_of.answer_start :]
            inputs[edit.name, at] = Input(prompt + answer)
    edited = {edit.name: clean.copy() for edit in conditions.edits}
    found = stored_activations(runner, list(inputs.values()), probed.settings.site, calls)
    for (name, at), values in zip(inputs, found, strict=True):
        edited[name][at] = values
    if runner.bar is not None:
        runner.bar.update(len(edited) * len(samples) - len(inputs))
    return edited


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
