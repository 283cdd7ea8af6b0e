"""Run a TFLite file, with no TensorFlow: python export/litert_client.py genes.csv --model model.tflite"""

import json
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model
from client import Schema, answer, parser_for, run


def read_schema(content: bytes) -> Schema:
    model = Model.GetRootAs(content)
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == b"samv_schema":
            return json.loads(model.Buffers(entry.Buffer()).DataAsNumpy().tobytes())
    raise ValueError("The file holds no schema. Make it with `samv export --tflite`.")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", type=Path, required=True)
    arguments = parser.parse_args()
    content = arguments.model.read_bytes()
    # By signature and by name: the file lists its inputs in another order than the model.
    masked = Interpreter(model_content=content).get_signature_runner("masked")
    answer(arguments, read_schema(content), lambda inputs: masked(**inputs))


if __name__ == "__main__":
    run(main)
