"""Finds the one model that a path means."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from outboard.errors import InputError, ModelFileError, printable
from outboard.formats import onnx_scanning
from outboard.formats.archives import Archive, is_named_as_archive, open_archive
from outboard.formats.snapshot import Snapshot
from outboard.formats.storage import Folder, Given, Storage
from outboard.system.file_kinds import kind_of

EXPECTED = "Give the folder that holds inference.json or inference.pdmodel, or a .onnx file."
_PARAMETERS_OF = {"__model__": "__params__", "model": "params"}  # Paddle 1.x's usual names.
_OPTIMIZED = "_optimized"  # What Paddle's predictor calls the copy that it leaves beside a model.
_EXPORT = "Export it for inference first, with paddle.jit.save."
_OTHER_KINDS = {
    ".pdparams": f"a training checkpoint, which holds no graph. {_EXPORT}",
    ".pdopt": f"an optimiser's state, which holds no graph. {_EXPORT}",
    ".nb": "a Paddle Lite model. Give the Paddle model that it was made from.",
    ".outboard": "compiled already. Open it with outboard.load_compiled, or give the Paddle model.",
}
# How those files start, for when one has been renamed. A graph starts with a brace or a line feed.
_STARTS = {
    ".pdparams": rb"\x80[\2-\5][\x95}(]",
    ".nb": rb"[\1\2]\0[\w.-]{4}",
    ".outboard": rb"\x89OUTBRD",
}
# By the last word of a file's kind.
_ADVICE = {
    "archive": "Unpack it, and give the folder.",
    "page": "Download it again, from the link to the file itself.",
}
_JSON_START = rb'(\xef\xbb\xbf)?\s*\{\s*"'
# The outputs of a model that is read for its top class only.
TOP_CLASS = ["score", "class"]


@dataclass(frozen=True)
class ModelFiles:
    """It can stand wherever a model's path can."""

    storage: Storage
    graph: PurePosixPath
    is_onnx: bool = False
    # Asks of an ONNX model only the largest score on its first output's last axis, and its class.
    is_top_class_only: bool = False

    def __fspath__(self) -> str:
        return self.label

    @property
    def label(self) -> str:
        return self.storage.label(self.graph)

    @property
    def is_named_as_graph(self) -> bool:
        name = self.graph.name.lower()
        return name.endswith((".json", ".pdmodel")) or name in _PARAMETERS_OF

    @property
    def combined_parameters(self) -> PurePosixPath:
        """Where the parameters are if they share one file."""
        usual = self.graph.with_suffix(".pdiparams")
        older = self.graph.with_name(_PARAMETERS_OF.get(self.graph.stem.lower(), usual.name))
        found = self.storage.find(usual) or self.storage.find(older)
        return found or (usual if self.graph.suffix else older)

    @property
    def other_methods(self) -> list[PurePosixPath]:
        """`jit.save` writes a layer's other methods as PREFIX.METHOD.json, or .pdmodel."""
        return sorted(
            name
            for name in self.storage.names_in(self.graph.parent)
            if (_prefix(name), name.suffix) == (_prefix(self.graph), self.graph.suffix)
            and name != self.graph
            and self.storage.has(name)
        )

    def data_files(self) -> list[PurePosixPath]:
        """The files with an ONNX model's weights, but for any that lie outside its folder."""
        folder, root = self.graph.parent, self.storage.path
        # A download cache may link the model and its data to files in another folder.
        homes = _resolved(root / folder), _resolved(root / self.graph).parent
        named = onnx_scanning.locations_in(self.storage.chunks(self.graph))
        return [
            name
            for name in sorted(folder / x for x in named if x.isprintable())
            if self.storage.has(name) and any(map(_resolved(root / name).is_relative_to, homes))
        ]

    def metadata(self) -> dict[str, str]:
        """An ONNX model's notes, such as its alphabet."""
        if not self.is_onnx:
            return {}
        return onnx_scanning.metadata_in(self.storage.read(self.graph), self.label)

    def digest(self) -> str | None:
        """Identifies the model without reading its graph. That needs the parameters in one file."""
        if self.is_onnx or self.storage.has(self.combined_parameters):
            # The reader reports what cannot be read, if it turns out to need it.
            with suppress(ModelFileError):
                others = (
                    self.data_files()
                    if self.is_onnx
                    else [self.combined_parameters, *self.other_methods]
                )
                digests = map(self.storage.digest, [self.graph, *others])
                return " ".join([self.graph.name, *digests, *["top"] * self.is_top_class_only])
        return None

    def snapshot(self, *, on_disk: bool) -> ModelFiles:
        return replace(self, storage=Snapshot(self.storage, on_disk=on_disk))


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _prefix(name: PurePosixPath) -> str:
    return name.name.partition(".")[0]


