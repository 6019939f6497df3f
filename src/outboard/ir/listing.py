"""Another framework's operators, on their way from a back end to the writer of a file."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from outboard.ir.types import Array, DType


class Device(enum.Enum):
    ANY = enum.auto()
    CPU = enum.auto()


@dataclass(frozen=True, eq=False)
class Variable:
    """A tensor. A size that varies is -1."""

    dtype: DType
    shape: tuple[int, ...]


# A tuple is one operand that holds several tensors.
Argument: TypeAlias = Variable | tuple[Variable, ...]
# Numbers and lists of them are NumPy's, because the file states their width. A tuple is a shape.
Attribute: TypeAlias = bool | str | np.generic | Array | DType | tuple[int, ...] | Device


@dataclass(frozen=True)
class Operator:
    name: str
    operands: tuple[Argument, ...]
    results: tuple[Variable, ...]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    blocks: tuple[Block, ...] = ()


@dataclass(frozen=True)
class Block:
    """It may read any variable that the blocks around it have made."""

    inputs: tuple[Variable, ...]
    operators: tuple[Operator, ...]
    outputs: tuple[Variable, ...]


@dataclass(frozen=True)
class Parameter:
    name: str
    array: Array
    variable: Variable


@dataclass(frozen=True)
class Listing:
    body: Block
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    parameters: tuple[Parameter, ...]
