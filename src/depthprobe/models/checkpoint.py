"""A model's files and its shape, known before any weight is downloaded."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import safe_open

from depthprobe.errors import DepthprobeError
from depthprobe.models import support
from depthprobe.models.adapter import Adapter, holds_adapter
from depthprobe.models.architectures import ARCHITECTURES, Architecture
from depthprobe.models.files import ADAPTER_CONFIG, VOCABULARY_FILES, Files
from depthprobe.models.model_type import model_type_in
from depthprobe.settings import ModelSpec
from depthprobe.store.hashing import digest, file_digest, value_digest


def _digest_of(files: list[Path]) -> str:
    return digest(" ".join(map(file_digest, dict.fromkeys(files))))


def _tensor_digests(file: Path) -> dict[str, str]:
    """Returns a digest of each tensor's type, shape and bytes, by its name."""
    digests = {}
    with safe_open(file, framework="pt") as opened:
        for name in opened.keys():  # noqa: SIM118
            tensor = opened.get_tensor(name)
            content = hashlib.sha256(tensor.reshape(-1).view(torch.uint8).numpy().data).hexdigest()
            digests[name] = f"{tensor.dtype} {list(tensor.shape)} {content}"
    return digests


class Checkpoint:
    """`config` and `architecture` describe the text model.

    `stored_config` and `stored_architecture` describe all that the files hold, and differ only for
    a multimodal model.
    """

    def __init__(self, spec: ModelSpec, steps: int | None = None) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.spec = spec
        self._source = Files(spec)
        self.adapter = Adapter(self._source) if holds_adapter(self._source) else None
        self.base = self.adapter.base() if self.adapter else self._source
        self.folder = self.base.folder
        self.stored_architecture, self.stored_config = self._read_config()
        self.config: Any = self.stored_config.get_text_config()
        self.architecture = ARCHITECTURES[self.config.model_type]
        self.is_ouro = self.config.model_type == "ouro"
        self.trained_steps: int = self.config.total_ut_steps if self.is_ouro else 1
        self.steps = steps or self.trained_steps
        self._check_support()
        self._check_special_tokens()
        self._check_loop()

    def error(self, cause: str) -> DepthprobeError:
        return self._source.error(cause)

    def fetch_weights(self) -> Path:
        self.base.fetch_weights()
        return self.folder

    def fetch_files(self) -> list[Path]:
        """All that loading the model reads. Copied into one folder, they are the same model."""
        adapter = self.adapter.paths if self.adapter else []
        return [self.folder / "config.json", *self.base.fetch_weights(), *adapter]

    @property
    def tokenizer_files(self) -> Files:
        """An adapter's own, if it was saved with any."""
        return self._source if self._source.has(*VOCABULARY_FILES) else self.base

    @property
    def identity(self) -> str:
        """Changes when the files do, an adapter's or its base's."""
        return repr((self._source.identity, self.base.identity, self.spec.loop_layers, self.steps))

    def content_digest(self) -> str:
        """Of all that is read: the weights, the settings and the tokenizer, wherever they lie."""
        self.fetch_weights()
        return _digest_of([*self.base.all_read(), *self._source.all_read()])

    def model_digest(self) -> str:
        """Of what decides the model's values, however its tensors are split into files."""
        tensors: dict[str, str] = {}
        for file in self.fetch_files():
            if file.suffix == ".safetensors":
                tensors |= _tensor_digests(file)
        folders = dict.fromkeys([self.base, self._source])
        return value_digest([tensors, [files.settings_digests() for files in folders]])

    @property
    def revision(self) -> str | None:
        """The Hub commit that `spec` led to. None for a folder."""
        return self._source.revision

    @property
    def weights_used(self) -> str:
        """For a reader. It holds no path."""
        if not self.adapter:
            return f"the weights of {self.base.label}"
        if self.base is self._source:
            return f"the LoRA adapter {self._source.label} on the full weights beside it"
        commit = f" (commit {self.base.revision[:7]})" if self.base.revision else ""
        return f"the LoRA adapter {self._source.label} on {self.base.label}{commit}"

    @property
    def context(self) -> int:
        """The most tokens that a sequence may have."""
        return support.context(self.config, self.architecture)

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
        heads = getattr(self.config, "num_key_value_heads", self.config.num_attention_heads)
        return 2 * len(self.layer_order) * int(heads) * self.head_dim

    @cached_property
    def shapes(self) -> dict[str, torch.Size]:
        """Of each parameter. One that is tied to another is left out."""
        with torch.device("meta"):
            try:
                model = self.architecture.model_class(self.config)
            except Exception as error:  # as for a bad value in `_read_config`
                raise self.base.error(f"config.json describes no model: {error!r}") from None
        return {name: tensor.shape for name, tensor in model.named_parameters()}

    @property
    def parameter_count(self) -> int:
        return sum(shape.numel() for shape in self.shapes.values())

    @property
    def layer_parameters(self) -> int:
        return sum(shape.numel() for shape in self._block_shapes)

    @property
    def widest_activation(self) -> int:
        """Of one token within a layer, which is the MLP's inner width."""
        return max(max(shape) for shape in self._block_shapes)

    @property
    def stored_width(self) -> int:
        return int((self.stored_config.dtype or self.config.dtype or torch.float32).itemsize)

    @property
    def end_tokens(self) -> set[int]:
        return {token for _, token in self._special_tokens("eos_token_id")}

    @property
    def _block_shapes(self) -> list[torch.Size]:
        first = f"{self.architecture.body}.{self.architecture.blocks}.0."
        return [shape for name, shape in self.shapes.items() if name.startswith(first)]

    def _special_tokens(self, setting: str) -> list[tuple[str, Any]]:
        """Each id that a setting gives, with the file that gives it."""
        found = [
            ("config.json", getattr(c, setting, None)) for c in (self.config, self.stored_config)
        ]
        for files in (self.base, self._source):
            if setting == "eos_token_id" and files.has(name := "generation_config.json"):
                found.append((name, files.read_json(name).get(setting)))
        listed = [(name, ids if isinstance(ids, list) else [ids]) for name, ids in found]
        return [(name, token) for name, ids in listed for token in ids if token is not None]

    def _read_config(self) -> tuple[Architecture, Any]:
        described = self.base.read_json("config.json")
        described.pop("auto_map", None)
        self._check_description(described)
        described["model_type"] = model_type_in(described)
        architecture = ARCHITECTURES[described["model_type"]]
        try:
            return architecture, architecture.model_class.config_class.from_dict(described)
        except Exception as error:  # transformers raises many kinds for a bad value
            raise self.base.error(f"config.json is not valid: {error}") from None

    def _check_description(self, described: dict[str, Any]) -> None:
        for cause in support.refusals_of_file(described):
            raise self.base.error(cause)

    def _check_support(self) -> None:
        if self.adapter and getattr(self.stored_config, "quantization_config", None):
            raise self.error(
                f"its base {self.base.label} has quantised weights, which are not supported. Name "
                f"the unquantised base as base_model_name_or_path in {ADAPTER_CONFIG}."
            )
        for cause in support.refusals(self.stored_config, self.stored_architecture):
            raise self.base.error(cause)

    def _check_special_tokens(self) -> None:
        size = self.config.vocab_size
        for setting in ("pad_token_id", "eos_token_id"):
            for name, token in self._special_tokens(setting):
                if not (isinstance(token, int) and -size <= token < size):
                    raise self.error(
                        f"{setting} in {name} is {token!r}, which is not in the vocabulary of "
                        f"{size} tokens. Correct it, or resize the embeddings and save the model."
                    )

    def _check_loop(self) -> None:
        loop = self.spec.loop_layers
        if loop and (self.is_ouro or not loop[0] <= loop[1] < self.config.num_hidden_layers):
            raise self.error(
                f"loop_layers {loop} must be a first and a last layer, "
                f"below {self.config.num_hidden_layers}, of a model that does not loop by itself."
            )
        if self.steps > 1 and not (loop or self.is_ouro):
            raise self.error("it does not loop. Give it loop_layers to run it for several steps.")
