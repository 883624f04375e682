"""The R session: finding R, starting it, and asking R/session.R to do something with a table.

R runs inside this process, through rpy2, unless this Python itself runs inside R.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..io import as_text
from ..messages import InputError, caller, stdout_to_stderr
from ..r_bridge import host_function, hosted_by_r
from ..stopping import STOP_SIGNALS

_PACKAGE = Path(__file__).resolve().parents[1]
SCRIPTS = str(_PACKAGE / "R" if (_PACKAGE / "R").is_dir() else _PACKAGE.parent / "R")  # installed, or in a checkout
# A private environment, so that the user's workspace is not touched and cannot mask R's own functions.
LOADER = """function(folder) {
  home <- new.env(parent = asNamespace("stats"))
  for (file in list.files(folder, "[.]R$", full.names = TRUE)) sys.source(file, home, keep.source = FALSE)
  home$serve
}"""
GET_R = (
    "Install R from https://cran.r-project.org, or use ./run, which brings its own. "
    "If R is installed already, set R_HOME to the folder that R.home() gives in R."
)
GET_RPY2 = "With R installed, type: python -m pip install rpy2"
_PACKAGES = ("lme4", "lmerTest", "jsonlite", "emmeans")
_REPORT_VERSIONS = """
cat("\\neyetools", "R", format(getRversion()), "\\n")
for (name in commandArgs(TRUE)) {
  if (requireNamespace(name, quietly = TRUE)) cat("eyetools", name, packageDescription(name)$Version, "\\n")
}
"""
# The variable of R's C code that tells it of Ctrl-C.
_INTERRUPT_FLAG = "UserBreak" if sys.platform == "win32" else "R_interrupts_pending"
_R_INTEGER_NA = -(2**31)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_one_at_a_time = threading.RLock()


class Session:
    """A place in R that keeps values between requests. Making one starts R.

    Attributes
    ----------
    state
        An R environment. After the action `fit`, its `model` is the fitted model.
    """

    def __init__(self, state: Any = None) -> None:
        with _one_at_a_time:
            self.state = _connect().new_state() if state is None else state

    def ask(self, action: str, table: pd.DataFrame | None = None, **details: Any) -> Any:
        """Call the R function `action_<action>`, and return its value. What R refuses becomes an `InputError`."""
        request, values = request_for(action, table, **details)
        with _one_at_a_time:
            return value_of(_connect().serve(self.state, request, values))


def request_for(action: str, table: pd.DataFrame | None = None, **details: Any) -> tuple[str, bytes]:
    """A request as JSON, and its table's values: doubles, or codes from 1 with 0 for missing."""
    parts = []
    if table is not None:
        details["table"] = {"n_rows": len(table), "columns": []}
        for name, values in table.items():
            kind, levels, array = _encode_column(values)
            details["table"]["columns"].append({"name": str(name), "kind": kind, "levels": levels})
            parts.append(array.tobytes())
    return json.dumps({"action": action, "caller": caller(), **details}, default=_plain), b"".join(parts)


def value_of(reply: str | bytes) -> Any:
    """The value in one of R's replies, which is JSON unless the value is bytes."""
    if not isinstance(reply, str):
        return bytes(reply)
    answer = json.loads(reply)
    if "interrupted" in answer:
        raise KeyboardInterrupt
    if "error" in answer:
        raise InputError(answer["error"])
    return answer["value"]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def _encode_column(values: pd.Series) -> tuple[str, list[str], np.ndarray]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = as_text(values.cat.categories.to_series()).tolist()
        return "ordered" if values.cat.ordered else "factor", levels, values.cat.codes.to_numpy("int32") + 1
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return "logical", [], (values.astype("boolean").astype("Int32") + 1).to_numpy("int32", na_value=0)
    if kind in _NUMBERS:
        numbers = pd.to_numeric(values).to_numpy("float64", na_value=np.nan)
        if values.dtype == "int32":  # how reticulate passes an integer NA
            numbers = np.where(numbers == _R_INTEGER_NA, np.nan, numbers)
        if kind != "integer" or not (np.abs(numbers) >= 2**53).any():  # beyond that, two ids could become one
            return "number", [], numbers
    elif kind.startswith(("date", "time", "period", "complex")):
        raise InputError(f"{values.name} holds {kind} values, which a model cannot use. Make them numbers or labels.")
    codes, distinct = pd.factorize(as_text(values))
    return "text", list(distinct), codes.astype("int32") + 1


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
    if (home := r_home()) is None:
        raise InputError(f"Mixed models need R, which was not found. {GET_R}")
    os.environ["R_HOME"] = str(home)  # or rpy2 could choose another R than the workers do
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

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {one: signal.getsignal(one) for one in (signal.SIGINT, *STOP_SIGNALS)}
    handled = [one for one, handler in handlers.items() if handler is signal.default_int_handler]
    if callable(handlers[signal.SIGINT]) and signal.SIGINT not in handled:
        handled.append(signal.SIGINT)
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        setattr(openrlib.rlib, _INTERRUPT_FLAG, 1)

    for one in handled:
        signal.signal(one, interrupt)
    try:
        yield
    finally:
        for one in handled:
            signal.signal(one, handlers[one])
        setattr(openrlib.rlib, _INTERRUPT_FLAG, 0)
        if pressed:
            raise KeyboardInterrupt


def r_home() -> Path | None:
    """The folder of the R that would be used: by R_HOME, else by the PATH, else by Windows' registry."""
    home = os.environ.get("R_HOME")
    if not home and (program := shutil.which("R")):
        home = next(reversed(_output([program, "RHOME"]).splitlines()), "").strip()
    home = home or _registered_r()
    return Path(home) if home and (Path(home) / "library" / "base").is_dir() else None


def _registered_r() -> str | None:
    """R's installer for Windows leaves the PATH alone, and records its folder for one user or for all."""
    if sys.platform == "win32":
        import winreg

        for hive in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(hive, r"Software\R-core\R") as key:
                folder = winreg.QueryValueEx(key, "InstallPath")[0]
                if (Path(folder) / "bin").is_dir():  # the entry can outlive that R
                    return folder
    return None


def r_status() -> list[tuple[str, str | None, str]]:
    """For R, rpy2 and each R package: its name, its version (None if it is missing) and how to get it."""
    versions = _r_versions()
    try:
        rpy2: str | None = metadata.version("rpy2")
    except metadata.PackageNotFoundError:
        rpy2 = "not needed inside R" if hosted_by_r() else None
    packages = [(name, versions.get(name), f'In R, type: install.packages("{name}")') for name in _PACKAGES]
    return [("R", versions.get("R"), GET_R), ("rpy2", rpy2, GET_RPY2), *packages]


def _r_versions() -> dict[str, str]:
    if (home := r_home()) is None:
        return {}
    report = _output([str(home / "bin" / "Rscript"), "-", *_PACKAGES], _REPORT_VERSIONS)
    lines = [line.split() for line in report.splitlines()]
    return {fields[1]: fields[2] for fields in lines if len(fields) == 3 and fields[0] == "eyetools"}


def _output(command: list[str], given: str = "") -> str:
    try:
        return subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace", timeout=120
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
