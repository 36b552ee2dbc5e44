"""Self-contained HTML pages, and Markdown."""

import base64
import re

import jinja2

_LONGEST_CELL = 600


def render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("depthprobe.reports"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    environment.filters["text"] = _as_markdown_text
    environment.filters["comment_text"] = _as_comment_text
    return environment.get_template(template).render(values).encode()


def _as_markdown_text(value: object) -> str:
    """Escaped, so that a user's text makes no link, tag, formula or table cell."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)", r"\\\g<0>", text)


def _as_comment_text(value: object) -> str:
    """GitHub makes mentions and links even of escaped text, and leaves only code alone."""
    text = " ".join(str(value).split())
    text = text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"
    if not re.search(r"[@#]|://|www\.|:[\w+-]+:|GH-\d", text, re.IGNORECASE):
        return _as_markdown_text(text)
    fence = "`" * (1 + max(map(len, re.findall("`*", text))))
    return f"{fence} {text} {fence}".replace("|", "\\|")
