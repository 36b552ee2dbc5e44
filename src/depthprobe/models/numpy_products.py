"""Large matrix products through NumPy, on processors where its OpenBLAS beats torch's MKL.

MKL does not use AVX-512 on AMD processors, and OpenBLAS does. The idle threads of the two
libraries would fight for the cores, so OpenBLAS runs with no threads of its own here. Each of our
threads multiplies a share of the weights instead, and sleeps when it has none.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from threadpoolctl import ThreadpoolController
from torch import Tensor

from depthprobe import processor

_LEAST_WORK = 2**22  # multiplications. Waking a thread for fewer would take longer than they do.
_LEAST_ROWS = 8  # fewer take as long, since they wait for the weights to come from memory
# A thread casts so many weights at one time. Few rows wait for memory, and gain from a small tile.
_TILE_VALUES, _SMALL_TILE_VALUES, _SMALL_TILE_ROWS = 2**22, 2**17, 128
_ALIGNMENT = 16  # a share's columns, so that the kernels work on whole registers
# OpenBLAS multiplies matrices this small where they lie, and copies larger ones first.
_IN_PLACE_WORK, _IN_PLACE_ROWS, _IN_PLACE_COLUMNS = 10**6, 64, (16, 8, 4)


@cache
def are_faster() -> bool:
    """They are not if torch was imported before us, as its idle threads then keep their cores."""
    has_fast_kernels = processor.is_amd_with_avx512() and kernels() in processor.AVX512_KERNELS
    return has_fast_kernels and processor.SPIN_COUNT in os.environ


def kernels() -> str | None:
    """Returns the name of the kernels that OpenBLAS chose, if NumPy uses that library."""
    return next((str(each["architecture"]) for each in _openblas().info()), None)


def product(state: Float[Tensor, "row width"], weights: list[Tensor]) -> Float[Tensor, "row out"]:
    """Returns the state's products with each [out, width] matrix, side by side."""
    columns = sum(map(len, weights))
    inputs = state.detach().numpy()
    outputs = np.empty((len(inputs), columns), inputs.dtype)
    matrices = list(map(_as_array, weights))

    def multiply(share: range) -> None:
        for tile, start in _tiles(matrices, share, inputs):
            _multiply(inputs, tile, outputs[:, start : start + len(tile)])

    work = max(len(inputs), _LEAST_ROWS) * inputs.shape[1] * columns
    threads = min(torch.get_num_threads(), max(1, work // _LEAST_WORK))
    size = -(-columns // (threads * _ALIGNMENT)) * _ALIGNMENT
    own, *others = (range(start, start + size) for start in range(0, columns, size))
    with _openblas().limit(limits=1):
        pending = [_pool(os.getpid()).submit(multiply, share) for share in others]
        multiply(own)
        for each in pending:
            each.result()
    return torch.from_numpy(outputs)


def _multiply(inputs: np.ndarray, tile: np.ndarray, outputs: np.ndarray) -> None:
    """For a few rows, copying the weights would cost the most, so they take many small products."""
    for columns in _IN_PLACE_COLUMNS if len(inputs) <= _IN_PLACE_ROWS else ():
        if inputs.size * columns <= _IN_PLACE_WORK and len(tile) % columns == 0:
            stacked = tile.reshape(-1, columns, tile.shape[1])
            parts = outputs.reshape(len(inputs), len(stacked), columns, copy=False)
            np.matmul(inputs, stacked.mT, out=parts.swapaxes(0, 1))
            return
    np.matmul(inputs, tile.T, out=outputs)


def _tiles(
    matrices: list[np.ndarray], share: range, inputs: np.ndarray
) -> Iterator[tuple[np.ndarray, int]]:
    """Yields the weights of a share of the columns in the inputs' dtype, with each first column."""
    offset, dtype = 0, inputs.dtype
    values = _SMALL_TILE_VALUES if len(inputs) < _SMALL_TILE_ROWS else _TILE_VALUES
    for matrix in matrices:
        first, end = max(share.start - offset, 0), min(share.stop - offset, len(matrix))
        step = max(1, values // (matrix.shape[1] * _ALIGNMENT)) * _ALIGNMENT
        if matrix.dtype == dtype:
            step = len(matrix)
        for start in range(first, end, step):
            yield _cast(matrix[start : min(start + step, end)], dtype), offset + start
        offset += len(matrix)


def _as_array(weight: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, so such weights stand as their bits."""
    weight = weight.detach()
    return (weight.view(torch.uint16) if weight.dtype == torch.bfloat16 else weight).numpy()


def _cast(tile: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    if tile.dtype == np.uint16:  # a bfloat16 is the upper half of a float32
        tile = np.left_shift(tile, 16, dtype=np.uint32).view(np.float32)
    return tile.astype(dtype, copy=False)


@cache
def _openblas() -> Any:
    return ThreadpoolController().select(internal_api="openblas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """There is one for each process, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix=f"products-{process}")
