"""Settings of a config.json that we would get wrong, or that transformers would silently drop."""

from collections.abc import Iterator
from typing import Any

from depthprobe.models.architectures import (
    ARCHITECTURES,
    ATTENTION_CAP,
    LOGIT_CAP,
    PARTIAL_ROTARY,
    WINDOW,
    Architecture,
)
from depthprobe.models.model_type import model_type_in
from depthprobe.models.recurrence import RECURRENT_LAYERS, is_recurrent
from depthprobe.models.rotary import ROTARY_TYPES, rotary_settings

_REFUSED = {
    "quantization_config": "quantised weights are",
    "use_bidirectional_attention": "bidirectional attention is",
    "add_cross_attention": "cross-attention is",
}
_LAYER_TYPES = {"full_attention", "sliding_attention"}
_WHY_NOT_RECURRENT = (
    "A recurrent layer hands each token on to the later ones in its state, so an attention "
    "knockout cannot hide a token from it."
)


def refusals_of_file(described: dict[str, Any]) -> Iterator[str]:
    """Yields each reason not to run a model that shows before transformers reads config.json."""
    model_type = model_type_in(described)
    if model_type not in ARCHITECTURES:
        unsupported = f"the architecture '{model_type}' is not supported"
        if is_recurrent(described):
            yield f"{unsupported}, because it is recurrent or hybrid. {_WHY_NOT_RECURRENT}"
        else:
            yield f"{unsupported}, only {', '.join(ARCHITECTURES)}."
    if described.get("per_layer_config"):
        yield "settings that differ by layer, in per_layer_config, are not supported."
    if model_type == "ministral" and not described.get("head_dim"):
        yield "config.json gives no head_dim, which transformers needs for ministral."
    if model_type == "olmo3" and not described.get("rope_parameters"):
        default = ARCHITECTURES[model_type].model_class.config_class.default_theta
        if described.get("rope_theta", default) != default:
            yield (
                "it sets rope_theta, which transformers drops for olmo3's sliding layers. Give "
                "rope_parameters for each type of layer instead."
            )


def refusals(stored: Any, architecture: Architecture) -> Iterator[str]:
    """Each reason not to run a model. `stored` is the whole of a multimodal one's configuration."""
    config = stored.get_text_config()
    for setting, what in _REFUSED.items():
        if getattr(config, setting, None) or getattr(stored, setting, None):
            yield f"{what} not supported."
    if getattr(config, "is_causal", None) is False:
        yield "bidirectional attention is not supported."
    for kind in sorted(set(getattr(config, "layer_types", None) or ()) - _LAYER_TYPES):
        reason = f" {_WHY_NOT_RECURRENT}" if kind in RECURRENT_LAYERS else ""
        yield f"layers of the type '{kind}' are not supported.{reason}"
    if WINDOW in architecture.honours and _needs_a_window(config) and not _window(config):
        # SmolLM3's mask would then have a window that its attention is not told of.
        yield (
            "it is set up for a sliding window, but sliding_window is empty or "
            "use_sliding_window is false."
        )
    for cap in (ATTENTION_CAP, LOGIT_CAP):
        if getattr(config, cap, None) is not None and cap not in architecture.honours:
            yield f"it sets the soft cap {cap}, which transformers drops for {stored.model_type}."
    yield from _rotary_refusals(config, architecture, stored.model_type)


def _rotary_refusals(config: Any, architecture: Architecture, model_type: str) -> Iterator[str]:
    for layer_type, rotary in rotary_settings(config).items():
        if layer_type is None and _LAYER_TYPES.intersection(rotary):
            yield (
                f"it has one set of rope_parameters, which transformers drops for {model_type}. "
                "Give a set for each type of layer."
            )
        if rotary["rope_type"] not in ROTARY_TYPES:
            yield (
                f"the rotary scaling '{rotary['rope_type']}' is not supported, "
                f"only {', '.join(ROTARY_TYPES)}."
            )
        if rotary.get(PARTIAL_ROTARY, 1) != 1 and PARTIAL_ROTARY not in architecture.honours:
            yield f"a partial rotary embedding is not supported for {model_type}."
        if layer_type and not rotary.get("truncate", True):
            yield f"it switches off YaRN's truncate, which transformers drops for {model_type}."


def _needs_a_window(config: Any) -> bool:
    layer_types = getattr(config, "layer_types", None) or ()
    # transformers builds a sliding mask for these two, whether or not a layer uses it.
    return "sliding_attention" in layer_types or config.model_type in ("ministral", "olmo3")


def _window(config: Any) -> int | None:
    return getattr(config, WINDOW, None) if getattr(config, "use_sliding_window", True) else None


def context(config: Any, architecture: Architecture) -> int:
    """The most tokens that a sequence may have."""
    limits = [config.max_position_embeddings]
    for rotary in rotary_settings(config).values():
        # Past this, LongRoPE turns every earlier token anew, so no cached key would hold.
        if rotary["rope_type"] == "longrope":
            limits.append(rotary["original_max_position_embeddings"])
    # A window that transformers drops changes nothing in a sequence that fits in it.
    window = _window(config)
    if window and window > 0 and WINDOW not in architecture.honours:
        limits.append(window)
    return int(min(limits))
