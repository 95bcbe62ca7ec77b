"""Running independent tasks: on threads, on forked processes or on the caller's executor."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, TypeVar

from tierra import kernels

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[[Any], Any]

# Finished results wait in memory until their turn, so only this many tasks are out at once.
_TASKS_IN_FLIGHT = 256

# Shorter steps show no bar.
_PROGRESS_AFTER_SECONDS = 1.0


def is_watched() -> bool:
    """Return whether a person sees progress bars: on a terminal, or in a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def show_progress(results: Iterable[Result], description: str, count: int) -> Iterable[Result]:
    if not is_watched():
        return results
    from tqdm import tqdm

    return tqdm(results, description, count, leave=False, delay=_PROGRESS_AFTER_SECONDS)


class _BlasLimit:
    """BLAS's thread count is global, so concurrent users share one limit."""

    lock = threading.Lock()
    users = 0
    limits = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with our threads, and its sums independent of the core count."""
    with _BlasLimit.lock:
        if not _BlasLimit.users:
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


_inherited_work: Callable[[Any], Any]


def _do_inherited_work(task: Any) -> Any:
    return _inherited_work(task)


def _start_worker(parent: int, work: Callable[[Any], Any]) -> None:
    """The fork hands over the work, which therefore need not be picklable."""
    global _inherited_work
    _inherited_work = work

    def follow_parent() -> None:
        while os.getppid() == parent:
            threading.Event().wait(0.2)
        os._exit(1)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    kernels.set_threads(1)
    threading.Thread(target=follow_parent, daemon=True).start()


def _local_executor(kind: str, count: int, work: Work) -> tuple[Executor | None, Work]:
    """Return an executor, unless the work should run here, and what to submit to it."""
    workers = min(kernels.threads(), count)
    if workers < 2 or kind == "serial":
        return None, work
    if kind == "threads":
        return ThreadPoolExecutor(workers), work
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Only fork leaves the caller's script alone; other start methods run it again in each worker.
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return None, work
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(workers, context, _start_worker, (os.getpid(), work)), _do_inherited_work


def _results(
    work: Work, tasks: Sequence[Any], executor: Executor, in_flight: int, ordered: bool
) -> Iterator[Any]:
    pending: list[Future[Any]] = []

    def next_result() -> Any:
        done = [pending[0]] if ordered else wait(pending, return_when=FIRST_COMPLETED).done
        # Results come before failures, so that none that is finished is lost.
        future = min(done, key=lambda future: future.exception() is not None)
        pending.remove(future)
        return future.result()

    try:
        for task in tasks:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
                pending.append(executor.submit(work, task))
            if len(pending) >= in_flight:
                yield next_result()
        while pending:
            yield next_result()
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
    ordered: bool = True,
) -> Generator[Result, None, None]:
    """Yield `work(task)`, on `executor` if there is one and otherwise as `locally` says.

    Unless they are `ordered`, results come as they finish.
    """
    own, submitted = _local_executor("serial" if executor else locally, len(tasks), work)
    chosen = executor or own
    in_flight = _TASKS_IN_FLIGHT if ordered or executor else kernels.threads() + 1
    results = _results(submitted, tasks, chosen, in_flight, ordered) if chosen else map(work, tasks)
    finished = False
    try:
        yield from show_progress(results, description, len(tasks))
        finished = True
    finally:
        if own:
            own.shutdown(wait=finished, cancel_futures=True)
