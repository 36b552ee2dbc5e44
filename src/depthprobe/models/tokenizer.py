"""Between text and tokens."""

import os
import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

import jinja2
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.files import VOCABULARY_FILES

# Some chat templates insert today's date.
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_END_OF_TURN = ("<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>")
Span = tuple[int, int]


def _fixed_date(call: re.Match[str]) -> str:
    return repr(date(2024, 7, 26).strftime(call[2]))


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        files = checkpoint.tokenizer_files
        if not files.has(*VOCABULARY_FILES):
            raise files.error(
                f"it has no tokenizer files: none of {', '.join(VOCABULARY_FILES)}. "
                "Save the tokenizer into the same folder."
            )
        # AutoTokenizer rebuilds the rules from the class's name, and drops some, such as Digits.
        loader: Any = PreTrainedTokenizerFast if files.has("tokenizer.json") else AutoTokenizer
        try:
            self._tokenizer: Any = loader.from_pretrained(
                files.folder, config=checkpoint.config, trust_remote_code=False
            )
            added = self._tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
        except Exception as error:  # the tokenizers library raises plain Exception
            raise files.error(f"its tokenizer cannot be read: {error}") from None
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids) or all(added):
            raise files.error("its tokenizer files hold no vocabulary that it can use.")
        self._appended: int = added[::-1].index(0)

    def encode(self, text: str) -> tuple[int, ...]:
        """A whole prompt. Special tokens spelled out in the text stay text.

        It goes without the end token that a tokenizer saved for training appends.
        """
        tokens = self._tokenizer.encode(text, split_special_tokens=True, verbose=False)
        return tuple(tokens[: len(tokens) - self._appended])

    def encode_chat(self, user: str, system: str | None = None, **options: bool) -> tuple[int, ...]:
        if not self._tokenizer.chat_template:
            raise self._checkpoint.error("it has no chat template. Choose a plain prompt style.")
        turns = [{"role": "system", "content": system}] if system else []
        try:
            text = self._tokenizer.apply_chat_template(
                [*turns, {"role": "user", "content": user}],
                tokenize=False,
                add_generation_prompt=True,
                chat_template=_TODAY.sub(_fixed_date, self._tokenizer.get_chat_template()),
                **options,
            )
        except jinja2.TemplateError as error:
            raise self._checkpoint.error(
                f"its chat template says: {error}. "
                + (
                    "Set its decoding's system to null."
                    if system
                    else "Choose a plain prompt style."
                )
            ) from None
        # The template writes its own BOS token.
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: Sequence[int], *, special: bool = True) -> str:
        return str(self._tokenizer.backend_tokenizer.decode(list(tokens), not special))

    def spans(self, tokens: Sequence[int], start: int = 0) -> dict[int, Span]:
        """For each position from `start`, the characters of `decode(tokens)` that it spells.

        Found by decoding, since tokenizers' offsets can be empty or shifted, and generated tokens
        have none. A token that holds part of a character spans the whole character.
        """
        text = self.decode(tokens)
        spans, done = {}, 0
        for position in range(max(start - 1, 0), len(tokens)):
            so_far = self.decode(tokens[: position + 1])
            complete = max(done, len(os.path.commonprefix([so_far, text])))  # noqa: RUF071
            spans[position] = (done, complete + (len(so_far) > complete))
            done = complete
        return {position: span for position, span in spans.items() if position >= start}

    def token_id(self, token: str) -> int | None:
        found: int | None = self._tokenizer.backend_tokenizer.token_to_id(token)
        return found

    def choices(
        self, prompt: str, options: Sequence[str]
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The tokens after `prompt` that all options share, and the token at which each parts."""
        start = len(self.encode(prompt))
        endings = [self.encode(prompt + option)[start:] for option in options]
        for at, tokens in enumerate(zip(*endings, strict=False)):
            if len(set(tokens)) == len(options):
                return endings[0][:at], tokens
        raise self._checkpoint.error(f"its tokenizer does not tell {list(options)} apart.")

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        named = [self.token_id(name) for name in _END_OF_TURN]
        ends = {self._tokenizer.eos_token_id, *named, *self._checkpoint.end_tokens}
        return frozenset(token for token in ends if token is not None)

    @cached_property
    def special_texts(self) -> tuple[str, ...]:
        """How the special tokens are spelled, the longest first."""
        added = self._tokenizer.backend_tokenizer.get_added_tokens_decoder()
        texts = {
            token.content for at, token in added.items() if token.special or at in self.end_tokens
        }
        return tuple(sorted(texts, key=lambda text: (-len(text), text)))

    @cached_property
    def newline_tokens(self) -> frozenset[int]:
        """Every token with a line break in it, such as ".\\n"."""
        singles = [[token] for token in range(len(self._tokenizer))]
        texts = self._tokenizer.backend_tokenizer.decode_batch(singles, False)
        return frozenset(token for token, text in enumerate(texts) if "\n" in text)

    @property
    def line_end_tokens(self) -> tuple[int, ...]:
        return tuple(sorted(self.newline_tokens | self.end_tokens))
