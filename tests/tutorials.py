"""Runs a tutorial's blocks. `python -m tests.tutorials docs/PAGE.md` writes what they print back into the page."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"```(python|console)\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def rerun(page, folder, run):
    """The page with each command's real output. `run(words)` gives that, in the folder."""

    def command(match):
        printed = "".join(line.rstrip() + "\n" for line in run(shlex.split(match[1])).splitlines())
        return f"$ {match[1]}\n{printed}"

    def block(match):
        if match[1] == "console":
            return f"```console\n{COMMAND.sub(command, match[2])}```"
        subprocess.run([sys.executable, "-c", match[2]], cwd=folder, check=True)
        return match[0]

    return BLOCK.sub(block, page)


def without_progress(printed):
    return re.sub(r"^[\w -]+: (epoch|fold|fit) \d.*\n", "", printed, flags=re.MULTILINE)


def link_cohorts(data, folder):
    for name in ("vdx", "nki"):
        (folder / name).symlink_to(data / "cohorts" / name)


if __name__ == "__main__":
    path, folder = Path(sys.argv[1]), Path(tempfile.mkdtemp())
    link_cohorts(Path(os.environ["SAMV_DATA"]), folder)

    def run(words):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": os.environ | {"COLUMNS": "100"}}
        return without_progress(subprocess.run(words, cwd=folder, text=True, **streams).stdout)

    path.write_text(rerun(path.read_text(encoding="utf-8"), folder, run), encoding="utf-8")
    print(f"Its files are in {folder}")
