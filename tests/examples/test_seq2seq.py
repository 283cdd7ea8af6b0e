import gzip
import itertools

import keras
import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax

import formulas
import photographs
import samv_keras as samv
import spans
from seq2seq import encoders
from seq2seq.batches import Batches, Pairs
from seq2seq.model import EncoderDecoder
from seq2seq.search import beam_search
from seq2seq.text import END, PAD, START, Vocabulary, bleu, read_lines, read_pairs
from seq2seq.training import TokenLoss
from transduce import share_before_failure

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* a mask attached", "ignore:`build")


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_what_enumeration_finds_and_a_beam_of_one_is_greedy(seed):
    logs = log_softmax(2 * np.random.default_rng(seed).normal(size=(3, 6, 6, 6)), axis=-1)  # [row, before, last, next]
    longest = np.array([4, 2, 3])

    def step(tokens, state):
        return logs[state[0], state[1], tokens], [state[0], tokens]

    def mean_score(row, tokens):
        path = [PAD, START, *tokens]
        return np.mean([logs[row, *path[at : at + 3]] for at in range(len(tokens))])

    start = [np.arange(3), np.full(3, PAD)]
    for row, (wide, narrow) in enumerate(zip(*(beam_search(step, start, k, longest) for k in (200, 1)), strict=True)):
        ended = [(*words, END) for size in range(longest[row]) for words in itertools.product((3, 4, 5), repeat=size)]
        every = [*ended, *itertools.product((3, 4, 5), repeat=longest[row])]
        assert tuple(wide) == max(every, key=lambda tokens: mean_score(row, tokens))
        path = [PAD, START]
        while path[-1] != END and len(path) < 2 + longest[row]:
            path.append(END + logs[row, path[-2], path[-1], END:].argmax())
        assert narrow.tolist() == path[2:]


@pytest.mark.parametrize("kind", ["none", "additive", "sigmoid", "chain", "hard", "transformer"])
def test_one_token_at_a_time_gives_the_logits_of_training_whatever_the_padding(kind):
    keras.utils.set_random_seed(0)
    encoder = (encoders.transformer if kind == "transformer" else encoders.recurrent)(9, 8)
    model, source, tokens = EncoderDecoder(encoder, kind, 7, 8), np.array([[4, 5, END]]), np.array([[START, 4, 6]])
    whole = model((np.pad(source, ((0, 0), (0, 2))), np.pad(tokens, ((0, 0), (0, 1)))))
    state = model.begin(source)
    for at in range(3):
        logits, state, _ = model.advance(keras.ops.array(tokens[:, [at]]), state)
        np.testing.assert_allclose(logits[0, 0], whole[0, at], atol=1e-5)


def test_the_loss_is_keras_s_smoothed_cross_entropy():
    logits, targets = (
        np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32"),
        np.array([[1, 4, 0], [2, 2, 3]]),
    )
    each = keras.losses.categorical_crossentropy(np.eye(5)[targets], logits, from_logits=True, label_smoothing=0.1)
    found = TokenLoss(0.1)(targets, logits, (targets > 0).astype("float32"))
    assert float(found) == pytest.approx(np.asarray(each)[targets > 0].mean(), abs=1e-6)


@pytest.mark.parametrize("few_shapes", [False, True])
def test_an_epoch_counts_each_pair_once_even_if_its_first_batches_are_alike(few_shapes):
    lengths = np.random.default_rng(0).integers(1, 9, 101)
    rows = [np.array([10 + at] * length + [END], "int32") for at, length in enumerate(lengths)]
    batches = Batches(Pairs(rows, rows), 30, few_shapes)
    batches.plan.sort(key=lambda batch: batch[2][0])
    counted = []
    for (sources, read), targets, weights in batches.dataset().as_numpy_iterator():
        assert (sources == targets).all() and (read[:, 0] == START).all() and (read[:, 1] == targets[:, 0]).all()
        counted += targets[weights > 0].tolist()
    assert sorted(counted) == sorted(np.concatenate(rows))


def test_text_reads_alike_however_it_is_saved(tmp_path):
    text, lines = "ein Mädchen\n\n<pad>  läuft\u2028weg\n", [["ein", "Mädchen"], [], ["<pad>", "läuft", "weg"]]
    (tmp_path / "plain").write_text(text, "utf-8")
    (tmp_path / "windows").write_text(text.rstrip(), "utf-8-sig", newline="\r\n")
    (tmp_path / "packed.gz").write_bytes(gzip.compress(text.encode()))
    assert [read_lines(path) for path in tmp_path.iterdir()] == [lines] * 3
    words = Vocabulary(lines)
    assert words.decode(words.encode([*lines, ["neu"]])) == [*lines, ["<unk>"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", "ä\n".encode("cp1252"), "as UTF-8"),
        ("a", "x\n".encode("utf-16-le"), "as UTF-16 text does"),
        ("a.gz", gzip.compress(b"x\n", mtime=0)[:-9], "Cannot read"),
        ("a", b"\n", "holds no text"),
        ("a", b"x " * 513, "Line 1 of .* has 513 tokens"),
        ("a", b"x\ny\n", "has 2 lines, but"),
    ],
)
def test_text_that_cannot_be_used_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "b").write_text("x\n")
    with pytest.raises(samv.InputError, match=message):
        read_pairs(tmp_path / name, tmp_path / "b")


def test_pictures_are_read_from_a_folder_and_faults_are_named(tmp_path):
    rows = [f"{split}.png\t{split}\tA {split} field" for split in photographs.SPLITS]
    for shade, split in enumerate(photographs.SPLITS):
        Image.new("L", (9, 5), shade).save(tmp_path / f"{split}.png")

    def read(*more):
        (tmp_path / "captions.tsv").write_text("\n".join(["image\tsplit\tcaption", *rows, *more]))
        return photographs.read(tmp_path / "captions.tsv", tmp_path)

    test = read("\t\t", '"test.png"\t test \tNA')[2]
    assert test.captions == [[["a", "test", "field"], ["na"]]] and (test.images == np.full((1, 64, 64, 3), 2)).all()
    for row, message in (
        ("test.png\ttrain\tx", "more than one split"),
        ("lost.png\tval\tx", "lost.png"),
        ('val.png\tval\t"x\nval.png\tval\t"y', "swallows"),
    ):
        with pytest.raises(samv.InputError, match=message):
            read(row)


def test_scores_worked_by_hand():
    found, references = [list("abcde")], [[list("abcdx"), list("yyyde")]]
    assert bleu(found, references) == pytest.approx(100 * (5 / 5 * 4 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert [share_before_failure(list(ours), list("abcd")) for ours in ("abxd", "x", "abcde")] == [0.5, 0, 1]


def test_formulas_have_their_depth_and_value_and_the_parts_share_none():
    example = "*", [("+", [("+", ["15", "7"]), "1", "8"]), ("+", ["19", "0", "11"])]
    assert " ".join(formulas.prefix(example)) == "( * ( + ( + 15 7 ) 1 8 ) ( + 19 0 11 ) )"
    assert " ".join(formulas.infix(example)) == "( ( 15 + 7 ) + 1 + 8 ) * ( 19 + 0 + 11 )"
    first, second = formulas.corpora({1: 300, 4: 5}, {1: 300})
    assert [formulas.depth_of(line) for line in first[0]] == [1] * 300 + [4] * 5
    assert len({tuple(line) for line in first[0] + second[0]}) == 605


def test_only_its_being_unbroken_tells_the_span_from_the_decoys():
    for line, answer in zip(*spans.made(50, 0), strict=True):
        span = line[spans.span_of(line, answer)]
        assert [line.count(letter) for letter in {*line} - {"."}] == [len(span)] * 3
        assert len(line) == 40 and [run for run in "".join(line).split(".") if len(run) > 1] == ["".join(span)]
