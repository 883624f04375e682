"""Being stopped from outside, by `kill`, a job scheduler or a closed terminal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = [signal.SIGTERM]
if hasattr(signal, "SIGHUP"):  # Windows has none
    STOP_SIGNALS.append(signal.SIGHUP)


@contextmanager
def stopping_as_ctrl_c() -> Iterator[None]:
    """Inside the block, a request to stop raises KeyboardInterrupt, so that workers end and scratch files go."""
    unhandled = []
    # Only the main thread may set a handler.
    if threading.current_thread() is threading.main_thread():
        unhandled = [number for number in STOP_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
