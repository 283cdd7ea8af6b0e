"""Captions from a convolutional grid, beside those copied from the nearest training picture."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

import photographs
from photographs import Photographs
from samv_keras import InputError
from seq2seq import encoders, experiment, options
from seq2seq.batches import Pairs
from seq2seq.experiment import Row
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_glances
from seq2seq.search import attention_weights, generate
from seq2seq.text import Line, Vocabulary, bleu
from seq2seq.training import Settings, train

KINDS = {"none": "none", "soft": "additive", "hard": "hard"}  # The decoder's name for each.
SETTINGS = Settings(width=128, epochs=12, batch_tokens=400, learning_rate=3e-3, dropout=0.1, smoothing=0.1)
QUICK_SIZES = (30, 3, 3)  # Training, validation and test pictures.
DRAWN_PICTURES = 4


class CaptionData:
    """Three parts of the photographs, the vocabulary of the first, and the first two as pairs."""

    def __init__(self, parts: list[Photographs]) -> None:
        self.train, validation, self.test = parts
        self.vocabulary = Vocabulary(self.train.all_captions())
        self.train_pairs = self._pairs(self.train)
        self.validation_pairs = self._pairs(validation)

    def _pairs(self, part: Photographs) -> Pairs:
        """One for each caption, so a picture may be in several."""
        images = [image for image, captions in zip(part.images, part.captions, strict=True) for _ in captions]
        return Pairs(images, self.vocabulary.encode(part.all_captions()))


def copy_nearest_captions(data: CaptionData, features_of: Callable[[np.ndarray], np.ndarray]) -> list[Line]:
    """For each test picture, the first caption of the training picture whose features are nearest."""
    nearest = pairwise_distances_argmin(features_of(data.test.images), features_of(data.train.images))
    return [data.train.captions[index][0] for index in nearest]


def pixel_features(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype("float32")


def encoder_features(model: EncoderDecoder, images: np.ndarray) -> np.ndarray:
    """The mean over each picture's grid."""
    return model.encoder.predict(images, verbose=0)["memory"].astype("float32").mean(axis=1)


def score(name: str, captions: list[Line], data: CaptionData) -> Row:
    """`captions` has one for each test picture."""
    training_captions = {tuple(caption) for caption in data.train.all_captions()}
    return {
        "Captions": name,
        "BLEU-1": f"{bleu(captions, data.test.captions, order=1):.1f}",
        "BLEU-4": f"{bleu(captions, data.test.captions, order=4):.1f}",
        "Also in training": f"{np.mean([tuple(caption) in training_captions for caption in captions]):.0%}",
    }


def draw_some_pictures(path: Path, model: EncoderDecoder, data: CaptionData, captions: list[Line]) -> None:
    """They are spread evenly over the test part, whose two ends are left out."""
    indices = np.linspace(0, len(captions) - 1, DRAWN_PICTURES + 2).astype(int)[1:-1]
    images = list(data.test.images[indices])
    drawn_captions = [captions[index] for index in indices]
    weights = attention_weights(model, images, data.vocabulary.encode(drawn_captions))
    draw_glances(path, images, drawn_captions, weights)


def run(kind: str, folder: Path, data: CaptionData, settings: Settings) -> list[Row]:
    encoder = encoders.grid(data.test.images.shape[1], settings.width, settings.dropout)
    model = EncoderDecoder(encoder, KINDS[kind], len(data.vocabulary), settings.width, settings.dropout)
    cost = train(model, data.train_pairs, data.validation_pairs, settings, folder)

    images = list(data.test.images)
    max_length = max(len(target) for target in data.train_pairs.targets)
    captions = data.vocabulary.decode(generate(model, images, [max_length] * len(images)))
    experiment.write_outputs(folder, captions)
    if kind != "none":
        draw_some_pictures(folder / "glances.png", model, data, captions)
    copied_by_encoder = copy_nearest_captions(data, partial(encoder_features, model))
    return [
        score("copied, by pixels", copy_nearest_captions(data, pixel_features), data),
        score(kind, captions, data) | experiment.cost_cells(cost),
        score(f"copied, by the encoder of {kind}", copied_by_encoder, data),
    ]


def read_parts(arguments: argparse.Namespace) -> list[Photographs]:
    if arguments.captions and arguments.images:
        return photographs.read(arguments.captions, arguments.images)
    if arguments.captions or arguments.images or not arguments.quick:
        raise InputError("Expected --captions and --images, or --quick.")
    return [photographs.synthetic(size, seed) for seed, size in enumerate(QUICK_SIZES)]


def main(argv: list[str] | None = None) -> None:
    parser = options.make_parser(__doc__, list(KINDS))
    parser.add_argument("--captions", type=Path, help="A table with tabs: image, split (train, val, test), caption.")
    parser.add_argument("--images", type=Path, help="A folder or a .zip with the files that it names.")
    arguments = parser.parse_args(argv)
    settings = options.read_settings(arguments, SETTINGS)
    data = CaptionData(read_parts(arguments))
    experiment.run_each_kind(arguments, partial(run, data=data, settings=settings))


if __name__ == "__main__":
    experiment.run_as_command(main)
