"""The configs and clients in export/. The stand-ins answer in TF Serving's documented forms, from the real export."""

import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config import model_server_config_pb2

from tests.export.cpp_loader import run_in_cpp
from tests.helpers import ROOT, call_eagerly, free_port

KIT = ROOT / "export"


@pytest.fixture
def tables(awkward, tmp_path):
    """One file a view, each with its rows and named columns in an order of its own, and no row for an absent view."""
    _, data, *_ = awkward
    for seed, (name, view) in enumerate(data.views.items()):
        frame = pd.DataFrame(view).rename(index="{:03}".format).dropna(how="all").sample(frac=1, random_state=seed)
        (tmp_path / str(seed)).mkdir()
        frame = frame.iloc[:, ::-1] if isinstance(view, pd.DataFrame) else frame
        frame.to_csv(tmp_path / str(seed) / f"{name}.csv", index_label="sample")
    return [*sorted(tmp_path.glob("*/*.csv")), "--id", "sample", "--batch-size", "16"]


def client(name, *arguments, without="samv_keras", status=0):
    hide = f"import sys, runpy; sys.modules.update(dict.fromkeys({without.split()}))"
    hide += f"; runpy.run_module('{name}', None, '__main__')"
    result = subprocess.run([sys.executable, "-c", hide, *map(str, arguments)], cwd=KIT, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def assert_answers(awkward, printed):
    model, data, *_ = awkward
    rows = sorted(map(json.loads, printed.splitlines()), key=lambda row: row["id"])
    expected = call_eagerly(model, data)
    assert [row["id"] for row in rows] == [f"{row:03}" for row in range(len(data))]
    assert [row["prediction"] for row in rows] == model.schema.classes[expected.argmax(axis=1)].tolist()
    np.testing.assert_allclose([list(row["probabilities"].values()) for row in rows], expected, atol=1e-5)


def test_the_litert_client_needs_no_tensorflow(awkward, tables):
    options = ["--model", awkward[3].path]
    assert_answers(awkward, client("litert_client", *tables, *options, without="samv_keras tensorflow keras"))
    assert "Pass --id sample" in client("litert_client", tables[0], tables[3], *options, status=2)
    assert "needs a column 'key'" in client("litert_client", tables[0], "--id", "key", *options, status=2)


@pytest.fixture
def rest_url(awkward):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), parse_constant=pytest.fail)
            status, reply = 404, {"error": "Servable not found"}
            if self.path == "/v1/models/samv:predict" and set(body) == {"signature_name", "inputs"}:
                inputs = {name: np.array(values, "float32") for name, values in body["inputs"].items()}
                outputs = {
                    name: x.tolist() for name, x in run_in_cpp(awkward[2], body["signature_name"], inputs).items()
                }
                status, reply = 200, {"outputs": outputs if len(outputs) > 1 else outputs.popitem()[1]}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply, default=bytes.decode).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/models/samv"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_the_rest_client_and_its_smoke_test(awkward, tables, rest_url, tmp_path):
    assert_answers(awkward, client("rest_client", *tables, "--url", rest_url, without="samv_keras tensorflow"))
    assert "Servable not found" in client("rest_client", *tables, "--url", f"{rest_url}/versions/7", status=2)
    smoke_test = awkward[2] / "assets.extra" / "smoke_test.json"
    assert "answers as this version" in client("rest_client", "--url", rest_url, "--smoke-test", smoke_test)
    (tmp_path / "other.json").write_text(
        json.dumps(json.loads(smoke_test.read_text()) | {"probabilities": [[1, 0, 0]]})
    )
    assert "The server gave" in client(
        "rest_client", "--url", rest_url, "--smoke-test", tmp_path / "other.json", status=2
    )


def test_the_grpc_client(awkward, tables):
    class Servicer(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            assert (request.model_spec.name, request.model_spec.version.value) == ("samv", 1)
            inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
            outputs = run_in_cpp(awkward[2], request.model_spec.signature_name, inputs)
            return predict_pb2.PredictResponse(
                outputs={name: tf.make_tensor_proto(outputs[name]) for name in request.output_filter or outputs}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Servicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        assert_answers(awkward, client("grpc_client", *tables, "--address", f"127.0.0.1:{port}", "--version", 1))
    finally:
        server.stop(0)


def test_the_configs_fit_the_protobuf_definitions():
    models = text_format.Parse((KIT / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    (model,) = models.model_config_list.config
    assert model.model_version_policy.latest.num_versions == 2
    assert f":{model.base_path}:ro" in (KIT / "compose.yaml").read_text()


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the PATH")
def test_the_real_server(awkward, tables, tmp_path):
    config = tmp_path / "models.config"
    config.write_text((KIT / "models.config").read_text().replace("/models/samv", str(awkward[2].parent)))
    grpc_port, rest_port = free_port(), free_port()
    command = ["tensorflow_model_server", f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--enable_batching"]
    command += [f"--model_config_file={config}", f"--batching_parameters_file={KIT / 'batching.config'}"]
    with subprocess.Popen(command) as server:
        try:
            grpc.channel_ready_future(grpc.insecure_channel(f"127.0.0.1:{grpc_port}")).result(timeout=120)
            time.sleep(2)  # The REST port opens after the gRPC one.
            url = f"http://127.0.0.1:{rest_port}/v1/models/samv"
            client("rest_client", "--url", url, "--smoke-test", awkward[2] / "assets.extra" / "smoke_test.json")
            assert_answers(awkward, client("rest_client", *tables, "--url", url))
            assert_answers(awkward, client("grpc_client", *tables, "--address", f"127.0.0.1:{grpc_port}"))
        finally:
            server.terminate()
