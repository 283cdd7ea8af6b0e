"""Spans: name the letter that fills one unbroken run, while other letters occur just as often, but scattered."""

from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from seq2seq import encoders, experiment, options
from seq2seq.experiment import Row, TextData
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import attention_weights
from seq2seq.text import Corpus, Line
from seq2seq.training import Settings, train

KINDS = {"softmax": "multiplicative", "sigmoid": "sigmoid", "chain": "chain"}  # The decoder's name for each.
ENCODERS = {"bag": encoders.bag, "recurrent": encoders.recurrent}
SETTINGS = Settings(width=32, epochs=10, batch_tokens=128, learning_rate=2e-2, xla=True)
SIZES = (6000, 500, 2000)  # Training, validation and test lines.
QUICK_SIZES = (30, 3, 3)
MAX_ATTENTION_LINES = 2000  # The test lines whose attention is measured, in one batch.
LETTERS = "abcdefgh"
FILLER = "."
LINE_LENGTH = 40
DECOYS = 2


def random_line(random: np.random.Generator) -> tuple[Line, str]:
    """A line, and its answer. It has a run of 3 to 6 of the answer, and as many single letters of each decoy."""
    answer, *decoys = random.choice(list(LETTERS), 1 + DECOYS, replace=False).tolist()
    run_length = random.integers(3, 7)
    pieces = [[answer] * run_length] + [[decoy] for decoy in decoys for _ in range(run_length)]

    # Each piece takes a slot of its own between fillers, so no two of them touch.
    n_fillers = LINE_LENGTH - run_length * (1 + DECOYS)
    slots = random.choice(n_fillers + 1, len(pieces), replace=False)
    piece_in_slot = dict(zip(slots, pieces, strict=True))
    line = list(piece_in_slot.get(0, []))
    for slot in range(1, n_fillers + 1):
        line += [FILLER, *piece_in_slot.get(slot, [])]
    return line, answer


def synthetic_corpus(size: int, seed: int) -> Corpus:
    random = np.random.default_rng(seed)
    examples = [random_line(random) for _ in range(size)]
    return Corpus([line for line, _ in examples], [[answer] for _, answer in examples])


def span_of(line: Line, target: Line) -> slice:
    """The longest run of the target's tokens in the line."""
    longest = slice(0, 0)
    start = 0
    for is_in_target, tokens in groupby(line, key=lambda token: token in target):
        length = len(list(tokens))
        if is_in_target and length > longest.stop - longest.start:
            longest = slice(start, start + length)
        start += length
    return longest


def score(outputs: list[Line], weights: np.ndarray, test: Corpus) -> Row:
    """`weights` has the attention over each of the first test lines."""
    accuracy = np.mean([output == target for output, target in zip(outputs, test.targets, strict=True)])
    shares_on_span = [
        line_weights[span_of(source, target)].sum() / line_weights.sum()
        for line_weights, source, target in zip(weights, test.sources, test.targets, strict=False)
    ]
    return {"Accuracy": f"{accuracy:.1%}", "Weight on the span": f"{np.mean(shares_on_span):.1%}"}


def run(kind: str, folder: Path, data: TextData, settings: Settings, encoder_name: str) -> list[Row]:
    encoder = ENCODERS[encoder_name](len(data.source_vocabulary), settings.width, settings.dropout)
    # Large scores would drown the chain's preference for neighbours before it has been learned.
    model = EncoderDecoder(
        encoder, KINDS[kind], len(data.target_vocabulary), settings.width, settings.dropout, bounded=True
    )
    cost = train(model, data.train_pairs, data.validation_pairs, settings, folder)

    sources = data.test.sources
    outputs = data.predict(model, sources, max_length=max(len(target) for target in data.train_pairs.targets))
    experiment.write_outputs(folder, outputs)
    pairs = data.encode(Corpus(sources[:MAX_ATTENTION_LINES], outputs[:MAX_ATTENTION_LINES]))
    weights = attention_weights(model, pairs.sources, pairs.targets)[:, 0]  # For the output's first token.
    first_output = " ".join(outputs[0])
    draw_weights(folder / "weights.png", weights[:1], [first_output], sources[0], ylabel="Answer", xlabel="Source")
    test_scores = score(outputs, weights, data.test) if data.test.targets else {}
    return [{"Attention": kind, **test_scores, **experiment.cost_cells(cost)}]


def main(argv: list[str] | None = None) -> None:
    parser = options.make_parser(__doc__, list(KINDS))
    options.add_corpus_options(parser)
    parser.add_argument("--encoder", choices=ENCODERS, default="bag", help="With bag, only attention can see order.")
    arguments = parser.parse_args(argv)
    settings = options.read_settings(arguments, SETTINGS)
    corpora = options.read_corpora(arguments)
    if corpora is None:
        sizes = QUICK_SIZES if arguments.quick else SIZES
        corpora = [synthetic_corpus(size, seed) for seed, size in enumerate(sizes)]
    data = TextData(corpora)
    experiment.run_each_kind(arguments, partial(run, data=data, settings=settings, encoder_name=arguments.encoder))


if __name__ == "__main__":
    experiment.run_as_command(main)
