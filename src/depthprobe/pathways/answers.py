"""Asks the questions until both classes are full, and draws the balanced sample."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from depthprobe.errors import DepthprobeError
from depthprobe.machine import progress
from depthprobe.models.engine.decoding import Completion, Generate
from depthprobe.models.engine.scoring import Answered, ScoreAnswer
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways import exact_tokens
from depthprobe.pathways.records import answer_records, count_answers
from depthprobe.pathways.replies import Reply, generated_reply, given_reply, prompt_tokens
from depthprobe.pathways.samples import Sample, draw
from depthprobe.pathways.words import Span
from depthprobe.questions.question import Question
from depthprobe.settings import FEWEST_SAMPLES, AnswerSettings
from depthprobe.store.rounding import CloseCalls

# A run stops if, of its first answers, so many are dropped.
_FIRST_ANSWERS, _HOPELESS = 100, 95
_DROPPING_SETTINGS = "see answers.style, answers.max_new_tokens and answers.drop"


def answer_and_draw(
    runner: Runner,
    questions: list[Question],
    settings: AnswerSettings,
    size: int,
    calls: CloseCalls,
    name: str,
) -> tuple[list[Reply], list[Sample]]:
    """Every reply, and the balanced sample."""
    replies = ask_until_filled(runner, questions, settings, size, name)
    drawn = [replies[at] for at in draw([reply.correct for reply in replies], size)]
    _check_yield(name, replies, len(drawn), size)
    return replies, [to_sample(runner.tokenizer, reply, calls) for reply in _scored(runner, drawn)]


def ask_until_filled(
    runner: Runner, questions: list[Question], settings: AnswerSettings, size: int, label: str
) -> list[Reply]:
    """The shortest run of `questions` that fills both classes, or all of them.

    Later answers are discarded: how many there are depends on the batch size.
    """
    longest = max(questions, key=lambda question: len(question.question))
    _prompt(runner, longest, settings)  # fail now, not hours in
    arrived: dict[int, Reply] = {}
    run: list[Reply] = []
    in_any_order: Counter[bool | None] = Counter()
    in_order: Counter[bool | None] = Counter()

    def filled(labels: Counter[bool | None]) -> int:
        return 2 * min(labels[True], labels[False], size // 2)

    unasked = takewhile(lambda _: filled(in_any_order) < size, questions)
    is_given = questions[0].model_answer is not None
    with progress(f"{label}: answers", size) as bar:
        for number, reply in (_given if is_given else _generated)(runner, unasked, settings):
            arrived[number] = reply
            in_any_order[reply.correct] += 1
            asked, dropped = in_any_order.total(), in_any_order[None]
            bar.set_postfix_str(f"{asked} asked, {dropped} dropped", refresh=False)
            bar.update(filled(in_any_order) - bar.n)
            while len(run) in arrived:
                run.append(arrived.pop(len(run)))
                in_order[run[-1].correct] += 1
                if filled(in_order) == size:
                    return run
                if len(run) == _FIRST_ANSWERS and in_order[None] >= _HOPELESS and not is_given:
                    raise _hopeless(label, run)
    return run


def _generated(
    runner: Runner, questions: Iterable[Question], settings: AnswerSettings
) -> Iterator[tuple[int, Reply]]:
    """Each question's number and its reply, as they finish."""
    asked: list[tuple[Question, tuple[int, ...]]] = []

    def prompts() -> Iterator[Input]:
        for question in questions:
            asked.append((question, _prompt(runner, question, settings)))
            yield Input(asked[-1][1])

    tokenizer = runner.tokenizer
    for number, result in runner.stream(generation(tokenizer, settings), prompts()):
        yield number, generated_reply(tokenizer, *asked[number], Completion.of(result), settings)


def _given(
    runner: Runner, questions: Iterable[Question], settings: AnswerSettings
) -> Iterator[tuple[int, Reply]]:
    for number, question in enumerate(questions):
        prompt = _prompt(runner, question, settings)
        yield number, given_reply(runner.tokenizer, question, prompt, settings)


def _scored(runner: Runner, replies: list[Reply]) -> list[Reply]:
    """Reads the given answers through the model. Those that it generated have their scores."""
    unread = [r for r in replies if r.correct is not None and not r.completion.log_probabilities]
    inputs = [Answered(r.prompt + r.completion.tokens, start=len(r.prompt)) for r in unread]
    for reply, given in zip(unread, inputs, strict=True):
        runner.check_length(given.tokens, 0, f"the model_answer {reply.answer[:60]!r}")
    results = zip(unread, runner.collect(ScoreAnswer(), inputs), strict=True)
    scored = {reply: replace(reply, completion=Completion.of(result)) for reply, result in results}
    return [scored.get(reply, reply) for reply in replies]


