"""From the views' profiles to the trust in each."""

import keras
from keras import ops

from samv_keras.layers.trust.fitted import FittedLayer
from samv_keras.layers.trust.profiles import TINY
from samv_keras.masking import Shape, Tensor
from samv_keras.saving import saveable

BROKEN_UNUSUALNESS = 2.0  # At this, a view is as likely broken as not.
BROKEN_STEEPNESS = 5.0
MIN_UNUSUALNESS = 0.05
SHARED_SHIFT_WEIGHT = 1.5
MIX_UP_LOG_ODDS = -3.0  # That a view is another sample's, before the views have been compared.
MIN_LOADING = 1e-3


@saveable
class ViewTrust(FittedLayer):
    """The probability that a view is neither broken nor another sample's.

    A view is broken if it is far more unusual than the sample's other views. It is another sample's if the others
    agree with each other about the shared factors, and it does not. Of two views that disagree, each gets a half.

    Call arguments:
        inputs: The output of `ViewProfiles`.
        mask: (batch, views), False for absent views.
        training: If true, every view is trusted, so that the network learns from all of them.

    Returns:
        (batch, views), from 0 to 1, and 0 for an absent view.

    Attributes:
        loadings: (views, factors), the correlation of each view's estimate with the true factor. They are near zero
            for a view that is independent of the others, which therefore cannot disagree with them.
        tempering: Multiplies the log-likelihood ratios, which are too confident where the factors are not Gaussian.
    """

    def build(self, input_shape: Shape) -> None:
        _, n_views, width = input_shape
        assert width is not None
        self.supports_masking = True
        self.loadings = self.add_fitted("loadings", (n_views, width - 2), MIN_LOADING)
        self.tempering = self.add_fitted("tempering", (), TINY)

    def call(self, inputs: Tensor, mask: Tensor, training: bool | None = None) -> Tensor:
        present = ops.cast(mask, "float32")
        if training:
            return present
        factors, unusualness, own_weights = inputs[:, :, :-2], inputs[:, :, -2], inputs[:, :, -1]
        is_sound = present * ops.sigmoid(BROKEN_STEEPNESS * (BROKEN_UNUSUALNESS - _beyond_others(unusualness, present)))
        weights = is_sound * own_weights
        evidence = self.tempering * weights * log_likelihood_ratios(factors, weights, self.loadings)
        # The hypotheses are that nothing is mixed up, and for each view that it alone is.
        log_odds = ops.pad(MIX_UP_LOG_ODDS - evidence + ops.log(ops.maximum(present, TINY)), ((0, 0), (1, 0)))
        return ops.stop_gradient(is_sound * (1 - ops.softmax(log_odds)[:, 1:]))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def compute_output_spec(self, inputs: Tensor, mask: Tensor, training: bool | None = None) -> Tensor:
        return keras.KerasTensor(inputs.shape[:2], "float32")


def log_likelihood_ratios(factors: Tensor, weights: Tensor, loadings: Tensor) -> Tensor:
    """(batch, views): how much likelier each view's factors are beside these other views than beside a stranger's.

    In the model, a view's estimate is its loading times the true factor, plus Gaussian noise. Both have variance 1.

    Args:
        factors: (batch, views, factors).
        weights: (batch, views), how much each view counts as a witness of the others, from 0 to 1.
        loadings: (views, factors).
    """
    noise_variances = 1 - loadings * loadings
    gains = ops.expand_dims(weights, 2) * (loadings / noise_variances)
    precisions = 1 + _sum_of_others(gains * loadings)
    expected = _sum_of_others(gains * factors) / precisions * loadings
    explained = (1 - 1 / precisions) * (loadings * loadings)
    # This is x^2 - (x - expected)^2 / variance, in a form that subtracts no two large numbers.
    gains_in_fit = (expected * (2 * factors - expected) - explained * factors * factors) / (1 - explained)
    return ops.sum(gains_in_fit - ops.log(1 - explained), axis=2) / 2


def _beyond_others(unusualness: Tensor, present: Tensor) -> Tensor:
    """Where the other views are unusual too, as a new subject's may be, a view is measured against those."""
    logs = present * ops.log(ops.maximum(unusualness, MIN_UNUSUALNESS))
    n_others = _sum_of_others(present)
    geometric_mean = ops.exp(_sum_of_others(logs) / ops.maximum(n_others, 1)) * ops.minimum(n_others, 1)
    return unusualness / ops.maximum(SHARED_SHIFT_WEIGHT * geometric_mean, 1)


def _sum_of_others(x: Tensor) -> Tensor:
    return ops.sum(x, axis=1, keepdims=True) - x
