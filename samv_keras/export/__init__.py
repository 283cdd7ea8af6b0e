"""Exports. TensorFlow is imported only when one is made, so the package also loads on JAX alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from samv_data.files import PathLike
from samv_keras.model.model import SAMVModel

if TYPE_CHECKING:
    from samv_keras.export.parity import Export


def export_saved_model(model: SAMVModel, base: PathLike, data: Any = None, *, allow_changes: bool = False) -> Path:
    """Writes the next numbered version under `base`, once it has been checked, and returns its folder.

    Args:
        model: A model from `build_model`.
        base: The path that TF Serving watches.
        data: Rows to check the export on. By default they are drawn from the scaling statistics.
        allow_changes: Accept views, columns, categories or classes that differ from the last version's.
    """
    from samv_keras.export.saved_model import write_version

    return write_version(model, Path(base), data, allow_changes)


def export_tflite(
    model: SAMVModel,
    path: PathLike,
    data: Any = None,
    quantize: str | None = None,
    *,
    tolerance: float = 0.02,
    overwrite: bool = False,
) -> "Export":
    """Writes a TFLite file of builtin ops, once it has been checked, and returns the figures of that check.

    Args:
        model: A model from `build_model`.
        path: The file to write.
        data: Rows to check the export on. With labels, the change in accuracy is reported too.
        quantize: None for float32, "float16", or "dynamic" for 8-bit weights.
        tolerance: For a quantized file, the most that a row's probabilities may move, on average over rows. In
            regression it is in deviations of the target.
        overwrite: Replace a file that exists.
    """
    from samv_keras.export.tflite import write_tflite

    return write_tflite(model, Path(path), data, quantize, tolerance, overwrite)
