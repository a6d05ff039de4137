"""Pieces of work spread over cores."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import joblib

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.base.progress import progress as progress

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "Client | str | None"  # a Dask client, or its scheduler's address
T = TypeVar("T")
_client: ContextVar["Client | None"] = ContextVar("client", default=None)
# In a worker's thread, an event for each `spread` that it works for, set once that wants no more results.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def workers(jobs: int | None) -> int:
    """The number of workers: every core, unless `jobs` says otherwise."""
    if client := _client.get():
        return max(sum(client.nthreads().values()), 1)
    return joblib.cpu_count() if jobs is None else whole_number("jobs", jobs, 1, 4096)


def spread(function: Callable[..., T], pieces: Iterable[tuple[object, ...]], jobs: int | None) -> Iterator[T]:
    """`function(*piece)` for each piece, in order.

    The work runs on threads, which suits kernels that release the GIL, or inside `cluster` on Dask.
    """
    listed, count = list(pieces), workers(jobs)
    if client := _client.get():
        return _on_cluster(client, function, listed)
    if len(listed) <= 1 or count == 1:
        return (_unless_abandoned(function, piece) for piece in listed)
    return _on_threads(function, listed, count)


def spread_nested(
    function: Callable[..., T], tasks: Sequence[tuple[object, ...]], jobs: int | None
) -> Iterator[T]:
    """`function(*task, jobs)` for tasks that spread pieces of their own, over the `jobs` that they are given.

    Tasks run side by side, so that no worker waits on one's pilot runs. The first should be the longest: it
    may use every worker, so that it is not left to finish alone. On a cluster they run here in turn, and
    their pieces go there.
    """
    if _client.get() or not tasks:
        return (function(*task, jobs) for task in tasks)
    count = workers(jobs)
    shares = [count] + [math.ceil(count / len(tasks))] * (len(tasks) - 1)
    pieces = [(*task, share) for task, share in zip(tasks, shares, strict=True)]
    return spread(function, pieces, min(count, len(tasks)))


def stop_if_abandoned() -> None:
    """End a piece of work whose result nobody awaits. Ctrl-C reaches the main thread alone."""
    if any(event.is_set() for event in _abandoned.get()):
        raise CancelledError


def _unless_abandoned(function: Callable[..., T], piece: tuple[object, ...]) -> T:
    stop_if_abandoned()
    return function(*piece)


def _on_threads(function: Callable[..., T], pieces: list[tuple[object, ...]], count: int) -> Iterator[T]:
    """After Ctrl-C or an error joblib leaves its threads running, which can crash Python as it exits."""
    events = (*_abandoned.get(), threading.Event())
    locks = [threading.RLock() for _ in pieces]

    def run(index: int) -> T:
        with locks[index], ExitStack() as stack:
            stack.callback(_abandoned.reset, _abandoned.set(events))
            return _unless_abandoned(function, pieces[index])

    pool = joblib.Parallel(count, require="sharedmem", return_as="generator")
    results = None
    try:
        results = pool(joblib.delayed(run)(index) for index in range(len(pieces)))
        for result in results:  # noqa: UP028 `yield from` would close it, and joblib warns of that
            yield result
    finally:
        events[-1].set()
        if results is not None:
            with suppress(CancelledError):
                results.throw(CancelledError())
        for lock in locks:
            with lock:
                pass


@contextmanager
def cluster(scheduler: Scheduler) -> Iterator[None]:
    """Run the work in this block on Dask distributed, given a Client or a scheduler's address, if any."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                from distributed import Client

                scheduler = stack.enter_context(Client(scheduler, timeout=10, set_as_default=False))
            except ImportError as error:
                raise RecmemError(
                    "A scheduler needs Dask: install recmem-bayes with the extra `cluster`."
                ) from error
            except (OSError, ValueError) as error:
                raise RecmemError(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from error
        if not isinstance(scheduler, str | None):
            stack.callback(_client.reset, _client.set(scheduler))
        yield


def _on_cluster(
    client: "Client", function: Callable[..., T], pieces: list[tuple[object, ...]]
) -> Iterator[T]:
    """Dask runs a piece again elsewhere if its worker is lost."""
    futures = [client.submit(function, *piece, pure=False) for piece in pieces]
    try:
        yield from (future.result() for future in futures)
    finally:
        client.cancel(futures)


def tracked(
    description: str, function: Callable[..., T], pieces: Sequence[tuple[object, ...]], jobs: int | None
) -> Iterator[T]:
    """`spread`, with a progress bar."""
    if len(pieces) == 1:  # leave the display to the work itself
        yield from spread(function, pieces, jobs)
        return
    with progress(description, len(pieces)) as advance:
        for result in spread(function, pieces, jobs):
            advance(1)
            yield result
