"""The backbone as a Keras model, for a user to build on."""

import json
from typing import Any

import keras

from samv_data.schema import Schema
from samv_keras.masking import Tensor
from samv_keras.model.scopes import allowing_any_input_key
from samv_keras.saving import saveable


@saveable
class BackboneModel(keras.Model):
    """What `build_backbone` returns: an ordinary functional model, which Keras stores layer by layer.

    Attributes:
        schema: The views, and how their columns are coded. Exports of a model that holds the backbone carry it.
    """

    # The schema is a keyword, so that Keras takes this for the constructor of a functional model.
    def __init__(
        self,
        inputs: dict[str, Tensor],
        outputs: dict[str, Tensor],
        name: str | None = None,
        *,
        schema: Schema | str | None = None,
        **kwargs: Any,
    ) -> None:
        with allowing_any_input_key():
            super().__init__(inputs, outputs, name=name, **kwargs)
        self.schema = Schema.from_dict(json.loads(schema)) if isinstance(schema, str) else schema

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "schema": self.schema and json.dumps(self.schema.to_dict())}
