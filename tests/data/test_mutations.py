"""A damaged file or plan gives an InputError or a result, and never a traceback."""

import copy
import gzip
import os
from contextlib import suppress

import numpy as np
import pytest

from samv_data import InputError, load_views
from tests.data import omics

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = int(os.environ.get("SAMV_SEEDS", 3))
WRITERS = [*omics.WRITERS, omics.cbioportal, omics.feather]
INSERTS = [b"\t", b",", b"\n", b'"', b"#", b"!", b"\r", b"NA", b"-1", b"1e99", b"\xff", b"\n\n", b" ", b"99999999999"]
ODD_VALUES = [None, "", "x", "*", "rows", "columns", "long", "label", "prefix", 0, 3, [], ["x"], {}, {"x": "*"}]


def mutated(content, random):
    start = random.integers(len(content))
    lines = content.splitlines(keepends=True)
    line = random.integers(len(lines))
    return [
        content[:start],
        content[:start] + content[start + random.integers(1, 30) :],
        content[:start] + INSERTS[random.integers(len(INSERTS))] + content[start:],
        content[:start] + random.bytes(1) + content[start + 1 :],
        b"".join(lines[:line] + lines[line + 1 :]),
        b"".join(lines[: line + 1] + lines[line:]),
        b"".join(lines[: random.integers(1, 4)]),
    ][random.integers(7)]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_mutated_file_or_plan_gives_an_input_error_or_a_result(writer, tmp_path):
    plan = load_views(writer(tmp_path)).source.plan
    paths = sorted(tmp_path.iterdir())
    random = np.random.default_rng(WRITERS.index(writer))
    for _ in range(ROUNDS):
        path = paths[random.integers(len(paths))]
        original = path.read_bytes()
        is_packed = path.suffix == ".gz" and random.random() < 0.8
        path.write_bytes(
            gzip.compress(mutated(gzip.decompress(original), random)) if is_packed else mutated(original, random)
        )
        with suppress(InputError):
            load_views(tmp_path, plan=plan if random.random() < 0.25 else None)
        path.write_bytes(original)

        edited = copy.deepcopy(plan)
        each = edited["inputs"][random.integers(len(edited["inputs"]))]
        each[list(each)[random.integers(len(each))]] = ODD_VALUES[random.integers(len(ODD_VALUES))]
        with suppress(InputError):
            load_views(tmp_path, plan=edited)
