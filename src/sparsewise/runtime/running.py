"""Threads, the time limit and the progress bar of one fit."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUIET_SECONDS = 1.0  # work that ends sooner shows no bar


class Run:
    """One fit's clock, threads and progress bar, as a context manager.

    Kernels run in short chunks, between which a solver asks for `expired` and calls `show`. That is
    also when Python sees Ctrl-C.
    """

    def __init__(self, max_time: float | None = None, n_jobs: int | None = None, progress: bool | str = False) -> None:
        self.started = time.monotonic()
        self.allowed = float("inf") if max_time is None else max_time  # seconds
        self.threads = 1 if n_jobs == 1 else joblib.effective_n_jobs(n_jobs)
        self._show_from = time.monotonic() + (_QUIET_SECONDS if progress == "auto" else 0)
        self._visible = sys.stderr is not None and sys.stderr.isatty() if progress == "auto" else progress
        self._pool: ThreadPoolExecutor | None = None
        self._bar: Any = None
        self._bar_lock = threading.Lock()
        self.cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancelled = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
        if self._bar is not None:
            self._bar.stop()

    @property
    def remaining(self) -> float:
        """Seconds left."""
        return 0.0 if self.cancelled else max(self.started + self.allowed - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    @property
    def elapsed_share(self) -> float:
        """How much of the time allowed has gone."""
        return (time.monotonic() - self.started) / max(self.allowed, 1e-9)

    def portion(self, share: float) -> "Run":
        """The same run, but with only this share of the time that is left."""
        return _Portion(self, share)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to each item on this run's threads, keeping their order."""
        if self.threads == 1:
            return [function(item) for item in items]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.threads)
        return list(self._pool.map(function, items))

    def show(self, label: str, fraction: float) -> None:
        """Report on standard error that the stage named `label` is this far along."""
        if not self._visible or time.monotonic() < self._show_from:
            return
        with self._bar_lock:  # folds report from their own threads
            if self._bar is None:
                from rich.console import Console
                from rich.progress import Progress

                self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                self._bar.add_task(label, total=1.0)
                self._bar.start()
            self._bar.update(self._bar.task_ids[0], description=label, completed=min(fraction, 0.999))


class _Portion(Run):
    def __init__(self, whole: Run, share: float) -> None:
        self.whole, self.threads, self.started = whole, whole.threads, time.monotonic()
        self.allowed = whole.remaining * min(share, 1)

    @property
    def remaining(self) -> float:
        return min(max(self.started + self.allowed - time.monotonic(), 0.0), self.whole.remaining)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return self.whole.map(function, items)

    def show(self, label: str, fraction: float) -> None:
        self.whole.show(label, fraction)
