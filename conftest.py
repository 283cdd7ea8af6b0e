"""Settings that make the tests quick. Those in the environment are set before any library loads, and reach children."""

import functools
import gc
import os
import sys
import typing

import pytest

# There is one worker a core, so a library's own threads would only compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(variable, "1")
# The tests' networks are tiny, so optimising their programs costs more than it saves.
QUICK_COMPILATION = (
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
)
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILATION))
# TensorFlow brings half a million objects, which every full collection would otherwise walk through.
gc.set_threshold(100_000)
# Tracing tests each argument against protocols. Later Pythons remember a protocol's members, and 3.11 lists them anew.
if sys.version_info < (3, 12):
    typing._get_protocol_attrs = functools.cache(typing._get_protocol_attrs)


def pytest_collection() -> None:
    if os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow":
        _make_tensorflow_cheaper()


def pytest_collection_finish() -> None:
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def _freeze_survivors() -> None:
    """The graphs that earlier tests leave in caches would slow each full collection, and KerasTuner makes many."""
    gc.collect()
    gc.freeze()


def _make_tensorflow_cheaper() -> None:
    """Skips work that pays only on large networks. Child processes and the C++ loader still do it, as users do."""
    import tensorflow as tf
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.util import tf_stack

    # Each eager op would be wrapped in a function, and a new one is built for each shape.
    wrap_eager_ops = pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction
    pywrap_tfe.TFE_ContextOptionsSetRunEagerOpAsFunction = lambda options, _: wrap_eager_ops(options, False)
    # Each traced op would record the stack, which is deep under pytest.
    tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    tf.debugging.disable_traceback_filtering()
