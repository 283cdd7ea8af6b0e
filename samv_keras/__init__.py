"""Learning from several feature tables about the same samples, by SAMVDPC.

The names in `__all__` are the public interface. Importing the package registers its layers with Keras. The rest is
imported on first use, so a program that only predicts does not wait for scikit-learn, KerasTuner or Matplotlib.
"""

import importlib
from typing import TYPE_CHECKING

from samv_data import InputError, MultiViewData, load_views
from samv_keras import attention
from samv_keras.layers import stacked_encoders  # noqa: F401  A checkpoint of distillation holds these layers.
from samv_keras.layers.encoder import ViewEncoder
from samv_keras.layers.fusions.attention import StructuredSelfAttention
from samv_keras.layers.head import DiversityHead
from samv_keras.layers.scaling import ViewScaling
from samv_keras.layers.stack import StackViews
from samv_keras.model.builder import build_backbone, build_model
from samv_keras.model.model import SAMVModel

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
    "SAMVSurvival",
    "StackViews",
    "StructuredSelfAttention",
    "ViewEncoder",
    "ViewScaling",
    "attention",
    "baselines",
    "build_backbone",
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

_LAZY_PACKAGES = ("baselines", "plots")
_MODULE_OF_LAZY_NAME = {
    "compare": "runs.comparison",
    "Comparison": "evaluation.comparison_tables",
    "explain": "evaluation.explaining",
    "Explanation": "evaluation.explanation",
    "export_saved_model": "export",
    "export_tflite": "export",
    "Export": "export.result",
    "Run": "runs.run",
    "load_run": "runs.run",
    "train": "runs.training",
    "calibrate": "training.calibration",
    "distill": "training.distillation",
    "SAMVClassifier": "training.estimators",
    "SAMVRegressor": "training.estimators",
    "SAMVSurvival": "training.estimators",
    "pretrain_encoders": "training.pretraining",
    "SAMVHyperModel": "tuning.hypermodel",
    "tune": "tuning.search",
}

if TYPE_CHECKING:
    from samv_keras import baselines, plots
    from samv_keras.evaluation.comparison_tables import Comparison
    from samv_keras.evaluation.explaining import explain
    from samv_keras.evaluation.explanation import Explanation
    from samv_keras.export import export_saved_model, export_tflite
    from samv_keras.export.result import Export
    from samv_keras.runs.comparison import compare
    from samv_keras.runs.run import Run, load_run
    from samv_keras.runs.training import train
    from samv_keras.training.calibration import calibrate
    from samv_keras.training.distillation import distill
    from samv_keras.training.estimators import SAMVClassifier, SAMVRegressor, SAMVSurvival
    from samv_keras.training.pretraining import pretrain_encoders
    from samv_keras.tuning.hypermodel import SAMVHyperModel
    from samv_keras.tuning.search import tune
else:  # Hidden from type checkers, which would otherwise accept a misspelt name.

    def __getattr__(name: str) -> object:
        if name in _LAZY_PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _MODULE_OF_LAZY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF_LAZY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
