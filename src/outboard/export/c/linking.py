"""Builds a library with the system's C compiler and linker."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from outboard.custom.library import Library
from outboard.custom.toolchain import BuildError, from_environment
from outboard.errors import InputError, printable
from outboard.export.c.sources import sources, template
from outboard.runtime.saved import SavedFile
from outboard.system.files import check_destination, replacing
from outboard.system.instruction_sets import find_instruction_set


class _Toolchain(NamedTuple):
    compiler: str
    package: str
    # {} stands for the library's name.
    arguments: str
    products: tuple[str, ...]


_TOOLCHAINS = {
    # Workers never end, so their code must stay even if the library is closed.
    "linux": _Toolchain(
        "cc",
        "gcc",
        "-fPIC -fvisibility=hidden -Wl,-z,defs,-z,nodelete,--as-needed,-soname,lib{0}.so "
        "-o lib{0}.so -lm -lpthread -ldl",
        ("lib{}.so",),
    ),
    "windows": _Toolchain(
        "x86_64-w64-mingw32-gcc",
        "gcc-mingw-w64-x86-64",
        "exports.def -static-libgcc -Wl,--out-implib,{0}.lib -o {0}.dll -lucrtbase",
        ("{}.dll", "{}.lib"),
    ),
}
# With these, the library or its header would hide one of the system's.
_TAKEN = ("c", "m", "dl", "pthread", "stddef", "stdint", "stdio", "stdlib")


def _compiler(toolchain: _Toolchain) -> list[str]:
    command = from_environment("CC") or [toolchain.compiler]
    if not (found := shutil.which(command[0])):
        raise BuildError(
            f"a C library needs a C compiler to link it, but {printable(command[0])} is not "
            f"installed. Install one (`apt install {toolchain.package}`), or set CC to its path."
        )
    return [os.path.abspath(found), *command[1:]]  # noqa: PTH100 (a link's name may matter)


def checked_paths(folder: Path, name: str, target: str) -> list[Path]:
    """The library's, and last the header's. It refuses now what would fail after a long compile."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name) or name in _TAKEN:
        raise InputError(
            f"{name!r} cannot name a C library. Give --name a word of your own, such as det: "
            "letters, digits and underscores, with a letter first."
        )
    _compiler(toolchain := _TOOLCHAINS[find_instruction_set(target).system])
    paths = [folder / pattern.format(name) for pattern in (*toolchain.products, "{}.h")]
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{printable(str(folder))} is a file. Give a folder for the library.")
    for path in paths if folder.exists() else ():
        check_destination(path)
    return paths


def write_library(saved: SavedFile, folder: Path, name: str) -> None:
    *products, header = checked_paths(folder, name, saved.targets[0])
    extents = saved.manifest.targets[saved.targets[0]].libraries
    operators = [Library(bytes(saved.view(extent))) for extent in extents]
    toolchain = _TOOLCHAINS[find_instruction_set(saved.targets[0]).system]
    arguments = f"-shared -O2 library.c data.s {toolchain.arguments.format(name)}"
    command = [*_compiler(toolchain), *arguments.split()]
    try:
        with tempfile.TemporaryDirectory(prefix="outboard-") as scratch:
            for file, contents in sources(saved, name, operators).items():
                Path(scratch, file).write_bytes(contents)
            done = subprocess.run(
                command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True
            )
            if done.returncode:
                said = done.stderr.decode(errors="backslashreplace").splitlines()[:20]
                advice = f"Set CC to a compiler for {saved.targets[0]}:"
                raise BuildError(
                    "\n".join([f"the library does not link. {advice}", *map(printable, said)])
                )
            folder.mkdir(parents=True, exist_ok=True)
            for path in products:
                with replacing(path) as new, Path(scratch, path.name).open("rb") as built:
                    shutil.copyfileobj(built, new)
    except OSError as error:
        raise BuildError(f"the library cannot be written: {printable(str(error))}.") from None
    with replacing(header) as new:
        new.write(template("header.h", name).encode())
