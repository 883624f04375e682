"""Asking R/lmer-serve.R for something, in an embedded R or in the R session that hosts this Python."""

import json
import threading
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..rhost import host_function, hosted_by_r
from .embedded import EmbeddedR

# A private environment, so that the user's workspace is not touched and cannot mask R's own functions.
_LOADER = """function(folder) {
  home <- new.env(parent = asNamespace("stats"))
  for (file in list.files(folder, "^lmer.*[.]R$", full.names = TRUE)) sys.source(file, home, keep.source = FALSE)
  home$serve
}"""
_one_at_a_time = threading.RLock()


class _HostR:
    """The R that called us. rpy2 is not needed there, and inside reticulate it can hang."""

    def __init__(self, loader: str, folder: str) -> None:
        self._serve = host_function(loader)(folder)

    def new_state(self) -> Any:
        return host_function("function() new.env(parent = emptyenv())")()

    def serve(self, state: Any, request: str, table: bytes) -> str:
        return self._serve(state, request, bytearray(table))


@cache
def _connect() -> EmbeddedR | _HostR:
    package = Path(__file__).resolve().parents[1]
    scripts = package / "R" if (package / "R").is_dir() else package.parent / "R"  # installed, or in a checkout
    return (_HostR if hosted_by_r() else EmbeddedR)(_LOADER, str(scripts))


class Session:
    """A place in R for one model. `state` is an R environment, whose `model` is set by the action `fit`."""

    def __init__(self, state: Any = None) -> None:
        with _one_at_a_time:
            self.state = _connect().new_state() if state is None else state

    def ask(self, action: str, table: bytes = b"", **details: Any) -> Any:
        """Run one of the actions in R/lmer-serve.R. What R refuses becomes an `InputError`."""
        request = json.dumps({"action": action, **details}, default=_plain)
        with _one_at_a_time:
            reply = json.loads(_connect().serve(self.state, request, table))
        if "interrupted" in reply:
            raise KeyboardInterrupt
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["value"]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
