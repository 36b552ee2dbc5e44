"""Where each file lives. The dvc.yaml files name the same paths, and a test compares the two."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BULK, RESULTS, FIGURES = Path("artifacts"), Path("results"), Path("figures")
PAPER, PARAMS, PIPELINES = Path("paper/paper.pdf"), Path("params.yaml"), Path("pipelines")
PUBLISHED = Path("paper/published.csv")
PUBLISHED_FIGURES = "published"  # a folder of figures/, beside the profiles'
TABLE_DIGESTS = RESULTS / "_digests"  # a stage depends on many profiles' tables through these
LONG_DIGESTS = TABLE_DIGESTS / "long"  # all but the root profile's, which the paper does not show
ROOT_PROFILE = "quick"  # the one that the root's dvc.yaml runs
KNOWN_PROFILE = "known"  # the one that draws its worlds many times
ONE_MECHANISM_TABLES = ("one_mechanism", "one_mechanism_fit", "knockout_logits")
TABLES = (
    *("pathways", "controls", "detection", "claims", "saliency", "rates"),
    *("variants", "robustness", "safety", "representations"),
    *(*ONE_MECHANISM_TABLES, "planted_worlds"),
)
CONTROL_TABLES = ("controls", "detection", "claims")


def digests_of(profile: str) -> Path:
    return (TABLE_DIGESTS if profile == ROOT_PROFILE else LONG_DIGESTS) / f"{profile}.json"


@dataclass(frozen=True)
class Outputs:
    """The files that `run` wrote. One that its options did not ask for is None."""

    pathways: Path
    answers: Path
    report: Path
    charts: tuple[Path, ...]
    controls: Path | None = None
    detection: Path | None = None
    claims: Path | None = None
    transfer: Path | None = None
    calibration: Path | None = None
    probes: tuple[Path, ...] = ()
    findings: Path | None = None
    one_mechanism: Path | None = None
    one_mechanism_fit: Path | None = None
    knockout_logits: Path | None = None


@dataclass(frozen=True)
class Folders:
    """A profile's large files, which DVC caches, and its small ones, which git keeps."""

    bulk: Path
    results: Path

    @classmethod
    def of(cls, profile: str, root: Path = Path()) -> "Folders":
        return cls(root / BULK / profile, root / RESULTS / profile)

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
    def prompts(self) -> Path:
        return self.bulk / "safety" / "prompts.jsonl"

    @property
    def paired_prompts(self) -> Path:
        return self.bulk / "safety" / "pairs.jsonl"

    @property
    def prompts_summary(self) -> Path:
        return self.records / "prompts.json"

    @property
    def overview(self) -> Path:
        return self.results / "overview.json"

    @property
    def findings(self) -> Path:
        return self.results / "findings.json"

    @property
    def metrics(self) -> Path:
        return self.results / "metrics.json"

    def table(self, table: str) -> Path:
        return self.results / f"{table}.csv"


@dataclass(frozen=True)
class QuestionSet:
    folders: Folders
    dataset: str

    @property
    def questions(self) -> Path:
        return self.folders.bulk / "questions" / f"{self.dataset}.jsonl"

    @property
    def summary(self) -> Path:
        return self.folders.records / "questions" / f"{self.dataset}.json"


@dataclass(frozen=True)
class Pair:
    """The pathway experiment's files for one model on one data set."""

    folders: Folders
    model: str
    dataset: str

    @property
    def name(self) -> str:
        return f"{self.model}/{self.dataset}"

    @property
    def question_set(self) -> QuestionSet:
        return QuestionSet(self.folders, self.dataset)

    def bulk(self, name: str) -> Path:
        return self.folders.bulk / "pathways" / self.name / name

    @property
    def model_folder(self) -> Path:
        """Where a run notes the path of its model, which no file that is shared may hold."""
        return self.bulk("model_folder.jsonl")

    def activations(self, source: str = "default") -> Path:
        """The folder of the profile's own, or of those that variants take from a pass."""
        prefix = {"default": "", "same_pass": "other_", "own_pass": "variant_"}[source]
        return self.bulk(f"{prefix}activations")

    def record(self, name: str) -> Path:
        return self.folders.records / "pathways" / self.name / name

    def close_calls(self, stage: str) -> Path:
        return self.record(f"close_calls/{stage}.jsonl")


@dataclass(frozen=True)
class PairVariant:
    """Git keeps a variant's estimates, and DVC its records."""

    pair: Pair
    variant: str

    @property
    def name(self) -> str:
        return f"{self.pair.name}/{self.variant}"

    @property
    def table(self) -> Path:
        return self.pair.record(f"variants/{self.variant}.csv")

    @property
    def close_calls(self) -> Path:
        return self.pair.close_calls(f"variant.{self.variant}")

    def bulk(self, records: str) -> Path:
        return self.pair.bulk(f"variants/{self.variant}.{records}.parquet")


@dataclass(frozen=True)
class SweepPoint:
    """The safety sweep's files for one model at one number of steps."""

    folders: Folders
    model: str
    steps: int

    @property
    def name(self) -> str:
        return f"{self.model}/{self.steps}"

    @property
    def responses(self) -> Path:
        return self.folders.bulk / "safety" / "responses" / f"{self.name}.jsonl"

    @property
    def states(self) -> Path:
        return self.folders.bulk / "safety" / "states" / f"{self.name}.safetensors"

    def record(self, name: str) -> Path:
        return self.folders.records / "safety" / self.name / name

    def close_calls(self, stage: str) -> Path:
        return self.record(f"close_calls/{stage}.jsonl")


def is_profile(folder: Path, overview: Mapping[str, Any]) -> bool:
    """Otherwise it is a run's folder."""
    return not ({"tables", "controls"} & overview.keys() or (folder / "work").is_dir())


def tables_in(folder: Path, overview: Mapping[str, Any]) -> list[str]:
    """A run's overview says which tables are its own, since a user's may lie beside them."""
    if "tables" in overview:
        return list(overview["tables"])
    if is_profile(folder, overview):
        return [name for name in TABLES if (folder / f"{name}.csv").exists()]
    return ["pathways", *(CONTROL_TABLES if overview.get("controls") else ())]


def files_in(path: Path) -> list[Path]:
    """The file itself, or those in a folder, less what editors and systems leave there."""
    found = sorted(path.rglob("[!.~]*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and file.name != "Thumbs.db"]
