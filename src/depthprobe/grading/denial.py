"""What an answer denies, and whether it says yes or no."""

from depthprobe.grading.spelling import FUNCTION_WORDS, Word, Words, is_number

_NEGATIONS = frozenset({"not", "never", "neither", "nor", "non", "except", "unlike", "without"})
_NEGATING_PAIRS = frozenset(
    {("rather", "than"), ("other", "than"), ("instead", "of"), ("anything", "but")}
    | {("anyone", "but"), ("anywhere", "but"), ("no", "longer")}
)
_SCOPE_ENDS = frozenset(
    {"but", "until", "because", "and", "only", "just", "although", "so", "since", "when", "as"}
)
_VERBS = frozenset({"is", "was", "are", "were", "did", "does", "do", "has", "had"})
_POLARITY = dict.fromkeys(
    ["yes", "true", "yeah", "yep", "correct", "是", "是的", "对", "はい"], True
)
_POLARITY |= dict.fromkeys(
    ["no", "false", "nope", "incorrect", "untrue", "不是", "否", "いいえ"], False
)


def negates(words: Words) -> bool:
    return any(word.text in _NEGATIONS or word.text == "no" for word in words)


def asserted(said: Words, asked: Words) -> Words:
    """The answer without what it denies: of "not Dickens but Austen", "but Austen"."""
    if not negates(asked) and _denies_its_subject(said):
        return ()
    kept: list[Word] = []
    denying = False
    for at, word in enumerate(said):
        denying = _opens(said, at) or (denying and not _closes(said, at))
        if not denying:
            kept.append(word)
    return tuple(kept)


def without_vague_numbers(said: Words, given: Words) -> Words:
    """Without those of "17 or 18", unless "or" is `given` too."""
    texts, allowed = [word.text for word in said], {word.text for word in given}
    vague = set()
    for at in range(1, len(texts)):
        link = texts[at - 1]
        if not is_number(texts[at]) or link in allowed:
            continue
        if link == "or" and at > 1 and is_number(texts[at - 2]):
            vague |= {at - 2, at}
    return tuple(word for at, word in enumerate(said) if at not in vague)


def polarity(said: Words) -> bool | None:
    """True for "Yes, it is" and "That is true", False for "No" and "Not true", or else None."""
    negated = False
    for at, word in enumerate(said):
        following = said[at + 1] if at + 1 < len(said) else Word("", False, ".")
        if word.text in _POLARITY:
            hedged = following.link == " " and following.text in ("and", "or", "one", "1", "idea")
            hedged |= at > 0 and word.text == "no" and following.link == " "  # "there is no way"
            return None if hedged else _POLARITY[word.text] != negated
        if word.text not in FUNCTION_WORDS and word.text not in ("answer", "statement"):
            break
        negated |= word.text == "not"
    return None


def _opens(said: Words, at: int) -> bool:
    word = said[at]
    if at > 1 and word.capital and word.link == " " and said[at - 1].capital:  # in a title
        return False
    return word.text in _NEGATIONS or (at > 0 and (said[at - 1].text, word.text) in _NEGATING_PAIRS)


def _closes(said: Words, at: int) -> bool:
    word, before = said[at], said[at - 1].text
    if word.link not in " -" or word.text in _SCOPE_ENDS or said[max(at - 2, 0)].text == "non":
        return before != "non"
    # "The one that cannot fly is the emu" moves on, and "I do not think it is the emu" does not.
    return word.text in _VERBS and before not in ("it", "that", "he", "she", "they", "answer")


def _denies_its_subject(said: Words) -> bool:
    """One clause, such as "Paris is not the capital"."""
    texts = [word.text for word in said]
    verbs = [at for at, text in enumerate(texts) if text in _VERBS]
    if len(verbs) != 1 or any(word.link not in " -" or word.text in _SCOPE_ENDS for word in said):
        return False
    following = said[verbs[0] + 1 : verbs[0] + 2]
    return any(
        not word.capital and word.text in ("not", "wrong", "incorrect") for word in following
    )
