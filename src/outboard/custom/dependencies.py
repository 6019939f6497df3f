"""Which files a build depends on, from what the compiler and the linker say, and from the flags."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path


def split_words(text: str) -> list[str]:
    """As a shell does. On Windows, a backslash is part of a path."""
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)


def prerequisites(rule: Path) -> list[str]:
    """The files that a rule in Make's syntax depends on."""
    text = (
        os.fsdecode(rule.read_bytes()).replace("\r\n", "\n").replace("\\\n", " ").partition("\n")[0]
    )
    words = re.findall(r"(?:\\ |\S)+", text.partition(": ")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def traced_files(trace: bytes) -> Iterator[str]:
    """The files in a linker's trace. Linkers put brackets round an archive or round its member."""
    for line in os.fsdecode(trace).splitlines():
        parts = line, line.rpartition("(")[0], *re.findall(r"\((.*)\)", line)
        yield from filter(os.path.isfile, parts)


def expanded(flags: Iterable[str], outer: frozenset[str] = frozenset()) -> Iterator[str]:
    """Each flag, followed by those that it stands for: a linker's, or a response file's."""
    for flag in flags:
        yield flag
        if flag.startswith("-Wl,"):
            yield from expanded(flag.split(",")[1:], outer)
        elif flag.startswith("@") and flag not in outer:
            try:
                words = shlex.split(os.fsdecode(Path(flag[1:]).read_bytes()))
            except (OSError, ValueError):
                continue  # The compiler will say what is wrong.
            yield from expanded(words, outer | {flag})


def named_files(flags: Iterable[str]) -> Iterator[str]:
    """The files that flags name, such as a linker's scripts, and each that `-l` might find.

    The latter need not exist: one that appears may hide the library that was linked.
    """
    words = list(expanded(flags))

    def values(option: str) -> list[str]:
        pairs = zip(words, [*words[1:], ""], strict=False)
        return [x.removeprefix(option) or after for x, after in pairs if x.startswith(option)]

    named = (word.removeprefix("@").rpartition("=")[2] for word in words)
    yield from filter(os.path.isfile, [*named, *values("-T")])
    searched = filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    for folder in [*values("-L"), *searched]:
        for name in values("-l"):
            files = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
            yield from (str(Path(folder, file)) for file in files)
