"""The chart of Eisner's algorithm, laid out so that every split of every span of one width is a single slice.

`projective.py` describes the rules that fill it.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from samv_keras.attention.numerics import Integer
from samv_keras.masking import Tensor

NUM_RULES = 3
# A compiled loop has fixed shapes, but narrow spans have few splits and wide ones few starts. So the widths are cut
# into stages, each a loop with its own shapes. Two do half the work of one, and each adds to the compilation.
NUM_STAGES = 2


class Chart(NamedTuple):
    """A number for each span in each of its roles in a rule. Every table is (width, rule, position, batch).

    Attributes:
        left: The span as a rule's left part, by its first position.
        right: The span as a rule's right part, by its last position and with the widths in reverse. The right parts
            of a span's splits are then in the same order as the left ones.
        edge: The term of a rule's split at the span's edge, by first position.
        total: The span as a rule's result, over all its splits, by first position.
    """

    left: Tensor
    right: Tensor
    edge: Tensor
    total: Tensor

    @classmethod
    def empty(cls, num_nodes: Integer, like: Tensor, fill_value: float) -> "Chart":
        """A chart whose parts hold `fill_value`, with the dtype of `like` and the batch that is its last axis."""

        def table(size: Integer, value: float) -> Tensor:
            return ops.full((size + 1, NUM_RULES, size, ops.shape(like)[-1]), value, like.dtype)

        # A stage's window reaches past the last position, and below width 1.
        padded_size = num_nodes + num_nodes // NUM_STAGES + 1
        return cls(
            left=table(num_nodes, fill_value),
            right=table(padded_size, fill_value),
            edge=table(num_nodes, 0.0),
            total=table(num_nodes, 0.0),
        )


class Window(NamedTuple):
    """Reads and writes the spans of one width, as (rule, span, batch), and their splits, as (split, rule, span, batch).

    `max_splits` and `max_spans` are those of the stage, so a window also covers splits and spans that do not exist.
    """

    num_nodes: Integer
    width: Integer
    max_splits: Integer
    max_spans: Integer

    def span_mask(self) -> Tensor:
        """(span, 1), False for the spans that end past the last node."""
        last_positions = ops.arange(self.max_spans, dtype="int32") + self.width
        return (last_positions < self.num_nodes)[:, None]

    def row(self, table: Tensor, width_offset: int = 0) -> Tensor:
        """The spans of this width, or of one near it, in a table that is indexed by first position."""
        return ops.squeeze(self._read(table, self.width + width_offset, 0, num_rows=1), 0)

    def right_row(self, chart: Chart) -> Tensor:
        """The spans of this width in the table of right parts."""
        return ops.squeeze(self._read(chart.right, self.num_nodes - 1 - self.width, self.width, num_rows=1), 0)

    def parts(self, chart: Chart) -> tuple[Tensor, Tensor]:
        """The left parts of widths 1, 2, ..., and the right parts that make up the width. Padding follows the last."""
        left = self._read(chart.left, 1, 0, num_rows=self.max_splits)
        right = self._read(chart.right, self.num_nodes - self.width, self.width, num_rows=self.max_splits)
        return left, right

    def split_sums(self, chart: Chart) -> Tensor:
        """For each split, its left part plus its right part."""
        left, right = self.parts(chart)
        return left + right

    def set_rows(self, chart: Chart, **rows: Tensor) -> Chart:
        """The chart with this width's row of each named table replaced."""
        for name, values in rows.items():
            table = getattr(chart, name)
            if name == "right":
                table = _write(table, self.num_nodes - 1 - self.width, self.width, ops.expand_dims(values, 0))
            else:
                table = _write(table, self.width, 0, ops.expand_dims(values, 0))
            chart = chart._replace(**{name: table})
        return chart

    def add_to_parts(self, chart: Chart, values: Tensor) -> Chart:
        """The chart with each split's value added to both of its parts."""
        left, right = self.parts(chart)
        return chart._replace(
            left=_write(chart.left, 1, 0, left + values),
            right=_write(chart.right, self.num_nodes - self.width, self.width, right + values),
        )

    def _read(self, table: Tensor, row: Integer, position: Integer, num_rows: Integer) -> Tensor:
        shape = (num_rows, table.shape[1], self.max_spans, ops.shape(table)[3])
        return ops.slice(table, (row, 0, position, 0), shape)


def sweep(step: Callable[[Window, Chart], Chart], chart: Chart, num_nodes: Integer, upward: bool) -> Chart:
    """Run `chart = step(window, chart)` for each width from 1 to `num_nodes - 1`, or if not `upward` in reverse."""

    def run_stage(chart: Chart, start: Integer, stop: Integer) -> Chart:
        def body(index: Integer, chart: Chart) -> Chart:
            width = start + index if upward else stop - 1 - index
            return step(Window(num_nodes, width, max_splits=stop - 1, max_spans=num_nodes - start), chart)

        return ops.fori_loop(0, stop - start, body, chart)

    # The widths at which the stages start and stop, in even steps from 1 to num_nodes.
    bounds = [num_nodes - (num_nodes - 1) * remaining // NUM_STAGES for remaining in range(NUM_STAGES, -1, -1)]
    stages = list(itertools.pairwise(bounds))
    if not upward:
        stages.reverse()
    for start, stop in stages:
        chart = run_stage(chart, start, stop)
    return chart


def _write(table: Tensor, row: Integer, position: Integer, values: Tensor) -> Tensor:
    start = ops.stack([ops.convert_to_tensor(index, "int32") for index in (row, 0, position, 0)])
    return ops.slice_update(table, start, values)
