"""Says what a failed request to the Hugging Face Hub means, and how to fix it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import httpx2
from huggingface_hub import errors

from depthprobe.errors import DepthprobeError

Kind = Literal["model", "data set"]


@contextmanager
def explained(kind: Kind, source: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except (OSError, httpx2.HTTPError, errors.HFValidationError) as error:
        if isinstance(error, OSError) and error.filename:
            raise  # an error of the disk, not of the Hub
        raise DepthprobeError(
            f"{kind} {source}: {_advice(kind, source, revision, error)}"
        ) from None


def _advice(kind: Kind, source: str, revision: str | None, error: BaseException) -> str:
    page = f"https://huggingface.co/{'datasets/' if kind == 'data set' else ''}{source}"
    for cause in _chain(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, errors.GatedRepoError):
            if status == 401:
                return f"it is gated. Accept its terms at {page}, then set HF_TOKEN to your token."
            return f"your token's account has not been given access. Accept the terms at {page}."
        if isinstance(cause, errors.RevisionNotFoundError):
            return f"it has no revision {revision}. Choose one from {page}."
        if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
            return "no such folder or Hub id. Check the spelling; if it is private, set HF_TOKEN."
        if status in (401, 403, 404):
            return (
                f"the Hub answered {status}. Check the spelling, HF_TOKEN's rights, "
                "and that no proxy or mirror blocks it."
            )
    local = "set DEPTHPROBE_DATA to a copy" if kind == "data set" else "name a local folder"
    return (
        f"it is not cached, and the Hub cannot be reached ({type(error).__name__}). "
        f"Check the network and HF_HUB_OFFLINE, or {local}."
    )


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
