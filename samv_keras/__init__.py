"""Learning from several feature tables about the same samples, by SAMVDPC.

The names in `__all__` are the public interface. Importing the package registers its layers with Keras.
"""

from samv_data import InputError, MultiViewData, load_views
from samv_keras import attention, baselines, plots
from samv_keras.evaluation.comparison import compare
from samv_keras.evaluation.comparison_tables import Comparison
from samv_keras.evaluation.explaining import explain
from samv_keras.evaluation.explanation import Explanation
from samv_keras.export import export_saved_model, export_tflite
from samv_keras.export.result import Export
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.fusions.attention import StructuredSelfAttention
from samv_keras.layers.head import DiversityHead
from samv_keras.model.builder import build_model
from samv_keras.model.model import SAMVModel
from samv_keras.runs.run import Run, load_run
from samv_keras.runs.training import train
from samv_keras.training.calibration import calibrate
from samv_keras.training.distillation import distill
from samv_keras.training.estimators import SAMVClassifier, SAMVRegressor
from samv_keras.training.pretraining import pretrain_encoders
from samv_keras.tuning.hypermodel import SAMVHyperModel
from samv_keras.tuning.search import tune

__all__ = [
    "Comparison",
    "DiversityHead",
    "Explanation",
    "Export",
    "InputError",
    "MultiViewData",
    "Run",
    "SAMVClassifier",
    "SAMVHyperModel",
    "SAMVModel",
    "SAMVRegressor",
    "StructuredSelfAttention",
    "ViewEncoder",
    "attention",
    "baselines",
    "build_model",
    "calibrate",
    "compare",
    "distill",
    "explain",
    "export_saved_model",
    "export_tflite",
    "load_run",
    "load_views",
    "plots",
    "pretrain_encoders",
    "train",
    "tune",
]
