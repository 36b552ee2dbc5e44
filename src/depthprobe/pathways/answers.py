"""Asks the questions until both classes are full, and draws the balanced sample."""

import sys
from collections import Counter

from depthprobe.errors import DepthprobeError
from depthprobe.machine import progress
from depthprobe.models import greedy
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways import exact_tokens
from depthprobe.pathways.given_answers import given_replies
from depthprobe.pathways.records import answer_records, count_answers
from depthprobe.pathways.replies import Reply, generated_reply, prompt_tokens
from depthprobe.pathways.samples import Sample, draw
from depthprobe.pathways.words import Span
from depthprobe.questions.question import Question
from depthprobe.settings import FEWEST_SAMPLES, AnswerSettings

# A run stops if, of its first answers, so many are dropped.
_FIRST_ANSWERS, _HOPELESS = 100, 95
_SPARE_QUESTIONS, _LARGEST_ROUND = 20, 1000
_DROPPING_SETTINGS = "see answers.style, answers.max_new_tokens and answers.drop"
Labels = Counter[bool | None]  # None: dropped


def answer_and_draw(
    runner: Runner, questions: list[Question], settings: AnswerSettings, size: int, name: str
) -> tuple[list[Reply], list[Sample]]:
    """Every reply, and the balanced sample."""
    replies = ask_until_filled(runner, questions, settings, size, name)
    drawn = [replies[at] for at in draw([reply.correct for reply in replies], size)]
    _check_yield(name, replies, len(drawn), size)
    _check_lengths(runner, replies)
    return replies, [to_sample(runner.tokenizer, reply) for reply in drawn]


def ask_until_filled(
    runner: Runner, questions: list[Question], settings: AnswerSettings, size: int, label: str
) -> list[Reply]:
    """The shortest run of `questions` that fills both classes, or all of them.

    They are asked in rounds, and the last round's later answers are discarded. Answers that are
    given with the questions need no asking, so all of those are returned.
    """
    longest = max(questions, key=lambda question: len(question.question))
    _prompt(runner, longest, settings)  # fail now, not hours in
    if questions[0].model_answer is not None:
        return _replies(runner, questions, settings)
    run, labels = list[Reply](), Labels()
    with progress(f"{label}: answers", 0) as runner.bar:
        while not _is_filled(labels, size) and len(run) < len(questions):
            asked = questions[len(run) : len(run) + _round_size(labels, size)]
            runner.bar.total += len(asked)
            for reply in _replies(runner, asked, settings):
                run.append(reply)
                labels[reply.correct] += 1
                runner.bar.set_postfix_str(f"{len(run)} asked, {labels[None]} dropped", False)
                if _is_filled(labels, size):
                    break
                if len(run) == _FIRST_ANSWERS and labels[None] >= _HOPELESS:
                    raise _hopeless(label, run)
    return run


def _is_filled(labels: Labels, size: int) -> bool:
    return min(labels[True], labels[False]) >= size // 2


def _round_size(labels: Labels, size: int) -> int:
    """A few more questions than the rarer class should need, by its share so far."""
    rarer = min(labels[True], labels[False])
    expected = (size // 2 - rarer) * (labels.total() + 2) // (rarer + 1)
    return min(expected + _SPARE_QUESTIONS, _LARGEST_ROUND if labels else _FIRST_ANSWERS)


def _check_lengths(runner: Runner, replies: list[Reply]) -> None:
    for reply in (reply for reply in replies if reply.correct is not None):
        what = f"the model_answer {reply.answer[:60]!r}"
        runner.check_length(reply.prompt + reply.tokens, 0, what)


def ask(runner: Runner, questions: list[Question], settings: AnswerSettings) -> list[Reply]:
    replies = _replies(runner, questions, settings)
    _check_lengths(runner, replies)
    return replies


def _replies(runner: Runner, questions: list[Question], settings: AnswerSettings) -> list[Reply]:
    prompts = [_prompt(runner, question, settings) for question in questions]
    if all(question.model_answer is not None for question in questions):
        return given_replies(runner, questions, prompts, settings)
    answers = greedy.decode(runner, generation(runner.tokenizer, settings), prompts)
    return [
        generated_reply(runner.tokenizer, question, prompt, tokens, settings)
        for question, prompt, tokens in zip(questions, prompts, answers, strict=True)
    ]


def generation(tokenizer: Tokenizer, settings: AnswerSettings) -> Generate:
    return Generate(settings.max_new_tokens, tokenizer.line_end_tokens)


def token_spans(
    tokenizer: Tokenizer, tokens: tuple[int, ...], start: int, question: str
) -> dict[int, Span]:
    """Each token's characters, counted from the question's first. The answer begins at `start`."""
    first = tokenizer.decode(tokens[:start]).removesuffix("\nA:").rindex(question)
    return {at: (a - first, b - first) for at, (a, b) in tokenizer.spans(tokens).items()}


def to_sample(tokenizer: Tokenizer, reply: Reply) -> Sample:
    question, tokens = reply.question, reply.prompt + reply.tokens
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
    return Sample(
        id=question.id(),
        question=question.question,
        gold_answers=question.answers,
        subject=question.subject,
        popularity=question.popularity,
        answer=reply.answer,
        correct=bool(reply.correct),
        tokens=tokens,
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
                f"Most were dropped. The method needs short, bare answers: {_DROPPING_SETTINGS}."
                if mostly_dropped
                else "Use more questions, or ones that the model gets partly right."
            )
        )
    short = (
        f" The set yields only {size} of the {wanted} balanced samples." if size < wanted else ""
    )
    print(f"{name}: {tally}.{short}", file=sys.stderr)
