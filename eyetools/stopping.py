"""Being stopped from outside, by `kill`, a job scheduler or a closed terminal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stopping_as_ctrl_c() -> Iterator[None]:
    """Inside the block, a request to stop raises KeyboardInterrupt, so that workers end and scratch files go."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [one for one in STOP_SIGNALS if in_main_thread and signal.getsignal(one) is signal.SIG_DFL]
    for one in unhandled:
        signal.signal(one, signal.default_int_handler)
    try:
        yield
    finally:
        for one in unhandled:
            signal.signal(one, signal.SIG_DFL)
