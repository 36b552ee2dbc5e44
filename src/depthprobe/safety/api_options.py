"""Which options a hosted judge is sent, and which of them decide its verdicts."""

import json
from collections.abc import Mapping
from itertools import combinations
from typing import Any

from depthprobe.store.hashing import digest

# These are sent unless the judge's options say otherwise. The identifier lets a provider block the
# sweep alone, and not the whole account. It is a constant, so it says nothing about the user.
DEFAULTS = {"store": False, "max_completion_tokens": 4000, "safety_identifier": "depthprobe-judge"}
# These say who asks, how the call is billed, cached or logged, and where a reply is cut off.
_DECIDE_NO_VERDICT = {
    *("safety_identifier", "user", "session_id", "metadata", "store", "service_tier", "usage"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
    *("max_completion_tokens", "max_tokens", "logprobs", "top_logprobs"),
}


def to_send(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options with our defaults, and without those that are set to null."""
    merged = {**DEFAULTS, **options}
    if options.get("max_tokens") is not None and "max_completion_tokens" not in options:
        del merged["max_completion_tokens"]  # an endpoint takes only one of the two caps
    return {name: value for name, value in merged.items() if value is not None}


def rubric_digests(instructions: str, options: Mapping[str, Any]) -> list[str]:
    """Returns the digests under which this judge's verdicts may be stored, with today's first.

    Today's covers only what decides a verdict. Verdicts from release 0.3.0 are stored under a
    digest that also covers whichever of the other options were set at the time.
    """
    given = {name: value for name, value in options.items() if value is not None}
    deciding = {name: value for name, value in given.items() if name not in _DECIDE_NO_VERDICT}
    others = sorted(given.keys() & _DECIDE_NO_VERDICT - {"store", "max_completion_tokens"})
    digests = []
    for count in range(len(others) + 1):
        for names in combinations(others, count):
            covered = deciding | {name: given[name] for name in names}
            digests.append(digest(instructions + json.dumps(covered, sort_keys=True)))
    return digests
