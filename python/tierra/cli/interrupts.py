"""Stopping within a second of Ctrl-C, with nothing left behind."""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from tierra.cleanup import clean_up

_INTERRUPTED = 130
_GRACE_SECONDS = 0.4
_exiting = threading.RLock()


def _exit_interrupted(*_: object) -> NoReturn:
    """Raising would not do: a finalizer prints and drops an exception, and a library may replace it."""
    with _exiting:
        clean_up()
        # The signal may have landed within a write to the stream, which cannot be entered twice.
        with suppress(OSError):
            line_break = b"\n" if sys.stderr.isatty() else b""
            os.write(sys.stderr.fileno(), line_break + b"tierra: interrupted\n")
        # A normal exit would wait for the worker threads.
        os._exit(_INTERRUPTED)


def stop_promptly_on_signals() -> None:
    """No handler runs inside a long library call, so a thread ends the process if that takes too long."""
    # A scheduler's SIGTERM and a closed terminal's SIGHUP clean up as Ctrl-C does, unless nohup forbids it.
    known = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    endings = [ending for ending in known if signal.getsignal(ending) != signal.SIG_IGN]
    for ending in endings:
        signal.signal(ending, _exit_interrupted)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1)[0] not in endings:
            pass
        time.sleep(_GRACE_SECONDS)
        _exit_interrupted()

    threading.Thread(target=watch, daemon=True).start()
