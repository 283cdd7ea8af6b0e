"""Marginals of projective trees, by the inside and outside passes over Eisner's (1996) spans.

A complete span (C) or an incomplete one (I) is headed by its first token (R) or its last (L). For a span of width w,
with + in log space, three rules each sum over the splits k from 1 to w - 1, and over one more at the edge:

    rule     total    left part    right part    edge
    OPEN     X[w]     CR[k - 1]    CL[w - k]     CR[w - 1]      IR[w] and IL[w] are X[w] with an arc between the ends
    RIGHT    CR[w]    IR[k]        CR[w - k]     IR[w]
    LEFT     CL[w]    CL[k]        IL[w - k]     IL[w]

Only the edges depend on spans of the same width, so all other splits of all three rules are one array. A step
reads back what it has just written. That fixes the order of reads and writes, without which XLA copies each table.

The inside pass goes from narrow spans to wide ones, and gives each the log of the summed weights of its subtrees. The
outside pass goes back down, and gives each its marginal: the probability that the tree contains it. An arc's marginal
is that of its incomplete span.

Marginals are the gradient of log Z, so their Jacobian is symmetric, and the backward pass is their derivative in the
direction of the incoming gradient. That is the same two sweeps again, and memory stays quadratic in the length.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

from keras import ops

from samv_keras.attention.charts import NUM_RULES, Chart, Window, sweep
from samv_keras.attention.numerics import LOG_ZERO, logaddexp, logsumexp
from samv_keras.masking import Tensor

OPEN, RIGHT, LEFT = range(NUM_RULES)
ALL_RULES = slice(None)
Rules: TypeAlias = int | slice  # One rule, or all three.


def projective_marginals(scores: Tensor, is_token: Tensor, single_root: bool) -> Tensor:
    """The arcs' marginals (batch, head, child).

    Args:
        scores: (batch, head, child), finite, with the root at 0.
        is_token: (batch, n + 1), False for the root and for padding, which must come last.
        single_root: Only trees in which the root has one child.
    """
    lengths = ops.sum(ops.cast(is_token, "int32"), axis=1)
    nodes = ops.arange(ops.shape(scores)[1], dtype="int32")
    # (width, 1, position, batch): the span from the root to the last token, which every tree contains.
    is_sentence = ops.equal(nodes[:, None, None, None], lengths) & ops.equal(nodes[:, None], 0)

    @ops.custom_gradient
    def arc_marginals(scores: Tensor, sentence: Tensor) -> tuple[Tensor, Callable[..., tuple[Tensor, Tensor]]]:
        inside = _inside_scores(scores, single_root)
        edge_probabilities = ops.exp(ops.minimum(inside.edge - inside.total, 0.0))
        marginals = _span_marginals(sentence, inside, edge_probabilities)

        def backward(*arguments: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, Tensor]:
            # The backends pass the incoming gradient in different ways.
            direction = ops.convert_to_tensor(arguments[0] if upstream is None else upstream)
            zeros = ops.zeros_like(sentence)
            derivatives = _marginal_derivatives(direction, inside, edge_probabilities, marginals, zeros)
            return _arc_values(derivatives), zeros

        return _arc_values(marginals), backward

    return arc_marginals(scores, ops.cast(is_sentence, scores.dtype))


def _inside_scores(scores: Tensor, single_root: bool) -> Chart:
    """The inside pass: a span's score is the log-sum-exp of those of its splits."""

    def reduce_splits(window: Window, split_scores: Tensor) -> Tensor:
        return logsumexp(split_scores, axis=0)[0]

    def add_edge(window: Window, rules: Rules, reduced: Tensor, edge: Tensor) -> Tensor:
        return logaddexp(reduced, edge)

    return _sweep_up(scores, reduce_splits, add_edge, fill_value=LOG_ZERO, single_root=single_root)


def _span_marginals(sentence: Tensor, inside: Chart, edge_probabilities: Tensor) -> Chart:
    """The outside pass: a span's marginal is shared among its splits, in proportion to their probabilities."""

    def share_of_splits(window: Window, marginal: Tensor) -> Tensor:
        return marginal * _split_probabilities(window, inside)

    def share_of_edge(window: Window, rules: Rules, marginal: Tensor) -> Tensor:
        return marginal * window.row(edge_probabilities)[rules]

    return _sweep_down(sentence, share_of_splits, share_of_edge)


def _split_probabilities(window: Window, inside: Chart) -> Tensor:
    """Each split's probability, given its span."""
    return ops.exp(ops.minimum(window.split_sums(inside) - window.row(inside.total), 0.0))


def _marginal_derivatives(
    direction: Tensor, inside: Chart, edge_probabilities: Tensor, marginals: Chart, zeros: Tensor
) -> Chart:
    """The derivative of every span's marginal as the scores move in `direction` (batch, head, child)."""

    # The derivative of a log-sum-exp is the expected derivative of its terms.
    def reduce_splits(window: Window, split_derivatives: Tensor) -> Tensor:
        return ops.sum(_split_probabilities(window, inside) * split_derivatives, axis=0)

    def add_edge(window: Window, rules: Rules, reduced: Tensor, edge: Tensor) -> Tensor:
        return reduced + window.row(edge_probabilities)[rules] * edge

    d_inside = _sweep_up(direction, reduce_splits, add_edge, fill_value=0.0)

    # A split's share is marginal * p, so by the product rule its derivative is p * (d marginal + marginal * d log p).
    edge_terms = marginals.total * (d_inside.edge - d_inside.total)

    def share_of_splits(window: Window, d_marginal: Tensor) -> Tensor:
        probabilities = _split_probabilities(window, inside)
        d_log_probabilities = window.split_sums(d_inside) - window.row(d_inside.total)
        return probabilities * (d_marginal + window.row(marginals.total) * d_log_probabilities)

    def share_of_edge(window: Window, rules: Rules, d_marginal: Tensor) -> Tensor:
        return window.row(edge_probabilities)[rules] * (d_marginal + window.row(edge_terms)[rules])

    return _sweep_down(zeros, share_of_splits, share_of_edge)


