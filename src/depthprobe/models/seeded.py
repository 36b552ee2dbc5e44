"""Checkpoints of random weights that are the same on every machine, and need no download."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from depthprobe.models.checkpoint import Checkpoint
from depthprobe.settings import ModelSpec
from depthprobe.store.hashing import keyed_rng

_VALUES_PER_FILE = 2**28


def write_weights(folder: Path, config: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**config, "dtype": "bfloat16"}))
    file_of: dict[str, str] = {}
    for number, shard in enumerate(_shards(Checkpoint(ModelSpec(source=str(folder))).shapes)):
        file = f"model-{number:05}.safetensors"
        tensors = {name: _tensor(name, shape) for name, shape in shard.items()}
        safetensors.torch.save_file(tensors, folder / file, metadata={"format": "pt"})
        file_of |= dict.fromkeys(shard, file)
    index = {"metadata": {}, "weight_map": file_of}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def write_byte_tokenizer(folder: Path) -> None:
    """A token for each byte, and then one that ends a text."""
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
    backend = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=tokens[-1]).save_pretrained(folder)


def _shards(shapes: dict[str, torch.Size]) -> Iterator[dict[str, torch.Size]]:
    shard: dict[str, torch.Size] = {}
    for name, shape in shapes.items():
        if sum(held.numel() for held in shard.values()) > _VALUES_PER_FILE:
            yield shard
            shard = {}
        shard[name] = shape
    yield shard


def _tensor(name: str, shape: torch.Size) -> torch.Tensor:
    """Small integers times a power of two, which bfloat16 holds exactly."""
    integers = keyed_rng(0, name).integers(-127, 128, tuple(shape), dtype=np.int8)
    if "norm" in name or ".ln_" in name:
        return torch.from_numpy(integers // 4).bfloat16() / 128 + 1
    return torch.from_numpy(integers).bfloat16().div_(2 ** (6 + int(math.log2(shape[-1])) // 2))
