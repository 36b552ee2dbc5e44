"""Reads params.yaml, and gives each profile's view of it."""

from pathlib import Path
from typing import Any

from pydantic import (
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.pathways.variants import DEFAULT, Variant, VariantSpec, resolve
from depthprobe.settings import (
    ChartSettings,
    DatasetSpec,
    Decoding,
    JudgeSpec,
    Key,
    ModelSpec,
    PathwaySettings,
    PromptSet,
    SampleCount,
    Section,
    Sweep,
    describe,
    leaves,
)
from depthprobe.store.paths import KNOWN_PROFILE, PARAMS, PUBLISHED_FIGURES

MAX_BYTES = 2**20
SECTIONS = (*PathwaySettings.model_fields, "charts", "decoding", "prompt_sets", "judges")
# A profile lists these sections' keys, or maps each key to what it overrides there.
LISTED_SECTIONS = ("models", "datasets")
SELECTORS = {"anchors", "profile"}  # with these, an older file selected one profile


class Profile(Section):
    name: Key  # its key under `profiles`
    models: list[Key]
    datasets: list[Key]
    samples: SampleCount | dict[Key, SampleCount]  # for all models, or for each
    subsets: dict[Key, str]
    skip_challenges: list[Key]
    needs_gpu: bool
    safety: Sweep
    variants: dict[Key, VariantSpec]
    saliency_samples: SampleCount | None = None
    draws: PositiveInt | None = None  # of each world
    # Keys of models or data sets:
    skip_variants: list[Key] = Field(default=[])
    skip_saliency: list[Key] = Field(default=[])
    overrides: dict[str, Any] = Field(default={}, repr=False)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*(key for key in cls.model_fields if key != "overrides"), *SECTIONS]

    @model_validator(mode="before")
    @classmethod
    def _check_keys_given(cls, given: Any) -> Any:
        """Also gathers the sections that the profile overrides."""
        if not isinstance(given, dict):
            return given
        cls.check_keys(given)
        own = {key: value for key, value in given.items() if key not in SECTIONS}
        overrides = {key: value for key, value in given.items() if key in SECTIONS}
        for section in LISTED_SECTIONS:
            if isinstance(entries := own.get(section), dict):
                own[section] = list(entries)
                overrides[section] = {key: value or {} for key, value in entries.items()}
        return {**own, "overrides": overrides}

    @field_validator("samples", mode="before")
    @classmethod
    def _check_the_form_given(cls, given: Any) -> Any:
        """A union would report an error for each of its two forms."""
        form: Any = dict[Key, SampleCount] if isinstance(given, dict) else SampleCount
        return TypeAdapter(form).validate_python(given, strict=True)

    def samples_of(self, model: str) -> int:
        return self.samples[model] if isinstance(self.samples, dict) else self.samples

    def subset(self, dataset: str) -> Path | None:
        return Path(self.subsets[dataset]) if dataset in self.subsets else None

    def machine(self) -> Machine:
        return Machine.from_environment(needs_gpu=self.needs_gpu)


class _Sections(PathwaySettings):
    charts: ChartSettings
    models: dict[Key, ModelSpec]
    datasets: dict[Key, DatasetSpec]
    decoding: dict[Key, Decoding]
    prompt_sets: dict[Key, PromptSet]
    judges: dict[Key, JudgeSpec]


class ProfileParams(_Sections):
    """What a profile runs with: its own values in place of the top level's."""

    profile: Profile

    def variants_of(self, model: str, dataset: str) -> dict[str, Variant]:
        if {model, dataset} & set(self.profile.skip_variants):
            return {}
        return {name: resolve(self, each) for name, each in self.profile.variants.items()}

    def saliency_samples_of(self, model: str, dataset: str) -> int | None:
        is_spared = {model, dataset} & set(self.profile.skip_saliency)
        return None if is_spared else self.profile.saliency_samples


