"""Hashes and random draws that depend on their key alone, never on order or hardware."""

import hashlib
import json
from pathlib import Path

import numpy as np

from depthprobe.store.paths import files_in


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def keyed_rng(seed: int, *key: str | int) -> np.random.Generator:
    return np.random.default_rng(int(digest(json.dumps([seed, *key])), 16))


def file_digest(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def path_digest(path: Path) -> str:
    """Of a file, or of the files in a folder. What is absent has a digest too."""
    return digest("".join(map(file_digest, files_in(path))))


def value_digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True))
