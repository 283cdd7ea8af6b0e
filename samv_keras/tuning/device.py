"""The device that a search trains on: which it is, how workers share it, and whether it still works."""

import os
import shutil
import subprocess

import keras
from keras import ops

from samv_data.errors import warn

JAX_MEMORY_SETTINGS = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)
PROBE_WIDTH = 4096  # A square float32 matrix of this width takes 64 MiB.


def training_device() -> str:
    """Such as "gpu:0 (tensorflow)". Warns of a GPU that the backend cannot use."""
    backend, device = keras.backend.backend(), keras.distribution.list_devices()[0]
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if device.startswith("cpu") and not hidden and (gpu := _nvidia_gpu()):
        extra = "'samv-keras[gpu]'" if backend == "tensorflow" else f"{backend} with CUDA"
        warn(f"This machine has a GPU ({gpu}), but {backend} cannot use it and trains on the CPU. Install {extra}.")
    return f"{device} ({backend})"


def device_works() -> bool:
    """Whether a modest product runs. It does not on a GPU that is full, nor after a CUDA error that persists."""
    try:
        ops.convert_to_numpy(ops.matmul(ops.ones((PROBE_WIDTH, PROBE_WIDTH)), ops.ones((PROBE_WIDTH, 2))))
    except Exception:  # Each backend has error types of its own.
        return False
    return True


def share_gpu_memory() -> None:
    """Has the backend take GPU memory as it needs it, and not nearly all at once. The user's own setting stays."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if not any(name in os.environ for name in JAX_MEMORY_SETTINGS):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def _nvidia_gpu() -> str | None:
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    result = subprocess.run([program, "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return None if result.returncode else result.stdout.strip().partition("\n")[0]


# On import, since a backend reads these settings once, at its first operation, and that may come before `tune`.
if "KERASTUNER_ORACLE_IP" in os.environ:
    share_gpu_memory()
