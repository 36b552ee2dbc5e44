"""A LoRA adapter: its base model, and peft's layers on that model.

The adapter stays beside the weights and is not merged into them. That is the same function, and
it lets narrow weights stay narrow with nothing rounded.
"""

import math
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from depthprobe.errors import DepthprobeError
from depthprobe.models.files import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    WEIGHT_FILES,
    Files,
    base_named_by,
    unwrapped,
)

# Variants that depend on a token's neighbours, change the layers, or have not been tested.
_REFUSED_OPTIONS = (
    *("alora_invocation_tokens", "arrow_config", "kasa_config", "layer_replication"),
    *("megatron_config", "monteclora_config", "target_parameters", "trainable_token_indices"),
    *("use_bdlora", "use_qalora", "velora_config"),
)
# The other initialisations, such as PiSSA, also rewrite the base weights.
_PLAIN_INITIALISATIONS = (True, False, "gaussian", "eva", "orthogonal")


def holds_adapter(files: Files) -> bool:
    return files.has(ADAPTER_CONFIG, "adapter_model.*")


class Adapter:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._described = files.read_json(ADAPTER_CONFIG)
        self._check_support()
        files.fetch([ADAPTER_WEIGHTS])
        self._shapes = files.tensor_shapes(ADAPTER_WEIGHTS)
        self.paths = [files.folder / ADAPTER_CONFIG, files.folder / ADAPTER_WEIGHTS]
        self.parameter_count = sum(map(math.prod, self._shapes.values()))

    def base(self) -> Files:
        """The full weights beside it or, if there are none, the model that it names."""
        if self._files.has("config.json"):
            self._files.fetch(WEIGHT_FILES)  # a Hub repository shows them only so
        if self._files.has(*WEIGHT_FILES, "pytorch_model*.bin"):
            return self._files
        named = base_named_by(self._files)
        try:
            base = Files(named)
        except DepthprobeError as error:
            raise self._files.error(f"{ADAPTER_CONFIG} names as its base the {error}") from None
        if holds_adapter(base):
            raise self._files.error(
                f"its base {named.source} holds an adapter too. Merge that one first."
            )
        return base

    def apply(self, model: Any, dtype: torch.dtype) -> None:
        """Puts peft's layers into the model, with the adapter's tensors in `dtype`."""
        import peft

        model.requires_grad_(False)
        try:
            with (
                warnings.catch_warnings(action="ignore"),  # advice on training and merging
                self._with_plain_names() as folder,
            ):
                config = peft.LoraConfig.from_pretrained(folder)
                config.inference_mode, config.init_lora_weights = False, True
                adapted = peft.PeftModel(model, config)
                # What would be trained is what the file holds. peft would round it to the base's.
                for tensor in model.parameters():
                    if tensor.requires_grad:
                        tensor.data = tensor.data.to(dtype)
                report = adapted.load_adapter(
                    folder, "default", torch_device="cpu", autocast_adapter_dtype=False
                )
        except Exception as error:  # peft raises many kinds for a bad value
            raise self._misfit(" ".join(str(error).split("\n\t")[:2][-1].split())) from None
        for kind in ("missing", "unexpected"):
            if names := sorted(getattr(report, f"{kind}_keys")):
                raise self._misfit(f"{len(names)} tensors are {kind}, such as {names[0]}.")

    @contextmanager
    def _with_plain_names(self) -> Iterator[str]:
        """Its folder, or a copy if a wrapper renamed its tensors."""
        if all(unwrapped(name) == name for name in self._shapes):
            yield str(self._files.folder)
            return
        config, weights = self.paths
        with tempfile.TemporaryDirectory(prefix="depthprobe-") as folder:
            shutil.copy(config, folder)
            tensors = {unwrapped(name): own for name, own in load_file(weights).items()}
            save_file(tensors, Path(folder, ADAPTER_WEIGHTS))
            yield folder

    def _misfit(self, cause: str) -> DepthprobeError:
        resized = "size mismatch" in cause and any(name in cause for name in ("emb", "wte", "head"))
        fix = " If it was trained with added tokens, merge it and save the whole model."
        return self._files.error(f"its adapter does not fit its base model: {cause}{fix * resized}")

    def _check_support(self) -> None:
        described, fix = self._described, "Merge it with peft, and save the whole model."
        if (kind := described.get("peft_type")) != "LORA":
            raise self._files.error(f"its adapter is of the kind {kind}, and only LORA is read.")
        refused = [option for option in _REFUSED_OPTIONS if described.get(option)]
        if (start := described.get("init_lora_weights", True)) not in _PLAIN_INITIALISATIONS:
            refused.append(f"init_lora_weights '{start}'")
        if refused:
            raise self._files.error(f"its adapter's {refused[0]} is not supported. {fix}")
        if not find_spec("peft"):
            raise self._files.error("its LoRA adapter needs the extra: pip install '.[lora]'.")
