"""Progress of long steps, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_console = Console(stderr=True)


def notice(text: str) -> None:
    """Print a line that stays."""
    _console.print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress(
    text: str, total: float | None = None, *, log: bool = False
) -> Iterator[Callable[[float], None]]:
    """Show a bar in a terminal and yield the function that advances it.

    Outside a terminal nothing is shown, or with `log` one plain line.
    """
    if not _console.is_terminal:
        if log:
            notice(f"{text} ...")
        yield lambda _: None
        return
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(text, total=total)
        yield lambda done: bar.advance(task, done)
