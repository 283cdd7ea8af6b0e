"""What the experiments share: encoded text, the loop over kinds of attention, and the files that they write."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf
from tabulate import tabulate

from samv_keras import InputError
from seq2seq.batches import Pairs
from seq2seq.folders import exclusive_folder
from seq2seq.model import EncoderDecoder
from seq2seq.search import generate
from seq2seq.text import Corpus, Line, Vocabulary
from seq2seq.training import Cost

Row = dict[str, str]  # One row of the printed table, by heading.


class TextData:
    """Three corpora, the vocabularies of the first, and the first two as token ids."""

    def __init__(self, corpora: Sequence[Corpus], min_count: int = 1) -> None:
        self.train, self.validation, self.test = corpora
        self.source_vocabulary = Vocabulary(self.train.sources, min_count)
        self.target_vocabulary = Vocabulary(self.train.targets, min_count)
        self.train_pairs = self.encode(self.train)
        self.validation_pairs = self.encode(self.validation)

    def encode(self, corpus: Corpus) -> Pairs:
        return Pairs(self.source_vocabulary.encode(corpus.sources), self.target_vocabulary.encode(corpus.targets))

    def predict(self, model: EncoderDecoder, sources: list[Line], max_length: int | None = None) -> list[Line]:
        """The model's output for each source. By default it may be a little over twice as long as its source."""
        max_lengths = [max_length or 2 * len(line) + 5 for line in sources]
        return self.target_vocabulary.decode(generate(model, self.source_vocabulary.encode(sources), max_lengths))


def run_each_kind(arguments: argparse.Namespace, run: Callable[[str, Path], list[Row]]) -> None:
    """Calls `run(kind, its folder)` for each kind, and prints their rows as one table. Each folder keeps its own."""
    kinds = list(dict.fromkeys(arguments.attention))
    all_rows: list[Row] = []
    for kind in kinds:
        folder = arguments.out / kind if len(kinds) > 1 else arguments.out
        keras.utils.set_random_seed(arguments.seed or 0)
        # Tracing takes far longer than the quick mode's few steps.
        with exclusive_folder(folder), _keras_settings(eager=arguments.quick, bfloat16=arguments.bfloat16):
            rows = run(kind, folder)
            (folder / "report.md").write_text(_markdown(rows), encoding="utf-8")
        all_rows += [row for row in rows if row not in all_rows]  # A baseline's row comes with every kind.
    print(_markdown(all_rows), end="")


def cost_cells(cost: Cost) -> Row:
    return {"Weights": f"{cost.n_weights:,}", "CPU minutes": f"{cost.cpu_minutes:.1f}"}


def write_outputs(folder: Path, lines: Sequence[Line]) -> None:
    (folder / "test.txt").write_text("".join(" ".join(line) + "\n" for line in lines), encoding="utf-8")


def run_as_command(main: Callable[[], None]) -> None:
    """Ends a user's mistake, or Ctrl-C, with one line and no traceback."""
    try:
        main()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit("Stopped. Finished epochs are kept, and the same command carries on.")


@contextmanager
def _keras_settings(eager: bool, bfloat16: bool) -> Iterator[None]:
    was_eager = tf.config.functions_run_eagerly()
    previous_policy = keras.config.dtype_policy()
    tf.config.run_functions_eagerly(eager)
    keras.config.set_dtype_policy("mixed_bfloat16" if bfloat16 else "float32")
    try:
        with warnings.catch_warnings():
            # Keras's recurrent layers use a mask and then warn that they drop it. Here it is passed on by hand.
            warnings.filterwarnings("ignore", "Layer .* a mask attached|Even though the `tf.config|`build")
            yield
    finally:
        tf.config.run_functions_eagerly(was_eager)
        keras.config.set_dtype_policy(previous_policy)


def _markdown(rows: list[Row]) -> str:
    return tabulate(rows, "keys", "github", stralign=None, disable_numparse=True) + "\n"
