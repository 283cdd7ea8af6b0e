"""`samv tune` with a chief and several workers: python tuning/launch.py --workers 2 -- DATA --out DIR --trials 40

The channel between them has no authentication. It is bound to loopback unless --host says otherwise.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time

KILLED = -signal.SIGKILL  # As by the kernel, for lack of memory.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    count = parser.add_mutually_exclusive_group()
    count.add_argument("--workers", type=int, default=2, help="Workers on this machine.")
    count.add_argument("--gpus", help="One worker for each of these GPUs, such as 0,1,2,3.")
    parser.add_argument("--host", default="127.0.0.1", help="The chief's address.")
    parser.add_argument("--port", type=int, help="The chief's port. By default a free one.")
    parser.add_argument("--join", action="store_true", help="Start no chief, and work for the one at --host.")
    parser.add_argument("tune", nargs="+", help="After --, the arguments of `samv tune`.")
    arguments = parser.parse_args()
    if arguments.join and not arguments.port:
        parser.error("--join needs the chief's --port")
    address = {"KERASTUNER_ORACLE_IP": arguments.host, "KERASTUNER_ORACLE_PORT": str(arguments.port or free_port())}

    def start(name: str, gpu: str | None) -> subprocess.Popen[bytes]:
        own = {"KERASTUNER_TUNER_ID": name} | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
        command = [sys.executable, "-m", "samv_cli", "tune", *arguments.tune]
        return subprocess.Popen(command, env=os.environ | address | own)

    devices = arguments.gpus.split(",") if arguments.gpus else [None] * arguments.workers
    # Not the host's name: KerasTuner takes any id that holds "chief" for the chief.
    gpus = {f"worker-{os.urandom(4).hex()}": gpu for gpu in devices}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    processes = {} if arguments.join else {"chief": start("chief", "")}
    try:
        processes |= {name: start(name, gpu) for name, gpu in gpus.items()}
        while True:
            time.sleep(0.5)
            if not arguments.join and (status := processes["chief"].poll()) is not None:
                return status
            processes |= {name: start(name, gpu) for name, gpu in gpus.items() if processes[name].poll() == KILLED}
            ends = [status for name in gpus if (status := processes[name].poll()) is not None]
            if ends and len(ends) == len(gpus) and (arguments.join or all(ends)):
                return min(ends, key=abs)
    finally:
        for process in processes.values():
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


if __name__ == "__main__":
    sys.exit(main())
