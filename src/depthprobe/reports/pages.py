"""Self-contained HTML pages, and Markdown."""

import base64
import re

import jinja2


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
    return environment.get_template(template).render(values).encode()


def _as_markdown_text(value: object) -> str:
    """Escaped, so that a user's text makes no link, tag, formula or table cell."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=/)", r"\\\g<0>", text)
