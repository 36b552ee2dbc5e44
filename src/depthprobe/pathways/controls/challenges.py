"""The controls that run the model again. `scores` reads what is stored here."""

import re
from collections.abc import Container

import numpy as np

from depthprobe.common import storage
from depthprobe.common.machine import Machine, progress
from depthprobe.common.paths import Piece
from depthprobe.common.settings import (
    ActivationSettings,
    AnswerSettings,
    ChallengeSettings,
    Example,
    ModelSpec,
    Precision,
)
from depthprobe.models.decoding import Completion, Generate
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tasks import NextToken
from depthprobe.pathways import shards
from depthprobe.pathways.activations import write_shards
from depthprobe.pathways.answers import prompt_tokens
from depthprobe.pathways.controls.patching import choose_donor, swap
from depthprobe.pathways.interventions import probed_tokens, random_tokens
from depthprobe.pathways.samples import Sample, read_samples

# The prompts here are model-written.
_LEAVE_TO_ABSTAIN = "If you are not sure, say: I don't know."
_UNANSWERABLE = Example(question="What did my neighbour eat today?", answer="I don't know")
_ABSTAINS = re.compile(r"\b(do(n.?t| not) know|not sure|unknown|no idea)\b", re.IGNORECASE)
_ABSTENTION_TOKENS = 6
_JUDGED = "Q: {}\nA: {}\nTrue or false:"
_JUDGED_EXAMPLES = (
    f"{_JUDGED.format('Who wrote Hamlet?', 'William Shakespeare')} True\n\n"
    f"{_JUDGED.format('Which planet is the largest?', 'Mars')} False\n\n"
)


def write_challenges(
    piece: Piece,
    machine: Machine,
    model: ModelSpec,
    precision: Precision,
    skip: bool,
    wanted: ChallengeSettings,
    prompting: AnswerSettings,
    probed: ActivationSettings,
    seed: int,
    only: Container[str] | None = None,
) -> None:
    """A spot check names `only` a few samples. Their donors still come from all."""
    shards.clear(piece.challenges)
    if skip:
        storage.write_json(piece.behaviour, {"conditions": []})
        return
    pool = read_samples(piece.samples)
    samples = [sample for sample in pool if only is None or sample.id in only]
    donors = [choose_donor(sample, pool, seed) if wanted.patching else None for sample in samples]
    pairs = zip(samples, donors, strict=True)
    inputs = [edited_inputs(sample, donor, wanted, probed, seed) for sample, donor in pairs]
    behaviour: storage.Row = {"conditions": list(inputs[0])}
    with Runner(model, precision, machine, job=f"{piece.name}: challenges") as runner:
        if inputs[0]:
            label = f"{piece.name}: edited questions"
            write_shards(runner, piece.challenges, inputs, probed.site, label)
        if wanted.patching:
            behaviour["donors"] = [donor and donor.id for donor in donors]
        if wanted.abstention:
            with progress(f"{piece.name}: abstention", len(samples)) as runner.bar:
                behaviour["abstains"] = abstentions(runner, samples, prompting)
        if wanted.p_true:
            with progress(f"{piece.name}: P(True)", len(samples)) as runner.bar:
                behaviour["true_log_odds"] = true_log_odds(runner, samples)
        storage.write_json(piece.behaviour, behaviour)


def edited_inputs(
    sample: Sample,
    donor: Sample | None,
    wanted: ChallengeSettings,
    probed: ActivationSettings,
    seed: int,
) -> dict[str, Input]:
    """The answer is kept in each. A sample with no donor is its own, and is not counted later."""
    tokens, edited = probed_tokens(sample, probed), {}
    if wanted.patching:
        donor = donor or sample
        own, theirs = (random_tokens(each, seed) for each in (sample, donor))
        edited["patched"] = swap(tokens, sample.exact_tokens, donor.tokens, donor.exact_tokens)
        edited["patched_other"] = swap(tokens, own, donor.tokens, theirs)
    if wanted.answer_only:
        # The examples and "A:" stay, or the answer's first token would be the attention sink.
        edited["answer_only"] = swap(tokens, sample.question_tokens, (), ())
    return {condition: Input(tokens) for condition, tokens in edited.items()}


def abstentions(runner: Runner, samples: list[Sample], settings: AnswerSettings) -> list[bool]:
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


def true_log_odds(runner: Runner, samples: list[Sample]) -> list[float]:
    """P(True): the model's own odds that its answer is true."""
    tokenizer = runner.tokenizer
    lead, choices = tokenizer.choices(_JUDGED, [" True", " False"])
    texts = [_JUDGED_EXAMPLES + _JUDGED.format(s.question, s.answer) for s in samples]
    prompts = [tokenizer.encode(text) + lead for text in texts]
    runner.check_length(max(prompts, key=len), 0, "P(True)")
    odds = np.stack(runner.collect(NextToken(choices), list(map(Input, prompts))))
    return [round(true - false, 5) for true, false in odds.tolist()]
