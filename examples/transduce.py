"""Tree transduction: formulas from prefix to infix, where the encoder tells each token only its soft parent."""

from functools import partial
from pathlib import Path

import keras
import numpy as np

import formulas
from seq2seq import encoders, experiment, options
from seq2seq.batches import stack_padded
from seq2seq.experiment import Row, TextData
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.text import Corpus, Line
from seq2seq.training import Settings, train

KINDS = {"none": None, "simple": "softmax", "tree": "projective_tree"}  # The distribution over a token's parents.
SETTINGS = Settings(width=50, epochs=13, batch_tokens=600, learning_rate=5e-3, xla=True)
# The number of formulas at each depth, for training, validation and test.
SIZES = (dict.fromkeys((2, 3, 4), 5000), dict.fromkeys((2, 3, 4), 500), dict.fromkeys((2, 3, 4, 5, 6), 200))
QUICK_SIZES = ({1: 30}, {1: 3}, {1: 3})
DRAWN_LENGTH = 20


def share_before_failure(output: Line, target: Line) -> float:
    """The share of the target's tokens that come before the first mistake."""
    if not target:
        return 0.0 if output else 1.0
    n_correct = 0
    for written, expected in zip(output, target, strict=False):
        if written != expected:
            break
        n_correct += 1
    return n_correct / len(target)


def score(outputs: list[Line], test: Corpus) -> Row:
    """For each depth, in percent: the mean share before failure, and in brackets the exact outputs."""
    depths = np.array([formulas.depth_of(source) for source in test.sources])
    pairs = list(zip(outputs, test.targets, strict=True))
    shares = np.array([share_before_failure(output, target) for output, target in pairs])
    is_exact = np.array([output == target for output, target in pairs])
    row = {}
    for depth in np.unique(depths):
        at_depth = depths == depth
        row[f"Depth {depth}"] = f"{100 * shares[at_depth].mean():.1f} ({100 * is_exact[at_depth].mean():.1f})"
    return row


def draw_parents(path: Path, encoder: keras.Model, data: TextData) -> None:
    """Of the test formula whose length is nearest to DRAWN_LENGTH."""
    formula = min(data.test.sources, key=lambda source: abs(len(source) - DRAWN_LENGTH))
    batch = stack_padded(data.source_vocabulary.encode([formula]))
    (weights,) = np.asarray(encoder(batch)["parent_weights"], "float32")
    labels = [*formula, "end"]
    draw_weights(path, weights, labels, labels, ylabel="Token", xlabel="Its parent")


def run(kind: str, folder: Path, data: TextData, settings: Settings) -> list[Row]:
    distribution = KINDS[kind]
    if distribution is None:
        encoder = encoders.bag(len(data.source_vocabulary), settings.width)
    else:
        encoder = encoders.parents(len(data.source_vocabulary), settings.width, distribution)
    model = EncoderDecoder(
        encoder, "multiplicative", len(data.target_vocabulary), settings.width, settings.dropout, lstm=True
    )
    cost = train(model, data.train_pairs, data.validation_pairs, settings, folder)

    outputs = data.predict(model, data.test.sources)
    experiment.write_outputs(folder, outputs)
    if distribution is not None:
        draw_parents(folder / "parents.png", encoder, data)
    test_scores = score(outputs, data.test) if data.test.targets else {}
    return [{"Attention": kind, **test_scores, **experiment.cost_cells(cost)}]


def main(argv: list[str] | None = None) -> None:
    parser = options.make_parser(__doc__, list(KINDS))
    options.add_corpus_options(parser)
    arguments = parser.parse_args(argv)
    settings = options.read_settings(arguments, SETTINGS)
    corpora = options.read_corpora(arguments) or formulas.random_corpora(QUICK_SIZES if arguments.quick else SIZES)
    experiment.run_each_kind(arguments, partial(run, data=TextData(corpora), settings=settings))


if __name__ == "__main__":
    experiment.run_as_command(main)
