"""Text that DVC's lock keeps exactly.

DVC folds long lines, and may read spaces and backslashes back otherwise.
The stage would then be stale for ever.
"""

import json
from typing import Any

_ESCAPED = "escaped_text"


def escape(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: escape(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(escape, value))
    if isinstance(value, str) and ("  " in value or "\\" in value or not value.isprintable()):
        return {_ESCAPED: json.dumps(value).replace(" ", r"\u0020")}
    return value


def unescape(value: Any) -> Any:
    if isinstance(value, dict) and _ESCAPED in value:
        return json.loads(value[_ESCAPED])
    if isinstance(value, dict):
        return {key: unescape(inner) for key, inner in value.items()}
    return list(map(unescape, value)) if isinstance(value, list) else value
