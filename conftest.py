"""Settings that make the tests quick. They are set before NumPy or TensorFlow loads, and reach child processes."""

import gc
import os

# There is one worker a core, so a library's own threads would only compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(variable, "1")
# The tests' networks are tiny, so optimising their programs costs more than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")
# TensorFlow brings half a million objects, which every full collection would otherwise walk through.
gc.set_threshold(100_000)


def pytest_collection_finish() -> None:
    gc.freeze()
