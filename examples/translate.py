"""Translation, with each kind of attention. A file has one sentence a line, with spaces between its tokens."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from samv_keras import InputError
from seq2seq import encoders, experiment
from seq2seq.batches import Pairs
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import generate, weights_of
from seq2seq.text import Corpus, Line, Vocabulary, bleu
from seq2seq.training import Settings, train

KINDS = ("none", "additive", "multiplicative", "sigmoid", "chain", "transformer")
SCALED = ("multiplicative", "sigmoid", "chain")  # Their scores are products, which would saturate at this width.
ENCODERS = {"recurrent": encoders.recurrent, "transformer": encoders.transformer}
SETTINGS = Settings(width=256, epochs=5, batch_tokens=1024, learning_rate=3e-3, dropout=0.15, smoothing=0.1)
TRANSFORMER_SETTINGS = replace(SETTINGS, learning_rate=1e-3, dropout=0.1)
LEAST_COUNT = 2  # Rarer words are unknown, so that training meets some.
LENGTHS = {"1-9": range(10), "10-14": range(10, 15), "15-19": range(15, 20), "20+": range(20, 10**6)}
DRAWN_LENGTH = 12


def made(count: int, seed: int) -> Corpus:
    """A language in which words are capitals, and come in reverse."""
    random = np.random.default_rng(seed)
    sources = [random.choice(list("abcdef"), random.integers(2, 4)).tolist() for _ in range(count)]
    return sources, [[word.upper() for word in reversed(line)] for line in sources]


def scores(found: list[Line], test: Corpus) -> experiment.Row:
    """Over all sentences, and by the source's length."""
    row = {}
    for name, lengths in {"Test BLEU": range(10**6), **LENGTHS}.items():
        kept = [at for at, line in enumerate(test[0]) if len(line) in lengths]
        row[name] = f"{bleu([found[at] for at in kept], [[test[1][at]] for at in kept]):.1f}" if kept else ""
    return row


def main(arguments: list[str] | None = None) -> None:
    parser = experiment.parser(__doc__, KINDS)
    experiment.add_corpora(parser)
    parser.add_argument("--encoder", choices=ENCODERS, help="By default, the Transformer's own or else recurrent.")
    given = parser.parse_args(arguments)
    if not (given.train or given.quick):
        raise InputError(f"Expected {experiment.CORPORA}, or --quick.")
    training, validation, test = experiment.corpora(given) or [made(40, 0), made(4, 1), made(4, 2)]
    source, target = (Vocabulary(lines, LEAST_COUNT) for lines in training)
    pairs = [Pairs(source.encode(part[0]), target.encode(part[1])) for part in (training, validation)]

    def translate(model: EncoderDecoder, lines: list[Line]) -> list[Line]:
        return target.decode(generate(model, source.encode(lines), [2 * len(line) + 5 for line in lines]))

    def run(kind: str, folder: Path) -> list[experiment.Row]:
        settings = experiment.settings(TRANSFORMER_SETTINGS if kind == "transformer" else SETTINGS, given)
        make = ENCODERS[given.encoder or ("transformer" if kind == "transformer" else "recurrent")]
        encoder = make(len(source), settings.width, settings.dropout)
        model = EncoderDecoder(encoder, kind, len(target), settings.width, settings.dropout, scaled=kind in SCALED)
        cost = train(model, pairs[0], pairs[1], settings, folder)
        held = bleu(translate(model, validation[0]), [[line] for line in validation[1]])
        found = translate(model, test[0])
        experiment.write_lines(folder / "test.txt", found)

        at = min(range(len(found)), key=lambda at: abs(len(test[0][at]) - DRAWN_LENGTH))
        if kind not in ("none", "transformer"):
            weights = weights_of(model, source.encode([test[0][at]]), target.encode([found[at]]))
            words = [[*line, "<end>"] for line in (found[at], test[0][at])]
            draw_weights(folder / "alignment.png", weights[0], words[0], words[1], ("Translation", "Source"))
        row = {"Attention": kind, "Validation BLEU": f"{held:.1f}", **(scores(found, test) if test[1] else {})}
        return [row | experiment.cost_cells(cost)]

    experiment.run_each(given, run)


if __name__ == "__main__":
    experiment.as_command(main)
