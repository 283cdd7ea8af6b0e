"""Reading, joining, splitting and describing multi-view data. It imports neither Keras nor TensorFlow.

`samv_keras` offers the same names.
"""

from samv_data.dataset import MultiViewData
from samv_data.errors import InputError
from samv_data.readers import load_views

__all__ = ["InputError", "MultiViewData", "load_views"]
