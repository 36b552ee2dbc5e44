"""A device's rates, and whether cuBLAS's emulation of float64 is faster and keeps the bytes."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch

from depthprobe.checks import doctor, processes
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models import emulation, hardware
from depthprobe.store import storage

_SIZE = {"cpu": 768, "cuda": 4096}
_LEAST_GAIN = 1.2
_TOLERANCE = 1e-13  # of a product's typical size
T = TypeVar("T")


def describe(machine: Machine) -> list[str]:
    """Returns lines by which a user can tell a card with slow float64."""
    line, float64_rate, can_emulate = processes.isolated(partial(_measure, machine), machine)
    lines = [line, try_emulation(machine, float64_rate)] if can_emulate else [line]
    return [*lines, "`depthprobe reproduce paper mistral --pilot` estimates that family's time."]


def _measure(machine: Machine) -> tuple[str, float, bool]:
    """Returns a line with the rates, the rate in float64, and whether emulation is offered."""
    device = hardware.choose_device(machine)
    torch.set_num_threads(machine.threads or torch.get_num_threads())
    wide, narrow = (product_rate(machine, dtype) for dtype in (torch.float64, torch.bfloat16))
    block = torch.ones(2**25, dtype=torch.float32, device=device)
    bandwidth = block.nbytes / _seconds(block.sum, device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    line = (
        f"On {name}: {wide / 1e9:,.0f} GFLOP/s in float64, {narrow / 1e9:,.0f} in bfloat16, and "
        f"{bandwidth / 1e9:,.0f} GB/s from memory."
    )
    return line, wide, device.type == "cuda" and emulation.is_offered()


def try_emulation(machine: Machine, native_rate: float) -> str:
    """Approves it for later runs on these cards, or withdraws the approval."""
    approval = processes.isolated(emulation.approval, machine)
    approval.unlink(missing_ok=True)
    emulating = machine.model_copy(update={"emulation": True})
    try:
        # A run leaves it to cuBLAS, which would emulate no product as small as the checks'.
        rate = _in_new_process(partial(product_rate, emulating, torch.float64), "performant")
        _in_new_process(partial(_check_bytes, emulating), "eager")
    except (DepthprobeError, RuntimeError) as error:
        return f"Emulated float64 is not used: {error}"
    found = f"Emulated float64 gives our bytes, at {rate / 1e9:,.0f} GFLOP/s"
    if rate < _LEAST_GAIN * native_rate:
        return f"{found}. That gains too little, so it is not used."
    storage.write_bytes(approval, b"")
    return f"{found}. Runs on these cards will use it."


def product_rate(machine: Machine, dtype: torch.dtype) -> float:
    device = hardware.choose_device(machine)
    if device.type == "cuda":
        emulation.switch(machine.emulation)
    square = _random_square(_SIZE[device.type]).to(device, dtype)
    return 2 * len(square) ** 3 / _seconds(partial(torch.mm, square, square), device)


def _check_bytes(machine: Machine) -> None:
    for finding in doctor.examine(machine):
        if finding.fails:
            raise DepthprobeError(f"the check '{finding.subject}' fails. {finding.detail}")
    device = hardware.choose_device(machine)
    square = _random_square(_SIZE[device.type])  # the checks' models are far narrower
    expected, placed = square[:64] @ square, square.to(device)
    error = ((placed @ placed)[:64].cpu() - expected).abs().max() / expected.std()
    if not error < _TOLERANCE:
        raise DepthprobeError(f"a large product differs from the CPU's by {error:.0e}.")


def _in_new_process(work: Callable[[], T], strategy: str) -> T:
    """Each trial needs its own process, because cuBLAS reads its settings only once."""
    return processes.in_new_process(work, {"CUBLAS_EMULATION_STRATEGY": strategy})


def _random_square(size: int) -> torch.Tensor:
    """An emulated product's time depends on the spread of its values."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(size, size, dtype=torch.float64, generator=generator)


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    """The best of three, of which the first warms up."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return min(times)
