"""Marginals of projective trees, by the inside and outside passes over Eisner's (1996) spans.

A complete span (C) or an incomplete one (I) is headed by its first token (R) or its last (L). For a span of width w,
with + in log space, three rules each sum over the splits k from 1 to w - 1, and over one more at the edge:

    rule     whole    left part    right part    edge
    OPEN     X[w]     CR[k - 1]    CL[w - k]     CR[w - 1]      IR[w] and IL[w] are X[w] with an arc between the ends
    RIGHT    CR[w]    IR[k]        CR[w - k]     IR[w]
    LEFT     CL[w]    CL[k]        IL[w - k]     IL[w]

Only the edges depend on spans of the same width, so all other splits of all three rules are one array. A step
reads back what it has just written. That fixes the order of reads and writes, without which XLA copies each table.

Marginals are the gradient of log Z, so their Jacobian is symmetric, and the backward pass is their derivative in the
direction of the incoming gradient. That is the same two sweeps again, and memory stays quadratic in the length.
"""

import math
from collections.abc import Callable
from typing import Any

from keras import ops

from samv_keras.attention.charts import RULES, Chart, Window, sweep
from samv_keras.attention.numerics import IMPOSSIBLE, log_add, log_sum
from samv_keras.masking import Tensor

OPEN, RIGHT, LEFT = range(RULES)
ALL = slice(None)


def projective_marginals(scores: Tensor, tokens: Tensor, single_root: bool) -> Tensor:
    """Takes finite scores (batch, head, child) and `tokens` (batch, n + 1), which is False for the root and padding."""
    lengths = ops.sum(ops.cast(tokens, "int32"), axis=1)
    nodes = ops.arange(ops.shape(scores)[1], dtype="int32")
    sentence = ops.equal(nodes[:, None, None, None], lengths) & ops.equal(nodes[:, None], 0)

    @ops.custom_gradient
    def marginals(scores: Tensor, sentence: Tensor) -> Any:
        inside = _upward(
            scores,
            lambda _, sums: log_sum(sums, axis=0)[0],
            lambda _, __, splits, edge: log_add(splits, edge),
            IMPOSSIBLE,
            single_root,
        )
        edge_odds = ops.exp(ops.minimum(inside.edge - inside.whole, 0.0))
        mass = _downward(
            sentence, lambda at, own: own * _odds(at, inside), lambda at, rule, own: own * at.row(edge_odds)[rule]
        )

        def backward(*arguments: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, Tensor]:
            direction = ops.convert_to_tensor(arguments[0] if upstream is None else upstream)
            nothing = ops.zeros_like(sentence)
            return _arcs_of(_mass_slopes(direction, inside, edge_odds, mass, nothing)), nothing

        return _arcs_of(mass), backward

    return marginals(scores, ops.cast(sentence, scores.dtype))


def _odds(at: Window, inside: Chart) -> Tensor:
    """Each split's probability, given its span."""
    return ops.exp(ops.minimum(at.sums(inside) - at.row(inside.whole), 0.0))


def _mass_slopes(direction: Tensor, inside: Chart, edge_odds: Tensor, mass: Chart, nothing: Tensor) -> Chart:
    """How fast every span's mass changes as the scores move in this direction."""
    slopes = _upward(
        direction,
        lambda at, sums: ops.sum(_odds(at, inside) * sums, axis=0),
        lambda at, rule, splits, edge: splits + at.row(edge_odds)[rule] * edge,
        0.0,
    )
    moved_to_edge = mass.whole * (slopes.edge - slopes.whole)
    return _downward(
        nothing,
        lambda at, own: _odds(at, inside) * (own + at.row(mass.whole) * (at.sums(slopes) - at.row(slopes.whole))),
        lambda at, rule, own: at.row(edge_odds)[rule] * (own + at.row(moved_to_edge)[rule]),
    )