def ask(runner: Runner, questions: list[Question], settings: AnswerSettings) -> list[Reply]:
    if any(question.model_answer is not None for question in questions):
        return _scored(runner, [reply for _, reply in _given(runner, questions, settings)])
    prompts = [_prompt(runner, question, settings) for question in questions]
    results = runner.collect(generation(runner.tokenizer, settings), list(map(Input, prompts)))
    return [
        generated_reply(runner.tokenizer, question, prompt, Completion.of(result), settings)
        for question, prompt, result in zip(questions, prompts, results, strict=True)
    ]


def generation(tokenizer: Tokenizer, settings: AnswerSettings) -> Generate:
    return Generate(settings.max_new_tokens, tokenizer.line_end_tokens)


def token_spans(
    tokenizer: Tokenizer, tokens: tuple[int, ...], start: int, question: str
) -> dict[int, Span]:
    """Each token's characters, counted from the question's first. The answer begins at `start`."""
    first = tokenizer.decode(tokens[:start]).removesuffix("\nA:").rindex(question)
    return {at: (a - first, b - first) for at, (a, b) in tokenizer.spans(tokens).items()}


def to_sample(tokenizer: Tokenizer, reply: Reply, calls: CloseCalls | None = None) -> Sample:
    question, tokens = reply.question, reply.prompt + reply.completion.tokens
    text, answer_start = tokenizer.decode(tokens), len(reply.prompt)
    prompt_text = tokenizer.decode(reply.prompt)
    characters = token_spans(tokenizer, tokens, answer_start, question.question)
    start = -characters[0][0]
    # Llama 3 spells "?\n" as one token, and the line break is no part of the question.
    in_question = {
        at: characters[at]
        for at in exact_tokens.covering(characters, [(0, len(question.question))])
        if characters[at][1] <= len(question.question)
    }
    exact = exact_tokens.exact_question_tokens(question, in_question)
    offset = len(prompt_text) - start
    entity = exact_tokens.key_entity_end(text[len(prompt_text) :].split("\n")[0], question.question)
    in_entity = exact_tokens.covering(characters, [(entity[0] + offset, entity[1] + offset)])
    # As one array, the log-probabilities first.
    unrounded = np.array(reply.completion.log_probabilities + reply.completion.logits)
    scores = tuple((calls or CloseCalls()).log_probabilities(unrounded, question.id()).tolist())
    length = len(reply.completion.tokens)
    return Sample(
        id=question.id(),
        question=question.question,
        gold_answers=question.answers,
        subject=question.subject,
        popularity=question.popularity,
        answer=reply.answer,
        correct=bool(reply.correct),
        tokens=tokens,
        log_probabilities=scores[:length],
        logits=scores[length:],
        question_tokens=tuple(in_question),
        exact_tokens=exact,
        answer_start=answer_start,
        last_exact_answer_token=max((answer_start, *in_entity)),
        exact_text=tuple(
            text[start + characters[at][0] : start + characters[at][1]] for at in exact
        ),
        content_tokens=exact_tokens.content_tokens(question.question, in_question),
        exact_spans=tuple(end for at in exact for end in characters[at]),
        asks_for=question.property,
    )


def _prompt(runner: Runner, question: Question, settings: AnswerSettings) -> tuple[int, ...]:
    tokens = prompt_tokens(runner.tokenizer, question.question, settings)
    runner.check_length(tokens, settings.max_new_tokens, f"the question {question.question[:60]!r}")
    return tokens


def _hopeless(name: str, replies: list[Reply]) -> DepthprobeError:
    dropped = [reply for reply in replies if reply.correct is None]
    flaws = Counter(str(reply.flaw).replace("_", " ") for reply in dropped)
    return DepthprobeError(
        f"{name}: {len(dropped)} of the first {len(replies)} answers were dropped "
        f"({', '.join(f'{count} {flaw}' for flaw, count in flaws.most_common())}), such as "
        f"{dropped[0].answer[:80]!r}. The method needs short, bare answers: {_DROPPING_SETTINGS}."
    )


def _check_yield(name: str, replies: list[Reply], size: int, wanted: int) -> None:
    counts = count_answers(answer_records([reply.row() for reply in replies]))
    tally = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in counts.items())
    if size < FEWEST_SAMPLES:
        mostly_dropped = 2 * counts["dropped"] > counts["asked"]
        raise DepthprobeError(
            f"{name}: a probe needs both classes, at least {FEWEST_SAMPLES // 2} right and as many "
            f"wrong answers, and got: {tally}. "
            + (
                f"Most were dropped: {_DROPPING_SETTINGS}."
                if mostly_dropped
                else "Use more questions, or ones that the model gets partly right."
            )
        )
    short = (
        f" The set yields only {size} of the {wanted} balanced samples." if size < wanted else ""
    )
    print(f"{name}: {tally}.{short}", file=sys.stderr)
