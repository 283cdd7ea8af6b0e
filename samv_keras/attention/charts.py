"""Tables of spans, laid out so that every split of every span of one width is a single slice."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from samv_keras.masking import Tensor

RULES = 3
# A compiled loop has fixed shapes, but narrow spans have few splits and wide ones few starts. So the widths are cut
# into stages, each a loop with its own shapes. Two do half the work of one, and each adds to the compilation.
STAGES = 2


class Chart(NamedTuple):
    """The numbers of the rules that join two parts into a whole. Each table is (width, rule, position, batch)."""

    left: Tensor  # By first position.
    right: Tensor  # By last position, and with the widths in reverse.
    edge: Tensor  # By first position, as is the next.
    whole: Tensor

    @classmethod
    def filled(cls, size: Any, like: Tensor, nothing: float) -> "Chart":
        """For spans over `size` positions, and the batch that is the last axis of `like`."""

        def table(side: Any, value: float) -> Tensor:
            return ops.full((side + 1, RULES, side, ops.shape(like)[-1]), value, like.dtype)

        roomy = size + size // STAGES + 1  # A stage's window reaches past the last position, and below width 1.
        return cls(table(size, nothing), table(roomy, nothing), table(size, 0.0), table(size, 0.0))


class Window(NamedTuple):
    """Reads and writes the spans of one width, as (rule, span, batch), and their splits, with one more axis before."""

    size: Any
    width: Any
    splits: Any
    spans: Any

    def exists(self) -> Tensor:
        return (ops.arange(self.spans, dtype="int32") + self.width < self.size)[:, None]

    def row(self, by_first: Tensor, wider_by: int = 0) -> Tensor:
        return ops.squeeze(self._read(by_first, self.width + wider_by, 0, 1), 0)

    def right_row(self, chart: Chart) -> Tensor:
        return ops.squeeze(self._read(chart.right, self.size - 1 - self.width, self.width, 1), 0)

    def parts(self, chart: Chart) -> tuple[Tensor, Tensor]:
        """Left parts of widths 1, 2, ..., and the right parts that make up the width. Past the last come fillers."""
        return (
            self._read(chart.left, 1, 0, self.splits),
            self._read(chart.right, self.size - self.width, self.width, self.splits),
        )

    def sums(self, chart: Chart) -> Tensor:
        left, right = self.parts(chart)
        return left + right

    def with_rows(self, chart: Chart, **rows: Tensor) -> Chart:
        """The chart with this width's row of each named table replaced."""
        for name, values in rows.items():
            row, position = (self.size - 1 - self.width, self.width) if name == "right" else (self.width, 0)
            chart = chart._replace(**{name: _write(getattr(chart, name), row, position, ops.expand_dims(values, 0))})
        return chart

    def added_to_parts(self, chart: Chart, values: Tensor) -> Chart:
        left, right = self.parts(chart)
        return chart._replace(
            left=_write(chart.left, 1, 0, left + values),
            right=_write(chart.right, self.size - self.width, self.width, right + values),
        )

    def _read(self, table: Tensor, row: Any, position: Any, rows: Any) -> Tensor:
        return ops.slice(table, (row, 0, position, 0), (rows, table.shape[1], self.spans, ops.shape(table)[3]))


def sweep(step: Callable[[Window, Chart], Chart], chart: Chart, size: Any, upward: bool) -> Chart:
    """`chart = step(window, chart)` for each width from 1 to size - 1, or the other way."""

    def stage(chart: Chart, first: Any, end: Any) -> Chart:
        def body(index: Any, chart: Chart) -> Chart:
            width = first + index if upward else end - 1 - index
            return step(Window(size, width, splits=end - 1, spans=size - first), chart)

        return ops.fori_loop(0, end - first, body, chart)

    bounds = [size - (size - 1) * later // STAGES for later in range(STAGES, -1, -1)]
    for first, end in list(itertools.pairwise(bounds))[:: 1 if upward else -1]:
        chart = stage(chart, first, end)
    return chart


def _write(table: Tensor, row: Any, position: Any, values: Tensor) -> Tensor:
    start = ops.stack([ops.convert_to_tensor(index, "int32") for index in (row, 0, position, 0)])
    return ops.slice_update(table, start, values)
