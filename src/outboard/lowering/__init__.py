"""What each Paddle operator means, in primitives.

Each file of `ops/definitions` has a module of the same name here, which holds its rules.
"""

import importlib

from outboard.lowering.programs import declared_inputs, lower_model, trace
from outboard.ops.dispatch import ACTIVATIONS
from outboard.ops.records import SCHEMAS

__all__ = ["declared_inputs", "lower_model", "trace"]

for _family in sorted({schema.record.__module__.rpartition(".")[2] for schema in SCHEMAS}):
    importlib.import_module(f"{__name__}.{_family}")
ACTIVATIONS.extend(SCHEMAS)
