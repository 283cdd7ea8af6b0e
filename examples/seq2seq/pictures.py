"""Pictures of attention. Tokens are drawn with `parse_math=False`, so that a "$" does not start a formula."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from seq2seq.text import Line

INCHES_PER_CELL = 0.24
MAX_LABEL_LENGTH = 24
MAX_TITLE_LENGTH = 14
MAX_CAPTION_WORDS = 12
HIGHLIGHT_COLOUR = (1.0, 0.1, 0.5)  # It is rare in photographs.
MAX_OPACITY = 0.75


def draw_weights(path: Path, weights: np.ndarray, rows: Line, columns: Line, ylabel: str, xlabel: str) -> None:
    """A heat map, with a token on each row and on each column."""
    size = (2 + INCHES_PER_CELL * len(columns), 1.6 + INCHES_PER_CELL * len(rows))
    figure = Figure(size, layout="constrained")
    ax = figure.subplots()
    ax.imshow(weights[: len(rows), : len(columns)], cmap="Blues", vmin=0)
    column_labels = [token[:MAX_LABEL_LENGTH] for token in columns]
    row_labels = [token[:MAX_LABEL_LENGTH] for token in rows]
    rotation = 0 if all(len(label) <= 3 for label in column_labels) else 90
    ax.set_xticks(range(len(columns)), column_labels, rotation=rotation, fontsize="small", parse_math=False)
    ax.set_yticks(range(len(rows)), row_labels, fontsize="small", parse_math=False)
    ax.set(ylabel=ylabel, xlabel=xlabel)
    figure.savefig(path, dpi=90)


def draw_glances(path: Path, images: Sequence[np.ndarray], captions: Sequence[Line], weights: np.ndarray) -> None:
    """A row for each picture: itself, and then a copy for each word, highlighted where that word attends.

    `weights` is (pictures, words, cells of a square grid).
    """
    n_words = min(max(len(caption) for caption in captions), MAX_CAPTION_WORDS)
    figure = Figure((1 + n_words, 1.25 * len(images)), layout="constrained")
    axes = figure.subplots(len(images), 1 + n_words, squeeze=False)
    extent = (0, 1, 0, 1)  # Lays the coarse grid over the whole picture.
    for row, image, caption, caption_weights in zip(axes, images, captions, weights, strict=True):
        row[0].imshow(image, extent=extent)
        for ax, word, word_weights in zip(row[1:], caption, caption_weights, strict=False):
            ax.imshow(image, extent=extent)
            ax.imshow(_highlight(word_weights), extent=extent, interpolation="bilinear")
            ax.set_title(word[:MAX_TITLE_LENGTH], fontsize="small", parse_math=False)
    for ax in axes.flat:
        ax.set_axis_off()
    figure.savefig(path, dpi=75)


def _highlight(weights: np.ndarray) -> np.ndarray:
    """An RGBA picture of one colour, which is most opaque where the weight is largest."""
    side = math.isqrt(len(weights))
    opacity = MAX_OPACITY * (weights / weights.max()).reshape(side, side)
    return np.dstack([np.full((side, side, 3), HIGHLIGHT_COLOUR), opacity])
