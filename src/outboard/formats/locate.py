"""Finds the one model that a path means."""

from __future__ import annotations

import hashlib
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from outboard.errors import InputError, ModelFileError, printable
from outboard.formats.storage import Archive, Folder, Storage, is_archive

_EXPECTED = "Give the folder that holds inference.json or inference.pdmodel."
_PARAMETERS_OF = {"__model__": "__params__", "model": "params"}  # Paddle 1.x's usual names.
_EXPORT = "Export it for inference first, with paddle.jit.save."
_OTHER_KINDS = {
    ".pdparams": f"a training checkpoint, which holds no graph. {_EXPORT}",
    ".pdopt": f"an optimiser's state, which holds no graph. {_EXPORT}",
    ".onnx": "an ONNX model. Give the Paddle model that it was made from.",
    ".nb": "a Paddle Lite model. Give the Paddle model that it was made from.",
}


@dataclass(frozen=True)
class ModelFiles:
    storage: Storage
    graph: PurePosixPath

    @property
    def label(self) -> str:
        return self.storage.label(self.graph)

    @property
    def combined_parameters(self) -> PurePosixPath:
        """Where the parameters are if they share one file."""
        usual = self.graph.with_suffix(".pdiparams")
        older = self.graph.with_name(_PARAMETERS_OF.get(self.graph.stem, usual.name))
        if self.storage.has(usual):
            return usual
        return older if self.storage.has(older) or not self.graph.suffix else usual

    def digest(self) -> str | None:
        """Identifies the model without reading its graph. That needs the parameters in one file."""
        if not self.storage.has(self.combined_parameters):
            return None
        contents = map(self.storage.read, (self.graph, self.combined_parameters))
        return " ".join([self.graph.name, *(hashlib.sha256(data).hexdigest() for data in contents)])


def _is_graph(storage: Storage, name: PurePosixPath) -> bool:
    if any(part.startswith(".") or part == "__MACOSX" for part in name.parts):
        return False
    if name.suffix != ".json":
        return name.suffix == ".pdmodel" or name.name in _PARAMETERS_OF
    # Models come with other JSON files, such as config.json.
    return (
        name.stem in ("inference", "__model__")
        or storage.has(name.with_suffix(".pdiparams"))
        or b'"base_code"' in bytes(storage.read(name)[:4096])
    )


def _refuse_other_kind(label: str, suffix: str) -> None:
    if suffix in _OTHER_KINDS:
        raise ModelFileError(f"{label} is {_OTHER_KINDS[suffix]}")


def _search(storage: Storage) -> ModelFiles:
    seen: list[PurePosixPath] = []
    for names in storage.levels():
        seen += names
        # A model saved in both formats counts once, and PIR wins, as it does in Paddle 3.
        ranked = sorted(names, key=lambda name: (name.suffix == ".json", name))
        graphs = {name.parent / name.stem: name for name in ranked if _is_graph(storage, name)}
        if len(graphs) > 1:
            found = printable(", ".join(sorted(map(str, graphs.values()))[:8]))
            advice = "Unpack it, and give" if isinstance(storage, Archive) else "Give"
            raise ModelFileError(
                f"{storage.label()} holds several models ({found}). {advice} the path of one."
            )
        if graphs:
            return ModelFiles(storage, *graphs.values())
    for name in seen:
        _refuse_other_kind(storage.label(name), name.suffix)
    raise ModelFileError(f"{storage.label()} holds no Paddle model. {_EXPECTED}")


def _search_archive(path: Path) -> ModelFiles:
    with ExitStack() as unless_found:
        archive = Archive(path)
        unless_found.callback(archive.close)
        files = _search(archive)
        unless_found.pop_all()
        return files


def _graphs_named_after(name: str) -> list[str]:
    """The graph files that a prefix, or the name of a parameter file, may stand for."""
    prefix = name.removesuffix(".pdiparams.info").removesuffix(".pdiparams")
    older = [graph for graph, parameters in _PARAMETERS_OF.items() if parameters == name]
    return [
        graph + suffix for graph in (prefix, *older) for suffix in (".json", ".pdmodel")
    ] + older


def _holds_parameters(name: str) -> bool:
    return name.endswith((".pdiparams", ".pdiparams.info")) or name in _PARAMETERS_OF.values()


def locate(given: str | os.PathLike[str]) -> ModelFiles:
    """`given` is a folder, an archive, a graph or parameter file, or their common prefix."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a model is given by its path, not as a {type(given).__name__}.")
    if given == "":  # As a Path it would mean the current folder.
        raise InputError("the model's path is empty.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises for "~nobody")
    label = printable(str(path))
    try:
        if path.is_file() and not _holds_parameters(path.name):
            _refuse_other_kind(label, path.suffix)
            if is_archive(path):
                return _search_archive(path)
            return ModelFiles(Folder(path.parent), PurePosixPath(path.name))
        if path.is_dir():
            return _search(Folder(path))
        for name in _graphs_named_after(path.name):
            if (path.parent / name).is_file():
                return ModelFiles(Folder(path.parent), PurePosixPath(name))
        fault = "has no graph file beside it" if path.exists() else "does not exist"
    except (OSError, ValueError) as error:
        fault = f"cannot be read ({getattr(error, 'strerror', error)})"
    raise ModelFileError(f"{label} {fault}. {_EXPECTED}")
