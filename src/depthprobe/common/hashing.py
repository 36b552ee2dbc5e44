"""Hashes and random draws that depend on their key alone, never on order or hardware."""

import hashlib
import json
from pathlib import Path

import numpy as np


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def keyed_rng(seed: int, *key: str | int) -> np.random.Generator:
    return np.random.default_rng(int(digest(json.dumps([seed, *key])), 16))


def path_digest(path: Path) -> str:
    """Of a file, or of the files in a folder. What is absent has a digest too."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return digest("".join(digest(file.read_bytes()) for file in files if file.is_file()))
