"""Showing how far a long job has come, and how long it still has to go."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from recmem_bayes.base.notes import tell

QUIET_SECONDS = 0.5  # before a bar appears
LOG_SECONDS = 15.0  # before the first line in a log; each wait is then half as long again
_LONGEST_LOG_WAIT = 600.0
_REFRESH_SECONDS = 0.2
_one_display = threading.Lock()
# Within `Meter.part`, what to tell of the share of that part which is done.
_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


class Meter:
    """How much of a job is done. Call it with each further amount, and with the total if that has changed."""

    def __init__(self, total: float | None) -> None:
        self.total, self.done, self._start = total, 0.0, time.monotonic()
        self._listener = _listener.get()

    def __call__(self, amount: float, total: float | None = None) -> None:
        self.done, self.total = self.done + amount, total or self.total
        if self._listener and self.total:
            self._listener(min(self.done / self.total, 1))

    @contextmanager
    def part(self, amount: float) -> Iterator[None]:
        """Count an amount of work as the meters within this block advance, and the rest of it at the end."""
        counted = 0.0

        def reach(share: float) -> None:
            nonlocal counted
            self(amount * max(share - counted, 0))
            counted = max(share, counted)

        token = _listener.set(reach)
        try:
            yield
        finally:
            _listener.reset(token)
        reach(1)

    def time_left(self) -> str:
        """In words, if the rest goes as fast as what is done. Before that can be said, the time so far."""
        elapsed = time.monotonic() - self._start
        if not (self.total and self.done):
            return f"{_duration(elapsed)} so far"
        return f"about {_duration(elapsed * max(self.total / self.done - 1, 0))} left"


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Meter]:
    """Yield a meter that shows on standard error, once the work proves long.

    A terminal or notebook gets a bar, and a file gets a line from time to time. Only the outermost job shows.
    """
    meter = Meter(total)
    if not _one_display.acquire(blocking=False):
        yield meter
        return
    finished = threading.Event()
    display = threading.Thread(target=_display, args=(description, meter, finished), daemon=True)
    try:
        display.start()
        yield meter
    finally:
        finished.set()
        try:
            display.join()
        finally:
            _one_display.release()


def _display(description: str, meter: Meter, finished: threading.Event) -> None:
    if finished.wait(QUIET_SECONDS):
        return
    console = Console(stderr=True)
    if console.is_jupyter:  # Rich's own bar there needs widgets, which many notebooks lack
        console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=80)
    if console.is_terminal:
        _show_bar(console, description, meter, finished)
        return
    wait = LOG_SECONDS
    while not finished.wait(wait):
        share = f"{min(meter.done / meter.total, 1):.0%} done, " if meter.total else ""
        tell(f"{description}: {share}{meter.time_left()}.")
        wait = min(1.5 * wait, _LONGEST_LOG_WAIT)


def _show_bar(console: Console, description: str, meter: Meter, finished: threading.Event) -> None:
    name, left = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[left]}"))
    columns = name, BarColumn(), TaskProgressColumn(), left
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, auto_refresh=False
    ) as bar:
        task = bar.add_task(description, total=meter.total, left="")
        while True:
            bar.update(task, total=meter.total, completed=meter.done, left=meter.time_left(), refresh=True)
            if finished.wait(_REFRESH_SECONDS):
                return


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
