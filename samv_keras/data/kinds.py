"""A view read as another kind than its shape suggests."""

from dataclasses import replace

from samv_keras.data.ragged import token_codes
from samv_keras.data.view import TOKEN, View
from samv_keras.errors import InputError

KINDS = {
    "table": "a table (samples, columns)",
    "sequence": "sequences (samples, steps, channels)",
    "tokens": "lists of tokens",
    "image": "images (samples, height, width, channels)",
}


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
            codes, tokens = token_codes(view.dense().reshape(len(view), -1, 1))
            return replace(view, values=codes, columns=(TOKEN,), categories={TOKEN: tokens})
    raise InputError(f"View {name!r} must hold {KINDS[kind]}, but holds {KINDS[view.kind]} of {view.values.shape}.")
