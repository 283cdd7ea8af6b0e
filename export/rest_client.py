"""Ask TF Serving over REST: python export/rest_client.py genes.csv clinic.csv --id sample"""

import json
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
from client import answer, parser_for, run


def post(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(f"{url}:predict", json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)["outputs"]
    except urllib.error.HTTPError as error:
        raise OSError(f"The server answered {error.code}: {error.read().decode(errors='replace')}") from None


def named(outputs: Any) -> dict[str, Any]:
    """The server gives a signature's only output without its name. That is a regression with no attention."""
    return outputs if isinstance(outputs, dict) else {"predictions": outputs}


def smoke_test(url: str, path: Path) -> None:
    test = json.loads(path.read_bytes())
    outputs = named(post(url, test.pop("request")))
    ((name, wanted),) = test.items()
    found = np.array(outputs.get(name))
    if found.shape != np.shape(wanted) or not np.allclose(found, wanted, atol=1e-4):
        raise ValueError(f"The server gave {found.tolist()}, and this version gives {wanted}.")
    print("The server answers as this version does.")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--url", default="http://localhost:8501/v1/models/samv", help="may end in /versions/N")
    parser.add_argument("--smoke-test", type=Path, help="a version's assets.extra/smoke_test.json")
    arguments = parser.parse_args()
    if arguments.smoke_test:
        return smoke_test(arguments.url, arguments.smoke_test)
    (schema,) = post(arguments.url, {"signature_name": "metadata", "inputs": {"request": [0]}})

    def predict(inputs: dict[str, np.ndarray]) -> Any:
        columns = {name: values.tolist() for name, values in inputs.items()}
        return named(post(arguments.url, {"signature_name": "masked", "inputs": columns}))

    answer(arguments, json.loads(schema), predict)


if __name__ == "__main__":
    run(main)
