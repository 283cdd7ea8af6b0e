"""Limits on what a file may declare, checked before anything of that size is allocated. docs/data.md lists them."""

import gzip
import math
from collections.abc import Sequence
from pathlib import Path

from samv_data.errors import InputError

MOST_CELLS = 2 * 10**9
MOST_ROWS = 10**8
MOST_COLUMNS = 10**7
MOST_TEXT_COLUMNS = 10**6
MOST_SHEET_CELLS = 10**8
MOST_VIEWS = 256
MOST_ARRAYS = 10**6
MOST_NESTING = 8
MOST_BYTES = 8 * 2**30
MOST_EXPANSION = 300  # Of a compressed file past 256 MiB. A table of nothing but zeros reaches 1,000.


def check(what: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{what} has {amount:,} {unit}, past the limit of {limit:,}. See the limits in docs/data.md.")


def check_shape(what: str, shape: Sequence[int], entries: int | None = None, item_bytes: int = 4) -> None:
    """For a dense array or, given its `entries`, a sparse one. Either axis may turn out to hold the samples."""
    sizes = [int(size) for size in shape]
    check(what, max(sizes, default=0), MOST_ROWS, "rows or columns")
    cells = math.prod(sizes) if entries is None else entries
    check(what, cells, MOST_CELLS, "values")
    check(what, cells * item_bytes, 2 * MOST_BYTES, "bytes")


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    size = path.stat().st_size
    check(path.name, size, MOST_BYTES, "bytes")
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    blocks, total = [], 0
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while block := stream.read(2**24):
            blocks.append(block)
            total += len(block)
            limit = min(MOST_BYTES, max(2**28, MOST_EXPANSION * packed.tell()))
            check(f"{path.name}, unpacked,", total, limit, "bytes or more")
    return b"".join(blocks)
