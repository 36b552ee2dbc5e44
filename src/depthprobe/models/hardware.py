"""Chooses the device, and knows how much memory it has."""

import ctypes
import platform
import re
import sys
from functools import cache
from pathlib import Path

import psutil
import torch

from depthprobe.errors import DepthprobeError, message
from depthprobe.machine import Machine
from depthprobe.settings import Precision

GIB = 2**30
_LEAST_CAPABILITY = (7, 5)  # of the pinned torch's kernels
DTYPES: dict[Precision, torch.dtype] = {
    "portable": torch.float64,
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
}


def choose_device(machine: Machine) -> torch.device:
    """Returns the first card that can be used, or else the CPU. Apple's MPS has no float64.

    This process then holds a CUDA context on that card.
    """
    if machine.device == "cuda" and not torch.cuda.is_available():
        raise DepthprobeError(
            "this run needs a CUDA GPU, and torch finds none. Install an NVIDIA driver of version "
            "580 or later (in Docker, add --gpus all), or set DEPTHPROBE_DEVICE=cpu to run slowly."
        )
    if machine.device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    faults = []
    for card in range(torch.cuda.device_count()):
        fault = _fault_of(card)
        if fault is None:
            return torch.device("cuda", card)
        faults.append(fault)
    if machine.device == "cuda":
        raise DepthprobeError(
            f"this run needs a CUDA GPU, and none here can be used. {' '.join(faults)} Use another "
            "card, or set DEPTHPROBE_DEVICE=cpu to run slowly."
        )
    announce_cpu(" ".join(faults))
    return torch.device("cpu")


@cache
def announce_cpu(cause: str) -> None:
    """Says why a visible GPU is passed over. A process gives each cause only once."""
    print(f"{cause} The CPU is used instead.", file=sys.stderr)


def _fault_of(card: int) -> str | None:
    """Returns a sentence that says why the card cannot be used, or None if it can."""
    try:
        capability, least = torch.cuda.get_device_capability(card), _least_capability()
        if capability < least:
            return message(
                f"GPU {card} ({torch.cuda.get_device_name(card)}) has compute capability "
                f"{capability[0]}.{capability[1]}, and torch needs {least[0]}.{least[1]} or later."
            )
        torch.cuda.mem_get_info(card)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        return message(f"GPU {card} cannot be opened, as when another process holds it: {cause}.")
    return None


def _least_capability() -> tuple[int, int]:
    """Returns the oldest compute capability for which the installed torch has kernels."""
    built_for = re.findall(r"sm_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return min(((int(major), int(minor)) for major, minor in built_for), default=_LEAST_CAPABILITY)


def free_bytes(device: torch.device) -> list[int]:
    """Returns one number for the host, or one for each card. An unusable card has none free."""
    if device.type == "cuda":
        release()
        cards = range(torch.cuda.device_count())
        return [0 if _fault_of(card) else torch.cuda.mem_get_info(card)[0] for card in cards]
    available = int(psutil.virtual_memory().available)
    container_limit = Path("/sys/fs/cgroup/memory.max")
    if container_limit.exists() and (limit := container_limit.read_text().strip()).isdigit():
        available = min(available, int(limit) - psutil.Process().memory_info().rss)
    return [available]


def release() -> None:
    """Gives back the GPU's freed memory, which torch would keep for this process."""
    torch.cuda.empty_cache()


def keep_freed_memory() -> None:
    """Stops glibc from returning each large tensor to the kernel, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, GIB // 2)
        mallopt(mmap_threshold, 32 * 2**20)
