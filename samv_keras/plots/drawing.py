"""What the plots share. Matplotlib is imported only when one is drawn."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Protocol

import numpy as np

from samv_keras.model.model import SAMVModel, check_model

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_NAME_LENGTH = 24
MAX_FEATURE_LENGTH = 30
MAX_VIEW_LENGTH = 16
MAX_LEGEND_ENTRIES = 10
MAX_TICKS = 25
MAX_ANNOTATED_CELLS = 12  # Along a side.
MAX_LEVEL_CHARACTERS = 45  # Tick labels that take more room than this are slanted.
MAX_POINTS = 1500


class HasModel(Protocol):
    """A run."""

    @property
    def model(self) -> SAMVModel: ...


def model_of(model_or_run: SAMVModel | HasModel) -> SAMVModel:
    return check_model(getattr(model_or_run, "model", model_or_run))


def prepare_axes(ax: "Axes | None") -> "Axes":
    """The given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def display_name(name: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """A user's name as text, never as a formula. A long one loses its middle, since names often differ at the end."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) > max_length:
        half = max_length // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def display_names(names: Iterable[object], max_length: int = MAX_NAME_LENGTH) -> list[str]:
    """Where shortening would make two names alike, each starts shortly before it differs from the others."""
    texts = [str(name) for name in names]
    lookalikes: dict[str, set[str]] = {}
    for text in texts:
        lookalikes.setdefault(display_name(text, max_length), set()).add(text)
    displayed = []
    for text in texts:
        start = _first_difference(lookalikes[display_name(text, max_length)]) - 4
        displayed.append(display_name(f"…{text[start:]}" if start > 0 else text, max_length))
    return displayed


def _first_difference(texts: set[str]) -> int:
    differing = (index for index, characters in enumerate(zip_longest(*texts)) if len(set(characters)) > 1)
    return next(differing, 0)


def heat_map(
    ax: "Axes",
    shares: np.ndarray,
    row_names: Sequence[object],
    column_names: Sequence[object],
    cell_text: Callable[[int, int], str],
) -> None:
    """`shares` are from 0 to 1. Each cell gets its `cell_text(row, column)` if there is room, or else a colour bar."""
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=max(shares.max(), 1e-9), aspect="auto", interpolation="none")
    _label_ticks(ax, display_names(row_names), display_names(column_names))
    if max(shares.shape) > MAX_ANNOTATED_CELLS:
        ax.figure.colorbar(ax.images[-1], ax=ax, shrink=0.7)
        return
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * shares.max() else "black"
        ax.text(column, row, cell_text(row, column), ha="center", va="center", color=colour, fontsize="small")


def correlation_map(ax: "Axes", values: np.ndarray, row_labels: list[str], column_names: Sequence[object]) -> None:
    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    _label_ticks(ax, row_labels, display_names(column_names))
    ax.figure.colorbar(image, ax=ax, shrink=0.7, ticks=[-1, -0.5, 0, 0.5, 1], label="Spearman correlation")


def feature_labels(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """For pairs of a view and a feature. The views are named if there are several."""
    views, features = zip(*pairs, strict=True)
    labels = display_names(features, MAX_FEATURE_LENGTH)
    if len(set(views)) == 1:
        return labels
    return [f"{label} ({view})" for label, view in zip(labels, display_names(views, MAX_VIEW_LENGTH), strict=True)]


def _label_ticks(ax: "Axes", row_names: list[str], column_names: list[str]) -> None:
    x_step, y_step = (math.ceil(len(names) / MAX_TICKS) for names in (column_names, row_names))
    x_labels, y_labels = column_names[::x_step], row_names[::y_step]
    fontsize = "small" if max(len(x_labels), len(y_labels)) <= MAX_ANNOTATED_CELLS else "x-small"
    ax.set_xticks(range(0, len(column_names), x_step), x_labels, fontsize=fontsize)
    ax.set_yticks(range(0, len(row_names), y_step), y_labels, fontsize=fontsize)
    if len(x_labels) * max(map(len, x_labels)) > MAX_LEVEL_CHARACTERS:
        rotation = 90 if len(x_labels) > MAX_ANNOTATED_CELLS else 40
        for label in ax.get_xticklabels():
            label.set(rotation=rotation, ha="right", va="center", rotation_mode="anchor")


def sample_rows(n_rows: int) -> np.ndarray:
    """As many row numbers as a scatter plot can show."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:MAX_POINTS])


def add_legend(ax: "Axes", handles: Sequence["Artist"], names: Sequence[object]) -> None:
    # The names are set afterwards, since Matplotlib drops one that begins with an underscore.
    legend = ax.legend(handles, ["x"] * len(names), fontsize="small", framealpha=0.9)
    for text, name in zip(legend.get_texts(), display_names(names), strict=True):
        text.set_text(name)
