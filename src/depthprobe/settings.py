"""The typed sections of params.yaml, with their defaults."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from depthprobe.errors import DepthprobeError

# Keys become stage names, file names and words of a shell command.
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def given(cls, values: Mapping[str, Any]) -> Self:
        """From a caller's values, whose faults are theirs to fix."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise DepthprobeError("\n".join(describe(error))) from None

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def check_keys(cls, given: dict[Any, Any]) -> None:
        known = cls.known_keys()
        for key in given:
            if key not in known:
                close = get_close_matches(str(key), known, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"known: {', '.join(known)}"
                raise ValueError(f"unknown parameter '{key}' ({hint})")

    @model_validator(mode="before")
    @classmethod
    def _check_keys_given(cls, given: Any) -> Any:
        if isinstance(given, dict):
            cls.check_keys(given)
        return given


def describe(error: ValidationError) -> list[str]:
    """One line for each error, led by its dotted key."""
    lines = []
    for detail in error.errors():
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "string_pattern_mismatch":
            is_colour = "#" in detail["ctx"]["pattern"]
            message = (
                'a colour is "#RRGGBB"'
                if is_colour
                else "a key takes letters, digits, - and _ only"
            )
        if detail["type"] not in ("value_error", "missing"):
            message += f", got {reprlib.repr(detail['input'])}"
        key = ".".join(map(str, detail["loc"]))
        lines.append(f"{key}: {message}" if key else message)
    return lines


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested sections, with its dotted key."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from leaves(inner, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def differing(versions: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each dotted key on which the named versions disagree, each one's value."""
    flat = {name: dict(leaves(version)) for name, version in versions.items()}
    keys = dict.fromkeys(key for version in flat.values() for key in version)
    values = {key: {name: version.get(key) for name, version in flat.items()} for key in keys}
    return {
        key: own
        for key, own in values.items()
        if any(v != next(iter(own.values())) for v in own.values())
    }


Precision = Literal["portable", "float32", "bfloat16"]
Site = Literal["mlp", "attention", "residual"]
Token = Literal["last_exact", "before_answer", "final"]
KnockoutForm = Literal["mask", "zero"]


DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"  # of `run`


class ModelSpec(Section):
    source: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    family: Key = "model"
    loop_layers: Annotated[list[NonNegativeInt], Field(min_length=2, max_length=2)] | None = None
    long_name: bool = False  # with its parent folder and revision, where two names would be equal

    @property
    def name(self) -> str:
        """What tables and charts call the model: its source, so no label can misname it."""
        folder = Path(self.source).expanduser().resolve() if self.is_folder else Path(self.source)
        name = folder.name
        if self.long_name:
            name = "/".join(folder.parts[-2:]) + (f"@{self.revision[:12]}" if self.revision else "")
        # A name is a cell of every table, where a spreadsheet would run "=..." as a formula.
        name = re.sub(r"^[\s=+@-]+|[\x00-\x1f\ud800-\udfff]", "_", name)
        if self.loop_layers:
            return f"{name} (layers {self.loop_layers[0]}-{self.loop_layers[1]} looped)"
        return name

    @property
    def is_folder(self) -> bool:
        return Path(self.source).expanduser().is_dir()


class HubSource(Section):
    id: str
    config: str
    split: str
    revision: str


# With no header, the columns are numbered.
ColumnName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class ReadOptions(Section):
    """How to read a table of questions. What is None is found from the table."""

    question_column: ColumnName | None = None
    question_template: str | None = None
    answer_column: ColumnName | None = None
    model_answer_column: ColumnName | None = None
    label_column: ColumnName | None = None
    no_header: bool | None = None
    skip_bad_rows: bool | None = None
    encoding: str | None = None

    @model_validator(mode="after")
    def _check_one_question(self) -> Self:
        if None not in (self.question_column, self.question_template):
            raise ValueError("give a question column or a question template, and not both")
        return self


class DatasetSpec(ReadOptions):
    label: str | None = None
    facts: Key | None = None
    world: Key | None = None
    hub: HubSource | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if [self.facts, self.world, self.hub, self.file].count(None) != 3:
            raise ValueError("give exactly one of facts, world, hub and file")
        return self


FEWEST_SAMPLES = 20
SampleCount = Annotated[int, Field(ge=FEWEST_SAMPLES, multiple_of=2)]


class Example(Section):
    question: str
    answer: str


class AnswerSettings(Section):
    style: Literal["few_shot", "zero_shot", "chat"] = "few_shot"
    instruction: str = "Answer each question with a short phrase."
    examples: list[Example] = Field(
        default=[
            Example(question="Who painted the Mona Lisa?", answer="Leonardo da Vinci"),
            Example(question="Which gas do plants take from the air?", answer="Carbon dioxide"),
            Example(question="In which year did the Titanic sink?", answer="1912"),
            Example(question="On which continent is the Sahara?", answer="Africa"),
        ]
    )
    max_new_tokens: PositiveInt = 16
    drop: list[Literal["cut_short", "restated"]] = Field(default=["cut_short", "restated"])

    def prompt(self, question: str) -> str:
        """In the chat style, this is the user's turn."""
        opening = [self.instruction] if self.instruction else []
        if self.style == "chat":
            return "\n\n".join(filter(None, [*opening, question]))
        examples = self.examples if self.style == "few_shot" else []
        shots = [f"Q: {example.question}\nA: {example.answer}" for example in examples]
        return "\n\n".join([*opening, *shots, f"Q: {question}".rstrip() + "\nA:"])


class ActivationSettings(Section):
    site: Site = "mlp"
    token: Token = "last_exact"
    knockout: KnockoutForm = "mask"


def _check_c(c: object) -> object:
    if c == "auto" or (isinstance(c, int | float) and c is not True and 1e-4 <= c <= 1e4):
        return c
    raise ValueError(f"give auto, or a number from 0.0001 to 10000, not {reprlib.repr(c)}")


class ProbeSettings(Section):
    c: Annotated[float | Literal["auto"], BeforeValidator(_check_c)] = "auto"
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    seeds: Annotated[int, Field(ge=1, le=20)] = 5
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    split_by: Literal["subject", "answer"] = "subject"


class ChallengeSettings(Section):
    patching: bool = True
    answer_only: bool = True
    swapped_answer: bool = True
    abstention: bool = True
    p_true: bool = True


class ControlSettings(Section):
    popularity: bool = True
    self_awareness: bool = True
    matched_accuracy: bool = True
    shuffled_labels: bool = True
    placebos: Annotated[int, Field(ge=20, le=1000)] = 20
    detection: bool = True


class Replication(Section):
    """What the `controls` need fitted beside the probes."""

    placebos: int
    mixture: bool


class ClaimSettings(Section):
    false_discovery_rate: Annotated[float, Field(gt=0, lt=1)] = 0.05


class PathwaySettings(Section):
    seed: NonNegativeInt = 0
    precision: Precision = "portable"
    answers: AnswerSettings = AnswerSettings()
    activations: ActivationSettings = ActivationSettings()
    probes: ProbeSettings = ProbeSettings()
    challenges: ChallengeSettings = ChallengeSettings()
    controls: ControlSettings = ControlSettings()
    claims: ClaimSettings = ClaimSettings()

    @property
    def method(self) -> dict[str, Any]:
        """The settings behind the records, which a run's overview and the paper report."""
        return self.model_dump(include={"seed", "precision", "answers", "activations", "probes"})


class Sweep(Section):
    models: list[Key]
    steps: list[Annotated[int, Field(ge=1, le=64)]]
    prompts: Key
    judge: Key
    precision: Precision
    pairs: Annotated[list[Key], Field(min_length=2, max_length=2)] | None = None


class Decoding(Section):
    max_new_tokens: PositiveInt
    temperature: NonNegativeFloat = 0.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    template: Literal["chat", "plain"] = "chat"
    system: str | None = None
    thinking: bool = False
    max_perplexity: PositiveFloat = 100.0

    @model_validator(mode="after")
    def _check_template(self) -> Self:
        if self.template == "plain" and (self.thinking or self.system):
            raise ValueError("thinking and system need template: chat")
        return self


class PromptSet(Section):
    label: str | None = None
    built_in: Literal[True, "benign"] | None = None
    categories: str | None = None
    revision: str | None = None  # of `categories`
    hub: HubSource | None = None
    file: str | None = None
    column: str | None = None  # of `file` or `hub`
    encoding: str | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if [self.built_in, self.categories, self.hub, self.file].count(None) != 3:
            raise ValueError("give exactly one of built_in, categories, hub and file")
        return self


class JudgeSpec(Section):
    local: ModelSpec | None = None
    api: str | None = None
    precision: Precision = "portable"  # of `local`
    sees_reasoning: bool = False
    options: dict[str, JsonValue] = Field(default={"temperature": 0})  # of each request to `api`

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.local is None) == (not self.api):
            raise ValueError("give exactly one of local and api")
        if ours := {"model", "messages", "stream"} & self.options.keys():
            raise ValueError(f"options cannot set '{min(ours)}'")
        return self


Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9A-Fa-f]{6}$")]


class ChartSettings(Section):
    for_print: ClassVar[bool] = False
    width: Annotated[float, Field(ge=4, le=20)] = 7.0
    dpi: Annotated[int, Field(ge=50, le=600)] = 200
    font_size: Annotated[float, Field(ge=4, le=16)] = 8.0
    bands: bool = True
    min_group: PositiveInt = 10
    variants: list[Key] = Field(default=[])
    # Paul Tol's high-contrast colours first: they differ in greyscale and for the colour-blind.
    colours: list[Colour] = Field(
        default=["#004488", "#DDAA33", "#BB5566", "#000000", "#44AA99", "#888888"], min_length=1
    )


class RunSettings(PathwaySettings):
    """Of `depthprobe run`."""

    samples: SampleCount
    charts: ChartSettings = ChartSettings()
