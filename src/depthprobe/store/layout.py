"""Every file that a stage reads or writes. docs/formats.md says what each one holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from depthprobe.store import paths
from depthprobe.store.paths import Artifact, File, Record, Result

_PAIR, _POINT = "pathways/{model}/{dataset}", "safety/{model}/{steps}"


@dataclass(frozen=True)
class PairTable(Record):
    """A pair's table. If it is in `GATHERED`, the profile gets a table of all the pairs' rows."""

    columns: tuple[str, ...]

    @property
    def table_name(self) -> str:
        return Path(self.template).stem


# A question set.
QUESTIONS = Artifact("questions/{dataset}.jsonl")
QUESTIONS_SUMMARY = Record("questions/{dataset}.json")

# A pair.
SAMPLES = Artifact(f"{_PAIR}/samples.jsonl")
REPLIES = Artifact(f"{_PAIR}/replies.jsonl")
ACTIVATIONS = Artifact(f"{_PAIR}/activations")
SAME_PASS_ACTIVATIONS = Artifact(f"{_PAIR}/other_activations")
OWN_PASS_ACTIVATIONS = Artifact(f"{_PAIR}/variant_activations")
CHALLENGE_ACTIVATIONS = Artifact(f"{_PAIR}/challenges")
FITTED_PROBES = Artifact(f"{_PAIR}/probes.safetensors")
# `run` notes its model's path here, since no file that is shared may hold one.
MODEL_FOLDER = Artifact(f"{_PAIR}/model_folder.jsonl")
# `run` also reads every graded answer at its stored probe's layer, and not only the samples.
EVERY_ANSWER = Artifact(f"{_PAIR}/every_answer.jsonl")
EVERY_ACTIVATION = Artifact(f"{_PAIR}/every_answer.safetensors")
ANSWERS = Record(f"{_PAIR}/answers.parquet")
SAMPLE_RECORDS = Record(f"{_PAIR}/samples.parquet")
DIGESTS = Record(f"{_PAIR}/digests.csv")
CHALLENGES = Record(f"{_PAIR}/challenges.parquet")
VARIANT_DIGESTS = Record(f"{_PAIR}/variant_digests.csv")
PROBABILITIES = Record(f"{_PAIR}/probabilities.parquet")
SCORES = Record(f"{_PAIR}/scores.parquet")
DRAWS = Record(f"{_PAIR}/draws.csv")
SALIENCY = PairTable(
    f"{_PAIR}/saliency.csv", ("id", "correct", "layer", "error", "to_answer", "to_later")
)
GATHERED = (SALIENCY,)

# A variant of a pair. Its scores are too large for git, which keeps the estimates made from them.
VARIANT_PROBABILITIES = Record(_PAIR + "/variants/{variant}.probabilities.parquet")
VARIANT_SCORES = Artifact(_PAIR + "/variants/{variant}.scores.parquet")
VARIANT_ESTIMATES = Record(_PAIR + "/variants/{variant}.csv")

# The safety sweep.
PROMPTS = Artifact("safety/prompts.jsonl", is_private=True)
PAIRED_PROMPTS = Artifact("safety/pairs.jsonl", is_private=True)
RESPONSES = Artifact("safety/responses/{model}/{steps}.jsonl", is_private=True)
STATES = Artifact("safety/states/{model}/{steps}.safetensors", is_private=True)
PROMPTS_SUMMARY = Record("prompts.json")
RESPONSE_RECORDS = Record(f"{_POINT}/responses.csv")
LOOPED_MODEL = Record(f"{_POINT}/model.json")
JUDGEMENTS = Record(f"{_POINT}/verdicts.csv")
REPRESENTATIONS = Record(f"{_POINT}/representations.csv")


def pair_close_calls(stage: str) -> Record:
    return Record(f"{_PAIR}/close_calls/{stage}.jsonl")


def point_close_calls(stage: str) -> Record:
    return Record(f"{_POINT}/close_calls/{stage}.jsonl")


# A whole profile.
CONTROL_TABLES = ("controls", "detection", "claims")
ONE_MECHANISM_TABLES = ("one_mechanism", "one_mechanism_fit", "knockout_logits")
TABLES = (
    *("pathways", *CONTROL_TABLES, "rates", "variants", "robustness", "safety", "representations"),
    *(*ONE_MECHANISM_TABLES, "one_mechanism_variants", "planted_worlds"),
    *(gathered.table_name for gathered in GATHERED),
)
METRICS = Result("metrics.json")
RECORDS_DEPENDENCY = File("{after}")
DIGESTS_OF_TABLES = File("{digests}")
PROFILE_FIGURES = File(paths.FIGURES.as_posix() + "/{profile}")

# The checkout.
ALL_TABLE_DIGESTS = File(paths.TABLE_DIGESTS.as_posix())
LONG_TABLE_DIGESTS = File(paths.LONG_DIGESTS.as_posix())
PUBLISHED_READINGS = File(paths.PUBLISHED.as_posix())
PUBLISHED_CHARTS = File((paths.FIGURES / paths.PUBLISHED_FIGURES).as_posix())
PAPER_SOURCE = File((paths.PAPER.parent / "source").as_posix())
PAPER_PDF = File(paths.PAPER.as_posix())


def is_profile(folder: Path, overview: Mapping[str, Any]) -> bool:
    """Tells a profile's results from a folder that `run` wrote."""
    return not ({"tables", "controls"} & overview.keys() or (folder / "work").is_dir())


def tables_in(folder: Path, overview: Mapping[str, Any]) -> list[str]:
    """A run's overview says which tables are its own, since a user's may lie beside them."""
    if "tables" in overview:
        return list(overview["tables"])
    if is_profile(folder, overview):
        return [name for name in TABLES if (folder / f"{name}.csv").exists()]
    return ["pathways", *(CONTROL_TABLES if overview.get("controls") else ())]
