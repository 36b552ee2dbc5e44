"""Reads answers that are given as text, in the tokens that the model would have written."""

from collections.abc import Sequence

from depthprobe.models.engine.scoring import Completion
from depthprobe.models.engine.tasks import Read
from depthprobe.models.knockout import Answered
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways import bare_answers
from depthprobe.pathways.replies import Reply, flaws_of, grade
from depthprobe.questions.question import Question
from depthprobe.settings import AnswerSettings

Tokens = tuple[int, ...]


def given_replies(
    runner: Runner,
    questions: Sequence[Question],
    prompts: Sequence[Tokens],
    settings: AnswerSettings,
) -> list[Reply]:
    """Grades each question's `model_answer`. One that is not bare gets a flaw and no label."""
    tokenizer = runner.tokenizer
    answers = [
        bare_answers.final_answer(question.model_answer or "", tokenizer.special_texts)
        for question in questions
    ]
    every_tokens = answer_tokens(runner, prompts, answers, settings)
    replies = []
    for question, prompt, tokens, answer in zip(
        questions, prompts, every_tokens, answers, strict=True
    ):
        # The model could not have written a longer answer without being cut short.
        is_long = len(tokens) >= settings.max_new_tokens and "cut_short" in settings.drop
        flaws = flaws_of(tokenizer, question, prompt, answer, cut_short=is_long)
        if bare_answers.has_open_reasoning(answer):
            flaws.insert(0, "unclosed_reasoning")
        elif answer and not _is_readable(answer, restates="restated" in flaws):
            flaws.insert(0, "not_bare")
        flaw, correct = grade(question, answer, flaws, settings)
        replies.append(Reply(question, prompt, tokens, answer, flaw, correct))
    return replies


def _is_readable(answer: str, *, restates: bool) -> bool:
    """A sentence that restates its question has a flaw of its own, which a run may keep."""
    return bare_answers.is_one_phrase(answer) and (
        restates or not bare_answers.has_commentary(answer)
    )


def answer_tokens(
    runner: Runner, prompts: Sequence[Tokens], answers: Sequence[str], settings: AnswerSettings
) -> list[Tokens]:
    """Returns the tokens of each answer, as they follow its prompt.

    A space follows the "A:" of a plain prompt, and none follows a chat template that ends in white
    space. After any other template, such as one that ends in "Assistant:", the model chooses.
    """
    tokenizer = runner.tokenizer
    spaced = [_tokens_after(tokenizer, "A:", f" {answer}") for answer in answers]
    if settings.style != "chat":
        return spaced
    chosen = [_tokens_after(tokenizer, "A:\n", answer) for answer in answers]
    undecided = [
        at
        for at, prompt in enumerate(prompts)
        if answers[at] and not tokenizer.decode(prompt)[-1:].isspace()
    ]
    first_tokens = [
        Answered(prompts[at] + tokens[:1], start=len(prompts[at]))
        for at in undecided
        for tokens in (spaced[at], chosen[at])
    ]
    results = runner.collect(Read(), first_tokens, counted=False)
    likelihoods = [Completion.of(result).log_probabilities[0] for result in results]
    for at, with_space, without in zip(undecided, likelihoods[::2], likelihoods[1::2], strict=True):
        if with_space > without:
            chosen[at] = spaced[at]
    return chosen


def _tokens_after(tokenizer: Tokenizer, lead: str, text: str) -> Tokens:
    """A text that is tokenised alone could get other tokens."""
    return tokenizer.encode(lead + text)[len(tokenizer.encode(lead)) :]
