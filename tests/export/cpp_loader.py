"""A SavedModel under TensorFlow's C++ loader, which TF Serving is built on, with text as well as numbers."""

import ctypes
import functools
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

Handle = ctypes.c_void_p
TEXT_BYTES = 24  # sizeof(TF_TString)


class Endpoint(ctypes.Structure):
    _fields_ = (("node", Handle), ("output", ctypes.c_int))


class Api:
    """`api.NewStatus()` calls TF_NewStatus. Results are handles unless listed."""

    RESULTS = (
        ("GetCode", ctypes.c_int),
        ("NumDims", ctypes.c_int),
        ("TensorType", ctypes.c_int),
        ("Message", ctypes.c_char_p),
    )

    class Result(Handle):
        """A subclass, which ctypes does not turn into an int."""

    def __init__(self):
        self.library = ctypes.CDLL(str(min(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))))

    def __getattr__(self, name):
        function = self.library[f"TF_{name}"]
        function.restype = dict(self.RESULTS).get(name, self.Result)
        return function


api = Api()


def checked(function, *arguments):
    status = api.NewStatus()
    result = function(*arguments, status)
    assert not api.GetCode(status), api.Message(status)
    return result


@functools.cache
def load(folder):
    graph, tag = api.NewGraph(), ctypes.pointer(ctypes.c_char_p(b"serve"))
    session = checked(api.LoadSessionFromSavedModel, api.NewSessionOptions(), None, bytes(folder), tag, 1, graph, None)
    meta = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    return session, graph, meta.signature_def


def send(array):
    text = array.dtype == object
    size = array.size * (TEXT_BYTES if text else 4)
    kind = (tf.string if text else tf.float32).as_datatype_enum
    tensor = api.AllocateTensor(kind, np.array(array.shape, "int64").ctypes, array.ndim, ctypes.c_size_t(size))
    start = api.TensorData(tensor).value
    if not text:
        ctypes.memmove(start, array.astype("float32").tobytes(), size)
    for index, value in enumerate(array.flat if text else ()):
        api.StringInit(Handle(start + index * TEXT_BYTES))
        api.StringCopy(Handle(start + index * TEXT_BYTES), value, ctypes.c_size_t(len(value)))
    return tensor


def receive(tensor):
    shape = [api.Dim(tensor, axis).value for axis in range(api.NumDims(tensor))]
    dtype, start = tf.as_dtype(api.TensorType(tensor)), api.TensorData(tensor).value
    if dtype != tf.string:
        return np.ndarray(shape, dtype.as_numpy_dtype, ctypes.string_at(start, 4 * int(np.prod(shape))))
    cells = [Handle(start + index * TEXT_BYTES) for index in range(shape[0])]
    return np.array(
        [ctypes.string_at(api.StringGetDataPointer(cell), api.StringGetSize(cell).value) for cell in cells], object
    )


def run_in_cpp(folder, signature, inputs):
    session, graph, signatures = load(folder)
    definition = signatures[signature]
    assert set(inputs) == set(definition.inputs)

    def endpoints(tensors, names):
        endpoints = (Endpoint * len(names))()
        for endpoint, name in zip(endpoints, names, strict=True):
            assert tensors[name].tensor_shape.dim[0].size == -1, f"{name} has no batch axis"
            node, output = tensors[name].name.rsplit(":", 1)
            endpoint.node, endpoint.output = api.GraphOperationByName(graph, node.encode()), int(output)
        return endpoints

    names = list(definition.outputs)
    sent, received = (Handle * len(inputs))(*map(send, inputs.values())), (Handle * len(names))()
    feeds = endpoints(definition.inputs, list(inputs)), sent, len(inputs)
    fetches = endpoints(definition.outputs, names), received, len(names)
    checked(api.SessionRun, session, None, *feeds, *fetches, None, 0, None)
    return {name: receive(Handle(tensor)) for name, tensor in zip(names, received, strict=True)}
