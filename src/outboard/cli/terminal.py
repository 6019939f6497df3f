"""Output for people. Names come from model files, so nothing here reads text as markup."""

from __future__ import annotations

import contextlib
import json
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from outboard.errors import printable

if TYPE_CHECKING:
    from outboard.pipeline import Progress

_PIPE_WIDTH = 10_000  # A reader of a pipe wants each row on one line.


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def print_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    console(stderr=True).print(Text.assemble(("error: ", "bold red"), lines), soft_wrap=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Sequence[str] = ()
) -> None:
    """The columns named in `numeric` align right. Empty headings are not shown."""
    columns = (
        Column(name, justify="right", no_wrap=True)
        if name in numeric
        else Column(name, overflow="fold")
        for name in headings
    )
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    output = console()
    with output.capture() as captured:
        output.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def format_shape(shape: Iterable[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def format_count(count: float) -> str:
    """Three figures and an SI prefix: 1.23 G."""
    for prefix in ("", "k", "M", "G", "T"):
        if count < 999.5 or prefix == "T":
            break
        count /= 1000
    return f"{count:.3g} {prefix}".rstrip()


def format_bytes(count: int) -> str:
    return f"{format_count(count)}B" if count >= 1000 else f"{count} B"


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on a terminal's standard error, which leaves no trace. Elsewhere, nothing."""
    if not sys.stderr.isatty():  # Some releases of Rich end even a disabled bar with a blank line.
        yield lambda doing, done: None
        return
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description:<18}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=1)
        yield lambda doing, done: bar.update(task, description=doing, completed=done)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Lets Ctrl-C end the process inside machine code, where Python's handler would wait."""
    handled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with contextlib.ExitStack() as restore:
        if handled and threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
            restore.callback(signal.signal, signal.SIGINT, previous)
        yield
