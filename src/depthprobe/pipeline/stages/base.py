"""What a stage declares."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

from depthprobe.machine import Machine
from depthprobe.params import ProfileParams
from depthprobe.settings import ModelSpec, Section
from depthprobe.store.paths import Artifact, File, Key

K = TypeVar("K", bound=Key)
# What `recertify` computes again on real data. checks/recertify.py has a method for each.
Recheck = Literal[
    "fixture only",
    "whole stage",
    "labels and samples",
    "samples",
    "one layer",
    "first samples",
    "first draw",
    "some prompts",
]


class Stage(Section, Generic[K]):
    """A subclass's fields are all that the stage is told, and dvc.lock shows their values."""

    kind: ClassVar[str]
    """The stage's name in dvc.yaml."""
    key: ClassVar[type[Key]]
    """There is one copy of the stage for each key of this type."""
    reads: ClassVar[tuple[File, ...]] = ()
    """Its dependencies in dvc.yaml."""
    reads_through_digests: ClassVar[tuple[File, ...]] = ()
    """Files that it also reads, and whose digests are in `reads`.

    DVC needs every dependency to be present, even for a stage that is switched off. With these,
    it sees each change, and a clone that lacks the files can still skip the stage.
    """
    writes_to_git: ClassVar[tuple[File, ...]] = ()
    writes_to_cache: ClassVar[tuple[Artifact, ...]] = ()
    recheck: ClassVar[Recheck] = "fixture only"
    only_in: ClassVar[str | None] = None
    """The one profile that has this stage, unless all have it."""

    def run(self, key: K, machine: Machine, /) -> None:
        raise NotImplementedError

    @classmethod
    def dependencies(cls) -> tuple[File, ...]:
        return cls.reads

    def inputs(self, key: K) -> list[Path]:
        """All that must be present for the stage to run."""
        return [key[file] for file in (*self.dependencies(), *self.reads_through_digests)]

    @classmethod
    def restricted(cls, key: K) -> K:
        """Returns the key that `run` is given, which refuses any file that is not declared."""
        read = (*cls.dependencies(), *cls.reads_through_digests)
        return replace(key, declared=frozenset([*read, *cls.writes_to_git, *cls.writes_to_cache]))


class ModelStage(Stage[K], Generic[K]):
    """A stage that loads a model, so that other weights make it stale."""

    model: ModelSpec


# For each stage, a function from a profile's parameters and a key to the stage's own parameters.
# It returns None where the profile switches the stage off.
Configurations = Mapping[type[Stage[Any]], Callable[[ProfileParams, Any], Stage[Any] | None]]


def without_family(model: ModelSpec) -> ModelSpec:
    """A family only names figures, so no model runs again when it changes."""
    return model.model_copy(update={"family": "model"})
