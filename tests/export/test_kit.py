"""The configs and clients in export/. The stand-ins answer in TF Serving's documented forms, from the real export."""

import importlib.metadata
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


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def version_folder(awkward):
    return awkward[2]


@pytest.fixture
def tflite_path(awkward):
    return awkward[3].path


@pytest.fixture
def tables(awkward, tmp_path):
    """A client's arguments: a file a view, with its rows and named columns reordered, and no absent rows."""
    _, data, *_ = awkward
    paths = []
    for seed, (name, view) in enumerate(data.views.items()):
        frame = pd.DataFrame(view).rename(index="{:03}".format).dropna(how="all").sample(frac=1, random_state=seed)
        if isinstance(view, pd.DataFrame):
            frame = frame.iloc[:, ::-1]
        paths.append(tmp_path / str(seed) / f"{name}.csv")  # Two names differ only in case, so each has a folder.
        paths[-1].parent.mkdir()
        frame.to_csv(paths[-1], index_label="sample")
    return [*paths, "--id", "sample", "--batch-size", "16"]


def client(name, *arguments, without="samv_keras", status=0):
    """Runs a client in a process that cannot import the modules `without`. Returns its output, or else its error."""
    hide_modules = f"sys.modules.update(dict.fromkeys({without.split()}))"
    code = f"import runpy, sys; {hide_modules}; runpy.run_module({name!r}, run_name='__main__')"
    result = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], cwd=KIT, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def assert_predicts_as_the_model(awkward, printed):
    model, data, *_ = awkward
    rows = sorted(map(json.loads, printed.splitlines()), key=lambda row: row["id"])
    expected = call_eagerly(model, data)
    assert [row["id"] for row in rows] == [f"{row:03}" for row in range(len(data))]
    assert [row["prediction"] for row in rows] == model.schema.classes[expected.argmax(axis=1)].tolist()
    np.testing.assert_allclose([list(row["probabilities"].values()) for row in rows], expected, atol=1e-5)


def test_the_litert_client_needs_no_tensorflow(awkward, tables, tflite_path):
    printed = client("litert_client", *tables, "--model", tflite_path, without="samv_data samv_keras tensorflow keras")
    assert_predicts_as_the_model(awkward, printed)


@pytest.mark.parametrize(("sep", "decimal", "encoding"), [(";", ",", "cp1252"), ("\t", ".", "utf-16")])
def test_a_client_reads_what_spreadsheets_write(
    awkward, tables, tflite_path, client_in_process, sep, decimal, encoding
):
    for path in tables[:5]:
        table = pd.read_csv(path, dtype={"sample": str}).rename(columns={"sample": "n\u00b0"})
        table.to_csv(path, index=False, sep=sep, decimal=decimal, encoding=encoding)
    arguments = "litert_client", *tables[:5], "--id", "n\u00b0", "--model", tflite_path, "--decimal"
    assert_predicts_as_the_model(awkward, client_in_process(*arguments, decimal))
    assert "--decimal names the other" in client_in_process(*arguments, ".,".replace(decimal, ""), status=2)


def test_a_client_asks_for_the_id_column(tables, tflite_path, client_in_process):
    genes, _, _, clinic, *_ = tables
    assert "Pass --id sample" in client_in_process("litert_client", genes, clinic, "--model", tflite_path, status=2)
    error = client_in_process("litert_client", genes, "--id", "key", "--model", tflite_path, status=2)
    assert "needs a column 'key'" in error


@pytest.fixture
def rest_url(version_folder):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), parse_constant=pytest.fail)
            if self.path != "/v1/models/samv:predict" or set(body) != {"signature_name", "inputs"}:
                self.reply(404, {"error": "Servable not found"})
                return
            inputs = {name: np.array(values, "float32") for name, values in body["inputs"].items()}
            arrays = run_in_cpp(version_folder, body["signature_name"], inputs)
            outputs = {name: array.tolist() for name, array in arrays.items()}
            if len(outputs) == 1:  # TF Serving leaves out the name of a lone output.
                (outputs,) = outputs.values()
            self.reply(200, {"outputs": outputs})

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body, default=bytes.decode).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/models/samv"
        server.shutdown()


def test_the_rest_client_needs_no_tensorflow(awkward, tables, rest_url, client_in_process):
    printed = client("rest_client", *tables, "--url", rest_url, without="samv_data samv_keras tensorflow")
    assert_predicts_as_the_model(awkward, printed)
    assert "Servable not found" in client_in_process(
        "rest_client", *tables, "--url", f"{rest_url}/versions/7", status=2
    )


def test_the_smoke_test_passes_only_for_the_served_version(version_folder, rest_url, tmp_path, client_in_process):
    smoke_test = version_folder / "assets.extra" / "smoke_test.json"
    assert "answers as this version" in client_in_process("rest_client", "--url", rest_url, "--smoke-test", smoke_test)
    other = tmp_path / "other.json"
    other.write_text(json.dumps(json.loads(smoke_test.read_text()) | {"probabilities": [[1, 0, 0]]}))
    assert "The server gave" in client_in_process("rest_client", "--url", rest_url, "--smoke-test", other, status=2)


def test_the_grpc_client(awkward, version_folder, tables, client_in_process):
    class Servicer(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            assert (request.model_spec.name, request.model_spec.version.value) == ("samv", 1)
            inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
            outputs = run_in_cpp(version_folder, request.model_spec.signature_name, inputs)
            return predict_pb2.PredictResponse(
                outputs={name: tf.make_tensor_proto(outputs[name]) for name in request.output_filter or outputs}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Servicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        printed = client_in_process("grpc_client", *tables, "--address", f"127.0.0.1:{port}", "--version", 1)
    finally:
        server.stop(0)
    assert_predicts_as_the_model(awkward, printed)


def test_the_configs_fit_the_protobuf_definitions():
    models = text_format.Parse((KIT / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    (model,) = models.model_config_list.config
    assert model.model_version_policy.latest.num_versions == 2
    assert f":{model.base_path}:ro" in (KIT / "compose.yaml").read_text()


def test_the_image_is_pinned_and_batches_only_on_request():
    instructions = "".join(line for line in (KIT / "Dockerfile").read_text().splitlines() if not line.startswith("#"))
    assert f"SERVING_VERSION={importlib.metadata.version('tensorflow-serving-api')}" in instructions
    assert "enable_batching=true" not in instructions + (KIT / "compose.yaml").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on the PATH")
def test_the_real_server(awkward, version_folder, tables, tmp_path):
    config = tmp_path / "models.config"
    config.write_text((KIT / "models.config").read_text().replace("/models/samv", str(version_folder.parent)))
    grpc_port, rest_port = free_port(), free_port()
    command = ["tensorflow_model_server", f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--enable_batching"]
    command += [f"--model_config_file={config}", f"--batching_parameters_file={KIT / 'batching.config'}"]
    with subprocess.Popen(command) as server:
        try:
            grpc.channel_ready_future(grpc.insecure_channel(f"127.0.0.1:{grpc_port}")).result(timeout=120)
            time.sleep(2)  # The REST port opens after the gRPC one.
            url = f"http://127.0.0.1:{rest_port}/v1/models/samv"
            client("rest_client", "--url", url, "--smoke-test", version_folder / "assets.extra" / "smoke_test.json")
            assert_predicts_as_the_model(awkward, client("rest_client", *tables, "--url", url))
            assert_predicts_as_the_model(awkward, client("grpc_client", *tables, "--address", f"127.0.0.1:{grpc_port}"))
        finally:
            server.terminate()
