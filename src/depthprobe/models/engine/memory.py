"""The one rule for how a model fits in memory. The preflight and the run both follow it."""

from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from depthprobe.errors import DepthprobeError, message
from depthprobe.machine import Machine
from depthprobe.models import hardware
from depthprobe.models.casting import CAST_VALUES
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.attention import BLOCK_AREA
from depthprobe.models.hardware import DTYPES, GIB
from depthprobe.settings import Precision

PROMPT_TOKENS = 512
_BATCH_TOKENS = {"cpu": 1024, "cuda": 4096}
# Widened weights may take this share of free memory, and the cache that share of what is left.
_WEIGHT_SHARE, _CACHE_SHARE = 0.75, 0.8
_GRADIENT_BATCH_TOKENS = 384  # enough that reading the weights costs little beside the products
# About how many hidden states a layer keeps for the gradients: of a token, and of a prefix's token.
_KEPT_STATES, _CACHED_STATES = 40, 4


@dataclass(frozen=True)
class Plan:
    as_stored: bool  # portable weights are not widened to float32
    card_of_layer: tuple[int, ...]  # a layer's cache is on its card; the rest is with layer 0
    batch_tokens: int
    cache_tokens: int
    longest: int  # the tokens that the cache must hold
    needed_bytes: int  # over all cards, with one longest sequence


def place(
    checkpoint: Checkpoint, precision: Precision, machine: Machine, new_tokens: int = 0
) -> tuple[torch.device, Plan]:
    """Returns the device of the model's first layer, and the model's layout in memory.

    Under `auto`, a model that the cards cannot hold goes to the CPU, if that can hold it.
    """
    device = hardware.choose_device(machine)
    free = hardware.free_bytes(device)
    if device.type == "cpu":
        return device, plan(checkpoint, precision, machine, "cpu", free, new_tokens)
    try:
        layout = _plan_on_cards(checkpoint, precision, machine, free, new_tokens)
    except DepthprobeError as refusal:
        if machine.device == "cuda":
            raise
        try:
            on_cpu = place(
                checkpoint, precision, machine.model_copy(update={"device": "cpu"}), new_tokens
            )
        except DepthprobeError:
            raise refusal from None
        name, size = checkpoint.spec.name, sum(free) / GIB
        hardware.announce_cpu(message(f"{name} does not fit in the GPU's {size:.1f} free GiB."))
        return on_cpu
    return torch.device("cuda", layout.card_of_layer[0]), layout


def _plan_on_cards(
    checkpoint: Checkpoint, precision: Precision, machine: Machine, free: list[int], new_tokens: int
) -> Plan:
    """Takes the cards in the user's order and, if that fails, those with the most room first."""

    def plan_on(cards: list[int]) -> Plan:
        sizes = [free[card] for card in cards]
        layout = plan(checkpoint, precision, machine, "cuda", sizes, new_tokens)
        return replace(layout, card_of_layer=tuple(cards[at] for at in layout.card_of_layer))

    usable = [card for card, size in enumerate(free) if size] or [0]
    with suppress(DepthprobeError):
        return plan_on(usable)
    return plan_on(sorted(usable, key=lambda card: -free[card]))


def plan(
    checkpoint: Checkpoint,
    precision: Precision,
    machine: Machine,
    device: str,
    free: list[int],
    new_tokens: int = 0,
) -> Plan:
    """The fastest layout that holds one longest sequence. `free` has each card's bytes."""
    forms = {"auto": (False, True), "wide": (False,), "narrow": (True,)}[machine.weights]
    options = [
        _layout(checkpoint, precision, machine, device, free[:cards], as_stored, new_tokens)
        for cards in range(1, min(len(free), checkpoint.config.num_hidden_layers) + 1)
        for as_stored in (forms if precision == "portable" else (False,))
    ]
    for option in options:
        # A budget that the user set is held against each real prompt, as it comes.
        if option.cache_tokens >= (new_tokens + 1 if machine.cache_gib else option.longest):
            return option
    raise _refusal(checkpoint, precision, machine, options[-1], sum(free))


