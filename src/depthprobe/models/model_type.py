"""Finds which row of the table of architectures a model runs with. It does not import torch."""

from typing import Any

from depthprobe.models.files import ADAPTER_CONFIG, WEIGHT_FILES, Files, base_named_by
from depthprobe.settings import ModelSpec


def model_type_in(described: dict[str, Any]) -> str:
    """Returns the model type that transformers loads for the contents of a config.json."""
    stated = str(described.get("model_type"))
    # Ministral-8B calls itself Mistral, whose class would give every layer the window.
    has_window = described.get("sliding_window", True)
    if stated == "mistral" and described.get("layer_types") and has_window:
        return "ministral"
    return stated


def model_type_of(spec: ModelSpec) -> str:
    """Returns the type of a model, or of an adapter's base. It downloads no weights."""
    files = Files(spec)
    is_whole = files.has("config.json") and (not spec.is_folder or files.has(*WEIGHT_FILES))
    if files.has(ADAPTER_CONFIG) and not is_whole:
        files = Files(base_named_by(files))
    return model_type_in(files.read_json("config.json"))
