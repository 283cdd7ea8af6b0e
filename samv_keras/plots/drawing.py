"""What the plots share. Matplotlib is imported only when one is drawn."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

Axes = Any

LONGEST_NAME = 24
MOST_TICKS = 25
MOST_WRITTEN_CELLS = 12  # Along a side.
MOST_POINTS = 1500


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shown(name: object, longest: int = LONGEST_NAME) -> str:
    """A user's name as text, never as a formula. A long one loses its middle, since names often differ at the end."""
    text = "".join(mark if mark.isprintable() else " " for mark in str(name))
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    return text.replace("$", r"\$")


def shown_apart(names: Iterable[object], longest: int = LONGEST_NAME) -> list[str]:
    """Where shortening would make two names alike, each starts shortly before it differs from the others."""
    texts = [str(name) for name in names]
    alike: dict[str, set[str]] = {}
    for text in texts:
        alike.setdefault(shown(text, longest), set()).add(text)
    cuts = ((text, _first_difference(alike[shown(text, longest)]) - 4) for text in texts)
    return [shown(f"…{text[start:]}" if start > 0 else text, longest) for text, start in cuts]


def _first_difference(texts: set[str]) -> int:
    return next((at for at, marks in enumerate(zip_longest(*texts)) if len(set(marks)) > 1), 0)


def heat_map(ax: Axes, shares: np.ndarray, rows: Sequence[Any], columns: Sequence[Any], written: Any) -> None:
    """`shares` are from 0 to 1. `written(row, column)` gives a cell's text, if there is room."""
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=max(shares.max(), 1e-9), aspect="auto", interpolation="none")
    across, down = (range(0, len(names), -(-len(names) // MOST_TICKS)) for names in (columns, rows))
    labels = shown_apart(columns)[:: across.step]
    slant = {"rotation": 90 if len(labels) > MOST_WRITTEN_CELLS else 40, "ha": "right", "rotation_mode": "anchor"}
    small = {"fontsize": "small" if max(len(across), len(down)) <= MOST_WRITTEN_CELLS else "x-small"}
    crowded = len(labels) * max(map(len, labels)) > 45
    ax.set_xticks(across, labels, **small, **(slant | {"va": "center"} if crowded else {}))
    ax.set_yticks(down, shown_apart(rows)[:: down.step], **small)
    if max(shares.shape) > MOST_WRITTEN_CELLS:
        ax.figure.colorbar(ax.images[-1], ax=ax, shrink=0.7)
        return
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * shares.max() else "black"
        ax.text(column, row, written(row, column), ha="center", va="center", color=colour, fontsize="small")


def some_rows(count: int) -> np.ndarray:
    """As many as a scatter plot can show."""
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_POINTS])


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    # Set afterwards, since Matplotlib drops a name that begins with an underscore.
    box = ax.legend(handles, ["x"] * len(names), fontsize="small", framealpha=0.9)
    for text, name in zip(box.get_texts(), shown_apart(names), strict=True):
        text.set_text(name)
