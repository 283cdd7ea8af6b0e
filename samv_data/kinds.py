"""The kinds of view, and how a view is converted to another kind than its shape suggests."""

import numpy as np

from samv_data.errors import InputError
from samv_data.ragged import encode_tokens
from samv_data.view import TOKEN, View

KINDS = {
    "table": "a table (samples, columns)",
    "sequence": "sequences (samples, steps, channels)",
    "tokens": "lists of tokens",
    "image": "images (samples, height, width, channels)",
}


def refuse_zero_padding(name: str, view: View) -> None:
    """Checks a table that is to be read as tokens. Zero could be padding or a token, and only NaN is padding here."""
    holds_text = view.exact is not None and view.exact.dtype.kind not in "iu"
    first_and_last_steps = view.dense()[:, [0, -1]]
    if holds_text or np.isnan(first_and_last_steps).any():
        return
    share_of_zeros = (first_and_last_steps == 0).mean(axis=0)
    if share_of_zeros.max() > 0.5:
        raise InputError(
            f"View {name!r} seems to be padded with zeros, which would count as tokens. Pad it with NaN, as in"
            " np.where(x == 0, np.nan, x), or give lists. If 0 is a token, give the tokens as text."
        )


def as_kind(name: str, view: View, kind: str) -> View:
    """The view as one of `KINDS`. A table can be sequences of one channel, or tokens. Three axes can be grey images."""
    if kind in ("auto", view.kind):
        return view
    if view.kind == "tokens" and kind == "sequence":
        numbers = view.token_numbers()
        if numbers is not None:
            return View(numbers, view.present)
    if not view.categories:
        if (view.kind, kind) in (("table", "sequence"), ("sequence", "image")):
            return View(view.dense()[..., None], view.present)
        has_one_value_a_step = view.kind == "table" or view.shape == (None, 1)
        if kind == "tokens" and has_one_value_a_step:
            return _as_tokens(view)
    raise InputError(f"View {name!r} must hold {KINDS[kind]}, but holds {KINDS[view.kind]} of {view.values.shape}.")


def _as_tokens(view: View) -> View:
    cells = view.dense() if view.exact is None else np.where(np.isnan(view.values), np.array(None), view.exact)
    codes, vocabulary = encode_tokens(cells.reshape(len(view), -1, 1))
    return View(codes, view.present, columns=(TOKEN,), categories={TOKEN: vocabulary})
