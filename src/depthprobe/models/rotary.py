"""Rotary embeddings in float64. transformers computes theirs in float32."""

import math
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

ROTARY_TYPES = ("default", "linear", "llama3", "longrope", "yarn")
Settings = dict[str, Any]


def rotary_settings(config: Any) -> dict[str | None, Settings]:
    """Returns the settings by type of layer, as Gemma 3 and Olmo 3 have them.

    A model with one rotary embedding has its settings under None, and GPT-2 has none.
    """
    given = getattr(config, "rope_parameters", None)
    if not given:
        return {}
    if "rope_type" in given:
        return {None: given}
    return {kind: given[kind] for kind in sorted(set(config.layer_types))}


class Float64Rotary(nn.Module):
    def __init__(self, config: Any, head_dim: int) -> None:
        super().__init__()
        settings, longest = rotary_settings(config), config.max_position_embeddings
        self.frequencies = {
            kind: frequencies(each, head_dim, longest) for kind, each in settings.items()
        }
        self._amplitudes = {kind: _amplitude(each, longest) for kind, each in settings.items()}

    def forward(
        self, state: Tensor, position_ids: Int[Tensor, "1 token"], layer_type: str | None = None
    ) -> tuple[Float[Tensor, "1 token rotated"], Float[Tensor, "1 token rotated"]]:
        speeds = self.frequencies[layer_type].to(state.device).repeat(2)
        angles = position_ids.to(speeds)[..., None] * speeds
        amplitude = self._amplitudes[layer_type]
        cos, sin = angles.cos() * amplitude, angles.sin() * amplitude
        return cos.to(state.dtype), sin.to(state.dtype)


def frequencies(rotary: Settings, head_dim: int, longest: int) -> Float[Tensor, " pair"]:
    rotated = int(head_dim * rotary.get("partial_rotary_factor", 1))
    exponents = torch.arange(0, rotated, 2, dtype=torch.float64) / rotated
    unscaled = torch.pow(float(rotary["rope_theta"]), -exponents)
    if rotary["rope_type"] == "linear":
        return unscaled / float(rotary["factor"])
    if rotary["rope_type"] == "longrope":  # `Checkpoint.context` ends before the long factors start
        return unscaled / torch.tensor(rotary["short_factor"], dtype=torch.float64)
    if rotary["rope_type"] == "llama3":
        # Pairs that turn often within the trained context keep their speed; slow ones stretch.
        turns = unscaled * float(rotary["original_max_position_embeddings"]) / (2 * math.pi)
        low, high = float(rotary["low_freq_factor"]), float(rotary["high_freq_factor"])
        kept = ((turns - low) / (high - low)).clamp(0, 1)
        return torch.lerp(unscaled / float(rotary["factor"]), unscaled, kept)
    if rotary["rope_type"] == "yarn":
        slowed = unscaled / _stretch(rotary, longest)
        return torch.lerp(unscaled, slowed, _yarn_ramp(rotary, rotated))
    return unscaled


def _yarn_ramp(rotary: Settings, rotated: int) -> Float[Tensor, " pair"]:
    """Returns how far YaRN (Peng et al., arXiv:2309.00071) slows each pair, from 0 to 1.

    A pair that turns more than `beta_fast` times within the trained context keeps its speed. One
    that turns less than `beta_slow` times is slowed in full.
    """

    def pair_that_turns(times: float) -> float:
        fastest_turns = rotary["original_max_position_embeddings"] / (2 * math.pi)
        return rotated / 2 * math.log(fastest_turns / times, rotary["rope_theta"])

    start = pair_that_turns(rotary.get("beta_fast") or 32)
    end = pair_that_turns(rotary.get("beta_slow") or 1)
    if rotary.get("truncate", True):
        start, end = math.floor(start), math.ceil(end)
    start, end = max(start, 0), min(end, rotated - 1)
    length = (end - start) or 0.001  # transformers makes a ramp of no length this steep
    pairs = torch.arange(rotated // 2, dtype=torch.float64)
    return ((pairs - start) / length).clamp(0, 1)


def _stretch(rotary: Settings, longest: int) -> float:
    """Returns how many times longer the context is than the one that the model was trained on."""
    return float(rotary.get("factor") or longest / rotary["original_max_position_embeddings"])


def _amplitude(rotary: Settings, longest: int) -> float:
    """LongRoPE and YaRN sharpen attention at every length, and more if they stretch further."""
    if rotary["rope_type"] not in ("longrope", "yarn"):
        return 1
    if rotary.get("attention_factor") is not None:
        return float(rotary["attention_factor"])
    stretch = max(_stretch(rotary, longest), 1)
    if rotary["rope_type"] == "longrope":
        return math.sqrt(1 + math.log(stretch, rotary["original_max_position_embeddings"]))
    gain = 0.1 * math.log(stretch)
    if rotary.get("mscale") and rotary.get("mscale_all_dim"):
        return float((1 + gain * rotary["mscale"]) / (1 + gain * rotary["mscale_all_dim"]))
    return 1 + gain
