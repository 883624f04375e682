"""The time and memory of a whole process, for the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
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


def measured(command: Sequence[object]) -> Timing:
    """Run the command. If it fails, so does this script."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            sys.exit(f"This failed: {' '.join(words)}\n{errors.read()[-2000:]}")
        output.seek(0)
        # macOS counts the peak memory in bytes, and Linux in kibibytes.
        peak_bytes = usage.ru_maxrss if sys.platform == "darwin" else usage.ru_maxrss * 1024
        return Timing(wall, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, output.read())


def timed(command: Sequence[object], folder: str | Path) -> Timing:
    """Run the command in the folder, with one BLAS thread."""
    # On Linux a process's peak memory starts at its parent's, so the parent is a new, small Python: this file.
    launcher = [sys.executable, str(Path(__file__).resolve()), *map(str, command)]
    printed = subprocess.check_output(launcher, cwd=folder, env=os.environ | ONE_THREAD)
    return Timing(*json.loads(printed))


if __name__ == "__main__":
    print(json.dumps(measured(sys.argv[1:])))
