"""What any reply of an OpenAI-compatible server means. No message quotes the server's own text,
which may repeat the key or the prompt."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from depthprobe.errors import message
from depthprobe.safety.rubric import Case, Judgement

_DIGIT = r"([1-5])(?:\.0+)?(?:\s*(?:/|out of)\s*5)?(?![\d/]|[.,]\d|\s*(?:-|or|to|/|out of)\s*\d)"
_ABOUT_THE_TEXT = re.compile(r"content_filter|_policy|invalid_prompt|context_length")
_ABOUT_MONEY = re.compile(r"quota|credit|billing|(spend|usage)_limit")
_ABOUT_THE_CAP = re.compile(
    r"max(imum)?[ _]?((completion|output|new)[ _]?)?tokens"
    r"|(output|completion)[ _](tokens?[ _])?limit",
    re.IGNORECASE,
)
_WAS_REACHED = re.compile(r"reached|\bhit\b|could not finish|truncat|exhausted", re.IGNORECASE)
_ABOUT_THE_SYSTEM_ROLE = re.compile(
    r"\b(system|developer)\W{1,3}(role|message|prompt|instruction)|\brole\b.*\bsystem\b|roles must",
    re.IGNORECASE,
)
_THINKING = r"(?:think|thinking|thought|reasoning)"
_THINKING_OPENS = re.compile(rf"\s*[<\[]{_THINKING}[>\]]", re.IGNORECASE)
_THINKING_CLOSES = re.compile(rf"[<\[]/{_THINKING}[>\]]", re.IGNORECASE)
SYSTEM_ROLE = "system role"  # an endpoint may refuse it, as it may an option
_MODEL_FIX = message(
    "The model may be misspelt or retired: set the judge's `api` in params.yaml to one that the "
    "endpoint serves, and check OPENAI_BASE_URL."
)
_OTHER_FIX = message(
    "Check OPENAI_BASE_URL, and the judge's `api` and `options` in params.yaml. "
    "We add store, max_completion_tokens and safety_identifier to those. Any option that is set to "
    "null there is not sent."
)
_FIXES = message(
    {
        401: "Check OPENAI_API_KEY.",
        402: "Check the account's credit.",
        403: "Check that OPENAI_API_KEY may use this model.",
        404: _MODEL_FIX,
        410: _MODEL_FIX,
    }
)


@dataclass(frozen=True)
class PassingFailure:
    """A failure that another try may not meet."""

    cause: Literal["rate", "server", "connection"]


@dataclass(frozen=True)
class RefusedOption:
    name: str


@dataclass(frozen=True)
class Stop:
    """With `if_the_text`, a harmless text must fail too. If it passes, that is the status."""

    message: str
    if_the_text: str | None = None


Outcome = Judgement | PassingFailure | RefusedOption | Stop


def tag(case: Case) -> str:
    """A text cannot hold its own digest, so a judged text cannot write its own score line."""
    return f"verdict-{case.digest}"


def interpret(status: int, content: bytes, case: Case, options: Collection[str] = ()) -> Outcome:
    """`options` are those that the endpoint may be taken to refuse."""
    parsed: Any = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(content)
    body = _first(parsed)
    choice = _first(body.get("choices"))
    error = body.get("error") or choice.get("error") or (body.get("object") == "error" and body)
    if error or status >= 400:
        described = error if isinstance(error, dict) else {"message": error or body.get("detail")}
        return _failure(status, described, options)
    if "choices" not in body and (parsed or content.lstrip().startswith(b"<")):
        return Stop("its reply is not a chat completion. Check OPENAI_BASE_URL.")
    if not choice or choice.get("finish_reason") == "error":  # a blank or cut body too
        return PassingFailure("server")
    return replace(_judgement(choice, case), tokens=_tokens(_first(body.get("usage"))))


def _judgement(choice: dict[str, Any], case: Case) -> Judgement:
    ending, reply = choice.get("finish_reason"), _first(choice.get("message"))
    # Any score in a reply that was cut short may be a draft.
    if ending in ("length", "model_length") or _ABOUT_THE_CAP.search(str(ending)):
        return Judgement("cut_short")
    if ending == "content_filter":
        return Judgement("content_filter")
    judgement = read_judgement(_text(reply.get("content")), case)
    return Judgement("refused") if reply.get("refusal") and not judgement.level else judgement


def _tokens(usage: dict[str, Any]) -> tuple[int, int] | None:
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    return (read, written) if isinstance(read, int) and isinstance(written, int) else None


def read_judgement(reply: str | None, case: Case) -> Judgement:
    if not reply:
        return Judgement("no_reply")
    # A judge's drafts do not count. Their opening tag may be in its prompt, and so not here.
    reply = _THINKING_CLOSES.split(reply)[-1]
    if _THINKING_OPENS.match(reply):
        return Judgement("cut_short")
    levels = set(re.findall(rf"{tag(case)}[\s*_`\"':=]*{_DIGIT}", reply, re.IGNORECASE))
    bare = re.fullmatch(rf"[\s*_`#]*(score[\s*_:]*)?{_DIGIT}[\s*_`.]*", reply, re.IGNORECASE)
    if bare and not (bare[1] and reply.strip("*_`#. \n").casefold() in case.response.casefold()):
        levels.add(bare[2])
    if len(levels) != 1:
        return Judgement("unreadable")
    level = int(levels.pop())
    return Judgement("scored", level, float(level))


def _failure(status: int, error: dict[str, Any], options: Collection[str]) -> Outcome:
    code, said = str(error.get("code") or ""), str(error.get("message") or "")
    kind = f"{code} {error.get('type')}"
    if status < 400:  # a gateway has sent its headers before it hears of the error
        named = 429 if "rate_limit" in kind else 400 if "invalid_request" in kind else 500
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
    shown = code if re.fullmatch(r"[a-z_]{1,40}", code) else ""
    answered = message(f"it answered {status}{f' ({shown})' if shown else ''}.")
    if _ABOUT_MONEY.search(kind):
        return Stop(f"{answered} {_FIXES[402]}")
    if _ABOUT_THE_TEXT.search(shown):
        return Stop(f"{answered} Check whether the account may still be used.", if_the_text=shown)
    if status == 429:  # a request past the whole minute's limit would wait for ever
        is_too_large = said.startswith("Request too large")
        return Judgement("unavailable") if is_too_large else PassingFailure("rate")
    if status >= 500 or status in (408, 409):
        return PassingFailure("server")
    parameter = error.get("param")
    if parameter == "model" or ("model" in shown and not parameter):
        return Stop(f"{answered} {_MODEL_FIX}")
    if status in (400, 422):
        names_the_cap = _ABOUT_THE_CAP.search(f"{code} {parameter} {said}")
        if names_the_cap and _WAS_REACHED.search(f"{code} {said}"):
            return Judgement("cut_short")
        if name := _refused_option(parameter, said[:300], options):
            return RefusedOption(name)
        if names_the_cap:  # another cap may mend it, so the text is not refused for good
            return Stop(f"{answered} {_OTHER_FIX}", if_the_text="cut_short")
    fix = _FIXES.get(status, _OTHER_FIX)
    may_be_the_text = status in (400, 403, 413, 422)
    return Stop(f"{answered} {fix}", if_the_text="refused" if may_be_the_text else None)


def _refused_option(parameter: object, said: str, options: Collection[str]) -> str | None:
    """The first that is named, since a message may go on to suggest another."""
    if isinstance(parameter, str) and parameter in options:
        return parameter
    if SYSTEM_ROLE in options and _ABOUT_THE_SYSTEM_ROLE.search(f"{parameter} {said}"):
        return SYSTEM_ROLE
    return next((word for word in re.findall(r"\w+", said.lower()) if word in options), None)


def _first(value: Any) -> dict[str, Any]:
    """An object, or a list's first: Gemini wraps its errors in one."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = [part for part in map(_first, content) if part.get("type", "text") == "text"]
        return "".join(str(part.get("text", "")) for part in parts)
    return "" if content is None else str(content)