def _upward(
    arcs: Tensor,
    over_splits: Callable[[Window, Tensor], Tensor],
    with_edge: Callable[[Window, Any, Tensor, Tensor], Tensor],
    nothing: float,
    single_root: bool = False,
) -> Chart:
    """From narrow spans to wide ones. The two functions give a span's value from the sums of its parts' values."""
    size, arcs = ops.shape(arcs)[1], _by_width(arcs)

    def step(at: Window, chart: Chart) -> Chart:
        splits = ops.where(at.exists(), over_splits(at, at.sums(chart)), 0.0)
        narrower = at.row(chart.whole, wider_by=-1)[RIGHT]
        if single_root:  # Once the root has a child, it opens no other arc.
            narrower = ops.where((ops.arange(at.spans)[:, None] > 0) | ops.equal(at.width, 1), narrower, nothing)
        opened = with_edge(at, OPEN, splits[OPEN], narrower)
        chart = at.with_rows(chart, edge=ops.concatenate([narrower[None], opened + at.row(arcs)]))
        edge = at.row(chart.edge)
        chart = at.with_rows(chart, whole=with_edge(at, ALL, splits, edge))
        whole = at.row(chart.whole)
        left, right = [edge[OPEN], edge[RIGHT], whole[LEFT]], [whole[LEFT], whole[RIGHT], edge[LEFT]]
        return at.with_rows(chart, left=ops.stack(left), right=ops.stack(right))

    return sweep(step, Chart.filled(size, arcs, nothing), size, upward=True)


def _downward(
    start: Tensor, to_splits: Callable[[Window, Tensor], Tensor], to_edge: Callable[[Window, Any, Tensor], Tensor]
) -> Chart:
    """From wide spans to narrow ones. The functions divide a span's mass, and both parts of a split get its share."""

    def step(at: Window, chart: Chart) -> Chart:
        left, right = at.row(chart.left), at.right_row(chart)
        to_right = at.row(start)[0] + right[RIGHT] + at.row(chart.edge, wider_by=1)[OPEN]
        to_left = left[LEFT] + right[OPEN]
        opened = left[RIGHT] + to_edge(at, RIGHT, to_right) + right[LEFT] + to_edge(at, LEFT, to_left)
        chart = at.with_rows(chart, whole=ops.stack([opened, to_right, to_left]))
        whole = at.row(chart.whole)
        chart = at.added_to_parts(chart, to_splits(at, whole))
        as_parts = ops.concatenate([at.row(chart.left)[:LEFT], at.right_row(chart)[LEFT:]])
        return at.with_rows(chart, edge=as_parts + to_edge(at, ALL, whole))

    size = ops.shape(start)[0]
    return sweep(step, Chart.filled(size, start, 0.0), size, upward=False)


def _by_width(arcs: Tensor) -> Tensor:
    """(batch, head, child) as (width, rightward or leftward, first position, batch)."""
    size = ops.shape(arcs)[1]
    first = ops.arange(size, dtype="int32")
    last = ops.minimum(first[:, None] + first, size - 1)
    return _cells(ops.transpose(arcs, (1, 2, 0)), ops.stack([first * size + last, last * size + first], axis=1))


def _arcs_of(chart: Chart) -> Tensor:
    """The incomplete spans' numbers, as (batch, head, child)."""
    size = ops.shape(chart.edge)[2]
    child = ops.arange(size, dtype="int32")
    head = child[:, None]
    rows = ops.abs(head - child) * RULES + ops.where(head < child, RIGHT, LEFT)
    return ops.transpose(_cells(chart.edge, rows * size + ops.minimum(head, child)), (2, 0, 1))


def _cells(table: Tensor, flat_indices: Tensor) -> Tensor:
    """Cells of a table whose last axis is the batch."""
    *sides, batch = ops.shape(table)
    return ops.take(ops.reshape(table, (math.prod(sides), batch)), flat_indices, axis=0)
