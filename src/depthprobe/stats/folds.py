"""Folds for cross-fitting, dealt anew for each of several seeds. A subject stays in one fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthprobe.store.hashing import keyed_rng

INNER_FOLDS = 3


def number_subjects(keys: Sequence[str]) -> np.ndarray:
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return np.array([numbers[key] for key in keys])


def deal(
    subjects: np.ndarray, labels: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each sample's fold. The subjects are dealt out in a random order, each class evenly."""
    _, first, subject_at = np.unique(subjects, return_index=True, return_inverse=True)
    fold_of = np.empty(len(first), dtype=np.int64)
    for label in (False, True):
        own = rng.permutation(np.flatnonzero(labels[first] == label))
        fold_of[own] = np.arange(len(own)) % folds
    return fold_of[subject_at]


@dataclass(frozen=True)
class CrossFit:
    """The labels that probes learn, and a *split* for each seed and fold, which holds it out."""

    labels: np.ndarray
    subjects: np.ndarray
    folds: np.ndarray  # [seed, sample]
    train: np.ndarray  # [split, sample]
    seed: int

    @classmethod
    def of(
        cls, labels: np.ndarray, subjects: np.ndarray, folds: int, repeats: Iterable[int], seed: int
    ) -> "CrossFit":
        dealt = np.array(
            [deal(subjects, labels, folds, keyed_rng(seed, "folds", repeat)) for repeat in repeats]
        )
        train = dealt[:, None] != np.arange(folds)[:, None]
        return cls(labels, subjects, dealt, train.reshape(-1, len(labels)), seed)

    def held_out(self, values: np.ndarray) -> np.ndarray:
        """From [split, sample] to [seed, sample]: the value of the split that left a sample out."""
        by_fold = values.reshape(len(self.folds), -1, len(self.labels))
        return np.take_along_axis(by_fold, self.folds[:, None], axis=1)[:, 0]

    @cached_property
    def inner_folds(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and held-out masks within each split's training samples.

        Both are [split * inner fold, sample].
        """
        inner = np.full(self.train.shape, -1)
        for split, train in enumerate(self.train):
            rng = keyed_rng(self.seed, "inner folds", split)
            inner[split, train] = deal(self.subjects[train], self.labels[train], INNER_FOLDS, rng)
        held = inner[:, None] == np.arange(INNER_FOLDS)[:, None]
        shape = (-1, len(self.labels))
        return (self.train[:, None] & ~held).reshape(shape), held.reshape(shape)


def join_inner(values: np.ndarray, held: np.ndarray) -> np.ndarray:
    """From the inner folds' values to [split, sample], with 0 for what a split holds out."""
    return np.asarray((values * held).reshape(-1, INNER_FOLDS, held.shape[1]).sum(axis=1))
