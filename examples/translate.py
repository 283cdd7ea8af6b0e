"""Translation, with each kind of attention. A file has one sentence a line, with spaces between its tokens."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from samv_keras import InputError
from seq2seq import encoders, experiment, options
from seq2seq.experiment import Row, TextData
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import attention_weights
from seq2seq.text import MAX_TOKENS, Corpus, Line, bleu
from seq2seq.training import Settings, train

KINDS = ("none", "additive", "multiplicative", "sigmoid", "chain", "transformer")
SCALED_KINDS = ("multiplicative", "sigmoid", "chain")  # Their scores are products, which would saturate at this width.
ENCODERS = {"recurrent": encoders.recurrent, "transformer": encoders.transformer}
SETTINGS = Settings(width=256, epochs=5, batch_tokens=1024, learning_rate=3e-3, dropout=0.15, smoothing=0.1)
TRANSFORMER_SETTINGS = replace(SETTINGS, learning_rate=1e-3, dropout=0.1)
QUICK_SIZES = (40, 4, 4)  # Training, validation and test sentences.
MIN_WORD_COUNT = 2  # Rarer words are unknown, so that training meets some.
SOURCE_LENGTHS = {"1-9": range(10), "10-14": range(10, 15), "15-19": range(15, 20), "20+": range(20, MAX_TOKENS + 1)}
DRAWN_LENGTH = 12


def synthetic_corpus(size: int, seed: int) -> Corpus:
    """Into a language in which words are capitals, and come in reverse."""
    random = np.random.default_rng(seed)
    sources = [random.choice(list("abcdef"), random.integers(2, 4)).tolist() for _ in range(size)]
    targets = [[word.upper() for word in reversed(line)] for line in sources]
    return Corpus(sources, targets)


def bleu_cell(translations: list[Line], targets: list[Line]) -> str:
    return f"{bleu(translations, [[target] for target in targets]):.1f}" if targets else ""


def score(translations: list[Line], test: Corpus) -> Row:
    """BLEU over all sentences, and by the source's length."""
    row = {"Test BLEU": bleu_cell(translations, test.targets)}
    for heading, lengths in SOURCE_LENGTHS.items():
        indices = [index for index, source in enumerate(test.sources) if len(source) in lengths]
        row[heading] = bleu_cell([translations[index] for index in indices], [test.targets[index] for index in indices])
    return row


def draw_alignment(path: Path, model: EncoderDecoder, data: TextData, translations: list[Line]) -> None:
    """Of the test sentence whose length is nearest to DRAWN_LENGTH."""
    index = np.argmin([abs(len(source) - DRAWN_LENGTH) for source in data.test.sources])
    source, translation = data.test.sources[index], translations[index]
    pair = data.encode(Corpus([source], [translation]))
    (weights,) = attention_weights(model, pair.sources, pair.targets)
    draw_weights(path, weights, [*translation, "<end>"], [*source, "<end>"], ylabel="Translation", xlabel="Source")


def run(kind: str, folder: Path, data: TextData, settings: Settings, encoder_name: str) -> list[Row]:
    encoder = ENCODERS[encoder_name](len(data.source_vocabulary), settings.width, settings.dropout)
    model = EncoderDecoder(
        encoder, kind, len(data.target_vocabulary), settings.width, settings.dropout, scaled=kind in SCALED_KINDS
    )
    cost = train(model, data.train_pairs, data.validation_pairs, settings, folder)

    validation_bleu = bleu_cell(data.predict(model, data.validation.sources), data.validation.targets)
    translations = data.predict(model, data.test.sources)
    experiment.write_outputs(folder, translations)
    if kind not in ("none", "transformer"):
        draw_alignment(folder / "alignment.png", model, data, translations)
    test_scores = score(translations, data.test) if data.test.targets else {}
    return [{"Attention": kind, "Validation BLEU": validation_bleu, **test_scores, **experiment.cost_cells(cost)}]


def main(argv: list[str] | None = None) -> None:
    parser = options.make_parser(__doc__, KINDS)
    options.add_corpus_options(parser)
    parser.add_argument("--encoder", choices=ENCODERS, help="By default, the Transformer's own or else recurrent.")
    arguments = parser.parse_args(argv)
    recurrent_settings = options.read_settings(arguments, SETTINGS)
    transformer_settings = options.read_settings(arguments, TRANSFORMER_SETTINGS)
    corpora = options.read_corpora(arguments)
    if corpora is None:
        if not arguments.quick:
            raise InputError(f"Expected {options.CORPUS_OPTIONS}, or --quick.")
        corpora = [synthetic_corpus(size, seed) for seed, size in enumerate(QUICK_SIZES)]
    data = TextData(corpora, MIN_WORD_COUNT)

    def run_kind(kind: str, folder: Path) -> list[Row]:
        if kind == "transformer":
            return run(kind, folder, data, transformer_settings, arguments.encoder or "transformer")
        return run(kind, folder, data, recurrent_settings, arguments.encoder or "recurrent")

    experiment.run_each_kind(arguments, run_kind)


if __name__ == "__main__":
    experiment.run_as_command(main)
