"""Stored activations: numbered files with an array for each condition, and their digests."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from depthprobe.store import storage
from depthprobe.store.hashing import digest, keyed_rng

SAMPLES_PER_SHARD = 100
Arrays = dict[str, np.ndarray]  # float16 [sample, layer, width] for each condition
T = TypeVar("T")


def split(samples: Sequence[T]) -> Iterator[tuple[str, Sequence[T]]]:
    """Each shard's file name, and its samples."""
    for number, start in enumerate(range(0, len(samples), SAMPLES_PER_SHARD)):
        yield f"{number:04}.safetensors", samples[start : start + SAMPLES_PER_SHARD]


def read(folder: Path, conditions: Iterable[str], samples: int, prefix: str = "") -> Arrays:
    """`prefix` leads the arrays' names in shards that hold several sets of them."""
    files = [folder / name for name, _ in split(range(samples))]
    return {
        name: np.concatenate([storage.read_array(file, prefix + name) for file in files])
        for name in conditions
    }


def digest_at(activations: Arrays, at: int) -> str:
    """Of one sample, under all conditions. Empty if there are none."""
    return digest(_of_sample(activations, at).astype("<f2").tobytes()) if activations else ""


def sketch_at(activations: Arrays, at: int) -> float:
    """A signed sum in units of the values' own size.

    It moves by about their relative error, so it tells a last digit from a real difference.
    """
    wide = np.nan_to_num(_of_sample(activations, at)).astype(np.float64).ravel()
    signs = keyed_rng(0, "sketch").choice([-1.0, 1.0], len(wide))
    return float((wide * signs).sum() / (np.sqrt((wide * wide).sum()) or 1))


def _of_sample(activations: Arrays, at: int) -> np.ndarray:
    return np.stack([activations[condition][at] for condition in sorted(activations)])
