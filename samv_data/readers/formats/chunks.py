"""What a format offers if its files can be read a few rows at a time. `samv_data.readers.streaming` uses it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from samv_data.readers.reading import Reading
from samv_data.readers.tables.table import Table


class NotStreamable(Exception):
    """Reading in chunks might not give what reading the files whole gives, so the caller must read them whole."""


@dataclass(frozen=True)
class TableChunk:
    """Consecutive rows of a file.

    Attributes:
        parse: Makes the table of these rows.
        is_last: Whether they end the file.
        share_read: How much of the file has been read, from 0 to 1.
    """

    parse: Callable[[Reading], Table]
    is_last: bool
    share_read: float


class ChunkedFile(Protocol):
    """A format's module has a class `Chunked(path, name, reading)` of this form."""

    width: int

    def chunks(self, row_count: int) -> Iterator[TableChunk]:
        """Chunks of `row_count` rows. The last also takes the remainder, since a few rows alone may be misjudged."""
