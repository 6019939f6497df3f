"""Libraries of custom operators, built again only when something that went into one changes."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from outboard.custom import toolchain
from outboard.custom.dependencies import expanded
from outboard.custom.library import Library, Recipe
from outboard.custom.native import LoadError
from outboard.custom.toolchain import BuildError, ClashError
from outboard.custom.words import INTERFACE
from outboard.errors import InputError, ModelFileError, UnsupportedError, printable
from outboard.system import cache
from outboard.system.instruction_sets import HOST_SYSTEM, SYSTEMS, cpu_features, host_architecture

_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")
# What changes the files that a compiler finds.
_ENVIRONMENT = ("CXX", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


def build(sources: Sequence[Path], flags: Sequence[str]) -> list[Library]:
    """One library; or one for each source, if they define functions of the same names."""
    if HOST_SYSTEM not in SYSTEMS:
        raise UnsupportedError(
            f"custom operators do not run on {HOST_SYSTEM}. Use a Linux container, or write them "
            "with built-in operators."
        )
    paths = list(dict.fromkeys(map(_checked, sources)))
    flags = [
        *toolchain.from_environment("CXXFLAGS"),
        *flags,
        *toolchain.from_environment("LDFLAGS"),
    ]
    together = _Build(paths, flags)
    if library := together.fetch():
        return [library]
    apart = [_Build([path], flags) for path in paths] if len(paths) > 1 else []
    found = [part.fetch() for part in apart]
    if not found or None in found:
        try:
            return [together.run()]
        except ClashError:
            if not apart:
                raise
    return [library or part.run() for library, part in zip(found, apart, strict=True)]


def suited(library: Library) -> Library:
    """`library` if it loads here. Otherwise the same, built from the sources that it carries."""
    recipe = library.recipe
    if set(recipe.needs) <= {_machine(), INTERFACE, *cpu_features()}:
        with contextlib.suppress(LoadError):
            library.loaded()
            return library
    try:
        with _unpacked(library) as sources:
            again = _Build(sources, recipe.flags, library)
            rebuilt = again.fetch() or again.run()
    except (BuildError, OSError) as error:
        raise BuildError(
            "the model's custom operators were built for another kind of machine or release "
            f"({printable(', '.join(recipe.needs[:2]))}), and rebuilding them failed: {error}"
        ) from None
    if rebuilt.operators != library.operators:
        raise BuildError(
            "the model's sources declare other custom operators on this machine. Compile it here."
        )
    return rebuilt


@functools.lru_cache(maxsize=8)  # Each target of a saved model asks.
def for_system(library: Library, system: str) -> Library:
    """Linux builds a DLL for Windows. In any other case, `suited` builds it where it is loaded."""
    if (HOST_SYSTEM, system) != ("linux", "windows"):
        return library
    recipe = library.recipe
    with _unpacked(library) as sources:
        root = Path(os.path.commonpath([source.parent for source in sources]))
        built = toolchain.compile_library(sources, root, recipe.flags, system)
    needs = [_machine("x86_64", system), *recipe.needs[1:]]
    return library.with_binary(built.binary, replace(recipe, needs=needs))


@contextlib.contextmanager
def _unpacked(library: Library) -> Iterator[list[Path]]:
    """Yields the paths of its sources."""
    with tempfile.TemporaryDirectory(prefix="outboard-") as folder:
        for name, content in library.files.items():
            if not (path := Path(os.path.normpath(Path(folder, name)))).is_relative_to(folder):
                raise ModelFileError("the model's custom operators are damaged. Save it again.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield [Path(folder, name) for name in library.recipe.sources]


def _machine(architecture: str = "", system: str = HOST_SYSTEM) -> str:
    return (architecture or host_architecture()) + ("" if system == "linux" else f" {system}")


def _checked(source: Path) -> Path:
    label = printable(str(source))
    if source.suffix not in _SUFFIXES:
        raise InputError(
            f"{label} is not a C++ source. Give the operators' .cc or .cpp files, and leave out "
            "headers, CUDA files and libraries that Paddle has built."
        )
    try:
        source.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{label} cannot be read: {cause}. Check the path.") from None
    return source.parent.resolve() / source.name


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Build:
    """A cache entry is a line with the digests of the compiler and the files, and then the library.

    Headers that were found from the sources' folder are listed relative to it, so a copy of that
    folder shares the entry.
    """

    def __init__(
        self, sources: Sequence[Path], flags: Sequence[str], original: Library | None = None
    ) -> None:
        self._sources, self._flags = sources, flags
        self._root = Path(os.path.commonpath([source.parent for source in sources]))
        words = expanded([*flags, *toolchain.from_environment("CXX")])
        is_tuned = any(word.startswith("-m") for word in words)
        features = sorted(cpu_features()) if is_tuned else []
        self._needs = [_machine(), INTERFACE, *features]
        named = [(self._relative(path), _digest(path.read_bytes())) for path in sources]
        # A flag may name a folder, which a copy of the sources does not take along.
        place = original.digest if original else flags and [str(self._root), str(Path.cwd())]
        settings = toolchain.base_flags(), flags, list(map(os.environ.get, _ENVIRONMENT))
        self._key = _digest(ascii([named, place, settings, self._needs]).encode())

    def _relative(self, path: Path) -> str:
        is_ours = path.is_relative_to(toolchain.HEADERS)
        is_near = path.is_relative_to(self._root) and not is_ours
        return str(path.relative_to(self._root) if is_near else path)

    def fetch(self) -> Library | None:
        listing, _, data = (cache.fetch_build(self._key) or b"").partition(b"\n")
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError, LoadError):
            digest, compiler, files = json.loads(listing)
            is_current = all(_digest_of(self._root / name) == d for name, d in files.items())
            is_current &= toolchain.compiler_identity() in (compiler, None)
            if is_current and (library := Library(data)).digest == digest:
                library.loaded()
                return library
        return None

    def run(self) -> Library:
        start, compiler = time.time(), toolchain.compiler_identity()
        built = toolchain.compile_library(self._sources, self._root, self._flags)
        names = [self._relative(Path(name).absolute()) for name in built.compiled]
        linked = [Path(name).absolute() for name in built.linked]
        try:
            contents = {name: (self._root / name).read_bytes() for name in names}
            digests = {str(path): _digest_of(path) for path in linked}
            digests |= {name: _digest(data) for name, data in contents.items()}
            times = [(self._root / name).stat().st_mtime for name, d in digests.items() if d]
        except OSError as error:
            raise BuildError(f"{printable(str(error))}. It was there a moment ago.") from None
        library = self._pack(built.binary, contents)
        if not any(start < changed <= time.time() for changed in times):
            listing = [library.digest, compiler, digests]
            cache.store_build(self._key, [json.dumps(listing).encode(), b"\n", library.data])
        return library

    def _pack(self, binary: bytes, contents: Mapping[str, bytes]) -> Library:
        own = {
            Path(os.path.normpath(self._root / name)): content
            for name, content in contents.items()
            if not Path(name).is_absolute()
        }
        top = os.path.commonpath([self._root, *(path.parent for path in own)])
        sources = [source.relative_to(top).as_posix() for source in self._sources]
        files = {path.relative_to(top).as_posix(): content for path, content in own.items()}
        # A library whose sources never include the header has no entry points.
        with contextlib.suppress(AttributeError):
            library = Library.pack(binary, Recipe(sources, self._flags, self._needs), files)
            if library.operators:
                return library
        label = printable(", ".join(map(str, self._sources)))
        raise InputError(f"{label} declares no operator. Give the file that has PD_BUILD_OP.")
