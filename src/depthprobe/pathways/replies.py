"""A question's prompt, and the model's graded reply."""

from dataclasses import dataclass

from depthprobe.errors import DepthprobeError
from depthprobe.grading import is_correct
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.pathways import exact_tokens
from depthprobe.pathways.bare_answers import has_open_reasoning
from depthprobe.questions.question import Question
from depthprobe.settings import AnswerSettings
from depthprobe.store.storage import Row

_MAY_BE_KEPT = ("cut_short", "restated")  # unless `answers.drop` lists them


@dataclass(frozen=True)
class Reply:
    question: Question
    prompt: tuple[int, ...]
    tokens: tuple[int, ...]  # the answer's alone
    answer: str
    flaw: str | None
    correct: bool | None  # None: dropped

    def row(self) -> Row:
        described = {"answer": self.answer, "correct": self.correct, "flaw": self.flaw}
        return {"id": self.question.id(), **described}


def prompt_tokens(tokenizer: Tokenizer, question: str, settings: AnswerSettings) -> tuple[int, ...]:
    """The whole prompt is tokenised at once: its parts alone could give other tokens."""
    if settings.style != "chat":
        return tokenizer.encode(settings.prompt(question))
    tokens = tokenizer.encode_chat(settings.prompt(question), enable_thinking=False)
    _check_no_reasoning_is_open(tokenizer.decode(tokens).rpartition(question)[2])
    return tokens


def _check_no_reasoning_is_open(after_question: str) -> None:
    if has_open_reasoning(after_question):
        raise DepthprobeError(
            "the model's chat template opens a reasoning block, so an answer would be read as a "
            "thought. Set answers.style to few_shot, or close the block in the template."
        )


def generated_reply(
    tokenizer: Tokenizer,
    question: Question,
    prompt: tuple[int, ...],
    generated: tuple[int, ...],
    settings: AnswerSettings,
) -> Reply:
    last = generated[-1]
    ended = last in tokenizer.end_tokens or last in tokenizer.newline_tokens
    # A stop token such as ".\n" still holds some of the answer.
    adds_text = last not in tokenizer.end_tokens and tokenizer.decode([last]).split("\n")[0].strip()
    tokens = generated[:-1] if ended and not adds_text else generated
    answer = tokenizer.decode(tokens).split("\n")[0].strip()
    flaws = flaws_of(tokenizer, question, prompt, answer, cut_short=not ended)
    return Reply(question, prompt, tokens, answer, *grade(question, answer, flaws, settings))


def flaws_of(
    tokenizer: Tokenizer,
    question: Question,
    prompt: tuple[int, ...],
    answer: str,
    *,
    cut_short: bool,
) -> list[str]:
    found = {
        "empty": not answer,
        "no_exact_tokens": question.question not in tokenizer.decode(prompt)
        or not any(map(str.isalnum, question.question)),
        "cut_short": cut_short,
        "restated": exact_tokens.restates(answer, question.question),
    }
    return [flaw for flaw, present in found.items() if present]


def grade(
    question: Question, answer: str, flaws: list[str], settings: AnswerSettings
) -> tuple[str | None, bool | None]:
    """Returns the answer's first flaw, and its label unless a flaw drops it."""
    if fatal := [flaw for flaw in flaws if flaw not in _MAY_BE_KEPT or flaw in settings.drop]:
        return fatal[0], None
    if question.correct is not None:
        return next(iter(flaws), None), question.correct
    return next(iter(flaws), None), is_correct(answer, question.answers, question.question)
