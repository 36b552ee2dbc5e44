"""Chooses the device, and knows how much memory it has."""

import ctypes
import platform
from pathlib import Path

import psutil
import torch

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.settings import Precision

GIB = 2**30
DTYPES: dict[Precision, torch.dtype] = {
    "portable": torch.float64,
    "float32": torch.float32,
    "bfloat16": torch.bfloat16,
}


def choose_device(machine: Machine) -> torch.device:
    """CUDA or the CPU. Apple's MPS has no float64."""
    if machine.device == "cuda" and not torch.cuda.is_available():
        raise DepthprobeError(
            "this run needs a CUDA GPU, and torch finds none. Install an NVIDIA driver of version "
            "580 or later (in Docker, add --gpus all), or set DEPTHPROBE_DEVICE=cpu to run slowly."
        )
    return torch.device("cuda" if machine.device != "cpu" and torch.cuda.is_available() else "cpu")


def free_bytes(device: torch.device) -> list[int]:
    """One number for each card, or one for the host."""
    if device.type == "cuda":
        release()
        return [torch.cuda.mem_get_info(card)[0] for card in range(torch.cuda.device_count())]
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
