"""Captions from a convolutional grid, beside those copied from the nearest training picture."""

from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

import photographs
from photographs import Photographs
from samv_keras import InputError
from seq2seq import encoders, experiment
from seq2seq.batches import Pairs
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_glances
from seq2seq.search import generate, weights_of
from seq2seq.text import Line, Vocabulary, bleu
from seq2seq.training import Settings, train

KINDS = {"none": "none", "soft": "additive", "hard": "hard"}
SETTINGS = Settings(width=128, epochs=12, batch_tokens=400, learning_rate=3e-3, dropout=0.1, smoothing=0.1)
DRAWN = 4


def pairs_of(part: Photographs, words: Vocabulary) -> Pairs:
    images = [image for image, own in zip(part.images, part.captions, strict=True) for _ in own]
    return Pairs(images, words.encode(line for own in part.captions for line in own))


def copied(training: Photographs, known: np.ndarray, asked: np.ndarray) -> list[Line]:
    """For each row of `asked`, the first caption of the training picture whose row of `known` is nearest."""
    rows = [part.reshape(len(part), -1).astype("float32") for part in (asked, known)]
    return [training.captions[at][0] for at in pairwise_distances_argmin(*rows)]


def scores(name: str, found: list[Line], training: Photographs, test: Photographs) -> experiment.Row:
    seen = {tuple(line) for own in training.captions for line in own}
    row = {f"BLEU-{order}": f"{bleu(found, test.captions, order):.1f}" for order in (1, 4)}
    return {"Captions": name, **row, "Also in training": f"{np.mean([tuple(line) in seen for line in found]):.0%}"}


def main(arguments: list[str] | None = None) -> None:
    parser = experiment.parser(__doc__, list(KINDS))
    parser.add_argument("--captions", type=Path, help="A table with tabs: image, split (train, val, test), caption.")
    parser.add_argument("--images", type=Path, help="A folder or a .zip with the files that it names.")
    given = parser.parse_args(arguments)
    settings = experiment.settings(SETTINGS, given)
    if given.captions and given.images:
        training, validation, test = photographs.read(given.captions, given.images)
    elif given.quick and not (given.captions or given.images):
        training, validation, test = (photographs.made(count, seed) for seed, count in enumerate((30, 3, 3)))
    else:
        raise InputError("Expected --captions and --images, or --quick.")
    words = Vocabulary(line for own in training.captions for line in own)
    pairs = [pairs_of(part, words) for part in (training, validation)]
    by_pixels = scores("copied, by pixels", copied(training, training.images, test.images), training, test)

    def run(kind: str, folder: Path) -> list[experiment.Row]:
        encoder = encoders.grid(test.images.shape[1], settings.width, settings.dropout)
        model = EncoderDecoder(encoder, KINDS[kind], len(words), settings.width, settings.dropout)
        cost = train(model, pairs[0], pairs[1], settings, folder)
        found = words.decode(generate(model, list(test.images), [max(map(len, pairs[0].targets))] * len(test.names)))
        experiment.write_lines(folder / "test.txt", found)
        if kind != "none":
            some = np.linspace(0, len(found) - 1, DRAWN + 2).astype(int)[1:-1]
            images, captions = list(test.images[some]), [found[at] for at in some]
            draw_glances(folder / "glances.png", images, captions, weights_of(model, images, words.encode(captions)))
        grids = (encoder.predict(part.images, verbose=0)["memory"].astype("float32") for part in (training, test))
        by_encoder = copied(training, *(grid.mean(axis=1) for grid in grids))
        own = scores(kind, found, training, test) | experiment.cost_cells(cost)
        return [by_pixels, own, scores(f"copied, by the encoder of {kind}", by_encoder, training, test)]

    experiment.run_each(given, run)


if __name__ == "__main__":
    experiment.as_command(main)