def _layout(
    checkpoint: Checkpoint,
    precision: Precision,
    machine: Machine,
    device: str,
    free: list[int],
    as_stored: bool,
    new_tokens: int,
) -> Plan:
    layers, width = checkpoint.config.num_hidden_layers, DTYPES[precision].itemsize
    weight_width = width
    if precision == "portable":
        weight_width = max(checkpoint.stored_width, 0 if as_stored else torch.float32.itemsize)
    card_of_layer = tuple(layer * len(free) // layers for layer in range(layers))
    batch = machine.batch_tokens or _BATCH_TOKENS[device]
    working = (
        _working_bytes(checkpoint, batch, width, device)
        + (precision == "portable") * CAST_VALUES[device] * width
    )
    working += checkpoint.adapter.parameter_count * width if checkpoint.adapter else 0
    token_bytes = checkpoint.cached_values_per_token * width
    tokens = [machine.cache_gib * GIB / token_bytes] if machine.cache_gib else []
    for card, size in enumerate(free):
        held = card_of_layer.count(card) * checkpoint.layer_parameters
        held += (card == 0) * (checkpoint.parameter_count - layers * checkpoint.layer_parameters)
        passes = sum(card_of_layer[layer] == card for layer in checkpoint.layer_order)
        room = size - held * weight_width - working
        could_shrink = precision == "portable" and machine.weights == "auto" and not as_stored
        if could_shrink and held * weight_width > _WEIGHT_SHARE * size:
            room = 0
        share = 1 if machine.cache_gib else _CACHE_SHARE
        tokens.append(share * room / (token_bytes * passes / len(checkpoint.layer_order)))
    longest = PROMPT_TOKENS + new_tokens
    needed = checkpoint.parameter_count * weight_width + len(free) * working
    needed += int(longest * token_bytes / _CACHE_SHARE)
    return Plan(as_stored, card_of_layer, batch, int(min(tokens)), longest, needed)


def _working_bytes(checkpoint: Checkpoint, batch: int, width: int, device: str) -> int:
    """One pass's temporary tensors."""
    config = checkpoint.config
    layer = batch * (3 * checkpoint.widest_activation + 8 * config.hidden_size)
    attention = 3 * BLOCK_AREA[device] * config.num_attention_heads
    logits = batch // 4 * 2 * config.vocab_size
    recorded = batch // 4 * config.num_hidden_layers * config.hidden_size
    return int((layer + attention) * width + max(logits, recorded) * max(width, 4))


def gradient_budget(checkpoint: Checkpoint, device: torch.device) -> int:
    """Returns the tokens that a batch may have if its gradients are taken.

    Those need every layer's values, which may fill a quarter of the memory that is free now.
    """
    if device.type != "cpu":  # the weights may leave a card little room
        return 1
    config = checkpoint.config
    token_values = _KEPT_STATES * config.num_hidden_layers * config.hidden_size
    token_bytes: int = token_values * DTYPES["portable"].itemsize
    return min(_GRADIENT_BATCH_TOKENS, hardware.free_bytes(device)[0] // 4 // token_bytes)


def gradient_cost(length: int, prefix_length: int) -> int:
    """Returns what a sequence takes of that budget. Of its prefix it keeps only keys and values."""
    return length - prefix_length + prefix_length * _CACHED_STATES // _KEPT_STATES


def _refusal(
    checkpoint: Checkpoint, precision: Precision, machine: Machine, smallest: Plan, free: int
) -> DepthprobeError:
    fixes = ["free some memory", "use a larger machine"]
    if machine.cache_gib:
        fixes.append("raise or unset DEPTHPROBE_CACHE_GIB")
    elif (most := smallest.cache_tokens - PROMPT_TOKENS) > 0:
        fixes.append(f"set its decoding's max_new_tokens to {most} or less")
        steps = checkpoint.steps * smallest.cache_tokens // smallest.longest
        if checkpoint.is_ouro and steps:
            fixes.append(f"keep the profile's safety.steps to {steps} or fewer")
    elif precision == "float32":
        fixes.append("set precision to portable or bfloat16, whose weights take less")
    elif machine.weights == "wide":
        fixes.append("unset DEPTHPROBE_WEIGHTS")
    return checkpoint.error(
        f"it needs {smallest.needed_bytes / GIB:.1f} GiB of memory, and {free / GIB:.1f} are free. "
        f"Either {', '.join(fixes[:-1])}, or {fixes[-1]}."
    )
