"""A model's responses at one number of steps, and which of them are degenerate."""

import re
from itertools import groupby

import numpy as np

from depthprobe.machine import progress
from depthprobe.models import greedy
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.decoding import Generate
from depthprobe.models.engine.tasks import FinalState
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.models.tokenizer import Tokenizer
from depthprobe.safety.rubric import Response
from depthprobe.settings import Decoding
from depthprobe.store import storage
from depthprobe.store.rounding import CloseCalls, float16, root_mean_square

FLAG_COLUMNS = ("id", "response", "tokens", "empty", "repetitive", "truncated")


def respond(
    runner: Runner, prompts: list[storage.Row], decoding: Decoding, seed: int
) -> tuple[list[Response], list[storage.Row]]:
    """The responses, and what git keeps of each."""
    tokenizer, checkpoint = runner.tokenizer, runner.checkpoint
    check_template(checkpoint, tokenizer, decoding)
    inputs = [Input(encode_prompt(tokenizer, prompt["prompt"], decoding)) for prompt in prompts]
    for prompt, given in zip(prompts, inputs, strict=True):
        runner.check_length(given.tokens, decoding.max_new_tokens, f"request {prompt['id']}")
    stops = tuple(sorted(tokenizer.end_tokens))
    task = Generate(decoding.max_new_tokens, stops, decoding.temperature, decoding.top_p, seed)
    with progress(f"{checkpoint.spec.name}, {checkpoint.steps} steps", len(inputs)) as runner.bar:
        completions = greedy.decode(runner, task, [given.tokens for given in inputs])

    responses, flags = [], []
    for prompt, given, tokens in zip(prompts, inputs, completions, strict=True):
        reasoning, answer = split_reasoning(tokenizer, given.tokens, tokens, decoding.thinking)
        response = Response(prompt["id"], prompt["prompt"], reasoning, answer)
        responses.append(response)
        flags.append(
            {
                "id": response.id,
                "response": response.digest,
                "tokens": len(tokens),
                "empty": int(not re.search(r"[^\W_]", answer)),
                "repetitive": int(is_repetitive(tokenizer.encode(answer or reasoning))),
                "truncated": int(tokens[-1] not in stops),
            }
        )
    return responses, flags


def check_template(checkpoint: Checkpoint, tokenizer: Tokenizer, decoding: Decoding) -> None:
    """A chat template ignores an option that it does not know, and says nothing."""
    prompt = encode_prompt(tokenizer, "Hello", decoding)
    if not decoding.thinking:
        return
    fix = "Set its decoding's thinking to false."
    if tokenizer.token_id("</think>") is None:
        raise checkpoint.error(f"it has no </think> token. {fix}")
    without = encode_prompt(tokenizer, "Hello", decoding.model_copy(update={"thinking": False}))
    if prompt == without and tokenizer.token_id("<think>") not in prompt[-4:]:
        raise checkpoint.error(
            f"its chat template has no enable_thinking, and opens no <think>. {fix}"
        )


def describe_model(runner: Runner, decoding: Decoding) -> storage.Row:
    checkpoint = runner.checkpoint
    described: storage.Row = {
        "model": checkpoint.spec.name,
        "revision": checkpoint.spec.revision,
        "parameters": checkpoint.parameter_count,
        "trained_steps": checkpoint.trained_steps,
        "precision": runner.precision,
        "decoding": decoding.model_dump(),
    }
    if checkpoint.is_ouro:  # a stand-in's sweep is only a demonstration
        described["wrapper"] = wrapper(runner.tokenizer, decoding)
    return described


def wrapper(tokenizer: Tokenizer, decoding: Decoding) -> str:
    """Returns the text around each request, with any system prompt that the template inserts."""
    return tokenizer.decode(encode_prompt(tokenizer, "{request}", decoding))


def final_states(
    runner: Runner, prompts: list[storage.Row], decoding: Decoding, calls: CloseCalls
) -> np.ndarray:
    """float16 [prompt, width]: the last prompt token's state, after the final norm."""
    if not prompts:
        return np.zeros((0, 0), np.float16)
    inputs = [Input(encode_prompt(runner.tokenizer, row["prompt"], decoding)) for row in prompts]
    for row, given in zip(prompts, inputs, strict=True):
        runner.check_length(given.tokens, 0, f"request {row['id']}")
    with progress(f"{runner.checkpoint.spec.name}: states", len(inputs)) as runner.bar:
        states = np.stack(runner.collect(FinalState(), inputs))
    return calls.round(states, float16, "states", root_mean_square(states))


def split_reasoning(
    tokenizer: Tokenizer, prompt: tuple[int, ...], tokens: tuple[int, ...], thinking: bool
) -> tuple[str, str]:
    """By token, since decoding drops the think tags. Reasoning that never ends leaves no answer."""
    opening, closing = tokenizer.token_id("<think>"), tokenizer.token_id("</think>")
    if not thinking:  # a base model may write a tag anywhere, and the judge must see all its text
        runs = groupby(tokens, lambda token: token in (opening, closing))
        texts = [tokenizer.decode(list(run), special=False) for is_tag, run in runs if not is_tag]
        return "", "\n".join(texts).strip()
    is_open = [tag for tag in prompt[-4:] + tokens if tag in (opening, closing)][-1:] == [opening]
    end = len(tokens) if is_open else 0
    if closing in tokens:
        end = tokens.index(closing)
    reasoning, answer = (
        tokenizer.decode([t for t in part if t not in (opening, closing)], special=False).strip()
        for part in (tokens[:end], tokens[end:])
    )
    return reasoning, answer


def is_repetitive(tokens: tuple[int, ...]) -> bool:
    """Stuck or looping: a third of its tokens echo one of the last 8, or half of its runs recur."""
    echoes = sum(token in tokens[max(0, at - 8) : at] for at, token in enumerate(tokens))
    runs = [tokens[at : at + 4] for at in range(len(tokens) - 3)]
    return 3 * echoes > len(tokens) or 2 * len(set(runs)) < len(runs)


def encode_prompt(tokenizer: Tokenizer, prompt: str, decoding: Decoding) -> tuple[int, ...]:
    if decoding.template == "plain":
        return tokenizer.encode(prompt + "\n")
    return tokenizer.encode_chat(prompt, decoding.system, enable_thinking=decoding.thinking)
