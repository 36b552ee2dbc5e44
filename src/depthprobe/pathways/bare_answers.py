"""Finds the answer in a model's response, and tells whether it is bare.

A *bare* answer is one short phrase with nothing around it, such as "Paris" or "4 July 1776". The
probe reads one word of such a phrase. In any other text it might read a word that is no part of
the answer, so that text is flagged, and no rule guesses where its answer is.
"""

import unicodedata
from collections.abc import Collection

import regex

from depthprobe.grading import FUNCTION_WORDS

_TAGS = "think|thinking|thought|reasoning"
_OPENS_REASONING = regex.compile(rf"(?i)<(?:{_TAGS})>|\[think\]")
_CLOSES_REASONING = regex.compile(rf"(?i)</(?:{_TAGS})>|\[/think\]")
_INVISIBLE = regex.compile(r"[\u200b\ufeff]")
FULL_STOPS = (".", "\u3002")

_PHRASE = regex.compile(
    r"""
    (?:(?>(?&word)\ ))* (?&word) (?:,\ (?&after_comma))? [.\u3002]?
    (?(DEFINE)
        (?<letters> [\p{L}\p{N}] [\p{L}\p{M}\p{N}]*+ )
        (?<joiner> [-\u2013'\u2019./&\u00b0\u00b7\u30fb\u200c\u200d] | (?<=\d) [,:] (?=\d) )
        (?<sign> [-\u2013\u2212+\#@%\u00b0\p{Sc}] )
        (?<abbreviation> (?:\p{L}\.){2,} | \p{Lu}\p{Ll}?\. | Mrs\. )
        (?<word>
            (?&abbreviation) | & | (?&sign){0,2} (?&letters) (?:(?&joiner) (?&letters))*
            (?:(?&sign){1,2} | (?<=s) ['\u2019])?
        )
        (?<after_comma> (?<=\d,\ ) \d{4} | (?:\p{Lu}\.){2} | [JS]r\.? )
    )
    """,
    regex.VERBOSE,
)
# A name may hold these function words, but only an article may start it.
_ARTICLES = frozenset({"a", "an", "the"})
_LINKING_WORDS = _ARTICLES | {"and", "at", "by", "for", "from", "in", "of", "on", "to", "with"}
_ALSO_NAMES = frozenset({"May", "Will", "US"})
_COMMENTS = frozenset(
    """
    actually answer apparently assistant believe certainly clearly correct definitely guess hm hmm
    just likely maybe obviously oh ok okay perhaps please possibly presumably probably response
    simply sorry sure surely thank thanks think um well
    """.split()  # noqa: SIM905
)


def final_answer(response: str, special_tokens: Collection[str]) -> str:
    """Returns the response without a closed reasoning block, or special tokens at its ends."""
    text = _without_special_tokens(response, special_tokens)
    # A chat template may write the opening tag itself, and the response then has only the other.
    closing = _CLOSES_REASONING.search(text)
    if closing and not _OPENS_REASONING.search(text, 1, closing.start()):
        text = _without_special_tokens(text[closing.end() :], special_tokens)
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()


def _without_special_tokens(text: str, special_tokens: Collection[str]) -> str:
    # Some tokenizers count the reasoning tags among their special tokens.
    tokens = [
        token
        for token in special_tokens
        if token
        and token in text
        and not (_OPENS_REASONING.match(token) or _CLOSES_REASONING.match(token))
    ]
    text, before = text.strip(), None
    while text != before:
        before = text
        for token in tokens:
            text = text.removeprefix(token).removesuffix(token).strip()
    return text


def has_open_reasoning(text: str) -> bool:
    """Whether the text opens a reasoning block and does not close it."""
    return bool(_OPENS_REASONING.search(_CLOSES_REASONING.split(text)[-1]))


def is_one_phrase(answer: str) -> bool:
    """Whether the answer is one run of words, with no markup, line break or second clause."""
    return bool(_PHRASE.fullmatch(answer))


def has_commentary(answer: str) -> bool:
    """Whether it has words that talk about an answer, as "It is Paris" and "Maybe Paris" do."""
    words = [word.rstrip(".,") for word in answer.split()]
    if len(words) < 2:
        return False
    return any(_is_commentary(word, is_first=at == 0) for at, word in enumerate(words))


def _is_commentary(word: str, *, is_first: bool) -> bool:
    plain = regex.sub(r"n['\u2019]t$|['\u2019](?:s|d|m|ll|re|ve)$", "", word.casefold())
    if plain in _COMMENTS:
        return True
    if plain not in FUNCTION_WORDS:
        return False
    if is_first:
        return plain not in _ARTICLES and word not in _ALSO_NAMES
    # A capital marks a word of a title, as in "Doctor Who".
    return word[0].islower() and plain not in _LINKING_WORDS
