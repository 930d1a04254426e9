"""Progress: long work names its steps to a function, which may show them as a bar."""

from __future__ import annotations

import io
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Progress = Callable[[str], None]

QUIET_SECONDS = 3.0
_LOG_SECONDS = 20.0


class Counted(str):
    """A step's text that also tells how far its task is, from which a bar estimates the time left."""

    task: str
    done: int
    total: int

    def __new__(cls, task: str, done: int, total: int, text: str = "") -> Counted:
        step = super().__new__(cls, text or f"{task}: {done:,} of {total:,}")
        step.task, step.done, step.total = task, done, total
        return step

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def print_any_character() -> None:
    """A name or a σ that the terminal can't show is escaped, and doesn't lose the result."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def silent(step: str) -> None:
    """For callers that show no progress."""


@contextmanager
def progress_bar(first: str) -> Iterator[Progress]:
    """Yield a function that names the current step, shown on stderr. Quick work shows nothing."""
    from tqdm import tqdm

    # The bar's thread must load no library: that deadlocks while threadpoolctl lists them in another.
    tqdm.get_lock()
    size = shutil.get_terminal_size()
    steps, finished = [first], threading.Event()

    def current() -> tuple[str, int, int | None]:
        step = steps[-1]
        return (step.task, step.done, step.total) if isinstance(step, Counted) else (step, 0, None)

    def watch() -> None:
        finished.wait(QUIET_SECONDS)
        while not finished.is_set():
            task, done, total = current()
            shape = (
                "{desc} [{elapsed}]"
                if total is None
                else "{l_bar}{bar}| {n:,} of {total:,} [{remaining} left]"
            )
            pace: dict[str, Any] = {"mininterval": 0, "ncols": size.columns - 1, "nrows": size.lines}
            with (
                suppress(OSError),
                tqdm(
                    None, task, total, False, initial=done, bar_format=shape, miniters=0, smoothing=0, **pace
                ) as bar,
            ):
                while not finished.wait(0.5) and (now := current())[0] == task:
                    bar.update(now[1] - bar.n)
            finished.wait(0.05)

    def log() -> None:
        """A pipe or a file can't take a bar back, so it gets whole lines, and few."""
        pause = QUIET_SECONDS
        while not finished.wait(pause):
            with suppress(OSError):
                print(steps[-1], file=sys.stderr, flush=True)
            pause = _LOG_SECONDS

    watcher = threading.Thread(target=watch if sys.stderr.isatty() else log, daemon=True)
    watcher.start()
    try:
        yield steps.append
    finally:
        finished.set()
        watcher.join()
