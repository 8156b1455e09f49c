"""What all commands tell the user: messages, progress and exit statuses."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import Final

from shadir import interrupts
from shadir.errors import Error, InternalError

DIFFERENT: Final = 1
BAD_INPUT: Final = 2
UNDECIDED: Final = 3
FAULT: Final = 70
# As a shell reports the signals.
INTERRUPTED: Final = 130
PIPE_CLOSED: Final = 141


def status_of(failure: Error) -> int:
    return FAULT if isinstance(failure, InternalError) else BAD_INPUT


def error(message: str) -> None:
    print(f"shadir: {message}", file=sys.stderr)


def warning(message: str) -> None:
    print(f"shadir: warning: {message}", file=sys.stderr)


def redirect_prints(output: str) -> AbstractContextManager[object]:
    """Wraps a user's code, whose `print` must not end up in a module on standard output."""
    return redirect_stdout(sys.stderr if output == "-" else sys.stdout)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and nothing elsewhere. Call the result once for each thing done."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from time import monotonic

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    # Redrawn from here and not by a thread, since workers are forked while the bar is up.
    console = Console(stderr=True, soft_wrap=True)
    bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
    # It hides the cursor.
    with interrupts.cleaning_up(), bar:
        task = bar.add_task(title, total=total)
        drawn = monotonic()

        def advance() -> None:
            nonlocal drawn
            bar.advance(task)
            if monotonic() - drawn > 0.1:
                bar.refresh()
                drawn = monotonic()

        yield advance
