"""Lines of text, their token ids, and BLEU. A token is whatever lies between spaces."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sacrebleu

from samv_keras import InputError

SPECIAL_TOKENS = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIAL_TOKENS))
MAX_TOKENS = 512

Line = list[str]


class Corpus(NamedTuple):
    """Each source's target. A test corpus may have no targets."""

    sources: list[Line]
    targets: list[Line]


def read_lines(path: Path) -> list[Line]:
    """Of a UTF-8 file, which is gzipped if its name ends in .gz."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig") as file:
            lines = [tokenise(text, f"Line {number} of {path}") for number, text in enumerate(file, start=1)]
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text, plain or in a .gz file: {error}") from None
    if not any(lines):
        raise InputError(f"{path} holds no text.")
    return lines


def tokenise(text: str, origin: str) -> Line:
    """`origin` names the text in an error."""
    if "\0" in text:
        raise InputError(f"{origin} holds a zero byte, as UTF-16 text does. Save it as UTF-8.")
    line = text.split()
    if len(line) > MAX_TOKENS:
        raise InputError(f"{origin} has {len(line)} tokens, and the most is {MAX_TOKENS}. Put one sentence on a line.")
    return line


def read_corpus(source_path: Path, target_path: Path | None = None) -> Corpus:
    sources = read_lines(source_path)
    if target_path is None:
        return Corpus(sources, [])
    targets = read_lines(target_path)
    if len(sources) != len(targets):
        raise InputError(
            f"{source_path} has {len(sources)} lines, but {target_path} has {len(targets)}. They must pair up."
        )
    return Corpus(sources, targets)


class Vocabulary:
    """The tokens that occur at least `min_count` times. Any other is unknown."""

    def __init__(self, lines: Iterable[Line], min_count: int = 1) -> None:
        counts = Counter(token for line in lines for token in line)
        words = sorted(token for token, count in counts.items() if count >= min_count)
        self.tokens = [*SPECIAL_TOKENS, *words]
        # Text that spells a special token is a word like any other.
        self._id_of_word = {word: token_id for token_id, word in enumerate(words, start=len(SPECIAL_TOKENS))}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, lines: Iterable[Line]) -> list[np.ndarray]:
        """Each line's token ids, and then END, so that none is empty."""
        rows = ([self._id_of_word.get(word, UNKNOWN) for word in line] for line in lines)
        return [np.array([*token_ids, END], "int32") for token_ids in rows]

    def decode(self, rows: Iterable[Iterable[int]]) -> list[Line]:
        return [[self.tokens[token_id] for token_id in row if token_id not in (PAD, END)] for row in rows]


def bleu(outputs: Sequence[Line], references: Sequence[Sequence[Line]], order: int = 4) -> float:
    """sacreBLEU over the corpus, on the tokens as they are. Each output has its own list of references."""
    # sacreBLEU takes equally many for each output, and a repeated reference changes nothing.
    max_references = max(len(lines) for lines in references)
    streams = [[" ".join(lines[min(index, len(lines) - 1)]) for lines in references] for index in range(max_references)]
    scorer = sacrebleu.BLEU(tokenize="none", force=True, max_ngram_order=order)
    return scorer.corpus_score([" ".join(line) for line in outputs], streams).score
