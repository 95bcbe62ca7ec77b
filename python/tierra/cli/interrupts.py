"""Stopping within a second of Ctrl-C, with nothing left behind."""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

_INTERRUPTED = 130
_GRACE_SECONDS = 0.4


def exit_interrupted() -> NoReturn:
    if outputs := sys.modules.get("tierra.io.outputs"):
        outputs.discard_unfinished()
    with suppress(OSError):
        print("tierra: interrupted", file=sys.stderr, flush=True)
    # A normal exit would wait for the worker threads.
    os._exit(_INTERRUPTED)


def stop_promptly_on_signals() -> None:
    """Python cannot raise inside a long library call, so a thread ends the process if that takes too long."""
    # A scheduler's SIGTERM and a closed terminal's SIGHUP clean up as Ctrl-C does, unless nohup forbids it.
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    for ending in endings:
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1)[0] not in (signal.SIGINT, *endings):
            pass
        time.sleep(_GRACE_SECONDS)
        exit_interrupted()

    threading.Thread(target=watch, daemon=True).start()
