"""Finds the one model that a path means."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from outboard.errors import InputError, ModelFileError, printable
from outboard.formats.archives import Archive, open_archive
from outboard.formats.storage import Folder, Given, Storage

_EXPECTED = "Give the folder that holds inference.json or inference.pdmodel."
_PARAMETERS_OF = {"__model__": "__params__", "model": "params"}  # Paddle 1.x's usual names.
_EXPORT = "Export it for inference first, with paddle.jit.save."
_OTHER_KINDS = {
    ".pdparams": f"a training checkpoint, which holds no graph. {_EXPORT}",
    ".pdopt": f"an optimiser's state, which holds no graph. {_EXPORT}",
    ".onnx": "an ONNX model. Give the Paddle model that it was made from.",
    ".nb": "a Paddle Lite model. Give the Paddle model that it was made from.",
    ".outboard": "compiled already. Open it with outboard.load_compiled, or give the Paddle model.",
}
# How those files start, for when one has been renamed. A graph starts with a brace or a line feed.
_STARTS = {
    ".pdparams": rb"\x80[\2-\5][\x95}(]",
    ".onnx": rb"\x08[\1-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",
    ".nb": rb"[\1\2]\0[\w.-]{4}",
    ".outboard": rb"\x89OUTBRD",
}
_JSON_START = rb'(\xef\xbb\xbf)?\s*\{\s*"'


@dataclass(frozen=True)
class ModelFiles:
    """It can stand wherever a model's path can."""

    storage: Storage
    graph: PurePosixPath

    def __fspath__(self) -> str:
        return self.label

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
        try:
            contents = list(map(self.storage.read, (self.graph, self.combined_parameters)))
        except ModelFileError:  # The reader reports that, unless the model has no parameters.
            return None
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
        or b'"base_code"' in storage.start(name)
    )


def _refuse_other_kind(label: str, suffix: str) -> None:
    if kind := _OTHER_KINDS.get(suffix.lower()):
        raise ModelFileError(f"{label} is {kind}")


def _found(storage: Storage, graph: PurePosixPath) -> ModelFiles:
    start = storage.start(graph)
    for suffix, pattern in _STARTS.items():
        if re.match(pattern, start):
            _refuse_other_kind(storage.label(graph), suffix)
    return ModelFiles(storage, graph)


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
            return _found(storage, *graphs.values())
    for name in seen:
        _refuse_other_kind(storage.label(name), name.suffix)
    raise ModelFileError(f"{storage.label()} holds no Paddle model. {_EXPECTED}")


def _search_archive(archive: Storage) -> ModelFiles:
    with ExitStack() as unless_found:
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


def paired(graph: Path | bytes, parameters: Path | bytes) -> ModelFiles:
    """A graph and its parameters, which may have any names, or be in memory."""
    if isinstance(graph, bytes):
        is_json = re.match(_JSON_START, graph)
        name = PurePosixPath("inference.json" if is_json else "inference.pdmodel")
    else:
        _refuse_other_kind(printable(str(graph)), graph.suffix)
        name = PurePosixPath(graph.name.removesuffix(".pdiparams") or "inference")
    # The files may be read again after the working folder has changed.
    files = [file.absolute() if isinstance(file, Path) else file for file in (graph, parameters)]
    return _found(Given({name: files[0], name.with_suffix(".pdiparams"): files[1]}), name)


def locate(given: str | os.PathLike[str]) -> ModelFiles:
    """`given` is a folder, an archive, a graph or parameter file, or their common prefix."""
    if isinstance(given, ModelFiles):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a model is given by its path, not as a {type(given).__name__}.")
    if given == "":  # As a Path it would mean the current folder.
        raise InputError("the model's path is empty.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises for "~nobody")
    label = printable(str(path))
    try:
        if path.is_file() and not _holds_parameters(path.name):
            _refuse_other_kind(label, path.suffix)
            if archive := open_archive(path):
                return _search_archive(archive)
            return _found(Folder(path.parent), PurePosixPath(path.name))
        if path.is_dir():
            return _search(Folder(path))
        for name in _graphs_named_after(path.name):
            if (path.parent / name).is_file():
                return _found(Folder(path.parent), PurePosixPath(name))
        fault = "has no graph file beside it" if path.exists() else "does not exist"
    except (OSError, ValueError) as error:
        fault = f"cannot be read ({getattr(error, 'strerror', error)})"
    raise ModelFileError(f"{label} {fault}. {_EXPECTED}")
