"""Errors that the user can fix, and how commands report them."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

_Text = TypeVar("_Text")


class DepthprobeError(Exception):
    """The message names the cause and, where there is one, the fix."""

    def __init__(self, cause: str, content: str = "") -> None:
        """`content` is a sentence that quotes the user's file, which a caller may have to hide."""
        super().__init__(f"{cause} {content}".strip())
        self.without_content = cause


def message(text: _Text) -> _Text:
    """Marks words for the user outside a `raise` or `print`, so that no stage depends on them."""
    return text


@contextmanager
def reported() -> Iterator[None]:
    """Ends the process with a message and status 2, in place of a traceback."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C does
    try:
        yield
    except BrokenPipeError:  # `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except DepthprobeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        print(f"error: {error.strerror or error}{place}", file=sys.stderr)
        sys.exit(2)
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != 130:  # typer's form of Ctrl-C
            raise
        print("Interrupted. The same command continues from here.", file=sys.stderr)
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, handler)
