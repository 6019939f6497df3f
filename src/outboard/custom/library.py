"""A built library as a value: its machine code, its declarations and its sources, in one zip."""

from __future__ import annotations

import functools
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from outboard.custom import native
from outboard.custom.declarations import Operator, parse
from outboard.errors import ModelFileError

_MANIFEST, _BINARY, _SOURCES = "manifest.json", "library.so", "sources/"


@dataclass(frozen=True)
class Recipe:
    """How a library was built."""

    # The files that were compiled, among those that it carries.
    sources: Sequence[str]
    flags: Sequence[str]
    # What it takes to run it: an architecture, an interface, and CPU features if flags ask for any.
    needs: Sequence[str]


@dataclass(frozen=True, repr=False)
class Library:
    """Only `loaded` runs any of its code."""

    data: bytes

    @staticmethod
    def pack(binary: bytes, recipe: Recipe, files: Mapping[str, bytes]) -> Library:
        return Library._zipped(native.load(binary).describe(), binary, recipe, files)

    def with_binary(self, binary: bytes, recipe: Recipe) -> Library:
        """The same operators, as built for another system."""
        description = json.loads(self._members[_MANIFEST])["description"]
        return Library._zipped(description, binary, recipe, self.files)

    @staticmethod
    def _zipped(
        description: str, binary: bytes, recipe: Recipe, files: Mapping[str, bytes]
    ) -> Library:
        manifest = {"description": description, "recipe": asdict(recipe)}
        members = {_MANIFEST: json.dumps(manifest).encode(), _BINARY: binary}
        members |= {_SOURCES + name: content for name, content in files.items()}
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in sorted(members.items()):
                archive.writestr(zipfile.ZipInfo(name), content)  # Which has a fixed date.
        return Library(packed.getvalue())

    @functools.cached_property
    def _members(self) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
            raise ModelFileError("the custom operators are damaged. Build them again.") from None

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @functools.cached_property
    def operators(self) -> Sequence[Operator]:
        return parse(json.loads(self._members[_MANIFEST])["description"])

    @property
    def recipe(self) -> Recipe:
        return Recipe(**json.loads(self._members[_MANIFEST])["recipe"])

    @property
    def files(self) -> dict[str, bytes]:
        """The sources, and the headers that they include by relative paths."""
        named = self._members.items()
        return {name.removeprefix(_SOURCES): x for name, x in named if name.startswith(_SOURCES)}

    def find(self, name: str, order: int) -> Operator | None:
        return next((op for op in self.operators if (op.name, op.order) == (name, order)), None)

    @property
    def binary(self) -> bytes:
        return self._members[_BINARY]

    def loaded(self) -> native.Native:
        return native.load(self.binary)

    def __repr__(self) -> str:
        return f"<library {self.digest}>"

    def __str__(self) -> str:
        return self.digest[:8]
