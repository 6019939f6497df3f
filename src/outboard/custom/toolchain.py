"""Runs the C++ compiler."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from outboard.custom.dependencies import named_files, prerequisites, split_words, traced_files
from outboard.errors import InputError, OutboardError, printable
from outboard.system.instruction_sets import HOST_SYSTEM

_COMPILING = (
    *("-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden"),
    "-D_USE_MATH_DEFINES",  # For M_PI on Windows.
    "-DNDEBUG",  # As in Paddle, no `assert` ends the process.
    *("-w", "-Wno-narrowing"),  # Clang would refuse a size_t in a shape, which GCC accepts.
)
_LINKING = {
    # -t lists the files read; twice, for the members of thin archives. A missing function is an
    # error now, and not at the first call.
    "linux": ("-shared", "-Wl,-t,-t", "-Wl,--no-undefined"),
    # Or the DLL would need the compiler's own beside it.
    "windows": ("-shared", "-static"),
}
_CROSS_COMPILER = "x86_64-w64-mingw32-g++"
_MOST_LINES = 40
HEADERS = Path(__file__).absolute().parent / "include"


class BuildError(OutboardError):
    """Custom operators do not compile, or there is nothing to compile them with."""


class ClashError(BuildError):
    """Two sources define the same function."""


def from_environment(variable: str) -> list[str]:
    try:
        return split_words(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"{variable} is not a list of words: {error}. Correct it.") from None


def base_flags() -> list[str]:
    return [*_COMPILING, f"-I{HEADERS}"]


def _compiler() -> list[str]:
    chosen = from_environment("CXX")
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    fault = f"CXX names {printable(chosen[0])}, which is not" if chosen else "none is"
    raise BuildError(
        f"custom operators need a C++17 compiler, but {fault} installed. Install g++ or clang++ "
        "(`apt install g++`, or MinGW-w64 on Windows), or set CXX to the path of one."
    )


def _cross_compiler() -> list[str]:
    if not shutil.which(_CROSS_COMPILER):
        raise BuildError(
            f"custom operators for Windows need {_CROSS_COMPILER}. Install it "
            "(`apt install g++-mingw-w64-x86-64`), or compile the model on Windows."
        )
    return [_CROSS_COMPILER]


def compiler_identity() -> str | None:
    """Text that changes if the compiler does, even behind a wrapper. None if there is none."""
    try:
        command = _compiler()
        programs = [Path(found).read_bytes() for found in map(shutil.which, command) if found]
        return hashlib.sha256(b"".join([*programs, _run([*command, "--version"], "")])).hexdigest()
    except (BuildError, OSError):
        return None


def _run(command: Sequence[str | Path], failure: str) -> bytes:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="backslashreplace").expandtabs()
        lines = said.splitlines() or [f"The compiler ended with status {done.returncode}."]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES} more lines"]
        kind = ClashError if re.search("multiple definition|duplicate symbol", said) else BuildError
        raise kind("\n".join(map(printable, [failure, *lines])))
    return done.stdout


class Built(NamedTuple):
    binary: bytes
    # The sources and their headers.
    compiled: list[str]
    # Whatever else decides the result: libraries, objects, scripts and response files.
    linked: list[str]


def compile_library(
    sources: Sequence[Path], root: Path, flags: Sequence[str], system: str = HOST_SYSTEM
) -> Built:
    """A shared library. Messages leave `root` out of paths."""
    compiler = _compiler() if system == HOST_SYSTEM else _cross_compiler()

    def compile_one(source: Path, stem: Path) -> list[str]:
        outputs = ["-MD", "-MT", "object", "-MF", f"{stem}.d", "-o", f"{stem}.o"]
        options = [*base_flags(), f"-fmacro-prefix-map={root}{os.sep}=", *flags, *outputs]
        command = [*compiler, *options, "-c", str(source)]
        try:
            _run([*command, "-Wfatal-errors"], "")
        except BuildError:
            _run([*command, "-DOUTBOARD_ALL_HEADERS"], f"{source} does not compile:")
        return prerequisites(Path(f"{stem}.d"))

    try:
        with tempfile.TemporaryDirectory(prefix="outboard-") as folder:
            stems = [Path(folder, f"{n}-{source.stem}") for n, source in enumerate(sources)]
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                read = [
                    name for names in threads.map(compile_one, sources, stems) for name in names
                ]
            library, objects = (
                Path(folder, "library.so" if system == "linux" else "library.dll"),
                [f"{stem}.o" for stem in stems],
            )
            trace = _run(
                [*compiler, *_LINKING[system], *objects, *flags, "-o", library],
                "the custom operators do not link. Give every source that they need, and any "
                "library in LDFLAGS:",
            )
            linked = {*traced_files(trace), *named_files([*compiler[1:], *flags])} - {*objects}
            return Built(library.read_bytes(), list(dict.fromkeys(read)), sorted(linked))
    except OSError as error:
        raise BuildError(
            f"the custom operators cannot be built: {printable(str(error))}. Check CXX and TMPDIR."
        ) from None
