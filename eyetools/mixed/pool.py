"""Several R processes that work side by side: a `ThreadPoolExecutor` in which each thread has an R of its own.

They are started with Rscript and spoken to through pipes, so no fork and no socket is needed. That works alike on every
system, and also when R is the host.
"""

import base64
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from ..messages import InputError, progress, spell, whole_number
from ..r_bridge import host_function, hosted_by_r
from ..stopping import stopping_as_ctrl_c
from .installation import require_r_home
from .requests import LOADER, SCRIPTS, Responder, encode_request, value_of
from .session import Session

Task = TypeVar("Task")
Value = TypeVar("Value")

# Each process takes about 300 MB, and more than 8 gain little.
_MOST_BY_DEFAULT = 8
_MOST = 64
_MARK = "eyetools reply "
_SCRIPT = f"""
serve <- ({LOADER})(Sys.getenv("EYETOOLS_SCRIPTS"))
environment(serve)$serve_stdin("{_MARK}")
"""


def usable_cores() -> int:
    """How many R processes to start, unless the user says."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_BY_DEFAULT)


def _one_blas_thread() -> AbstractContextManager[object]:
    """Have this process's R compute as the workers do, so that `cores` changes no result.

    More threads round sums differently, and that can decide whether a variance near zero counts as zero.
    """
    return threadpool_limits(1, user_api="blas")


class Pool:
    """A context in which an R runs for each of the user's `cores`. With one core, that is this process's own R."""

    def __init__(self, cores: int | None) -> None:
        self._size = usable_cores() if cores is None else min(whole_number(spell("cores"), cores, 1), _MOST)
        self._session = Session() if self._size == 1 else None
        self._of_thread = threading.local()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._session is None:
                self._start(stack)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def map(
        self, work: Callable[[Responder, Task], Value], tasks: Sequence[Task], label: str, unit: str = "model"
    ) -> list[Value]:
        """`work(r, task)` for each task, with a progress bar. Tasks start in order, so put the longest first."""
        if self._session is not None:
            with _one_blas_thread(), progress(label, tasks, unit=unit) as counted_tasks:
                return [work(self._session, task) for task in counted_tasks]
        # The context says who is calling, for the wording of R's messages.
        futures = [self._threads.submit(copy_context().run, self._in_thread, work, task) for task in tasks]
        pending = set(futures)
        with progress(label, total=len(tasks), unit=unit) as bar:
            while pending:
                # On Windows, Ctrl-C cannot end a wait that has no limit.
                done, pending = wait(pending, 0.25, FIRST_COMPLETED)
                for future in done:
                    future.result()  # an error stops the work at once
                bar.update(len(done))
        return [future.result() for future in futures]

    def ask(self, action: str, data: pd.DataFrame | bytes | None = None, **details: Any) -> Any:
        """The value of one action, in any of the processes."""
        if self._session is not None:
            with _one_blas_thread():
                return self._session.ask(action, data, **details)
        return self.map(lambda r, _: r.ask(action, data, **details), [None], "Preparing", "step")[0]

    def _start(self, stack: ExitStack) -> None:
        stack.enter_context(stopping_as_ctrl_c())
        # On Windows, a process that was just killed may still hold a file open.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="eyetools-", ignore_cleanup_errors=True)))
        script = scratch / "worker.R"
        script.write_text(_SCRIPT, encoding="utf-8")
        self._processes: list[_RProcess] = []
        unclaimed = iter(self._processes)
        self._threads = ThreadPoolExecutor(self._size, initializer=lambda: self._claim(next(unclaimed)))
        stack.callback(self._stop)
        # They start now, and load lme4 while the data are read.
        for _ in range(self._size):
            self._processes.append(_RProcess(script))

    def _claim(self, process: "_RProcess") -> None:
        self._of_thread.process = process

    def _in_thread(self, work: Callable[[Responder, Task], Value], task: Task) -> Value:
        return work(self._of_thread.process, task)

    def _stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        # A thread that is waiting for a reply ends when its process does.
        for process in self._processes:
            process.kill()
        self._threads.shutdown()
        for process in self._processes:
            process.close()


class _RProcess:
    """An Rscript that answers requests."""

    def __init__(self, script: Path) -> None:
        self._process = subprocess.Popen(
            [str(require_r_home() / "bin" / "Rscript"), str(script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | _variables(script.parent),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def ask(self, action: str, data: pd.DataFrame | bytes | None = None, **details: Any) -> Any:
        """Call the R function `action_<action>`, and return its value."""
        request, payload = encode_request(action, data, details)
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        with suppress(OSError):  # if R has died, its last words below say more than a broken pipe does
            stdin.write(request.encode() + b"\n" + base64.b64encode(payload) + b"\n")
            stdin.flush()
        printed = ""
        for line in stdout:
            text = line.decode(errors="replace")
            if text.startswith(_MARK):
                return value_of(text.removeprefix(_MARK))
            printed = (printed + text)[-300:]
        last_words = " ".join(printed.split()) or "perhaps for lack of memory"
        raise InputError(f"An R process ended early ({last_words}). Try {spell('cores', 1)}.")

    def kill(self) -> None:
        """End it at once."""
        if os.name == "nt":  # there, Rscript runs R as a child
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True, check=False)
        self._process.kill()

    def close(self) -> None:
        """Close its pipes, and wait until it has ended."""
        with suppress(OSError):
            self._process.__exit__(None, None, None)


def _variables(scratch: Path) -> dict[str, str]:
    """The environment variables of a process."""
    variables = {"EYETOOLS_SCRIPTS": SCRIPTS}
    variables |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    # R's own scratch folder goes in ours, since a killed process cannot remove it. But R refuses a space there.
    if " " not in str(scratch):
        variables["TMPDIR"] = str(scratch)
    if hosted_by_r():
        variables["R_LIBS"] = host_function("function() paste(.libPaths(), collapse = .Platform$path.sep)")()
    return variables
