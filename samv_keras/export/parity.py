"""The check that an export, loaded from disk, predicts as the Keras model does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samv_data.errors import InputError
from samv_keras.export.signatures import Signatures
from samv_keras.masking import where_present
from samv_keras.model.fitting.batches import inference_batch_size
from samv_keras.model.rows import Rows

PREDICTION_TOLERANCE = 1e-5
DIAGNOSTIC_TOLERANCE = 1e-4  # For the outputs that are no predictions, such as the attention.
HIDDEN_SHARE = 0.3  # Of the views, in the second half of the requests.

Arrays = Mapping[str, np.ndarray]
Runner = Callable[[str, Arrays], Arrays]  # Takes a signature's name and its inputs, and returns its outputs.


@dataclass(frozen=True)
class Parity:
    """How far an export is from its model. `Export` describes the figures."""

    largest_difference: float
    mean_difference: float
    largest_diagnostic_difference: float
    agreement: float | None
    accuracy_change: float | None

    def require_exact(self) -> None:
        # Written so that NaN fails.
        if (
            self.largest_difference <= PREDICTION_TOLERANCE
            and self.largest_diagnostic_difference <= DIAGNOSTIC_TOLERANCE
        ):
            return
        worst = np.max([self.largest_difference, self.largest_diagnostic_difference])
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
    """The rows are tried as given through the first signature, and then with views hidden through both."""
    names = [name for name in signatures.by_name() if name in ("serving_default", "masked")]
    wanted, received = [], []
    for request in requests(signatures, rows):
        outputs = signatures.network(request.views, training=False)
        for name in names if request.hides_views else names[:1]:
            wanted.append(outputs)
            received.append(run(name, request.inputs[name]))
    expected, actual = ({name: _as_rows(side, name) for name in wanted[0]} for side in (wanted, received))

    # A model of the user's own may have no answer once views are hidden, as for a sample that has lost all.
    is_answered = np.isfinite(np.hstack(list(expected.values()))).all(axis=1)
    if not is_answered[: len(rows)].all():
        raise InputError(
            f"The model itself returns NaN or infinity for {(~is_answered[: len(rows)]).sum()} of the {len(rows)} rows"
            " of the check. Nothing was written. Impute missing values, as samv.ViewScaling does, or pass other rows."
        )
    differences = {name: np.abs(expected[name] - actual[name])[is_answered] for name in expected}
    units = signatures.exportable.difference_units
    by_output = [differences[name] / unit(expected[name][is_answered]) for name, unit in units.items()]
    row_differences = np.hstack(by_output).max(axis=1)
    diagnostics = [difference.max() for name, difference in differences.items() if name not in units]
    agreement, accuracy_change = _compare_decisions(signatures, rows, expected, actual)
    return Parity(
        largest_difference=float(row_differences.max()),
        mean_difference=float(row_differences.mean()),
        largest_diagnostic_difference=float(np.max(diagnostics, initial=0)),
        agreement=agreement,
        accuracy_change=accuracy_change,
    )


def _as_rows(batches: Sequence[Arrays], name: str) -> np.ndarray:
    """One output of all batches, as (rows, values)."""
    values = np.concatenate([np.asarray(batch[name], "float32") for batch in batches])
    return values.reshape(len(values), -1)


def _compare_decisions(
    signatures: Signatures, rows: Rows, expected: Arrays, actual: Arrays
) -> tuple[float | None, float | None]:
    """For the first target, the share of equal decisions, and the change in accuracy on the rows as given."""
    if not signatures.exportable.targets:
        return None, None
    target, calibration = signatures.exportable.targets[0], signatures.calibrations[0]
    head = target.head
    before, after = (head.decide(side[target.output_layer.name], calibration) for side in (expected, actual))
    agreement = head.agreement(before, after)
    if rows.y is None:
        return agreement, None
    y = signatures.schema.task.split(rows.y)[0]
    labelled = np.flatnonzero(head.target.is_labelled(y))
    if not len(labelled):
        return agreement, None
    old, new = (head.agreement(decisions[labelled], y[labelled]) for decisions in (before, after))
    return agreement, None if old is None or new is None else new - old


class Request(NamedTuple):
    """One batch: as the model takes it, and as the `inputs` of each signature."""

    views: Arrays
    inputs: Mapping[str, Arrays]
    hides_views: bool


def requests(signatures: Signatures, rows: Rows) -> Iterator[Request]:
    """First the rows as given, and then with views hidden at random."""
    rng = np.random.default_rng(0)
    batch_size = inference_batch_size(rows)
    input_names = {view.name: view.input for view in signatures.schema.views}
    is_required = np.isin(list(input_names), signatures.exportable.required_views)
    for hidden_share in (0, HIDDEN_SHARE):
        for start in range(0, len(rows), batch_size):
            batch = rows.take(slice(start, start + batch_size))
            present = batch.present
            kept = present & ((rng.random(present.shape) >= hidden_share) | is_required)
            views, masked_inputs = {}, {"present": kept.astype("float32")}
            for index, (name, values) in enumerate(batch.inputs().items()):
                views[name] = np.asarray(where_present(kept[:, index], values))
                # A hidden view keeps its values, which must be ignored, and one that was absent gets zeros.
                masked_inputs[input_names[name]] = values.copy()
                masked_inputs[input_names[name]][~present[:, index]] = 0
            default_inputs = {input_names[name]: values for name, values in views.items()}
            yield Request(views, {"serving_default": default_inputs, "masked": masked_inputs}, hidden_share > 0)
