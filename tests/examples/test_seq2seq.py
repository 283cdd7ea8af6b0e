import gzip
import itertools
import zipfile

import keras
import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax

import formulas
import photographs
import samv_keras as samv
import spans
import transduce
import translate
from seq2seq import encoders
from seq2seq.batches import Batches, Pairs
from seq2seq.model import EncoderDecoder
from seq2seq.pictures import draw_weights
from seq2seq.search import beam_search
from seq2seq.text import END, PAD, START, Corpus, Vocabulary, bleu, read_corpus, read_lines
from seq2seq.training import TokenLoss

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* a mask attached", "ignore:`build")


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_what_enumeration_finds_and_a_beam_of_one_is_greedy(seed):
    # By row, the token before the last, the last token, and the next.
    log_probabilities = log_softmax(2 * np.random.default_rng(seed).normal(size=(3, 6, 6, 6)), axis=-1)
    words = (3, 4, 5)
    max_lengths = np.array([4, 2, 3])

    def step(tokens, state):
        rows, earlier_tokens = state
        return log_probabilities[rows, earlier_tokens, tokens], [rows, tokens]

    def mean_score(row, tokens):
        path = [PAD, START, *tokens]
        return np.mean([log_probabilities[row, *path[start : start + 3]] for start in range(len(tokens))])

    initial_state = [np.arange(3), np.full(3, PAD)]
    wide = beam_search(step, initial_state, 200, max_lengths)
    narrow = beam_search(step, initial_state, 1, max_lengths)
    for row, max_length in enumerate(max_lengths):
        ended = [(*line, END) for length in range(max_length) for line in itertools.product(words, repeat=length)]
        cut_off = list(itertools.product(words, repeat=max_length))
        assert tuple(wide[row]) == max(ended + cut_off, key=lambda tokens: mean_score(row, tokens))
        greedy = [PAD, START]
        while greedy[-1] != END and len(greedy) < 2 + max_length:
            greedy.append(END + log_probabilities[row, greedy[-2], greedy[-1], END:].argmax())
        assert narrow[row].tolist() == greedy[2:]


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("kind", ["none", "additive", "sigmoid", "chain", "hard", "transformer"])
def test_one_token_at_a_time_gives_the_logits_of_training_whatever_the_padding(kind):
    keras.utils.set_random_seed(0)
    encoder = (encoders.transformer if kind == "transformer" else encoders.recurrent)(9, 8)
    model = EncoderDecoder(encoder, kind, 7, 8)
    source = np.array([[4, 5, END]])
    tokens = np.array([[START, 4, 6]])
    training_logits = model((np.pad(source, ((0, 0), (0, 2))), np.pad(tokens, ((0, 0), (0, 1)))))
    state = model.encode(source)
    for position in range(3):
        logits, state, _ = model.decode(keras.ops.array(tokens[:, [position]]), state)
        np.testing.assert_allclose(logits[0, 0], training_logits[0, position], atol=1e-5)


def test_the_loss_is_keras_s_smoothed_cross_entropy():
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    targets = np.array([[1, 4, PAD], [2, 2, 3]])
    by_token = keras.losses.categorical_crossentropy(np.eye(5)[targets], logits, from_logits=True, label_smoothing=0.1)
    loss = TokenLoss(0.1)(targets, logits, (targets != PAD).astype("float32"))
    assert float(loss) == pytest.approx(np.asarray(by_token)[targets != PAD].mean(), abs=1e-6)


@pytest.mark.parametrize("few_buckets", [False, True])
def test_an_epoch_counts_each_pair_once_even_if_its_first_batches_are_alike(few_buckets):
    lengths = np.random.default_rng(0).integers(1, 9, 101)
    rows = [np.array([10 + index] * length + [END], "int32") for index, length in enumerate(lengths)]
    batches = Batches(Pairs(rows, rows), 30, few_buckets)
    batches.plans.sort(key=lambda plan: plan.bucket.source_length)
    counted = []
    for (sources, decoder_inputs), targets, weights in batches.dataset().as_numpy_iterator():
        assert (sources == targets).all()
        assert (decoder_inputs[:, 0] == START).all() and (decoder_inputs[:, 1] == targets[:, 0]).all()
        counted += targets[weights > 0].tolist()
    assert sorted(counted) == sorted(np.concatenate(rows))


def test_text_reads_alike_however_it_is_saved(tmp_path):
    text = "ein Mädchen\n\n<pad>  läuft\u2028weg\n"
    lines = [["ein", "Mädchen"], [], ["<pad>", "läuft", "weg"]]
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
        read_corpus(tmp_path / name, tmp_path / "b")


def test_pictures_are_read_from_a_folder_or_a_zip_and_faults_are_named(tmp_path):
    rows = [f"{split}.png\t{split}\tA {split} field" for split in photographs.SPLITS]
    for shade, split in enumerate(photographs.SPLITS):
        Image.new("L", (9, 5), shade).save(tmp_path / f"{split}.png")

    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in tmp_path.glob("*.png"):
            archive.write(path, path.name)

    def read(*more_rows, images=tmp_path):
        (tmp_path / "captions.tsv").write_text("\n".join(["image\tsplit\tcaption", *rows, *more_rows]))
        return photographs.read(tmp_path / "captions.tsv", images)

    test = read("\t\t", '"test.png"\t test \tNA')[2]
    assert test.captions == [[["a", "test", "field"], ["na"]]] and (test.images == np.full((1, 64, 64, 3), 2)).all()
    assert (read(images=tmp_path / "all.zip")[2].images == test.images).all()
    for row, message in (
        ("test.png\tdev\tx", "Unknown split 'dev'"),
        ("test.png\ttrain\tx", "more than one split"),
        ("lost.png\tval\tx", "lost.png"),
        ('val.png\tval\t"x\nval.png\tval\t"y', "swallows"),
    ):
        with pytest.raises(samv.InputError, match=message):
            read(row)


def test_a_token_is_drawn_as_text_even_if_it_looks_like_a_formula(tmp_path):
    draw_weights(tmp_path / "weights.png", np.eye(1), ["$^$"], ["$^$"], "Row", "Column")
    with Image.open(tmp_path / "weights.png") as image:
        assert (8, 48, 107) in {colour for _, colour in image.convert("RGB").getcolors(2**24)}  # The darkest blue.


def test_bleu_counts_an_n_gram_that_is_in_any_reference():
    outputs = [list("abcde")]
    references = [[list("abcdx"), list("yyyde")]]
    assert bleu(outputs, references) == pytest.approx(100 * (5 / 5 * 4 / 4 * 2 / 3 * 1 / 2) ** 0.25)


def test_translations_are_scored_by_the_length_of_their_source():
    test = Corpus([["x"] * 9, ["x"] * 10], [list("abcde"), list("vwxyz")])
    row = translate.score([list("abcde"), list("vwxyq")], test)
    assert row == {
        "Test BLEU": f"{100 * (9 / 10 * 7 / 8 * 5 / 6 * 3 / 4) ** 0.25:.1f}",
        "1-9": "100.0",
        "10-14": f"{100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25:.1f}",
        "15-19": "",
        "20+": "",
    }


def test_formulas_are_scored_by_depth_up_to_their_first_mistake():
    test = Corpus([list("()"), list("()"), list("(())"), list("(())")], [list("abcd")] * 4)
    outputs = [list("abxd"), list("abcd"), list("x"), list("abcde")]
    assert transduce.score(outputs, test) == {"Depth 1": "75.0 (50.0)", "Depth 2": "50.0 (0.0)"}


def test_spans_are_scored_by_the_share_of_the_weight_on_the_longest_run():
    test = Corpus([list("a.aa"), list("bb.c")], [["a"], ["b"]])
    weights = np.array([[0.1, 0.2, 0.3, 0.4], [0.1, 0.1, 0.9, 0.9]])
    assert spans.score([["a"], ["c"]], weights, test) == {"Accuracy": "50.0%", "Weight on the span": "40.0%"}


def test_formulas_have_their_depth_and_value_and_the_parts_share_none():
    left = formulas.Operation("+", [formulas.Operation("+", ["15", "7"]), "1", "8"])
    example = formulas.Operation("*", [left, formulas.Operation("+", ["19", "0", "11"])])
    assert " ".join(formulas.prefix(example)) == "( * ( + ( + 15 7 ) 1 8 ) ( + 19 0 11 ) )"
    assert " ".join(formulas.infix(example)) == "( ( 15 + 7 ) + 1 + 8 ) * ( 19 + 0 + 11 )"
    first, second = formulas.random_corpora([{1: 300, 4: 5}, {1: 300}])
    assert [formulas.depth_of(line) for line in first.sources] == [1] * 300 + [4] * 5
    assert len({tuple(line) for line in first.sources + second.sources}) == 605


def test_only_its_being_unbroken_tells_the_span_from_the_decoys():
    corpus = spans.synthetic_corpus(50, seed=0)
    for line, target in zip(corpus.sources, corpus.targets, strict=True):
        span = line[spans.span_of(line, target)]
        assert len(line) == 40
        assert [line.count(letter) for letter in set(line) - {"."}] == [len(span)] * 3
        assert [run for run in "".join(line).split(".") if len(run) > 1] == ["".join(span)]
