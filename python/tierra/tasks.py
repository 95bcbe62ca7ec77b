"""Running independent tasks: on threads, on processes or on the caller's executor."""

import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from tierra import kernels
from tierra.cleanup import on_sudden_exit
from tierra.errors import InputError

Work = Callable[[Any], Any]

# Finished results wait in memory until their turn, so only this many tasks are out at once.
_TASKS_IN_FLIGHT = 256

# Shorter steps show no bar.
_PROGRESS_AFTER_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 3.0


def is_watched() -> bool:
    """Return whether a person sees progress bars: on a terminal, or in a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _PlainProgress:
    """Where progress goes as plain lines, for a log file, and when the last one did."""

    tell: Callable[[str], None] | None = None
    last = 0.0


@contextmanager
def plain_progress(tell: Callable[[str], None]) -> Iterator[None]:
    """While no person watches, give `tell` a line for each long stage."""
    _PlainProgress.tell = None if is_watched() else tell
    _PlainProgress.last = time.monotonic()
    try:
        yield
    finally:
        _PlainProgress.tell = None


def announce(stage: str) -> None:
    """Name a stage of seconds or more, which cannot count its steps."""
    if _PlainProgress.tell:
        _PlainProgress.last = time.monotonic()
        _PlainProgress.tell(stage)


def _with_lines[Result](results: Iterable[Result], description: str, count: int) -> Iterator[Result]:
    for done, result in enumerate(results, start=1):
        if done < count and time.monotonic() - _PlainProgress.last > _SECONDS_BETWEEN_LINES:
            announce(f"{description}: {done} of {count}")
        yield result


def show_progress[Result](results: Iterable[Result], description: str, count: int) -> Iterable[Result]:
    if not is_watched():
        return _with_lines(results, description, count)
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
    """The work is handed over once, and by a fork without being pickled."""
    global _inherited_work
    _inherited_work = work

    def follow_parent() -> None:
        while os.getppid() == parent:
            threading.Event().wait(0.2)
        os._exit(1)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    kernels.set_threads(1)
    threading.Thread(target=follow_parent, daemon=True).start()


def _can_fork() -> bool:
    """Elsewhere the system's own libraries do not survive a fork."""
    return sys.platform == "linux"


def _process_pool(workers: int, work: Work) -> Executor:
    """Neither kind runs the caller's script again in each worker, and both take a lambda."""
    start: dict[str, Any] = {"initializer": _start_worker, "initargs": (os.getpid(), work)}
    if _can_fork():
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), **start)
    import loky

    pool: Executor = loky.ProcessPoolExecutor(workers, **start)
    return pool


@contextmanager
def _own_processes(workers: int, work: Work) -> Iterator[Executor]:
    pool = _process_pool(workers, work)

    def kill_workers() -> None:
        # Asking would not end a task that hangs, and loky's pool lacks the standard `kill_workers`.
        for process in list((vars(pool)["_processes"] or {}).values()):
            process.kill()

    try:
        with on_sudden_exit(kill_workers):
            yield pool
    except BaseException:
        kill_workers()
        raise
    finally:
        pool.shutdown()


@contextmanager
def _own_threads(workers: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _may_start_processes() -> bool:
    import multiprocessing

    return kernels.threads() > 1 and not multiprocessing.current_process().daemon


def _submit(executor: Executor, work: Work, task: Any) -> Future[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
        return executor.submit(work, task)


def _in_order(work: Work, tasks: Sequence[Any], executor: Executor) -> Iterator[Any]:
    pending: deque[Future[Any]] = deque()
    try:
        for task in tasks:
            pending.append(_submit(executor, work, task))
            if len(pending) >= _TASKS_IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def run_tasks[Task, Result](
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    description: str,
    executor: Executor | None = None,
    *,
    locally: Literal["serial", "threads", "processes", "forks"] = "threads",
) -> Generator[Result]:
    """Yield `work(task)` in order, on `executor` if there is one and otherwise as `locally` says.

    `forks` are for work that is too short to pay for starting Python again.
    """
    workers = min(kernels.threads(), len(tasks))
    wants_processes = locally == "processes" or (locally == "forks" and _can_fork())
    with ExitStack() as stack:
        if executor is None and workers > 1:
            if locally == "threads":
                executor = stack.enter_context(_own_threads(workers))
            elif wants_processes and _may_start_processes():
                executor = stack.enter_context(_own_processes(workers, work))
                work = _do_inherited_work
        results = _in_order(work, tasks, executor) if executor else map(work, tasks)
        yield from show_progress(results, description, len(tasks))


def _until_broken(
    work: Work, waiting: deque[Any], executor: Executor, in_flight: int
) -> Generator[tuple[Any, Any], None, list[Any]]:
    """Yield tasks with their results as they finish. Return those that were out when the executor broke."""
    pending: dict[Future[Any], Any] = {}
    suspects: list[Any] = []
    try:
        while pending or (waiting and not suspects):
            while waiting and not suspects and len(pending) < in_flight:
                task = waiting.popleft()
                try:
                    pending[_submit(executor, work, task)] = task
                except BrokenExecutor:
                    suspects.append(task)
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                task = pending.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    suspects.append(task)
                elif type(future.exception()).__name__ == "KilledWorker":
                    # Dask starts new workers itself, and says this of a task that has killed several.
                    yield task, None
                else:
                    yield task, future.result()
    finally:
        for future in pending:
            future.cancel()
    return suspects


def _on_own_processes(work: Work, tasks: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """A crash breaks every task that is out, so each of those is then tried in a process of its own."""
    waiting = deque(tasks)
    while waiting:
        workers = min(kernels.threads(), len(waiting))
        with _own_processes(workers, work) as pool:
            suspects = yield from _until_broken(_do_inherited_work, waiting, pool, workers + 1)
        for task in suspects:
            with _own_processes(1, work) as pool:
                has_crashed = yield from _until_broken(_do_inherited_work, deque([task]), pool, 1)
            if has_crashed:
                yield task, None


def _on_callers_executor(work: Work, tasks: Sequence[Any], executor: Executor) -> Iterator[tuple[Any, Any]]:
    if (yield from _until_broken(work, deque(tasks), executor, _TASKS_IN_FLIGHT)):
        raise InputError("the model crashed a process of the executor, which cannot go on; give no executor")


def run_fragile_tasks[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], description: str, executor: Executor | None
) -> Generator[tuple[Task, Result | None]]:
    """Yield each task with its result as they finish, or with None if it crashed its process."""
    if executor:
        results = _on_callers_executor(work, tasks, executor)
    elif _may_start_processes():
        results = _on_own_processes(work, tasks)
    else:
        results = ((task, work(task)) for task in tasks)
    yield from show_progress(results, description, len(tasks))
