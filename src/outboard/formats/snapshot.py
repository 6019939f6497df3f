"""A model's files as they were when first read."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from outboard.errors import ModelFileError
from outboard.formats.storage import Storage
from outboard.system.stash import CHUNK, Bytes, Stash


class Snapshot(Storage):
    """Keeps each answer of `source`. Once closed, it gives those again and needs no file."""

    def __init__(self, source: Storage, *, on_disk: bool) -> None:
        super().__init__(source.path)
        self.is_private = source.is_private
        self._source: Storage | None = source
        self._stash = Stash(on_disk=on_disk and not source.is_private)
        self._present: dict[PurePosixPath, bool] = {}
        self._listings: dict[PurePosixPath, list[PurePosixPath]] = {}
        self._labels: dict[PurePosixPath | str, str] = {}

    def __getstate__(self) -> dict[str, object]:
        """Whoever unpickles it is given the files as bytes."""
        return vars(self) | {"is_private": True}

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._source = None

    def label(self, name: PurePosixPath | str = "") -> str:
        if self._source:
            self._labels[name] = self._source.label(name)
        return self._labels.get(name) or super().label(name)

    def levels(self) -> Iterator[list[PurePosixPath]]:
        return self._source.levels() if self._source else iter(())

    def names_in(self, folder: PurePosixPath) -> list[PurePosixPath]:
        if self._source and folder not in self._listings:
            self._listings[folder] = self._source.names_in(folder)
        return self._listings.get(folder, [])

    def has(self, name: PurePosixPath) -> bool:
        if self._source and name not in self._present:
            self._present[name] = self._source.has(name)
        return self._present.get(name, False)

    def require_unchanged(self) -> None:
        if self._source:
            self._source.require_unchanged()

    def _size(self, name: PurePosixPath) -> int:
        if self._source and name not in self._stash:
            return self._source.size(name)
        return self._stash.size(self._kept(name))

    def _chunks(self, name: PurePosixPath, size: int) -> Iterator[Bytes]:
        if size > CHUNK:
            return iter([self._stash.read(self._kept(name))])
        return self._stash.chunks(self._kept(name))

    def _kept(self, name: PurePosixPath) -> PurePosixPath:
        if name not in self._stash:
            label = self.label(name)
            if not (source := self._source):
                raise ModelFileError(f"{label} could not be read when the model was loaded.")
            self._stash.put(
                name, source.chunks(name) if self._stash.on_disk else [source.read(name)]
            )
        return name
