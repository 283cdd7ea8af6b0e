"""The check that an export, loaded from disk, predicts as the Keras model does."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from samv_data.errors import InputError
from samv_keras.export.signatures import Signatures
from samv_keras.masking import where_present
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.rows import Rows

PREDICTION_TOLERANCE = 1e-5
ATTENTION_TOLERANCE = 1e-4
HIDDEN_SHARE = 0.3  # Of the views, in the second half of the requests.

Arrays = Mapping[str, np.ndarray]
Runner = Callable[[str, Arrays], Arrays]  # Takes a signature's name and its inputs, and returns its outputs.


@dataclass(frozen=True)
class Parity:
    """How far an export is from its model. `Export` describes the figures."""

    largest_difference: float
    mean_difference: float
    largest_attention_difference: float
    agreement: float | None
    accuracy_change: float | None

    def require_exact(self) -> None:
        # Written so that NaN fails.
        if self.largest_difference <= PREDICTION_TOLERANCE and self.largest_attention_difference <= ATTENTION_TOLERANCE:
            return
        worst = np.max([self.largest_difference, self.largest_attention_difference])
        raise InputError(
            f"The export's predictions differ from the model's by up to {worst:.2g}, and {PREDICTION_TOLERANCE:g} is"
            " allowed. Nothing was written. Check any layer of your own for randomness or unstable arithmetic."
        )

    def require_mean_within(self, tolerance: float) -> None:
        if self.mean_difference <= tolerance:
            return
        classes = "" if self.agreement is None else f"; {self.agreement:.1%} of the classes agree"
        raise InputError(
            f"The quantized predictions differ from the model's by {self.mean_difference:.2g} on average, past the"
            f" tolerance of {tolerance:g}{classes}. Nothing was written. Quantize less, or raise --tolerance"
            " (tolerance=)."
        )


def measure_parity(signatures: Signatures, run: Runner, rows: Rows) -> Parity:
    pairs = [(expected, run(signature, inputs)) for expected, signature, inputs in _requests(signatures, rows)]
    expected = {name: np.concatenate([pair[0][name] for pair in pairs]) for name in pairs[0][0]}
    actual = {name: np.concatenate([pair[1][name] for pair in pairs]) for name in expected}

    model = signatures.model
    by_output = []
    for output in model.network.outputs:
        name = output.output_layer.name
        by_output.append(np.abs(expected[name] - actual[name]) / output.output_layer.difference_unit(expected[name]))
    row_differences = np.hstack(by_output).max(axis=1)
    attention = np.abs(expected["attention"] - actual["attention"]).max() if "attention" in expected else 0.0

    first = model.network.outputs[0].output_layer.name
    before, after = (model.head.decide(side[first], model.calibration) for side in (expected, actual))
    return Parity(
        largest_difference=float(row_differences.max()),
        mean_difference=float(row_differences.mean()),
        largest_attention_difference=float(attention),
        agreement=model.head.agreement(before, after),
        accuracy_change=_accuracy_change(signatures, rows, before[: len(rows)], after[: len(rows)]),
    )


def _accuracy_change(signatures: Signatures, rows: Rows, before: np.ndarray, after: np.ndarray) -> float | None:
    if rows.y is None:
        return None
    head, y = signatures.model.head, signatures.model.task.split(rows.y)[0]
    is_labelled = head.target.is_labelled(y)
    if not is_labelled.any():
        return None
    old, new = (head.agreement(decisions[is_labelled], y[is_labelled]) for decisions in (before, after))
    return None if old is None or new is None else new - old


def _requests(signatures: Signatures, rows: Rows) -> Iterator[tuple[Arrays, str, Arrays]]:
    """The model's outputs, a signature and its inputs: first for the rows as given, and then with views hidden."""
    rng = np.random.default_rng(0)
    batch_size = inference_batch_size(rows)
    input_names = [spec.name for spec in signatures.input_specs]
    for hidden_share in (0, HIDDEN_SHARE):
        for start in range(0, len(rows), batch_size):
            views = list(rows.inputs(slice(start, start + batch_size)).values())
            present = rng.random((len(views[0]), len(views))) >= hidden_share
            masked_views = [np.asarray(where_present(present[:, index], view)) for index, view in enumerate(views)]
            outputs = signatures.network(dict(zip(signatures.schema.names, masked_views, strict=True)), training=False)
            expected = {name: value.numpy() for name, value in outputs.items()}
            yield expected, "serving_default", dict(zip(input_names, masked_views, strict=True))
            if hidden_share:
                inputs = dict(zip(input_names, views, strict=True))
                yield expected, "masked", inputs | {"present": present.astype("float32")}
