"""Pictures of attention."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from samv_keras.plots.drawing import shown
from seq2seq.text import Line

INCHES_A_CELL = 0.24
MOST_WORDS = 12
GLOW = (1.0, 0.1, 0.5)  # A colour that is rare in photographs.


def draw_weights(path: Path, weights: np.ndarray, rows: Line, columns: Line, titles: tuple[str, str]) -> None:
    """`titles` name the rows and the columns."""
    figure = Figure((2 + INCHES_A_CELL * len(columns), 1.6 + INCHES_A_CELL * len(rows)), layout="constrained")
    ax = figure.subplots()
    ax.imshow(weights[: len(rows), : len(columns)], cmap="Blues", vmin=0)
    upright = max(map(len, columns)) <= 3
    ax.set_xticks(range(len(columns)), map(shown, columns), rotation=0 if upright else 90, fontsize="small")
    ax.set_yticks(range(len(rows)), map(shown, rows), fontsize="small")
    ax.set(ylabel=titles[0], xlabel=titles[1])
    figure.savefig(path, dpi=90)


def draw_glances(path: Path, images: Sequence[np.ndarray], captions: Sequence[Line], weights: np.ndarray) -> None:
    """A row for each picture: itself, and then for each word, lit where the word looks."""
    words, side = min(max(map(len, captions)), MOST_WORDS), round(weights.shape[2] ** 0.5)
    figure = Figure((1 + words, 1.25 * len(images)), layout="constrained")
    rows = figure.subplots(len(images), 1 + words, squeeze=False)
    for row, image, caption, glances in zip(rows, images, captions, weights, strict=True):
        row[0].imshow(image, extent=(0, 1, 0, 1))
        for ax, word, glance in zip(row[1:], caption, glances, strict=False):
            shade = np.dstack([np.full((side, side, 3), GLOW), 0.75 * (glance / glance.max()).reshape(side, side)])
            ax.imshow(image, extent=(0, 1, 0, 1))
            ax.imshow(shade, extent=(0, 1, 0, 1), interpolation="bilinear")
            ax.set_title(shown(word, 14), fontsize="small")
    for ax in rows.flat:
        ax.set_axis_off()
    figure.savefig(path, dpi=75)
