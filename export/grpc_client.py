"""Ask TF Serving over gRPC: python export/grpc_client.py genes.csv clinic.csv --id sample"""

import json

import grpc
import numpy as np
import tensorflow as tf
from client import answer, parser_for, run
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--address", default="localhost:8500")
    parser.add_argument("--model", default="samv")
    parser.add_argument("--version", type=int, help="by default the latest")
    arguments = parser.parse_args()
    with grpc.insecure_channel(arguments.address, [("grpc.max_receive_message_length", -1)]) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

        def ask(signature: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            request = predict_pb2.PredictRequest()
            request.model_spec.name, request.model_spec.signature_name = arguments.model, signature
            if arguments.version is not None:
                request.model_spec.version.value = arguments.version
            for name, values in inputs.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
            return {name: tf.make_ndarray(found) for name, found in stub.Predict(request, timeout=60).outputs.items()}

        (schema,) = ask("metadata", {"request": np.zeros(1, "float32")})["schema"]
        answer(arguments, json.loads(schema), lambda inputs: ask("masked", inputs))


if __name__ == "__main__":
    run(main, grpc.RpcError)