def _sweep_up(
    arcs: Tensor,
    reduce_splits: Callable[[Window, Tensor], Tensor],
    add_edge: Callable[[Window, Rules, Tensor, Tensor], Tensor],
    fill_value: float,
    single_root: bool = False,
) -> Chart:
    """Fill a chart from narrow spans to wide ones.

    Args:
        arcs: (batch, head, child), the value that each arc adds to its incomplete span.
        reduce_splits: Combines the values of a span's inner splits, each the sum of its two parts, into one.
        add_edge: Combines that with the value of the split at the edge.
        fill_value: The value of a part that does not exist.
        single_root: Only trees in which the root has one child.
    """
    num_nodes = ops.shape(arcs)[1]
    arcs_by_width = _by_width(arcs)

    def step(window: Window, chart: Chart) -> Chart:
        inner = ops.where(window.span_mask(), reduce_splits(window, window.split_sums(chart)), 0.0)

        open_edge = window.row(chart.total, width_offset=-1)[RIGHT]
        if single_root:  # Once the root has a child, it opens no other arc.
            may_open = (ops.arange(window.max_spans)[:, None] > 0) | ops.equal(window.width, 1)
            open_edge = ops.where(may_open, open_edge, fill_value)
        incomplete = add_edge(window, OPEN, inner[OPEN], open_edge) + window.row(arcs_by_width)
        chart = window.set_rows(chart, edge=ops.concatenate([open_edge[None], incomplete]))

        edge = window.row(chart.edge)
        chart = window.set_rows(chart, total=add_edge(window, ALL_RULES, inner, edge))

        # The new spans as parts of wider ones, in the order of the rules.
        total = window.row(chart.total)
        left_parts = [edge[OPEN], edge[RIGHT], total[LEFT]]
        right_parts = [total[LEFT], total[RIGHT], edge[LEFT]]
        return window.set_rows(chart, left=ops.stack(left_parts), right=ops.stack(right_parts))

    return sweep(step, Chart.empty(num_nodes, arcs_by_width, fill_value), num_nodes, upward=True)


def _sweep_down(
    initial: Tensor,
    share_of_splits: Callable[[Window, Tensor], Tensor],
    share_of_edge: Callable[[Window, Rules, Tensor], Tensor],
) -> Chart:
    """Fill a chart from wide spans to narrow ones. Both parts of a split receive the split's share of its span's value.

    Args:
        initial: (width, 1, position, batch), the values with which the complete spans CR start.
        share_of_splits: The shares of a span's value that go to its inner splits.
        share_of_edge: The share that goes to the split at its edge.
    """

    def step(window: Window, chart: Chart) -> Chart:
        # A span's value is the sum of what wider spans gave it, in each of its roles as a part.
        as_left = window.row(chart.left)
        as_right = window.right_row(chart)
        complete_right = window.row(initial)[0] + as_right[RIGHT] + window.row(chart.edge, width_offset=1)[OPEN]
        complete_left = as_left[LEFT] + as_right[OPEN]
        incomplete_right = as_left[RIGHT] + share_of_edge(window, RIGHT, complete_right)
        opened = incomplete_right + as_right[LEFT] + share_of_edge(window, LEFT, complete_left)
        chart = window.set_rows(chart, total=ops.stack([opened, complete_right, complete_left]))

        total = window.row(chart.total)
        chart = window.add_to_parts(chart, share_of_splits(window, total))
        as_parts = ops.concatenate([window.row(chart.left)[:LEFT], window.right_row(chart)[LEFT:]])
        return window.set_rows(chart, edge=as_parts + share_of_edge(window, ALL_RULES, total))

    num_nodes = ops.shape(initial)[0]
    return sweep(step, Chart.empty(num_nodes, initial, 0.0), num_nodes, upward=False)


def _by_width(arcs: Tensor) -> Tensor:
    """(batch, head, child) as (width, rightward or leftward, first position, batch)."""
    num_nodes = ops.shape(arcs)[1]
    first = ops.arange(num_nodes, dtype="int32")
    widths = first[:, None]
    last = ops.minimum(widths + first, num_nodes - 1)
    rightward = first * num_nodes + last
    leftward = last * num_nodes + first
    return _gather_cells(ops.transpose(arcs, (1, 2, 0)), ops.stack([rightward, leftward], axis=1))


def _arc_values(chart: Chart) -> Tensor:
    """The values of the incomplete spans, as (batch, head, child)."""
    num_nodes = ops.shape(chart.edge)[2]
    child = ops.arange(num_nodes, dtype="int32")
    head = child[:, None]
    width = ops.abs(head - child)
    rule = ops.where(head < child, RIGHT, LEFT)
    flat_indices = (width * NUM_RULES + rule) * num_nodes + ops.minimum(head, child)
    return ops.transpose(_gather_cells(chart.edge, flat_indices), (2, 0, 1))


def _gather_cells(table: Tensor, flat_indices: Tensor) -> Tensor:
    """Cells of a table (..., batch), by their indices once all axes before the batch are flattened."""
    *sizes, batch_size = ops.shape(table)
    return ops.take(ops.reshape(table, (math.prod(sizes), batch_size)), flat_indices, axis=0)
