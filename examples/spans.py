"""Spans: name the letter that fills one unbroken run, while other letters occur just as often, but scattered."""

from itertools import groupby
from pathlib import Path

import numpy as np

from seq2seq import encoders, experiment
from seq2seq.batches import Pairs
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import generate, weights_of
from seq2seq.text import Corpus, Line, Vocabulary
from seq2seq.training import Settings, train

KINDS = {"softmax": "multiplicative", "sigmoid": "sigmoid", "chain": "chain"}
ENCODERS = {"bag": encoders.bag, "recurrent": encoders.recurrent}
SETTINGS = Settings(width=32, epochs=10, batch_tokens=128, learning_rate=2e-2, xla=True)
COUNTS, QUICK_COUNTS = (6000, 500, 2000), (30, 3, 3)
MOST_WEIGHED = 2000
LETTERS, FILLER, LENGTH, DECOYS = "abcdefgh", ".", 40, 2


def draw(random: np.random.Generator) -> tuple[Line, Line]:
    """A run of 3 to 6 of the answer, and as many of each decoy. No two of those pieces touch."""
    (answer, *decoys), size = random.choice(list(LETTERS), 1 + DECOYS, replace=False).tolist(), random.integers(3, 7)
    pieces = [[answer] * size, *([decoy] for decoy in decoys for _ in range(size))]
    gaps = LENGTH - size * (1 + DECOYS) + 1
    placed = dict(zip(random.choice(gaps, len(pieces), replace=False), pieces, strict=True))
    return [token for gap in range(gaps) for token in (*placed.get(gap, ()), FILLER)][:-1], [answer]


def made(count: int, seed: int) -> Corpus:
    random = np.random.default_rng(seed)
    drawn = [draw(random) for _ in range(count)]
    return [pair[0] for pair in drawn], [pair[1] for pair in drawn]


def span_of(line: Line, answer: Line) -> slice:
    """The longest run of the answer's tokens."""
    runs = [[at for at, _ in run] for inside, run in groupby(enumerate(line), lambda own: own[1] in answer) if inside]
    longest = max(runs, key=len, default=None)
    return slice(longest[0], longest[-1] + 1) if longest else slice(0)


def main(arguments: list[str] | None = None) -> None:
    parser = experiment.parser(__doc__, list(KINDS))
    experiment.add_corpora(parser)
    parser.add_argument("--encoder", choices=ENCODERS, default="bag", help="With bag, only attention can see order.")
    given = parser.parse_args(arguments)
    settings, counts = experiment.settings(SETTINGS, given), QUICK_COUNTS if given.quick else COUNTS
    training, validation, test = experiment.corpora(given) or [made(count, seed) for seed, count in enumerate(counts)]
    source, target = (Vocabulary(lines) for lines in training)
    pairs = [Pairs(source.encode(part[0]), target.encode(part[1])) for part in (training, validation)]

    def run(kind: str, folder: Path) -> list[experiment.Row]:
        encoder = ENCODERS[given.encoder](len(source), settings.width, settings.dropout)
        # Large scores would drown the chain's preference for neighbours before it has been learned.
        model = EncoderDecoder(encoder, KINDS[kind], len(target), settings.width, settings.dropout, bounded=True)
        cost, sources = train(model, pairs[0], pairs[1], settings, folder), source.encode(test[0])
        found = target.decode(generate(model, sources, [max(map(len, pairs[0].targets))] * len(sources)))
        experiment.write_lines(folder / "test.txt", found)
        weights = weights_of(model, sources[:MOST_WEIGHED], target.encode(found[:MOST_WEIGHED]))[
            :, 0
        ]  # For the answer's first token.
        draw_weights(folder / "weights.png", weights[:1], [" ".join(found[0])], test[0][0], ("Answer", "Source"))
        row = {"Attention": kind}
        if test[1]:
            right = [ours == theirs for ours, theirs in zip(found, test[1], strict=True)]
            shares = [own[span_of(*pair)].sum() / own.sum() for own, *pair in zip(weights, *test, strict=False)]
            row |= {"Accuracy": f"{np.mean(right):.1%}", "Weight on the span": f"{np.mean(shares):.1%}"}
        return [row | experiment.cost_cells(cost)]

    experiment.run_each(given, run)


if __name__ == "__main__":
    experiment.as_command(main)
