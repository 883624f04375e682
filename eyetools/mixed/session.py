"""The R that this process works with: started here through rpy2, unless this Python itself runs inside R."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pandas as pd

from ..messages import InputError, stdout_to_stderr
from ..r_bridge import host_function, hosted_by_r
from ..stopping import STOP_SIGNALS
from .installation import GET_RPY2, require_r_home
from .requests import LOADER, SCRIPTS, encode_request, value_of

# The variable of R's C code that tells it of Ctrl-C.
_INTERRUPT_FLAG = "UserBreak" if sys.platform == "win32" else "R_interrupts_pending"
_one_at_a_time = threading.RLock()


class Session:
    """A place in R that keeps values between requests. Making one starts R.

    Attributes
    ----------
    state
        An R environment. After a fit that is kept, its `model` is the fitted model.
    """

    def __init__(self, state: Any = None) -> None:
        with _one_at_a_time:
            self.state = _connect().new_state() if state is None else state

    def ask(self, action: str, data: pd.DataFrame | bytes | None = None, **details: Any) -> Any:
        """Call the R function `action_<action>`, and return its value."""
        request, payload = encode_request(action, data, details)
        with _one_at_a_time:
            return value_of(_connect().serve(self.state, request, payload))


def start_r() -> None:
    """Start R now, so that its absence does not come to light only after minutes of other work."""
    Session()


class _HostR:
    """The R that called us. rpy2 is not needed there, and inside reticulate it can hang."""

    def __init__(self) -> None:
        self._serve = host_function(LOADER)(SCRIPTS)

    def new_state(self) -> Any:
        return host_function("function() new.env(parent = emptyenv())")()

    def serve(self, state: Any, request: str, values: bytes) -> str | bytes:
        return self._serve(state, request, bytearray(values))


class _EmbeddedR:
    """R inside this process, through rpy2's low-level interface, which needs no converters and works in any thread."""

    def __init__(self) -> None:
        self._r = _start()
        self._serve = self._r.evalr(LOADER)(SCRIPTS)

    def new_state(self) -> Any:
        return self._r.baseenv["new.env"](parent=self._r.emptyenv)

    def serve(self, state: Any, request: str, values: bytes) -> str | bytes:
        raw = self._r.ByteSexpVector.from_memoryview(memoryview(values or b"\0"))
        with _interruptible(), _console_to_stderr():
            reply = self._serve(state, request, raw)
        if not isinstance(reply, self._r.ByteSexpVector):
            return reply[0]
        from rpy2.rinterface_lib import openrlib

        return bytes(openrlib.ffi.buffer(openrlib.RAW(reply.__sexp__._cdata), len(reply)))


@cache
def _connect() -> _EmbeddedR | _HostR:
    return _HostR() if hosted_by_r() else _EmbeddedR()


def _start() -> Any:
    os.environ["R_HOME"] = str(require_r_home())  # or rpy2 could choose another R than the pool does
    # Where rpy2 was built without its API mode, it logs "Error importing ...", and then works.
    logging.getLogger("rpy2.rinterface_lib.openrlib").setLevel(logging.ERROR)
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
        # With R's usual 64 MB, collecting garbage takes half the time of a large fit.
        embedded.set_initoptions(("eyetools", "--quiet", "--no-save", "--no-restore", "--min-vsize=128M"))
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

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    was_pressed = False

    def interrupt(*_: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        setattr(openrlib.rlib, _INTERRUPT_FLAG, 1)

    # Ctrl-C, unless it is ignored; and a request to stop, where that is being treated as Ctrl-C.
    signals = [number for number in STOP_SIGNALS if signal.getsignal(number) is signal.default_int_handler]
    if callable(signal.getsignal(signal.SIGINT)):
        signals.append(signal.SIGINT)
    earlier_handlers = {number: signal.signal(number, interrupt) for number in signals}
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
        setattr(openrlib.rlib, _INTERRUPT_FLAG, 0)
        if was_pressed:
            raise KeyboardInterrupt
