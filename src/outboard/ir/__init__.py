"""Symbolic dims, tensor types, and graphs with regions."""

from outboard.ir.builder import Builder, current_builder
from outboard.ir.dims import Condition, Dim, Shape, Symbol
from outboard.ir.graph import Graph, Node, Operand, Origin, Primitive, Requirement, Value
from outboard.ir.tensor import Tensor
from outboard.ir.types import Array, DType, TensorType

__all__ = [
    "Array",
    "Builder",
    "Condition",
    "DType",
    "Dim",
    "Graph",
    "Node",
    "Operand",
    "Origin",
    "Primitive",
    "Requirement",
    "Shape",
    "Symbol",
    "Tensor",
    "TensorType",
    "Value",
    "current_builder",
]
