"""Ask TF Serving over gRPC: python export/grpc_client.py genes.csv clinic.csv --id sample"""

import json

import grpc
import numpy as np
import tensorflow as tf
from client import Arrays, make_parser, print_predictions, run_as_command
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

TIMEOUT_SECONDS = 60


def make_request(model: str, version: int | None, signature: str, inputs: Arrays) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = signature
    if version is not None:
        request.model_spec.version.value = version
    for name, values in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
    return request


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--address", default="localhost:8500")
    parser.add_argument("--model", default="samv")
    parser.add_argument("--version", type=int, help="by default the latest")
    arguments = parser.parse_args()
    with grpc.insecure_channel(arguments.address, [("grpc.max_receive_message_length", -1)]) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

        def call(signature: str, inputs: Arrays) -> Arrays:
            request = make_request(arguments.model, arguments.version, signature, inputs)
            response = stub.Predict(request, timeout=TIMEOUT_SECONDS)
            return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

        (schema_json,) = call("metadata", {"request": np.zeros(1, "float32")})["schema"]
        print_predictions(arguments, json.loads(schema_json), lambda inputs: call("masked", inputs))


if __name__ == "__main__":
    run_as_command(main, grpc.RpcError)
