"""Recognises recurrent and hybrid models from what transformers' configurations say of them.

This only chooses the reason for a refusal. The table of architectures decides what runs.
"""

from contextlib import suppress
from typing import Any

from transformers import CONFIG_MAPPING
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

# These are transformers' names for layers that hand a state from each token to the next.
RECURRENT_LAYERS = {"linear_attention", "mamba", "conv", "hybrid", "hybrid_sliding"}


def is_recurrent(described: dict[str, Any]) -> bool:
    """Says whether the contents of a config.json are of a recurrent or hybrid architecture."""
    model_type = str(described.get("model_type"))
    # transformers raises many kinds of error for a type that it lacks, or for a bad value.
    with suppress(Exception):
        if RECURRENT_LAYERS.intersection(described.get("layer_types") or ()):
            return True
    for settings in (described, {}):  # the second gives the architecture's defaults
        with suppress(Exception):
            config = CONFIG_MAPPING[model_type].from_dict(dict(settings)).get_text_config()
            if _has_recurrent_layers(config) or _has_no_attention(config):
                return True
    return False


def _has_recurrent_layers(config: Any) -> bool:
    layer_types = getattr(config, "layer_types", None) or ()
    # LFM2's defaults list no convolution among the layers, but they give its state a length.
    return bool(RECURRENT_LAYERS.intersection(layer_types)) or hasattr(config, "conv_L_cache")


def _has_no_attention(config: Any) -> bool:
    """A language model with layers and no attention heads, such as RWKV, must be recurrent."""
    is_language_model = config.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    has_layers = hasattr(config, "num_hidden_layers")
    return is_language_model and has_layers and not hasattr(config, "num_attention_heads")
