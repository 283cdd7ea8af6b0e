"""The encoders of many views as batched products, so that a graph does not grow with the number of views."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from samv_keras.masking import Shape, Tensor, fixed_size, zero_masked
from samv_keras.saving import saveable


@saveable
class StackedEncoders(keras.layers.Layer):
    """A `ViewEncoder` with no dropout for each of several views of one width. Its weights start at zero.

    Args:
        n_views: The number of views.
        units: The width of each layer.
        linear_path: Adds a linear map of each view to its code.

    Call arguments:
        inputs: (batch, views * columns), the views side by side. An absent view is NaN throughout.

    Returns:
        The codes (batch, views, units[-1]), with zeros for absent views, and their mask (batch, views).

    Attributes:
        kernels: (views, outputs, inputs) for each layer, and then for the linear path.
        biases: (views, outputs), likewise.
    """

    def __init__(self, n_views: int, units: Sequence[int], linear_path: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_views = n_views
        self.units = tuple(units)
        self.linear_path = linear_path

    def build(self, input_shape: Shape) -> None:
        self.n_columns = fixed_size(input_shape, 1) // self.n_views
        sizes = list(zip(self.units, (self.n_columns, *self.units[:-1]), strict=True))
        if self.linear_path:
            sizes.append((self.units[-1], self.n_columns))
        self.kernels, self.biases = [], []
        for index, (n_outputs, n_inputs) in enumerate(sizes):
            shape = (self.n_views, n_outputs, n_inputs)
            self.kernels.append(self.add_weight(name=f"kernel_{index}", shape=shape, initializer="zeros"))
            self.biases.append(self.add_weight(name=f"bias_{index}", shape=shape[:2], initializer="zeros"))

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        views = ops.reshape(inputs, (-1, self.n_views, self.n_columns))
        present = ops.isfinite(views[:, :, 0])
        by_view = ops.swapaxes(zero_masked(views, present), 0, 1)
        x = by_view
        for index in range(len(self.units)):
            x = ops.relu(self._dense(index, x))
        if self.linear_path:
            x = x + self._dense(-1, by_view)
        return zero_masked(ops.swapaxes(x, 0, 1), present), present

    def _dense(self, index: int, x: Tensor) -> Tensor:
        return ops.matmul(x, ops.swapaxes(self.kernels[index], 1, 2)) + ops.expand_dims(self.biases[index], 1)

    def compute_output_spec(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        shape = (inputs.shape[0], self.n_views)
        return keras.KerasTensor((*shape, self.units[-1]), self.compute_dtype), keras.KerasTensor(shape, "bool")

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "n_views": self.n_views,
            "units": list(self.units),
            "linear_path": self.linear_path,
        }


@saveable
class MergeStacks(keras.layers.Layer):
    """Joins the outputs of several `StackedEncoders` into what `StackViews` gives.

    Args:
        positions: For each of the model's views, its place among the stacks' views, or None if it is always absent.
    """

    def __init__(self, positions: Sequence[int | None], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positions = tuple(positions)

    def call(self, codes: list[Tensor], present: list[Tensor]) -> tuple[Tensor, Tensor]:
        stacked, mask = ops.concatenate(codes, axis=1), ops.concatenate(present, axis=1)
        if self.positions == tuple(range(len(self.positions))):
            return stacked, mask
        # Slices have a far cheaper gradient than a gather.
        view_codes, view_masks = ops.unstack(stacked, axis=1), ops.unstack(mask, axis=1)
        no_code, absent = ops.zeros_like(view_codes[0]), ops.zeros_like(view_masks[0])
        return (
            ops.stack([no_code if index is None else view_codes[index] for index in self.positions], axis=1),
            ops.stack([absent if index is None else view_masks[index] for index in self.positions], axis=1),
        )

    def compute_output_spec(self, codes: list[Tensor], present: list[Tensor]) -> tuple[Tensor, Tensor]:
        batch_size, _, width = codes[0].shape
        shape = (batch_size, len(self.positions))
        return keras.KerasTensor((*shape, width), self.compute_dtype), keras.KerasTensor(shape, "bool")

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "positions": list(self.positions)}
