"""The folders of a checkout or a run, the kinds of file in them, and the keys that fill in a path.

`layout` lists the files themselves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

ARTIFACTS, RESULTS, FIGURES = Path("artifacts"), Path("results"), Path("figures")
PAPER, PARAMS, PIPELINES = Path("paper/paper.pdf"), Path("params.yaml"), Path("pipelines")
PUBLISHED = Path("paper/published.csv")
PUBLISHED_FIGURES = "published"  # a folder of figures/, beside the profiles'
TABLE_DIGESTS = RESULTS / "_digests"  # a stage depends on many profiles' tables through these
LONG_DIGESTS = TABLE_DIGESTS / "long"  # all but the root profile's, which the paper does not show
ROOT_PROFILE = "quick"  # the one that the root's dvc.yaml runs
KNOWN_PROFILE = "known"  # the one that draws its worlds many times


def digests_of(profile: str) -> Path:
    return (TABLE_DIGESTS if profile == ROOT_PROFILE else LONG_DIGESTS) / f"{profile}.json"


def pipeline_file(profile: str) -> Path:
    return Path("dvc.yaml") if profile == ROOT_PROFILE else PIPELINES / profile / "dvc.yaml"


def records_dependency(profile: str) -> Path:
    """What the profile's tables depend on in dvc.yaml.

    Only the root profile's tables depend on their records. For any other, that would make a bare
    `dvc repro` start a long run, so they depend on its lock, and the plan has the records' digest.
    """
    if profile == ROOT_PROFILE:
        return Folders.of(profile).records
    return pipeline_file(profile).with_suffix(".lock")


@dataclass(frozen=True)
class Folders:
    """A profile's large files, which DVC caches, and its small ones, which git keeps."""

    artifacts: Path
    results: Path
    checkout: Path = Path()

    @classmethod
    def of(cls, profile: str, root: Path = Path()) -> "Folders":
        return cls(root / ARTIFACTS / profile, root / RESULTS / profile, root)

    @property
    def plan(self) -> Path:
        return self.results / "plan.json"

    @property
    def receipt(self) -> Path:
        return self.results / "recertified.json"

    @property
    def records(self) -> Path:
        return self.results / "records"

    @property
    def overview(self) -> Path:
        return OVERVIEW.path(self)

    @property
    def findings(self) -> Path:
        return FINDINGS.path(self)

    def table(self, name: str) -> Path:
        return table(name).path(self)


@dataclass(frozen=True)
class File:
    """A file or folder of the checkout. A stage's key fills the braces of its `template`."""

    template: str

    def folder(self, folders: Folders) -> Path:
        return folders.checkout

    def path(self, folders: Folders, **key: object) -> Path:
        return self.folder(folders) / self.template.format(**key)


@dataclass(frozen=True)
class Artifact(File):
    """A large or private file, which DVC's cache holds. A private one is never pushed."""

    is_private: bool = False

    def folder(self, folders: Folders) -> Path:
        return folders.artifacts


@dataclass(frozen=True)
class Record(File):
    """What git keeps of a run. The tables follow from the records alone."""

    def folder(self, folders: Folders) -> Path:
        return folders.records


@dataclass(frozen=True)
class Result(File):
    """A table or a summary of a whole profile."""

    def folder(self, folders: Folders) -> Path:
        return folders.results


OVERVIEW, FINDINGS = Result("overview.json"), Result("findings.json")


def table(name: str) -> Result:
    return Result(f"{name}.csv")


class UndeclaredFileError(RuntimeError):
    """A stage or a chart asked for a file that it does not declare, so DVC could not know of it."""


@dataclass(frozen=True)
class Key:
    """Says which copy of a stage is meant, and gives its paths, as in `pair[layout.SAMPLES]`.

    A running stage gets a key that gives only its `declared` files.
    """

    folders: Folders
    declared: frozenset[File] | None = field(default=None, kw_only=True, compare=False)

    @property
    def parts(self) -> Mapping[str, str | int]:
        """The fields that a subclass adds, by their names."""
        names = [each.name for each in fields(self) if each.name not in ("folders", "declared")]
        return {name: getattr(self, name) for name in names}

    @property
    def name(self) -> str:
        return "/".join(map(str, self.parts.values()))

    def __getitem__(self, file: File) -> Path:
        if self.declared is not None and file not in self.declared:
            raise UndeclaredFileError(f"the stage does not declare {file.template}.")
        return file.path(self.folders, **self.placeholders())

    def placeholders(self) -> Mapping[str, object]:
        return self.parts


@dataclass(frozen=True)
class QuestionSet(Key):
    dataset: str


@dataclass(frozen=True)
class Pair(Key):
    """One model on one data set."""

    model: str
    dataset: str

    @property
    def pair(self) -> "Pair":
        """This key, without the fields of a subclass."""
        return Pair(self.folders, self.model, self.dataset)


@dataclass(frozen=True)
class PairVariant(Pair):
    variant: str


@dataclass(frozen=True)
class PromptSets(Key):
    """The safety sweep's prompts, of which a profile has one copy."""


@dataclass(frozen=True)
class SweepPoint(Key):
    """One looped model at one number of steps."""

    model: str
    steps: int


@dataclass(frozen=True)
class WholeProfile(Key):
    profile: str

    def placeholders(self) -> Mapping[str, object]:
        after, digests = records_dependency(self.profile), digests_of(self.profile)
        return {"profile": self.profile, "after": after, "digests": digests}


@dataclass(frozen=True)
class Checkout(Key):
    """The key of a stage that shows several profiles."""

    @classmethod
    def at(cls, root: Path) -> "Checkout":
        return cls(Folders(root / ARTIFACTS, root / RESULTS, root))


def files_in(path: Path) -> list[Path]:
    """The file itself, or those in a folder, less what editors and systems leave there."""
    found = sorted(path.rglob("[!.~]*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and file.name != "Thumbs.db"]
