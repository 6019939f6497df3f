"""Checks the name of a file that a command is to write."""

from __future__ import annotations

import re
from pathlib import Path

from outboard.errors import InputError, printable
from outboard.system.files import check_destination

# What a name promises to whoever is given the file.
_KINDS = {
    "a shared library": r"so(\.\d+)*|dll|dylib|pyd",
    "a static library or object file": "a|lib|o|obj|bc|ll",
    "a program": "exe|wasm",
    "source code": "c|cc|cpp|h|py",
    "an archive": "tar|t?gz|bz2|xz|zip|whl",
    "another runtime's model": "nb|engine|trt|tflite|pb|pt|pth|safetensors",
    "a NumPy file": "np[yz]",
    (SAVED := "a saved model for outboard.load_compiled"): "outboard",
    (ONNX := "an ONNX model"): "onnx",
    (JSON := "JSON"): "json",
}


def check_output(path: Path, kind: str, suffix: str) -> None:
    """`kind` is what the file will be, and `suffix` is usual for that."""
    check_destination(path)
    for promised, endings in _KINDS.items():
        if promised != kind and re.search(rf"\.({endings})$", path.name.lower()):
            raise InputError(
                f"{printable(str(path))} is named like {promised}, but this command writes {kind}. "
                f"Choose a name that ends in {suffix}."
            )
