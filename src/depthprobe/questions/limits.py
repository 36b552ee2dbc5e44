"""How large a file may be. scripts/measure_file_limits.py times a file just under each limit."""

from depthprobe.errors import DepthprobeError

MAX_FILE_BYTES = 128 * 2**20
MAX_WORKBOOK_BYTES = 256 * 2**20  # most of it is markup
MAX_ROWS = 500_000
MAX_CELLS = 5_000_000
MAX_WORKBOOK_CELLS = 2_000_000
MAX_ANSWERS = 2_500_000
MAX_TEXT_LENGTH = 4000
MAX_MODEL_ANSWER_LENGTH = 100_000  # it may hold a long reasoning block
MAX_NESTING = 16


def check_size(source: object, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_FILE_BYTES):
        raise DepthprobeError(
            f"{source}: unpacked, it is past the limit of {limit // 2**20} MiB. "
            "Keep fewer rows or columns."
        )


def check_count(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise DepthprobeError(f"{source}: it is past the limit of {limit:,} {unit}. Keep fewer.")


def check_shape(source: object, rows: int, columns: int) -> None:
    check_count(source, rows, MAX_ROWS, "rows")
    check_count(source, rows * columns, MAX_CELLS, "cells")
