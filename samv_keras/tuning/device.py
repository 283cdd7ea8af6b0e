"""Which device a search trains on."""

import os
import shutil
import subprocess

import keras

from samv_data.errors import warn


def training_device() -> str:
    """Such as "gpu:0 (tensorflow)". Warns of a GPU that the backend cannot use."""
    backend, device = keras.backend.backend(), keras.distribution.list_devices()[0]
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if device.startswith("cpu") and not hidden and (gpu := _nvidia_gpu()):
        extra = "'samv-keras[gpu]'" if backend == "tensorflow" else f"{backend} with CUDA"
        warn(f"This machine has a GPU ({gpu}), but {backend} cannot use it and trains on the CPU. Install {extra}.")
    return f"{device} ({backend})"


def _nvidia_gpu() -> str | None:
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    result = subprocess.run([program, "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return None if result.returncode else result.stdout.strip().partition("\n")[0]
