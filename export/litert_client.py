"""Run a TFLite file, with no TensorFlow: python export/litert_client.py genes.csv --model model.tflite"""

import json
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model
from client import Schema, make_parser, print_predictions, run_as_command


def read_schema(content: bytes) -> Schema:
    """From the metadata of a TFLite file."""
    model = Model.GetRootAs(content)
    for index in range(model.MetadataLength()):
        entry = model.Metadata(index)
        if entry.Name() == b"samv_schema":
            return json.loads(model.Buffers(entry.Buffer()).DataAsNumpy().tobytes())
    raise ValueError("The file holds no schema. Make it with `samv export --tflite`.")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", type=Path, required=True)
    arguments = parser.parse_args()
    content = arguments.model.read_bytes()
    # By signature and by name: the file lists its inputs in another order than the model.
    signature = Interpreter(model_content=content).get_signature_runner("masked")
    print_predictions(arguments, read_schema(content), lambda inputs: signature(**inputs))


if __name__ == "__main__":
    run_as_command(main)
