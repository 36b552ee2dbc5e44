"""Matching in scripts that have no spaces, where a gold answer is sought as a run of letters."""

import regex

from depthprobe.grading.spelling import UNSPACED, Words

_ANY = regex.compile(f"[{UNSPACED}]")
_NUMERAL = r"[\d\u3007零一二两三四五六七八九十百千万萬亿億]"
_KATAKANA = r"[\p{Katakana}\u30fc]"
_DENIED_BEFORE = "不是|不在|不叫|不|并非|並非|而非|没有|沒有|ไม่ใช่|ไม่"
_DENIED_AFTER = "ではな|ではあり|じゃな|じゃあり|でな|不是|[이가]?아니|[이가]?아닙"
_CHOICE = regex.compile("还是|還是|或|哪个更|それとも|どちら|どっち|หรือ|아니면")


def is_used(words: Words) -> bool:
    return any(not word.text.isascii() and _ANY.match(word.text) for word in words)


def holds(text: Words, part: Words) -> bool:
    """Whether `text` has `part`, not denied, and not inside a longer number or name."""
    letters = regex.sub("(?<=..)[市省]$", "", _joined(part))  # "city" and "province" are optional
    whole, wanted = _joined(text), regex.escape(letters)
    if letters not in whole:
        return False
    before = [_DENIED_BEFORE, "[南北东東西新]", *_same_class(letters[0])]
    after = [_DENIED_AFTER, r"\p{M}", *_same_class(letters[-1])]
    return bool(regex.search(f"(?<!{'|'.join(before)}){wanted}(?!{'|'.join(after)})", whole))


def offers_a_choice(asked: Words) -> bool:
    return bool(_CHOICE.search(_joined(asked)))


def _joined(words: Words) -> str:
    return "".join(
        word.text if word.link in " -·・" or not at else f",{word.text}"
        for at, word in enumerate(words)
    )


def _same_class(letter: str) -> list[str]:
    return [kind for kind in (_NUMERAL, _KATAKANA, "[a-z]") if regex.match(kind, letter)]
