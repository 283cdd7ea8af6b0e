"""Training for hard attention whose choices have no gradient."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import keras
from keras import ops

from samv_data import checks
from samv_data.errors import InputError
from samv_keras.attention.hard import Draws, record_draws
from samv_keras.masking import Tensor, batch_mean
from samv_keras.saving import saveable


@saveable
class Reinforce(keras.Model):
    """Trains a model that has `Attention(distribution="reinforce")` layers, after Xu et al. (2015).

    Compile and fit this in the model's place. The two share their weights, so afterwards either predicts. With L a
    sample's loss, and the sums over its draws, the gradient is that of the compiled loss plus the batch mean of

        score_weight * stop_gradient(L - baseline) * sum log p(draw) - entropy_weight * sum entropy

    The first term is the score-function estimator. The loss that is reported leaves both terms out.

    Args:
        model: A Keras model with one output, to be trained with one loss.
        score_weight: With 1, and no entropy term, the gradient is unbiased for the expected loss.
        entropy_weight: Rewards exploration, so that the choices do not become certain too early.
        baseline_decay: The baseline is a moving average of the loss, which keeps this share of itself at each step.

    Call arguments:
        inputs: Whatever `model` takes.
        training: Whether the choices are drawn. Otherwise each is the best.

    Returns:
        The output of `model`.

    Example:
        >>> from samv_keras.attention import Attention
        >>> steps = keras.Input((5, 8))
        >>> chosen = Attention("reinforce")(steps[:, :1], steps)
        >>> trainer = Reinforce(keras.Model(steps, keras.layers.Dense(1)(chosen[:, 0])))
        >>> trainer.compile("adam", "mse")
        >>> tuple(trainer(ops.ones((2, 5, 8))).shape)
        (2, 1)
    """

    def __init__(
        self,
        model: keras.Model,
        score_weight: float = 1.0,
        entropy_weight: float = 0.002,
        baseline_decay: float = 0.9,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(model, keras.Model):
            raise InputError(f"Reinforce expected a Keras model, but received a {type(model).__name__}.")
        self.model = model
        self.score_weight = checks.number("score_weight", score_weight)
        self.entropy_weight = checks.number("entropy_weight", entropy_weight)
        self.baseline_decay = checks.number("baseline_decay", baseline_decay, below=1)
        self.baseline = self.add_weight(
            name="baseline", shape=(), initializer="zeros", trainable=False, autocast=False, aggregation="mean"
        )
        self._draws: Draws | None = None  # Carried from `call` to `compute_loss` within a training step.

    def call(self, inputs: object, training: bool | None = None) -> Tensor:
        with record_draws() as draws:
            outputs = self.model(inputs, training=training)
        self._draws = draws if training else None
        return outputs

    def compute_loss(
        self,
        x: object = None,
        y: Tensor | None = None,
        y_pred: Tensor | None = None,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        """The compiled loss. In training its gradient also has the two terms of REINFORCE."""
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        draws = self._draws
        self._draws = None
        if draws is None or not training:
            return loss
        if not draws.log_probabilities:
            raise InputError('The model has no Attention(distribution="reinforce"). Fit it without Reinforce.')

        sample_losses = ops.stop_gradient(self._sample_losses(y, y_pred, sample_weight))
        score_term = self.score_weight * (sample_losses - self.baseline) * sum(draws.log_probabilities)
        entropy_term = self.entropy_weight * sum(draws.entropies)
        surrogate = batch_mean(score_term - entropy_term)

        decay = self.baseline_decay
        self.baseline.assign(decay * self.baseline + (1 - decay) * batch_mean(sample_losses))
        # The second term has the value zero, and the surrogate's gradient.
        return loss + (surrogate - ops.stop_gradient(surrogate))

    def _sample_losses(self, y: Tensor | None, y_pred: Tensor | None, sample_weight: Tensor | None) -> Tensor:
        """Each sample's loss (batch,), averaged over any other axes."""
        if self.loss is None or keras.tree.is_nested(self.loss) or keras.tree.is_nested(y_pred):
            raise InputError(
                "Reinforce needs one output and one compiled loss, from which each sample gets its reward."
            )
        losses = _UnreducedLoss(keras.losses.get(self.loss))(y, y_pred, sample_weight)
        if not len(losses.shape):
            raise InputError("Reinforce needs a loss for each sample, but this loss gives one number for the batch.")
        return ops.mean(losses, axis=tuple(range(1, len(losses.shape))))

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "score_weight": self.score_weight,
            "entropy_weight": self.entropy_weight,
            "baseline_decay": self.baseline_decay,
            "model": keras.saving.serialize_keras_object(self.model),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Mapping[str, object] | None = None) -> Self:
        arguments = dict(config)
        arguments["model"] = keras.saving.deserialize_keras_object(config["model"], custom_objects)
        return cls(**arguments)


class _UnreducedLoss(keras.losses.Loss):
    """A loss's values with Keras's masks and sample weights applied, but not averaged."""

    def __init__(self, loss: keras.losses.Loss | Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__("sample_losses", reduction=None, dtype="float32")
        self.function = loss.call if isinstance(loss, keras.losses.Loss) else loss

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        # Targets (batch,) for an output (batch, 1) get its last axis, as they do in Keras's own losses.
        if y_pred.shape[-1] == 1 and len(y_true.shape) == len(y_pred.shape) - 1:
            y_true = ops.expand_dims(y_true, -1)
        return self.function(y_true, y_pred)
