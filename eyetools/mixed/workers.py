"""Several R processes that work side by side, each answering the requests that a `Session` does.

They are started with Rscript and spoken to through pipes, so no fork and no socket is needed. That works alike on every
system, and when R is the host.
"""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

import pandas as pd

from ..messages import InputError, progress, spell
from ..r_bridge import host_function, hosted_by_r
from ..stopping import stopping_as_ctrl_c
from .session import GET_R, LOADER, SCRIPTS, Session, r_home, request_for, value_of

# Each process takes about 300 MB, and more than this many gain little.
_MOST_BY_DEFAULT = 8
_MARK = b"eyetools reply "
_SCRIPT = f"""
serve <- ({LOADER})(Sys.getenv("EYETOOLS_SCRIPTS"))
state <- new.env(parent = emptyenv())
for (name in c("jsonlite", "lmerTest")) requireNamespace(name, quietly = TRUE)  # while Python reads the data
input <- file("stdin", "r")
while (length(request <- readLines(input, 1))) {{
  values <- file.path(Sys.getenv("EYETOOLS_TABLES"), readLines(input, 1))
  reply <- serve(state, request, readBin(values, "raw", file.size(values)))
  writeLines(c("", paste0("{_MARK.decode()}", reply)), useBytes = TRUE)
  flush(stdout())
}}
"""


def usable_cores() -> int:
    """How many R processes to start, unless the user says."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_BY_DEFAULT)


class Workers:
    """A context in which `size` R processes run. With a size of 1, the work is done in this process's own R."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._session = Session() if size == 1 else None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._session is None:
                stack.enter_context(stopping_as_ctrl_c())
                # On Windows, a process that was just killed may still hold a file open.
                scratch = tempfile.TemporaryDirectory(prefix="eyetools-", ignore_cleanup_errors=True)
                self._folder = Path(stack.enter_context(scratch))
                self._threads = stack.enter_context(ThreadPoolExecutor(self._size))
                stack.callback(self._stop)
                self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def tell(self, action: str, table: pd.DataFrame | None = None, **details: Any) -> None:
        """Have every process do an action, such as keeping a table."""
        if self._session:
            self._session.ask(action, table, **details)
        else:
            lines = self._lines(action, table, details)
            self._gather([self._threads.submit(self._exchange, process, lines) for process in self._processes])

    def ask(self, action: str, table: pd.DataFrame | None = None, **details: Any) -> Any:
        """The value of an action in any one process."""
        if self._session:
            return self._session.ask(action, table, **details)
        return self._gather([self._threads.submit(self._when_idle, self._lines(action, table, details))])[0]

    def map(self, action: str, tasks: Sequence[dict[str, Any]], label: str, unit: str = "model") -> list[Any]:
        """The action's value for each task, with a progress bar. Tasks start in order, so put the longest first."""
        if self._session:
            with progress(label, tasks, unit=unit) as counted:
                return [self._session.ask(action, **task) for task in counted]
        with progress(label, total=len(tasks), unit=unit) as bar:
            return self._gather(
                [self._threads.submit(self._when_idle, self._lines(action, None, t)) for t in tasks], bar
            )

    def _start(self) -> None:
        if (home := r_home()) is None:
            raise InputError(f"Mixed models need R, which was not found. {GET_R}")
        (self._folder / "worker.R").write_text(_SCRIPT, encoding="utf-8")
        (self._folder / "none").write_bytes(b"")
        variables = {"EYETOOLS_SCRIPTS": SCRIPTS, "EYETOOLS_TABLES": str(self._folder)}
        # R's own scratch folder goes in ours, since a killed process cannot remove it. But R refuses a space there.
        if " " not in str(self._folder):
            variables["TMPDIR"] = str(self._folder)
        variables |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        if hosted_by_r():
            variables["R_LIBS"] = host_function("function() paste(.libPaths(), collapse = .Platform$path.sep)")()
        for _ in range(self._size):
            process = subprocess.Popen(
                [str(home / "bin" / "Rscript"), str(self._folder / "worker.R")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | variables,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            self._processes.append(process)
            self._idle.put(process)

    def _stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            if os.name == "nt":  # there, Rscript runs R as a child
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
            process.kill()
        self._threads.shutdown()
        for process in self._processes:
            with suppress(OSError), process:  # closes its pipes, and waits
                pass

    def _lines(self, action: str, table: pd.DataFrame | None, details: dict[str, Any]) -> bytes:
        """A request, and the name of the file that has its table."""
        request, values = request_for(action, table, **details)
        if not values:
            return f"{request}\nnone\n".encode()
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(values)
        return f"{request}\n{Path(file.name).name}\n".encode()

    def _when_idle(self, lines: bytes) -> str | bytes:
        process = self._idle.get()
        try:
            return self._exchange(process, lines)
        finally:
            self._idle.put(process)

    @staticmethod
    def _exchange(process: Any, lines: bytes) -> str | bytes:
        """R's reply, or as bytes the last thing that it printed before it died."""
        with suppress(OSError):
            process.stdin.write(lines)
            process.stdin.flush()
        printed = b""
        for line in process.stdout:
            if line.startswith(_MARK):
                return line.removeprefix(_MARK).decode()
            printed = (printed + line)[-300:]
        return printed

    @staticmethod
    def _gather(futures: list[Any], bar: Any = None) -> list[Any]:
        values, pending = {}, set(futures)
        while pending:
            # On Windows, Ctrl-C cannot end a wait that has no limit.
            done, pending = wait(pending, 0.25, FIRST_COMPLETED)
            for future in done:
                if isinstance(reply := future.result(), bytes):
                    printed = " ".join(reply.decode(errors="replace").split()) or "perhaps for lack of memory"
                    raise InputError(f"An R process ended early ({printed}). Try {spell('cores', 1)}.")
                values[future] = value_of(reply)
            if bar is not None:
                bar.update(len(done))
        return [values[future] for future in futures]