def _is_hidden(name: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def _is_graph(storage: Storage, name: PurePosixPath) -> bool:
    if (suffix := name.suffix.lower()) != ".json":
        return suffix == ".pdmodel" or name.name.lower() in _PARAMETERS_OF
    # Models come with other JSON files, such as config.json.
    return (
        name.stem.lower() in ("inference", "__model__")
        or storage.has(name.with_suffix(".pdiparams"))
        or b'"base_code"' in storage.start(name)
    )


def _is_by_product(
    name: PurePosixPath, stems: set[PurePosixPath], metas: set[PurePosixPath]
) -> bool:
    """Whether a graph only accompanies another. `combine_params` leaves a .meta file."""
    if name.stem == _OPTIMIZED:
        return any(stem.parent == name.parent and stem.name != _OPTIMIZED for stem in stems)
    main = name.parent / _prefix(name)
    return name.stem != main.name and main in stems and main in metas


def _refuse_other_kind(label: str, suffix: str) -> None:
    if kind := _OTHER_KINDS.get(suffix.lower()):
        raise ModelFileError(f"{label} is {kind}")


def _found(storage: Storage, graph: PurePosixPath) -> ModelFiles:
    start = storage.start(graph)
    for suffix, pattern in _STARTS.items():
        if re.match(pattern, start):
            _refuse_other_kind(storage.label(graph), suffix)
    if kind := kind_of(start):
        advice = _ADVICE.get(kind.rpartition(" ")[2], EXPECTED)
        raise ModelFileError(f"{storage.label(graph)} is {kind}, not a Paddle model. {advice}")
    is_onnx = graph.suffix.lower() == ".onnx" or bool(re.match(onnx_scanning.START, start))
    return ModelFiles(storage, graph, is_onnx)


def _refuse_several(storage: Storage, what: str, names: list[PurePosixPath]) -> None:
    if len(names) > 1:
        found = printable(", ".join(sorted(map(str, names))[:8]))
        advice = "Unpack it, and give" if isinstance(storage, Archive) else "Give"
        raise ModelFileError(
            f"{storage.label()} holds several {what} ({found}). {advice} the path of one."
        )


def _search(storage: Storage) -> ModelFiles:
    seen: list[PurePosixPath] = []
    for level in storage.levels():
        seen += (names := [name for name in level if not _is_hidden(name)])
        # A model saved in both formats counts once, and PIR wins, as it does in Paddle 3.
        ranked = sorted(names, key=lambda name: (name.suffix.lower() == ".json", name))
        graphs = {name.parent / name.stem: name for name in ranked if _is_graph(storage, name)}
        stems, metas = set(graphs), {x.parent / _prefix(x) for x in names if x.suffix == ".meta"}
        if models := [x for x in graphs.values() if not _is_by_product(x, stems, metas)]:
            _refuse_several(storage, "models", models)
            return _found(storage, *models)
    archives = [name for name in seen if is_named_as_archive(name.name)]
    _refuse_several(storage, "archives, but no unpacked model", archives)
    if archives and isinstance(storage, Archive):
        raise ModelFileError(f"{storage.label(*archives)} is an archive in an archive. Unpack it.")
    if isinstance(storage, Folder) and len(downloads := archives or seen) == 1:
        if archive := open_archive(storage.path / downloads[0]):
            return _search_archive(archive)
        if archives:
            return _found(storage, *archives)  # Which says what it is instead.
    if models := [name for name in seen if name.suffix.lower() == ".onnx"]:
        _refuse_several(storage, "models", models)
        return _found(storage, *models)
    for name in seen:
        _refuse_other_kind(storage.label(name), name.suffix)
    raise ModelFileError(f"{storage.label()} holds no Paddle model. {EXPECTED}")


def _search_archive(archive: Storage) -> ModelFiles:
    with ExitStack() as unless_found:
        unless_found.callback(archive.close)
        files = _search(archive)
        unless_found.pop_all()
        return files


def _graphs_named_after(name: str) -> list[str]:
    """The graph files that a prefix, or the name of a parameter file, may stand for."""
    prefix = re.sub(r"\.pdiparams(\.info)?$", "", name, flags=re.IGNORECASE)
    older = [graph for graph, parameters in _PARAMETERS_OF.items() if parameters == name.lower()]
    return [
        graph + suffix for graph in (prefix, *older) for suffix in (".json", ".pdmodel")
    ] + older


def _holds_parameters(name: str) -> bool:
    name = name.lower()
    return name.endswith((".pdiparams", ".pdiparams.info")) or name in _PARAMETERS_OF.values()


def paired(graph: Path | bytes, parameters: Path | bytes) -> ModelFiles:
    """A graph and its parameters, which may have any names, or be in memory."""
    if isinstance(graph, bytes):
        is_json = re.match(_JSON_START, graph)
        name = PurePosixPath("inference.json" if is_json else "inference.pdmodel")
    else:
        _refuse_other_kind(printable(str(graph)), graph.suffix)
        name = PurePosixPath(graph.name.removesuffix(".pdiparams") or "inference")
    storage = Given({name: graph, name.with_suffix(".pdiparams"): parameters})
    if name.suffix.lower() == ".onnx" or (files := _found(storage, name)).is_onnx:
        raise ModelFileError(
            f"{storage.label(name)} is an ONNX model, which has no parameter file. "
            "Give its path alone."
        )
    return files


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
        folder = Folder(path.parent)
        for name in _graphs_named_after(path.name):
            if graph := folder.find(PurePosixPath(name)):
                return _found(folder, graph)
        fault = "has no graph file beside it" if path.exists() else "does not exist"
    except (OSError, ValueError) as error:
        fault = f"cannot be read ({getattr(error, 'strerror', error)})"
    raise ModelFileError(f"{label} {fault}. {EXPECTED}")
