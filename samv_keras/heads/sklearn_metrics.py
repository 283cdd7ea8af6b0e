"""scikit-learn's metrics, imported at their first call. The import takes a second, and predicting needs none."""

from collections.abc import Callable
from functools import partial
from typing import Any


def sklearn_metric(name: str) -> Callable[..., Any]:
    """The function of this name in `sklearn.metrics`."""
    return partial(_call, name)


def _call(name: str, *args: object, **kwargs: object) -> object:
    import sklearn.metrics

    return getattr(sklearn.metrics, name)(*args, **kwargs)
