"""Ask TF Serving over REST: python export/rest_client.py genes.csv clinic.csv --id sample"""

import json
import urllib.error
import urllib.request
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from client import Arrays, make_parser, print_predictions, run_as_command

TIMEOUT_SECONDS = 60


def post(url: str, body: Mapping[str, object], only_output: str) -> Arrays:
    """A signature's outputs by name. The server leaves out the name if there is one output, so it is `only_output`."""
    request = urllib.request.Request(f"{url}:predict", json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            outputs = json.load(response)["outputs"]
    except urllib.error.HTTPError as error:
        raise OSError(f"The server answered {error.code}: {error.read().decode(errors='replace')}") from None
    if not isinstance(outputs, dict):
        outputs = {only_output: outputs}
    return {name: np.array(values) for name, values in outputs.items()}


def smoke_test(url: str, path: Path) -> None:
    """The file holds a "request", and the predictions that the exported version gave for it."""
    stored = json.loads(path.read_bytes())
    request = stored.pop("request")
    outputs = post(url, request, only_output=next(iter(stored)))
    for name, expected in stored.items():
        received = np.array(outputs.get(name))
        if received.shape != np.shape(expected) or not np.allclose(received, expected, atol=1e-4):
            raise ValueError(f"The server gave {received.tolist()}, and this version gives {expected}.")
    print("The server answers as this version does.")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--url", default="http://localhost:8501/v1/models/samv", help="may end in /versions/N")
    parser.add_argument("--smoke-test", type=Path, help="a version's assets.extra/smoke_test.json")
    arguments = parser.parse_args()
    if arguments.smoke_test:
        smoke_test(arguments.url, arguments.smoke_test)
        return

    metadata = post(arguments.url, {"signature_name": "metadata", "inputs": {"request": [0]}}, only_output="schema")
    schema = json.loads(metadata["schema"][0])

    def predict(inputs: Arrays) -> Arrays:
        lists = {name: values.tolist() for name, values in inputs.items()}
        return post(arguments.url, {"signature_name": "masked", "inputs": lists}, only_output=schema["outputs"][0])

    print_predictions(arguments, schema, predict)


if __name__ == "__main__":
    run_as_command(main)
