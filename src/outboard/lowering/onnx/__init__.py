"""What each ONNX operator means, in primitives.

Each file of `ops/definitions/onnx` has a module of the same name here. Where one of Paddle's
operators means the same, its rule is called, so that both forms of a model compile alike.
"""

import importlib

from outboard.ops.onnx import SCHEMAS

for _family in sorted({schema.record.__module__.rpartition(".")[2] for schema in SCHEMAS}):
    importlib.import_module(f"{__name__}.{_family}")
