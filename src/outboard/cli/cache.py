"""`outboard cache`: what the cache holds, and emptying it."""

from __future__ import annotations

from typing import Annotated

import typer

from outboard.cli import options, terminal
from outboard.errors import InputError, printable
from outboard.system import cache as store


def cache(
    action: Annotated[
        str, typer.Argument(metavar="[show|clear]", help="By default, show.", show_default=False)
    ] = "show",
    clear: Annotated[bool, typer.Option("--clear", help="The same as the action clear.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show the cache of compiled models, or clear it."""
    if action not in ("show", "clear"):
        raise typer.BadParameter(f"{action!r} is neither show nor clear.")
    clear |= action == "clear"
    folder, limit, before = printable(str(store.folder())), store.limit(), store.items()
    if clear:
        store.clear()
    items = store.items()
    if clear and {item.path for item in items} & {item.path for item in before}:
        raise InputError(f"{folder} cannot be cleared. Check its permissions.")
    size, freed = sum(item.size for item in items), sum(item.size for item in before)
    models, builds = sum(item.is_model for item in items), sum(item.is_build for item in items)
    if as_json:
        counts = {"models": models, "custom_builds": builds, "bytes": size, "limit_bytes": limit}
        terminal.print_json({"folder": str(store.folder()), **counts})
    elif clear:
        print(f"Cleared {terminal.format_bytes(freed)} from {folder}")
    else:
        rows = [
            ("Folder", folder),
            ("Models", models),
            ("Custom operator builds", builds),
            ("Size", f"{terminal.format_bytes(size)} of at most {terminal.format_bytes(limit)}"),
        ]
        terminal.print_table(["", ""], rows)
