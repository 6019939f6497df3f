"""The `outboard` command. Each subcommand has a module of its name."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from outboard._version import __version__
from outboard.cli import (
    bench,
    cache,
    compile,
    export,
    grad,
    inspect,
    profile,
    quantize,
    run,
    verify,
)
from outboard.cli.terminal import print_error
from outboard.errors import OutboardError
from outboard.system.files import forget_protected

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inspect.inspect)
app.command()(run.run)
app.command()(compile.compile)
app.command()(export.export)
app.command()(quantize.quantize)
app.command()(grad.grad)
app.command()(bench.bench)
app.command()(profile.profile)
app.command()(verify.verify)
app.command()(cache.cache)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"outboard {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Compile PaddlePaddle models to fast native code, with no Paddle installed."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0, or 1 for a fault in a model or its inputs, 2 for bad usage, 130 for Ctrl-C."""
    # A name that the terminal's encoding lacks should not stop the output.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="outboard")
        finally:
            forget_protected()
            sys.stdout.flush()
    except OutboardError as error:
        print_error(str(error))
        sys.exit(1)
    except MemoryError:
        print_error("there is not enough memory. Use a smaller input.")
        sys.exit(1)
    except OSError as error:
        if error.errno != (errno.EINVAL if sys.platform == "win32" else errno.EPIPE):
            raise  # Anything but a closed pipe.
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
