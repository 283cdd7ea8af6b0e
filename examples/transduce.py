"""Tree transduction: formulas from prefix to infix, where the encoder tells each token only its soft parent."""

from pathlib import Path

import numpy as np

import formulas
from seq2seq import encoders, experiment
from seq2seq.batches import Pairs, padded
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import generate
from seq2seq.text import Line, Vocabulary
from seq2seq.training import Settings, train

KINDS = {"none": None, "simple": "softmax", "tree": "projective_tree"}
SETTINGS = Settings(width=50, epochs=13, batch_tokens=600, learning_rate=5e-3, xla=True)
PLANS = dict.fromkeys((2, 3, 4), 5000), dict.fromkeys((2, 3, 4), 500), dict.fromkeys(range(2, 7), 200)
QUICK_PLANS = {1: 30}, {1: 3}, {1: 3}
DRAWN_LENGTH = 20


def share_before_failure(found: Line, target: Line) -> float:
    """Of the target's tokens, those that come before the first mistake."""
    right = np.cumprod([ours == theirs for ours, theirs in zip(found, target, strict=False)]).sum()
    return right / len(target) if target else float(not found)


def scores(found: list[Line], sources: list[Line], targets: list[Line]) -> experiment.Row:
    """For each depth in percent: the mean length to failure, and in brackets the exact answers."""
    depths = np.array([formulas.depth_of(line) for line in sources])
    pairs = zip(found, targets, strict=True)
    figures = 100 * np.array([(share_before_failure(ours, right), ours == right) for ours, right in pairs])
    return {f"Depth {own}": "{:.1f} ({:.1f})".format(*figures[depths == own].mean(0)) for own in np.unique(depths)}


def main(arguments: list[str] | None = None) -> None:
    parser = experiment.parser(__doc__, list(KINDS))
    experiment.add_corpora(parser)
    given = parser.parse_args(arguments)
    settings = experiment.settings(SETTINGS, given)
    training, validation, test = experiment.corpora(given) or formulas.corpora(*QUICK_PLANS if given.quick else PLANS)
    source, target = (Vocabulary(lines) for lines in training)
    pairs = [Pairs(source.encode(part[0]), target.encode(part[1])) for part in (training, validation)]

    def run(kind: str, folder: Path) -> list[experiment.Row]:
        distribution, sizes = KINDS[kind], (len(source), settings.width)
        encoder = encoders.bag(*sizes) if distribution is None else encoders.parents(*sizes, distribution)
        model = EncoderDecoder(encoder, "multiplicative", len(target), settings.width, settings.dropout, lstm=True)
        cost = train(model, pairs[0], pairs[1], settings, folder)
        found = target.decode(generate(model, source.encode(test[0]), [2 * len(line) + 5 for line in test[0]]))
        experiment.write_lines(folder / "test.txt", found)
        if distribution is not None:
            line = min(test[0], key=lambda line: abs(len(line) - DRAWN_LENGTH))
            heads = np.asarray(encoder(padded(source.encode([line])))["heads"], "float32")[0]
            draw_weights(folder / "parents.png", heads, [*line, "end"], [*line, "end"], ("Token", "Its parent"))
        return [{"Attention": kind, **(scores(found, *test) if test[1] else {}), **experiment.cost_cells(cost)}]

    experiment.run_each(given, run)


if __name__ == "__main__":
    experiment.as_command(main)
