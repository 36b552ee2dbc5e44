"""What must be known of the processor before torch is loaded."""

import os
import sys
from pathlib import Path

AVX512_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")  # as OpenBLAS names them
SPIN_COUNT = "GOMP_SPINCOUNT"


def is_amd_with_avx512() -> bool:
    try:
        with Path("/proc/cpuinfo").open(encoding="utf-8") as file:
            first_core = file.read(8192)
    except OSError:  # not Linux
        return False
    return "AuthenticAMD" in first_core and " avx512f" in first_core


def let_idle_threads_sleep() -> None:
    """Frees the cores between torch's operations, where `models.numpy_products` will need them.

    torch reads the variable once, when it is loaded. Its idle threads otherwise spin for
    milliseconds.
    """
    forced = os.environ.get("OPENBLAS_CORETYPE", "").casefold()
    may_use_avx512 = not forced or forced in map(str.casefold, AVX512_KERNELS)
    if "torch" not in sys.modules and may_use_avx512 and is_amd_with_avx512():
        os.environ.setdefault(SPIN_COUNT, "1000")
