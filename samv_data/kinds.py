"""A view read as another kind than its shape suggests."""

import numpy as np

from samv_data.errors import InputError
from samv_data.ragged import token_codes
from samv_data.view import TOKEN, View

KINDS = {
    "table": "a table (samples, columns)",
    "sequence": "sequences (samples, steps, channels)",
    "tokens": "lists of tokens",
    "image": "images (samples, height, width, channels)",
}


def refuse_zero_padding(name: str, view: View) -> None:
    """For a table that is to be read as tokens. Zero could be either, and only NaN is taken for padding."""
    ends = view.dense()[:, [0, -1]]
    text = view.exact is not None and view.exact.dtype.kind not in "iu"
    if not text and not np.isnan(ends).any() and (ends == 0).mean(axis=0).max() > 0.5:
        raise InputError(
            f"View {name!r} seems to be padded with zeros, which would count as tokens. Pad it with NaN, as in"
            " np.where(x == 0, np.nan, x), or give lists. If 0 is a token, give the tokens as text."
        )


def as_kind(name: str, view: View, kind: str) -> View:
    """A table's columns can be the steps of one channel, or tokens. Three axes can be grey images."""
    if kind in ("auto", view.kind):
        return view
    if view.kind == "tokens" and kind == "sequence" and (numbers := view.token_numbers()) is not None:
        return View(numbers, view.present)
    if not view.categories:
        if (view.kind, kind) in (("table", "sequence"), ("sequence", "image")):
            return View(view.dense()[..., None], view.present)
        if kind == "tokens" and (view.kind == "table" or view.shape == (None, 1)):
            cells = view.dense() if view.exact is None else np.where(np.isnan(view.values), np.array(None), view.exact)
            codes, tokens = token_codes(cells.reshape(len(view), -1, 1))
            return View(codes, view.present, (TOKEN,), {TOKEN: tokens})
    raise InputError(f"View {name!r} must hold {KINDS[kind]}, but holds {KINDS[view.kind]} of {view.values.shape}.")
