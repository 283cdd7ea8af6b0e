"""`samv tune` with a chief and several workers: python tuning/launch.py --workers 2 -- DATA --out DIR --trials 40

The channel between them has no authentication. It is bound to loopback unless --host says otherwise.
"""

import argparse
import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time

# The status of a process that SIGKILL ended, as the kernel does for lack of memory. Windows has no such signal.
KILLED = -9
POLL_SECONDS = 0.5


class Processes:
    """The `samv tune` processes of this machine, by their KerasTuner id."""

    def __init__(self, tune_arguments: list[str], host: str, port: int) -> None:
        self.command = [sys.executable, "-m", "samv_cli", "tune", *tune_arguments]
        self.environment = os.environ | {"KERASTUNER_ORACLE_IP": host, "KERASTUNER_ORACLE_PORT": str(port)}
        self.by_id: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, tuner_id: str, visible_gpus: str | None) -> None:
        """With None it sees the GPUs that this process sees, and with "" none."""
        environment = self.environment | {"KERASTUNER_TUNER_ID": tuner_id}
        if visible_gpus is not None:
            environment["CUDA_VISIBLE_DEVICES"] = visible_gpus
        if visible_gpus == "":
            environment["JAX_PLATFORMS"] = "cpu"  # Or JAX with CUDA may refuse to start.
        self.by_id[tuner_id] = subprocess.Popen(self.command, env=environment)

    def status(self, tuner_id: str) -> int | None:
        """None while it runs."""
        return self.by_id[tuner_id].poll()

    def terminate(self) -> None:
        for process in self.by_id.values():
            process.terminate()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    workers = parser.add_mutually_exclusive_group()
    workers.add_argument(
        "--workers", type=int, default=2, help="Workers on this machine. They are dealt its GPUs in turn."
    )
    workers.add_argument("--gpus", help="One worker for each of these GPUs, such as 0,1,2,3.")
    parser.add_argument("--host", default="127.0.0.1", help="The chief's address.")
    parser.add_argument("--port", type=int, help="The chief's port. By default a free one.")
    parser.add_argument("--join", action="store_true", help="Start no chief, and work for the one at --host.")
    parser.add_argument("tune", nargs="+", help="After --, the arguments of `samv tune`.")
    arguments = parser.parse_args()
    if arguments.join and not arguments.port:
        parser.error("--join needs the chief's --port")
    return arguments


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def available_gpus() -> list[str]:
    """Those that CUDA_VISIBLE_DEVICES names, or else all. By UUID, since CUDA's order is not nvidia-smi's."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        names = [name.strip() for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
        return list(itertools.takewhile(lambda name: name not in ("", "-1"), names))  # Where CUDA stops reading.
    if shutil.which("nvidia-smi") is None:
        return []
    result = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if result.returncode else result.stdout.split()


def deal_gpus(workers: int) -> list[str | None]:
    """A GPU for each worker, shared only if there are too few. On a machine with no GPU, None for each."""
    gpus = available_gpus()
    return [gpus[index % len(gpus)] if gpus else None for index in range(workers)]


def supervise(processes: Processes, gpu_by_worker: dict[str, str | None], has_chief: bool) -> int:
    """Restarts killed workers until the search ends, and returns the exit status."""
    while True:
        time.sleep(POLL_SECONDS)
        if has_chief and (chief_status := processes.status("chief")) is not None:
            return chief_status
        for worker, gpu in gpu_by_worker.items():
            if processes.status(worker) == KILLED:
                processes.start(worker, gpu)
        statuses = [status for worker in gpu_by_worker if (status := processes.status(worker)) is not None]
        if not statuses or len(statuses) < len(gpu_by_worker):
            continue
        # Every worker has ended. A chief still has the winner to refit, unless all of them failed.
        if not has_chief or 0 not in statuses:
            return min(statuses, key=abs)


def main() -> int:
    arguments = parse_arguments()
    gpus = arguments.gpus.split(",") if arguments.gpus else deal_gpus(arguments.workers)
    # Not the host's name: KerasTuner takes any id that holds "chief" for the chief.
    gpu_by_worker = {f"worker-{secrets.token_hex(4)}": gpu for gpu in gpus}
    processes = Processes(arguments.tune, arguments.host, arguments.port or free_port())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # So that `finally` runs.
    try:
        if not arguments.join:
            processes.start("chief", visible_gpus="")
        for worker, gpu in gpu_by_worker.items():
            processes.start(worker, gpu)
        return supervise(processes, gpu_by_worker, has_chief=not arguments.join)
    finally:
        processes.terminate()


if __name__ == "__main__":
    sys.exit(main())
