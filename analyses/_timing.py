"""The time and memory of a whole process, for the benchmarks of mixed models."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Timing(NamedTuple):
    """`cpu` includes the process's workers. `megabytes` is the peak of the largest of them, not their sum."""

    wall: float
    cpu: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.wall:7.1f} s on the clock, {self.cpu:7.1f} s of CPU, {self.megabytes:5.0f} MB"


def timed(command: Sequence[object], folder: str | Path) -> Timing:
    """Run the command in the folder, with one BLAS thread."""
    # On Linux a process's peak memory starts at its parent's, so the parent is a new, small Python: this file.
    launcher = [sys.executable, str(Path(__file__).resolve()), *map(str, command)]
    done = subprocess.run(launcher, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"This failed: {' '.join(map(str, command))}\n{done.stderr[-2000:]}")
    return Timing(*json.loads(done.stdout))


def _launch(command: list[str]) -> int:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    # macOS counts the peak memory in bytes, and Linux in kibibytes.
    peak_bytes = usage.ru_maxrss if sys.platform == "darwin" else usage.ru_maxrss * 1024
    print(json.dumps(Timing(wall, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, output)))
    return process.returncode


if __name__ == "__main__":
    sys.exit(_launch(sys.argv[1:]))
