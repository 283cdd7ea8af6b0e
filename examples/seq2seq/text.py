"""Lines of text, their codes, and BLEU. A token is whatever lies between spaces."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import sacrebleu

from samv_keras import InputError

SPECIAL = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIAL))
MOST_TOKENS = 512

Line = list[str]
Corpus = tuple[list[Line], list[Line]]  # Sources and their targets.


def read_lines(path: Path) -> list[Line]:
    """Of a UTF-8 file, which is gzipped if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = [tokens(line, f"Line {number} of {path}") for number, line in enumerate(file, 1)]
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text, plain or in a .gz file: {error}") from None
    if not any(lines):
        raise InputError(f"{path} holds no text.")
    return lines


def tokens(text: str, where: str) -> Line:
    if "\0" in text:
        raise InputError(f"{where} holds a zero byte, as UTF-16 text does. Save it as UTF-8.")
    if len(line := text.split()) > MOST_TOKENS:
        raise InputError(f"{where} has {len(line)} tokens, and the most is {MOST_TOKENS}. Put one sentence on a line.")
    return line


def read_pairs(source: Path, target: Path) -> Corpus:
    sources, targets = read_lines(source), read_lines(target)
    if len(sources) != len(targets):
        raise InputError(f"{source} has {len(sources)} lines, but {target} has {len(targets)}. They must pair up.")
    return sources, targets


class Vocabulary:
    """The tokens that occur at least `least` times. Any other is unknown."""

    def __init__(self, lines: Iterable[Line], least: int = 1) -> None:
        counts = Counter(token for line in lines for token in line)
        self.tokens = [*SPECIAL, *sorted(token for token, count in counts.items() if count >= least)]
        self._codes = {token: code for code, token in enumerate(self.tokens) if code >= len(SPECIAL)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, lines: Iterable[Line]) -> list[np.ndarray]:
        """Each line's codes, and then END, so that none is empty."""
        return [np.array([*(self._codes.get(token, UNKNOWN) for token in line), END], "int32") for line in lines]

    def decode(self, rows: Iterable[Iterable[int]]) -> list[Line]:
        return [[self.tokens[code] for code in row if code not in (PAD, END)] for row in rows]


def bleu(found: Sequence[Line], references: Sequence[Sequence[Line]], order: int = 4) -> float:
    """sacreBLEU over the corpus, on the tokens as they are. Each line has its own list of references."""
    most = max(map(len, references))
    streams = [[" ".join(own[min(at, len(own) - 1)]) for own in references] for at in range(most)]
    scorer = sacrebleu.BLEU(tokenize="none", force=True, max_ngram_order=order)
    return scorer.corpus_score([" ".join(line) for line in found], streams).score
