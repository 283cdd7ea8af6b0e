"""The check that an artefact, loaded from disk, answers as the Keras model does."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError
from samv_data.view import View
from samv_keras.export.signatures import Signatures
from samv_keras.masking import where_present
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.model import SAMVModel
from samv_keras.model.rows import Rows, input_rows

EXACT = 1e-5
DRAWN_ROWS = 64
MOST_ROWS = 10_000

Arrays = Mapping[str, np.ndarray]
Runner = Callable[[str, Arrays], Arrays]  # A signature's name and its inputs give its outputs.


@dataclass(frozen=True)
class Export:
    """A written file and its check. The differences, with and without absent views, are in probabilities or, in
    regression, in deviations of the target.

    Attributes:
        largest_difference: In any probability of any row.
        mean_difference: The mean over rows of each row's largest.
        agreement: The share of answers with the model's class. None in regression.
        accuracy_change: The export's accuracy minus the model's, on the rows as given. None without classes.
    """

    path: Path
    size: int
    rows: int
    largest_difference: float
    mean_difference: float
    agreement: float | None
    accuracy_change: float | None

    def __fspath__(self) -> str:
        return str(self.path)


def drawn_rows(model: SAMVModel, count: int = DRAWN_ROWS) -> Rows:
    """Made-up rows that follow each column's training statistics."""
    random, views = np.random.default_rng(0), {}
    for view in model.schema.views:
        scaling = model.scaling_of(view.name)
        mean, deviation = scaling.mean.numpy().astype("float64"), scaling.deviation.numpy().astype("float64")
        if view.vocabulary is not None:
            values = random.integers(view.vocabulary, size=(count, view.steps, 1)).astype(float)
        elif scaling.kind == "counts":  # Zero or one other value, with the column's own mean and deviation.
            filled = mean**2 / np.maximum(mean**2 + deviation**2, 1e-300)
            values = (random.random((count, view.width)) < filled) * mean / np.maximum(filled, 1e-30)
        else:
            values = random.normal(mean, deviation, (count, *view.usual_shape))
        for column, categories in scaling.categories:
            values[:, column] = random.integers(max(categories, 1), size=count)
        views[view.name] = View(values.astype("float32"), np.ones(count, bool))
    return Rows(views)


def rows_to_check(model: SAMVModel, data: Any) -> Rows:
    if data is None:
        return drawn_rows(model)
    rows = input_rows(model.schema, data)
    if isinstance(data, MultiViewData) and data.y is not None and data.task.key == model.task.key:
        rows = replace(rows, y=model.task.adopt(data.task, data.y, strict=False))
    if len(rows) > MOST_ROWS:
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
    return rows


def compare(signatures: Signatures, run: Runner, rows: Rows, path: Path, size: int, tolerance: float | None) -> Export:
    """Fails unless every answer is within EXACT or, given a `tolerance`, the mean difference is within that."""
    pairs = [(want, run(signature, inputs)) for want, signature, inputs in _requests(signatures, rows)]
    task, last = signatures.model.task, signatures.model.network.last
    wanted, found = (np.concatenate([pair[side][last.name] for pair in pairs]) for side in (0, 1))
    differences = (np.abs(wanted - found) / last.unit(wanted)).max(axis=1)
    decided = [task.decide(side, last.get_calibration()) for side in (wanted, found)]
    agreement, change = task.agreement(*decided), None
    if agreement is not None and rows.y is not None and (known := task.known(rows.y)).any():
        before, after = (task.agreement(side[: len(rows)][known], rows.y[known]) or 0.0 for side in decided)
        change = after - before
    report = Export(path, size, len(rows), float(differences.max()), float(differences.mean()), agreement, change)
    if tolerance is None:
        others = [np.abs(want[name] - got[name]).max() for want, got in pairs for name in want.keys() - {last.name}]
        worst = np.max([report.largest_difference, *others])
        if not report.largest_difference <= EXACT or not worst <= 10 * EXACT:  # `not`, so that NaN fails.
            raise InputError(
                f"The export's answers differ from the model's by up to {worst:.2g}, and {EXACT:g} is allowed."
                " Nothing was written. Check any layer of your own for randomness or unstable arithmetic."
            )
    elif not report.mean_difference <= tolerance:
        classes = "" if agreement is None else f"; {agreement:.1%} of the classes agree"
        raise InputError(
            f"The quantized {last.name} differ from the model's by {report.mean_difference:.2g} on average, past the"
            f" tolerance of {tolerance:g}{classes}. Nothing was written. Quantize less,"
            " or raise --tolerance (tolerance=)."
        )
    return report


def _requests(signatures: Signatures, rows: Rows) -> Iterator[tuple[Arrays, str, Arrays]]:
    """The model's answer, a signature and its inputs: first for the rows as given, then with views taken away."""
    random, step = np.random.default_rng(0), inference_batch_size(rows)
    for hide in (False, True):
        for start in range(0, len(rows), step):
            whole = list(rows.batch(slice(start, start + step))[0].values())
            present = random.random((len(whole[0]), len(whole))) >= 0.3 * hide
            views = [where_present(kept, x).numpy() for kept, x in zip(present.T, whole, strict=True)]
            answer = signatures.network(dict(zip(signatures.schema.names, views, strict=True)), training=False)
            want = {name: value.numpy() for name, value in answer.items()}
            names = [spec.name for spec in signatures.specs]
            yield want, "serving_default", dict(zip(names, views, strict=True))
            if hide:
                yield want, "masked", dict(zip([*names, "present"], [*whole, present.astype("float32")], strict=True))
