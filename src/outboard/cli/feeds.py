"""Turns --shape, --input and --seed into a model's inputs."""

from __future__ import annotations

import re
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from outboard.errors import InputError, out_of_memory, printable
from outboard.ir import Array
from outboard.runtime.feeds import TensorSpec, check_names
from outboard.system.file_kinds import kind_of, refuse_lfs_pointer
from outboard.system.files import protect

_Item = TypeVar("_Item")

# Eighteen digits fit in the 64 bits that hold a size.
_SIZES = re.compile(r"(?:(?:-1|[0-9]{1,18})(?:[,x×](?:-1|[0-9]{1,18}))*,?)?")
_START = 64  # Enough of a file to tell its kind.
_FORMAT_FAULTS = (
    *(ArithmeticError, EOFError, RuntimeError, SyntaxError, TypeError, ValueError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def _only_name(specs: Sequence[TensorSpec], option: str, text: str) -> str:
    if len(specs) != 1:
        raise InputError(
            f"{option} {text!r} does not say which input it is for. Write {option} NAME=... "
            f"The model takes {'; '.join(map(str, specs)) or 'nothing'}."
        )
    return specs[0].name


def _by_name(
    specs: Sequence[TensorSpec], option: str, pairs: Sequence[tuple[str, _Item]]
) -> dict[str, _Item]:
    names = [name for name, _ in pairs]
    check_names(specs, names, complete=False)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{option} gives input {repeated[0]!r} twice. Keep one.")
    return dict(pairs)


def parse_shapes(specs: Sequence[TensorSpec], texts: Sequence[str]) -> dict[str, list[int]]:
    """Each text is like x=1,3,32,32 or 1x3x32x32; -1 is a size that varies."""
    pairs = []
    for text in texts:
        name, _, written = text.rpartition("=")
        sizes = re.sub(r"\s*([,x×])\s*", r"\1", written.strip("[]() "))
        if not _SIZES.fullmatch(sizes):
            raise InputError(f"--shape {text!r} is no shape. Write it like x=1,3,640,640.")
        shape = [int(size) for size in re.findall(r"-?[0-9]+", sizes)]
        pairs.append((name.strip() or _only_name(specs, "--shape", text), shape))
    return _by_name(specs, "--shape", pairs)


def _require_numpy(label: str, start: bytes) -> None:
    refuse_lfs_pointer(label, start)
    if not start.startswith((b"\x93NUMPY", b"PK")):
        kind = kind_of(start) if start else "empty"
        raise InputError(
            f"{label} is {f'{kind}, and ' if kind else ''}no .npy or .npz file. --input takes "
            "the array itself: decode and scale the data as the model expects, and write it "
            "with numpy.save."
        )


def read_arrays(path: Path) -> Array | dict[str, Array]:
    label = printable(str(path))
    protect(path)
    try:
        with path.open("rb") as file:
            _require_numpy(label, file.peek(_START)[:_START])
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            arrays = dict(loaded)
            if all(isinstance(x, np.ndarray) for x in arrays.values()):
                return arrays
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror or error}.") from None
    except MemoryError:
        raise out_of_memory(label) from None
    except _FORMAT_FAULTS:
        pass
    raise InputError(
        f"{label} is damaged, or is no .npy or .npz file of numbers. "
        "Write it with numpy.save or numpy.savez."
    )


def read_inputs(specs: Sequence[TensorSpec], texts: Sequence[str]) -> dict[str, Array]:
    """Each text is FILE or NAME=FILE. The keys of a .npz file are names of inputs."""
    pairs: list[tuple[str, Array]] = []
    for text in texts:
        name, separator, file = text.partition("=")
        if not separator or (name not in {s.name for s in specs} and _exists(text)):
            name, file = "", text
        loaded = read_arrays(Path(file))
        if isinstance(loaded, np.ndarray):
            pairs.append((name or _only_name(specs, "--input", text), loaded))
        elif name in loaded:
            pairs.append((name, loaded[name]))
        elif len(loaded) == 1 and (name or len(specs) == 1):
            pairs.append((name or specs[0].name, loaded.popitem()[1]))
        elif loaded and not name:
            pairs += loaded.items()
        else:
            wanted = f"no array named {name!r}" if name else "no arrays"
            raise InputError(f"{printable(file)} holds {wanted}. Its keys are {list(loaded)}.")
    return _by_name(specs, "--input", pairs)


def _exists(text: str) -> bool:
    try:
        return Path(text).exists()
    except OSError:
        return False


def _random_shape(spec: TensorSpec, batch: int) -> list[int]:
    shape = [
        batch if axis == 0 and isinstance(size, str) else size
        for axis, size in enumerate(spec.shape)
    ]
    if any(isinstance(size, str) for size in shape):
        pattern = ",".join("N" if isinstance(size, str) else str(size) for size in shape)
        raise InputError(
            f"input {spec.name!r} has sizes that vary. Give --shape {printable(spec.name)}="
            f"{pattern} with a number for each N, or give its values with --input."
        )
    return list(map(int, shape))


def fill_inputs(
    specs: Sequence[TensorSpec], given: Mapping[str, Array], seed: int
) -> dict[str, Array]:
    """`given`, and random values for the other inputs: floats in [0, 1), or else 0 and 1.

    A leading size that is still unknown is the batch of the first input that has one, or 1.
    """
    shapes = (given[spec.name].shape if spec.name in given else spec.shape for spec in specs)
    batch = next((shape[0] for shape in shapes if shape[1:] and isinstance(shape[0], int)), 1)
    generator, feeds = np.random.default_rng(seed), dict(given)
    for spec in specs:
        if spec.name not in feeds:
            shape = _random_shape(spec, batch)
            try:
                values = generator.random(shape, np.float32)
            except (MemoryError, ValueError):
                raise InputError(
                    f"input {spec.name!r} of shape {shape} does not fit in memory. "
                    "Give a smaller --shape."
                ) from None
            # Small integers are valid as indices, masks and labels alike.
            is_float = spec.dtype.kind == "f"
            feeds[spec.name] = np.asarray(values if is_float else values < 0.5, spec.dtype)
    return feeds
