"""Lays a checkpoint's weights out on this machine's devices."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from depthprobe.machine import Machine
from depthprobe.models import emulation, hardware, numpy_products
from depthprobe.models.architectures import Parts
from depthprobe.models.casting import CastingLinear
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine import memory
from depthprobe.models.precision import make_portable
from depthprobe.models.weights import read_weights
from depthprobe.settings import Precision


def load(
    checkpoint: Checkpoint,
    precision: Precision,
    machine: Machine,
    attention: str,
    new_tokens: int = 0,
) -> tuple[Any, memory.Plan]:
    """The model, with the attention function that is registered as `attention`."""
    if machine.threads:
        torch.set_num_threads(machine.threads)
    hardware.keep_freed_memory()
    torch.set_float32_matmul_precision("highest")  # TF32 has float16's digits
    device, plan = memory.place(checkpoint, precision, machine, new_tokens)
    if device.type == "cuda":
        emulation.switch(machine.emulation)
    # Portable weights are read as stored, and upcast once they are on the device.
    dtype = "auto" if precision == "portable" else hardware.DTYPES[precision]
    model = read_weights(checkpoint, dtype, attention)
    try:
        _lay_out(model, checkpoint, precision, plan, device)
    except torch.OutOfMemoryError:
        raise checkpoint.error("its weights do not fit in the GPU's free memory.") from None
    _set_steps(model, checkpoint)
    _choose_products(model, machine)
    return model, plan


def _lay_out(
    model: Any,
    checkpoint: Checkpoint,
    precision: Precision,
    plan: memory.Plan,
    device: torch.device,
) -> None:
    if precision == "portable":
        make_portable(model, checkpoint.head_dim)
    if len(set(plan.card_of_layer)) > 1:
        spread(model, plan.card_of_layer)
    else:
        model.to(device)
    if precision == "portable" and not plan.as_stored:
        for tensor in model.parameters():
            tensor.data = tensor.data.to(torch.promote_types(tensor.dtype, torch.float32))


def spread(model: Any, device_of_layer: Sequence[int | str]) -> None:
    """Splits a model over cards by whole layers, and leaves the rest with the first layer."""
    from accelerate import dispatch_model

    parts = Parts(model)
    body, blocks = parts.architecture.body, parts.architecture.blocks
    rest = [f"{body}.{name}" for name, _ in parts.body.named_children() if name != blocks]
    placement = dict.fromkeys([*rest, parts.architecture.head], device_of_layer[0])
    placement |= {f"{body}.{blocks}.{at}": device for at, device in enumerate(device_of_layer)}
    dispatch_model(model, placement, force_hooks=True)


def _choose_products(model: Any, machine: Machine) -> None:
    uses_numpy = machine.products == "numpy"
    if machine.products == "auto":
        uses_numpy = numpy_products.are_faster()
    for module in model.modules():
        if isinstance(module, CastingLinear):
            module.uses_numpy = uses_numpy


def _set_steps(model: Any, checkpoint: Checkpoint) -> None:
    parts = Parts(model)
    if checkpoint.is_ouro:
        parts.body.config.total_ut_steps = checkpoint.steps
    elif checkpoint.spec.loop_layers:
        order = checkpoint.layer_order
        looped = nn.ModuleList(parts.blocks[index] for index in order)
        parts.body.set_submodule(parts.architecture.blocks, looped)
        model.config.num_hidden_layers = len(order)  # or the list is silently cut
        if kinds := getattr(model.config, "layer_types", None):
            model.config.layer_types = [kinds[index] for index in order]
