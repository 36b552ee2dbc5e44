"""Variants: named changes to a profile's settings, and where their activations come from."""

from typing import Any, Literal, get_args

from pydantic import NonNegativeInt

from depthprobe.settings import (
    ActivationSettings,
    PathwaySettings,
    ProbeSettings,
    Section,
    Site,
    Token,
)

DEFAULT = "default"  # the profile's own settings, beside its variants


class VariantSpec(Section):
    """A variant as params.yaml gives it. All variants share the profile's answers and samples."""

    seed: NonNegativeInt | None = None
    activations: dict[str, Any] | None = None
    probes: dict[str, Any] | None = None


class ActivationSet(Section):
    """All that decides the samples' activations. The seed draws the control knockouts."""

    settings: ActivationSettings
    seed: int

    @property
    def prefix(self) -> str:
        """Of its arrays' names, in a shard that holds several sets."""
        return f"{self.settings.site} {self.settings.token} {self.settings.knockout} {self.seed} "


def others_in_pass(own: ActivationSet) -> list[ActivationSet]:
    """Each other site and each other token, which cost no further pass."""
    changes = [{"site": s} for s in get_args(Site)] + [{"token": t} for t in get_args(Token)]
    found = [own.settings.model_copy(update=change) for change in changes]
    return [ActivationSet(settings=each, seed=own.seed) for each in found if each != own.settings]


class Variant(Section):
    activations: ActivationSet
    probes: ProbeSettings
    source: Literal["default", "same_pass", "own_pass"]


def resolve(defaults: PathwaySettings, spec: VariantSpec) -> Variant:
    own = PathwaySettings.model_validate(
        {
            "seed": defaults.seed if spec.seed is None else spec.seed,
            "activations": dict(defaults.activations) | (spec.activations or {}),
            "probes": dict(defaults.probes) | (spec.probes or {}),
        }
    )
    usual = ActivationSet(settings=defaults.activations, seed=defaults.seed)
    wanted = ActivationSet(settings=own.activations, seed=own.seed)
    if wanted == usual:
        return Variant(activations=wanted, probes=own.probes, source="default")
    if wanted in others_in_pass(usual):
        return Variant(activations=wanted, probes=own.probes, source="same_pass")
    return Variant(activations=wanted, probes=own.probes, source="own_pass")
