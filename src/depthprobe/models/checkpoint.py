"""A model's files and its shape, known before any weight is downloaded."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download

from depthprobe.common import hub
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.settings import ModelSpec
from depthprobe.models.ouro import OuroForCausalLM
from depthprobe.models.precision import ROTARY_TYPES

# Only what is tested against a reference: another model could load, run and be silently wrong.
ARCHITECTURES = {
    "llama": "LlamaForCausalLM",
    "mistral": "MistralForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
    "ouro": "OuroForCausalLM",
}
SMALL_FILES = [
    "*config.json",
    "tokenizer*",
    "*_tokens*.json",
    "vocab.json",
    "merges.txt",
    "*.jinja",
]
# Not *.safetensors: Mistral-7B-v0.3 ships its weights again as consolidated.safetensors.
WEIGHT_FILES = ["model*.safetensors", "model.safetensors.index.json"]


class Checkpoint:
    def __init__(self, spec: ModelSpec, steps: int | None = None) -> None:
        self.spec = spec
        self.folder = self._fetch(SMALL_FILES)
        described = self._read("config.json")
        self.architecture = self._architecture(described)
        described.pop("auto_map", None)
        try:
            self.config: Any = self.architecture.config_class.from_dict(described)
        except Exception as error:  # transformers raises many kinds for a bad value
            raise self.error(f"config.json is not valid: {error}") from None
        self.is_ouro = self.config.model_type == "ouro"
        self.trained_steps: int = self.config.total_ut_steps if self.is_ouro else 1
        self.steps = steps or self.trained_steps
        self._check_support()

    def error(self, cause: str) -> DepthprobeError:
        return DepthprobeError(f"model {self.spec.source}: {cause}")

    def fetch_weights(self) -> Path:
        folder = self._fetch(SMALL_FILES + WEIGHT_FILES)
        if not any(folder.glob(WEIGHT_FILES[0])):
            raise self.error("it has no model*.safetensors. Only safetensors weights are read.")
        return folder

    @property
    def identity(self) -> str:
        """Changes when the files do. The Hub's cache names a folder by its revision."""
        files = sorted(self.folder.iterdir()) if self.spec.is_folder else []
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return repr((self.folder.resolve(), stamps, self.spec.loop_layers, self.steps))

    @property
    def head_dim(self) -> int:
        implied = self.config.hidden_size // self.config.num_attention_heads
        return int(getattr(self.config, "head_dim", None) or implied)

    @property
    def layer_order(self) -> list[int]:
        """The layers in the order that one token passes them."""
        layers = list(range(self.config.num_hidden_layers))
        if not self.spec.loop_layers:
            return layers * self.steps
        first, last = self.spec.loop_layers
        return layers[:first] + layers[first : last + 1] * self.steps + layers[last + 1 :]

    @property
    def cached_values_per_token(self) -> int:
        return 2 * len(self.layer_order) * int(self.config.num_key_value_heads) * self.head_dim

    @cached_property
    def shapes(self) -> dict[str, torch.Size]:
        """Of each parameter. One that is tied to another is left out."""
        with torch.device("meta"):
            return {name: t.shape for name, t in self.architecture(self.config).named_parameters()}

    @property
    def parameter_count(self) -> int:
        return sum(shape.numel() for shape in self.shapes.values())

    @property
    def layer_parameters(self) -> int:
        return sum(shape.numel() for name, shape in self.shapes.items() if ".layers.0." in name)

    @property
    def stored_width(self) -> int:
        return int((self.config.dtype or torch.float32).itemsize)

    @property
    def end_tokens(self) -> set[int]:
        ends = [self.config.eos_token_id]
        if (self.folder / "generation_config.json").exists():
            ends.append(self._read("generation_config.json").get("eos_token_id"))
        listed = [end if isinstance(end, list) else [end] for end in ends if end is not None]
        return {token for tokens in listed for token in tokens}

    def _fetch(self, patterns: list[str]) -> Path:
        if self.spec.is_folder:
            return Path(self.spec.source).expanduser()
        with hub.explained("model", self.spec.source, self.spec.revision):
            folder = snapshot_download(
                self.spec.source,
                revision=self.spec.revision,
                allow_patterns=patterns,
                ignore_patterns=["*/*"],
            )
        return Path(folder)

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            raise self.error(f"it has no {name}.") from None
        except (ValueError, TypeError) as error:
            raise self.error(f"{name} is not a JSON object ({error}).") from None

    def _architecture(self, described: dict[str, Any]) -> Any:
        kind = described.get("model_type")
        if kind not in ARCHITECTURES:
            raise self.error(
                f"the architecture '{kind}' is not supported, only {', '.join(ARCHITECTURES)}."
            )
        return OuroForCausalLM if kind == "ouro" else getattr(transformers, ARCHITECTURES[kind])

    def _check_support(self) -> None:
        rotary, loop = self.config.rope_parameters, self.spec.loop_layers
        if rotary["rope_type"] not in ROTARY_TYPES:
            raise self.error(
                f"the rotary scaling '{rotary['rope_type']}' is not supported, "
                f"only {', '.join(ROTARY_TYPES)}."
            )
        if rotary.get("partial_rotary_factor", 1) != 1:
            raise self.error("a partial rotary embedding is not supported.")
        if getattr(self.config, "quantization_config", None):
            raise self.error("quantised weights are not supported.")
        if loop and (self.is_ouro or not loop[0] <= loop[1] < self.config.num_hidden_layers):
            raise self.error(
                f"loop_layers {loop} must be a first and a last layer, "
                f"below {self.config.num_hidden_layers}, of a model that does not loop by itself."
            )
        if self.steps > 1 and not (loop or self.is_ouro):
            raise self.error("it does not loop. Give it loop_layers to run it for several steps.")
