"""Float16 for kernels alone. The converter would also round the scaling, where a mean of 70,000 overflows."""

from ai_edge_litert import schema_py_generated as tflite

from samv_keras.export.flatbuffer import GraphEditor, Op

PRODUCTS = (Op.FULLY_CONNECTED, Op.BATCH_MATMUL, Op.CONV_2D)
DEQUANTIZE_VERSION = 3  # The first that reads float16.


def halve_kernels(model: tflite.ModelT) -> None:
    for graph in model.subgraphs:
        editor = GraphEditor(model, graph)
        for operator in editor.operators:
            if (
                editor.code_of(operator) in PRODUCTS
                and (values := editor.float_constant(operator.inputs[1])) is not None
            ):
                x, kernel, *bias = operator.inputs
                halved, restored = editor.new_constant(values.astype("float16")), editor.new_tensor(kernel, "float32")
                editor.add(Op.DEQUANTIZE, [halved], restored, version=DEQUANTIZE_VERSION)
                operator.inputs = [x, restored, *bias]
            editor.keep(operator)
