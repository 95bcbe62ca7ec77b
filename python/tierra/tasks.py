"""Running independent tasks: on threads, on forked processes or on the caller's executor."""

import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, TypeVar

from tierra import kernels

Task = TypeVar("Task")
Result = TypeVar("Result")

# Finished results wait in memory until their turn, so only this many tasks are out at once.
_TASKS_IN_FLIGHT = 256

show_progress: Callable[[Iterable[Any], str, int], Iterable[Any]] | None = None
"""Wraps (results, description, count); the command line sets it on a terminal."""


class _BlasLimit:
    """BLAS's thread count is global, so concurrent users share one limit."""

    lock = threading.Lock()
    users = 0
    limits = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with our threads, and its sums independent of the core count."""
    with _BlasLimit.lock:
        if not _BlasLimit.users and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
            from threadpoolctl import threadpool_limits

            _BlasLimit.limits.enter_context(threadpool_limits(1, user_api="blas"))
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.limits.close()


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            threading.Event().wait(0.2)
        os._exit(1)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    kernels.set_threads(1)
    threading.Thread(target=follow_parent, daemon=True).start()


def _local_executor(kind: str, count: int) -> Executor | None:
    workers = min(kernels.threads(), count)
    if workers < 2 or kind == "serial":
        return None
    if kind == "threads":
        return ThreadPoolExecutor(workers)
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Only fork leaves the caller's script alone; other start methods run it again in each worker.
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return None
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (os.getpid(),))


def _in_order(work: Callable[[Task], Result], tasks: Sequence[Task], executor: Executor) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
                pending.append(executor.submit(work, task))
            if len(pending) >= _TASKS_IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def run_tasks(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    description: str,
    executor: Executor | None = None,
    *,
    locally: Literal["serial", "threads", "processes"] = "threads",
) -> Iterator[Result]:
    """Yield `work(task)` in order, on `executor` if there is one and otherwise as `locally` says."""
    own = None if executor else _local_executor(locally, len(tasks))
    chosen = executor or own
    results = _in_order(work, tasks, chosen) if chosen else map(work, tasks)
    finished = False
    try:
        yield from show_progress(results, description, len(tasks)) if show_progress else results
        finished = True
    finally:
        if own:
            own.shutdown(wait=finished, cancel_futures=True)
