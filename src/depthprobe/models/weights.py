"""Reads a checkpoint's weights into transformers' model, and refuses any that are wrong."""

import copy
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from depthprobe.models.architectures import Parts
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.files import unwrapped

_STALE_BUFFER = ".masked_bias"  # a constant that old GPT-2 checkpoints store


def read_weights(checkpoint: Checkpoint, dtype: torch.dtype | str, attention: str) -> Any:
    """The text model. With the dtype "auto", its weights are as stored."""
    whole = read_whole(checkpoint, dtype, attention)
    if not checkpoint.stored_architecture.text_model:
        return whole
    parts, row = Parts(whole), checkpoint.architecture
    with torch.device("meta"):
        model = row.model_class(parts.body.config)
    model.set_submodule(row.body, parts.body)
    model.set_submodule(row.head, parts.head)
    return model.eval()


def read_whole(checkpoint: Checkpoint, dtype: torch.dtype | str, attention: str) -> Any:
    """All that the files hold, an adapter and an image encoder too."""
    model, report = _from_pretrained(checkpoint, dtype, attention)
    # transformers fills a tensor that is missing, or of another size, with random numbers.
    if misfits := sorted(report["mismatched_keys"]):
        name, found, expected = misfits[0]
        raise checkpoint.error(
            f"the tensor {name} has the size {list(found)}, and config.json implies "
            f"{list(expected)}. The two are not of the same model."
        )
    for kind in ("missing", "unexpected"):
        if names := sorted(n for n in report[f"{kind}_keys"] if not n.endswith(_STALE_BUFFER)):
            raise checkpoint.error(f"{len(names)} tensors are {kind}, such as {names[0]}.")
    if checkpoint.adapter:
        checkpoint.adapter.apply(model, torch.float64 if isinstance(dtype, str) else dtype)
    model.eval().requires_grad_(False)
    for name, tensor in model.named_parameters():
        if not all(extreme.isfinite() for extreme in tensor.aminmax()):
            raise checkpoint.error(
                f"the tensor {name} holds NaN or infinite weights. Its training diverged, or it "
                "overflowed when it was saved."
            )
    return model


def _from_pretrained(checkpoint: Checkpoint, dtype: torch.dtype | str, attention: str) -> Any:
    # Links to the base model alone, or transformers would load an adapter that lies beside it.
    with tempfile.TemporaryDirectory(prefix="depthprobe-") as folder:
        files = checkpoint.base.fetch_weights()
        for file in [checkpoint.folder / "config.json", *files]:
            Path(folder, file.name).symlink_to(file.resolve())
        try:
            return checkpoint.stored_architecture.model_class.from_pretrained(
                folder,
                config=copy.deepcopy(checkpoint.stored_config),
                dtype=dtype,
                key_mapping=_key_mapping(checkpoint, files) or None,
                attn_implementation=attention,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                use_kernels=False,  # or CUDA kernels are fetched from the Hub, and compiled
            )
        except (SafetensorError, OSError, RuntimeError, ValueError) as error:
            raise checkpoint.error(f"its weights cannot be read: {error}") from None


def _key_mapping(checkpoint: Checkpoint, files: list[Path]) -> dict[str, str]:
    """For each tensor that a wrapper renamed, a pattern of that name, and the model's own."""
    shards = [file.name for file in files if file.suffix == ".safetensors"]
    names = [name for shard in shards for name in checkpoint.base.tensor_shapes(shard)]
    return {f"^{re.escape(name)}$": unwrapped(name) for name in names if unwrapped(name) != name}