class Params(_Sections):
    """The file as written."""

    profiles: dict[Key, Profile]

    @field_validator("profiles", mode="before")
    @classmethod
    def _name_the_profiles(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        named = {}
        for key, profile in given.items():
            if key == PUBLISHED_FIGURES:
                raise ValueError(f"rename the profile '{key}': figures/{key}/ is taken")
            named[key] = profile | {"name": key} if isinstance(profile, dict) else profile
        return named

    def of(self, name: str) -> ProfileParams:
        if name not in self.profiles:
            known = ", ".join(self.profiles)
            raise DepthprobeError(f"there is no profile '{name}'. Choose {known}.")
        profile = self.profiles[name]
        sections = _merged(self.model_dump(exclude={"profiles"}), profile.overrides)
        return ProfileParams.model_validate({**sections, "profile": profile})

    def unreached(self) -> list[str]:
        """A sentence for each edited top-level value that a profile replaces with another."""
        top, usual = (dict(leaves(each.model_dump())) for each in (self, PathwaySettings()))
        return [
            f"{key}: {top[key]} does not reach {name}, which has its own value, {value}."
            for name, profile in self.profiles.items()
            for key, value in leaves(profile.overrides)
            if key in top and top[key] not in (value, usual.get(key))
        ]


def load(path: Path = PARAMS) -> Params:
    require(path)
    written = read_yaml(path)
    if isinstance(written, dict) and written.keys() & SELECTORS:
        raise DepthprobeError(
            f"{path}: delete `anchors:` and `profile:`. Each profile now has its own pipeline, so "
            "name it in the command, as in `depthprobe update study`. CHANGELOG.md has the rest."
        )
    try:
        loaded = Params.model_validate(written)
    except ValidationError as error:
        raise DepthprobeError("\n".join(f"{path}: {line}" for line in describe(error))) from None
    variants = {name for profile in loaded.profiles.values() for name in profile.variants}
    for name in loaded.profiles:
        try:
            _check_references(loaded.of(name))
            _check_variants(loaded.of(name), variants)
        except ValidationError as error:
            lines = [f"{path}: profiles.{name}.{line}" for line in describe(error)]
            raise DepthprobeError("\n".join(lines)) from None
        except ValueError as error:
            raise DepthprobeError(f"{path}: profile {name}: {error}") from None
    return loaded


def require(path: Path) -> None:
    if not path.is_file():
        raise DepthprobeError(f"there is no {path} here. Run this at the root of a checkout.")


def read_yaml(path: Path) -> Any:
    """With ruamel, as DVC does: PyYAML reads 1e-3 as text."""
    if path.stat().st_size > MAX_BYTES:
        raise DepthprobeError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        return YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise DepthprobeError(f"{path} is not UTF-8, the one encoding that DVC reads.") from None
    except RecursionError:
        raise DepthprobeError(f"{path} is nested too deeply.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise DepthprobeError(f"{place}: bad YAML: {getattr(error, 'problem', error)}.") from None


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merged(base.get(key), value) for key, value in override.items()}


def _check_references(params: ProfileParams) -> None:
    profile, sweep = params.profile, params.profile.safety
    references: list[tuple[list[str], str]] = [
        (profile.models + profile.skip_challenges + sweep.models, "models"),
        (profile.datasets + list(profile.subsets), "datasets"),
        (sweep.models, "decoding"),
        ([sweep.prompts, *(sweep.pairs or ())], "prompt_sets"),
        ([sweep.judge], "judges"),
    ]
    for keys, section in references:
        if unknown := [key for key in keys if key not in getattr(params, section)]:
            raise ValueError(f"'{unknown[0]}' is not a key of `{section}`")
    if looped := [key for key in profile.models if params.models[key].loop_layers]:
        raise ValueError(
            f"'{looped[0]}' has loop_layers, which only the safety sweep runs. "
            "Move it from `models` to `safety.models`"
        )
    if isinstance(profile.samples, dict) and (absent := {*profile.models} - {*profile.samples}):
        raise ValueError(f"samples has no number for '{min(absent)}'")
    if profile.draws and profile.name != KNOWN_PROFILE:
        raise ValueError(f"only the profile {KNOWN_PROFILE} has `draws`")
    if profile.draws and not all(params.datasets[key].world for key in profile.datasets):
        raise ValueError("`draws` needs data sets that each name a `world`")
    _refuse_repeats("datasets", profile.datasets)
    _refuse_repeats("steps", sweep.steps)
    for keys in (profile.models, sweep.models):  # tables tell models apart by name
        _refuse_repeats("models", [params.models[key].name for key in keys])


def _check_variants(params: ProfileParams, known: set[str]) -> None:
    profile = params.profile
    for key in profile.skip_variants + profile.skip_saliency:
        if key not in params.models and key not in params.datasets:
            raise ValueError(f"'{key}' is not a key of `models` or `datasets`")
    for name, spec in profile.variants.items():
        if name == DEFAULT:
            raise ValueError(f"rename the variant '{name}', which stands for the profile's values")
        try:
            resolve(params, spec)
        except ValidationError as error:
            raise ValueError(f"variants.{name}.{describe(error)[0]}") from None
    # A file system may not tell their folders apart by case.
    _refuse_repeats("variants", [name.lower() for name in profile.variants])
    if unknown := set(params.charts.variants) - known:
        raise ValueError(f"charts.variants: no profile has a variant '{min(unknown)}'")


def _refuse_repeats(place: str, values: list[Any]) -> None:
    if repeated := [value for at, value in enumerate(values) if value in values[:at]]:
        raise ValueError(f"{place}: '{repeated[0]}' is there twice")
