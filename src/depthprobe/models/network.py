"""A checkpoint's weights on a device, and one pass over a packed batch."""

import copy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from jaxtyping import Float
from safetensors import SafetensorError
from torch import Tensor, nn

from depthprobe.common.errors import DepthprobeError
from depthprobe.common.machine import Machine
from depthprobe.common.settings import Precision, Site
from depthprobe.models import attention, hardware
from depthprobe.models.cache import PrefixCache
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.kernels import PackedLinear, pack_weights
from depthprobe.models.packing import Batch
from depthprobe.models.precision import make_portable

_BATCH_TOKENS = {"cpu": 512, "cuda": 4096}
# Weights may take this share of free memory, and the cache that share of what is left.
WEIGHT_SHARE, CACHE_SHARE = 0.75, 0.8


class Network:
    def __init__(self, checkpoint: Checkpoint, precision: Precision, machine: Machine) -> None:
        if machine.threads:
            torch.set_num_threads(machine.threads)
        hardware.keep_freed_memory()
        device = hardware.choose_device(machine)
        try:
            self.model = _load(checkpoint, precision, machine, device)
        except torch.OutOfMemoryError:
            raise checkpoint.error("its weights do not fit in the GPU's free memory.") from None
        self.device: torch.device = self.model.model.embed_tokens.weight.device
        self.batch_tokens = machine.batch_tokens or _BATCH_TOKENS[device.type]
        self.token_bytes = checkpoint.cached_values_per_token * hardware.DTYPES[precision].itemsize
        self.cache_bytes = (
            machine.cache_gib * hardware.GIB
            if machine.cache_gib
            else CACHE_SHARE * self._free_bytes(device)
        )

    def shrink(self) -> None:
        if self.batch_tokens == 1:
            raise DepthprobeError("the GPU runs out of memory on a single sequence.")
        self.batch_tokens //= 2
        self.cache_bytes *= 0.9
        print(f"Out of GPU memory: now {self.batch_tokens} tokens a batch.", file=sys.stderr)

    def new_cache(self) -> PrefixCache:
        return PrefixCache(limit=int(self.cache_bytes // self.token_bytes))

    @torch.inference_mode()
    def forward(self, batch: Batch, rows: list[int]) -> Float[Tensor, "row width"]:
        """The final state at the given rows."""
        output = self.model.model(
            input_ids=torch.tensor([batch.tokens], device=self.device),
            position_ids=torch.tensor([batch.positions], device=self.device),
            use_cache=False,
            packed=attention.Packed(batch, self.device),
        )
        states: Tensor = output.last_hidden_state[0, rows]
        return states

    @torch.inference_mode()
    def log_probabilities(self, states: Float[Tensor, "row width"]) -> Iterator[Tensor]:
        """Over the vocabulary, a few rows at a time to bound the memory."""
        for part in states.split(max(1, self.batch_tokens // 4)):
            logits = self.model.lm_head(part)
            yield logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))

    @contextmanager
    def recording(self, site: Site, rows: list[int]) -> Iterator[list[Tensor]]:
        """Collects the site's output at the given rows, one tensor for each layer passed."""
        recorded: list[Tensor] = []

        def record(_module: nn.Module, _inputs: Any, output: Tensor) -> None:
            recorded.append(output[0, rows].to(self.device))

        with ExitStack() as hooks:
            for layer in set(self.model.model.layers):
                module = layer.mlp if site == "mlp" else layer.self_attn.o_proj
                hooks.enter_context(module.register_forward_hook(record))
            yield recorded

    def _free_bytes(self, device: torch.device) -> int:
        free = hardware.free_bytes(device)
        cards = {
            layer.input_layernorm.weight.device.index or 0 for layer in self.model.model.layers
        }
        return min(free[card] for card in cards) * len(cards)


def _load(
    checkpoint: Checkpoint, precision: Precision, machine: Machine, device: torch.device
) -> Any:
    dtype = hardware.DTYPES[precision]
    free = hardware.free_bytes(device)
    # Portable weights are read as stored, and upcast once they are on the device.
    model = _read_weights(checkpoint, "auto" if precision == "portable" else dtype)
    narrow = False
    if precision == "portable":
        fits = model.num_parameters() * dtype.itemsize < WEIGHT_SHARE * free[0]
        narrow = not fits if machine.weights == "auto" else machine.weights == "narrow"
        make_portable(model, checkpoint.head_dim, narrow=narrow)
    if len(free) > 1 and model.get_memory_footprint() > WEIGHT_SHARE * free[0]:
        spread(model, {card: int(WEIGHT_SHARE * size) for card, size in enumerate(free)})
    else:
        model.to(device)
    if precision == "portable" and not narrow:
        nn.Module.double(model)
    if precision == "float32" and device.type == "cpu" and PackedLinear.is_available():
        pack_weights(model)
    _set_steps(model, checkpoint)
    return model


def spread(model: Any, room: dict[Any, int]) -> None:
    """Splits a model that is too large for one card, by whole layers."""
    from accelerate import dispatch_model, infer_auto_device_map

    layer = type(model.model.layers[0]).__name__
    placement = infer_auto_device_map(model, max_memory=room, no_split_module_classes=[layer])
    dispatch_model(model, placement, force_hooks=True)


def _read_weights(checkpoint: Checkpoint, dtype: torch.dtype | str) -> Any:
    folder = checkpoint.fetch_weights()
    try:
        model, report = checkpoint.architecture.from_pretrained(
            folder,
            config=copy.deepcopy(checkpoint.config),
            dtype=dtype,
            attn_implementation=attention.IMPLEMENTATION,
            output_loading_info=True,
        )
    except (SafetensorError, OSError, RuntimeError) as error:
        raise checkpoint.error(f"its weights cannot be read: {error}") from None
    # transformers would fill a missing tensor with random numbers.
    for kind in ("missing", "unexpected"):
        if names := sorted(report[f"{kind}_keys"]):
            raise checkpoint.error(f"{len(names)} tensors are {kind}, such as {names[0]}.")
    return model.eval().requires_grad_(False)


def _set_steps(model: Any, checkpoint: Checkpoint) -> None:
    if checkpoint.is_ouro:
        model.model.config.total_ut_steps = checkpoint.steps
    elif checkpoint.spec.loop_layers:
        order = checkpoint.layer_order
        model.model.layers = nn.ModuleList(model.model.layers[index] for index in order)
        model.config.num_hidden_layers = len(order)  # or the list is silently cut
        if kinds := getattr(model.config, "layer_types", None):
            model.config.layer_types = [kinds[index] for index in order]
