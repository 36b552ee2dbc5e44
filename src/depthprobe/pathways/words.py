"""Words and their places in a text. In a script without spaces, a whole clause is one word."""

import re
import unicodedata

from depthprobe.grading import FUNCTION_WORDS

Span = tuple[int, int]
Word = re.Match[str]
# \w leaves out combining marks, such as Hindi's and Thai's vowels.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x3100)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(rf"\w[\w{_MARKS}]*(?:['\u2019.-]\w[\w{_MARKS}]*)*")


def words_in(text: str) -> list[Word]:
    return list(_WORD.finditer(text))


def is_content(word: Word) -> bool:
    return re.sub(r"['\u2019]s$", "", word[0].casefold()) not in FUNCTION_WORDS


def content_words(text: str) -> list[Word]:
    return list(filter(is_content, words_in(text)))


def overlap(one: Span, other: Span) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])
