"""R inside this process, through rpy2's low-level interface, which needs no converters and so works in any thread."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import InputError
from ..notes import stdout_to_stderr
from .status import GET_R, GET_RPY2, r_home


class EmbeddedR:
    """Starts R, and runs `loader`: R code for a function that takes the scripts' folder and returns `serve`."""

    def __init__(self, loader: str, folder: str) -> None:
        self._r = _start()
        self._serve = self._r.evalr(loader)(folder)

    def new_state(self) -> Any:
        """An empty R environment."""
        return self._r.baseenv["new.env"](parent=self._r.emptyenv)

    def serve(self, state: Any, request: str, table: bytes) -> str:
        """Pass one request to R, and return its reply."""
        raw = self._r.ByteSexpVector.from_memoryview(memoryview(table or b"\0"))
        with _interruptible(), _console_to_stderr():
            return self._serve(state, request, raw)[0]


def _start() -> Any:
    if r_home() is None:
        raise InputError(f"Mixed models need R, which was not found. {GET_R}")
    try:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import embedded
    except ModuleNotFoundError as error:
        raise InputError(f"Mixed models need rpy2, which is not installed. {GET_RPY2}") from error
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"rpy2 could not load R ({error}). Build it for this R: "
            "python -m pip install --force-reinstall --no-binary :all: --no-deps rpy2-rinterface"
        ) from error
    if not embedded.isinitialized():
        embedded.set_initoptions(("eyetools", "--quiet", "--no-save", "--no-restore"))
        with stdout_to_stderr():  # a user's .Rprofile may print, before rpy2's callbacks are in place
            rinterface.initr(interactive=False)
    return rinterface


@contextmanager
def _console_to_stderr() -> Iterator[None]:
    """Keep whatever R prints out of the results."""
    from rpy2.rinterface_lib import callbacks

    def write(text: str) -> None:
        sys.stderr.write(text)

    before = callbacks.consolewrite_print, callbacks.consolewrite_warnerror
    callbacks.consolewrite_print = callbacks.consolewrite_warnerror = write
    try:
        yield
    finally:
        callbacks.consolewrite_print, callbacks.consolewrite_warnerror = before


@contextmanager
def _interruptible() -> Iterator[None]:
    """Hand Ctrl-C to R. Python's own handler would raise inside one of R's callbacks, where it is swallowed."""
    from rpy2.rinterface_lib import openrlib

    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        openrlib.rlib.R_interrupts_pending = 1

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        openrlib.rlib.R_interrupts_pending = 0
        if pressed:
            raise KeyboardInterrupt
