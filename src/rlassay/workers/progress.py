"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_LOG_EVERY_S = 15.0


def progress(label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    """Gives the function to call as each job finishes. Without a label nothing is shown."""
    if not label:
        return nullcontext(lambda: None)
    return _bar(label, total) if sys.stderr.isatty() else nullcontext(_lines(label, total))


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress as parts
    from rich.console import Console

    with parts.Progress(
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.MofNCompleteColumn(),
        parts.TimeElapsedColumn(),
        parts.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        speed_estimate_period=3600,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)


def _lines(label: str, total: int) -> Callable[[], None]:
    started = last = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, last
        done += 1
        if (now := time.monotonic()) - last >= _LOG_EVERY_S:
            last = now
            print(f"{label}: {done:,} of {total:,} after {now - started:.0f} s", file=sys.stderr, flush=True)

    return advance
