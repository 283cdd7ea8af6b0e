"""What a run of an earlier format lacks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from samv_data.task import Task
from samv_keras.heads import head_for
from samv_keras.model.model import SAMVModel


def add_positive_class(model: SAMVModel, metrics: Mapping[str, Any]) -> None:
    """Before format 3 none was stored. Format 2 has the training rows' class counts, which choose it as they do now."""
    by_class = metrics["train"].get("by_class")
    if not by_class:
        return
    counts = [by_class.get(str(name), {"samples": 0})["samples"] for name in model.schema.classes]
    target = model.task.first.fit(np.repeat(np.arange(len(counts)), counts))
    model.task = Task((target,))
    model.schema = replace(model.schema, task=model.task)
    model.network = replace(model.network, outputs=(replace(model.network.outputs[0], head=head_for(target)),))
