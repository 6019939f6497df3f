"""Reads the small tensors in which ONNX passes sizes."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Shape, Value, dims
from outboard.lowering.positions import flat

# Each value may cost a symbol.
_LONGEST = 1024


def sizes_in(x: Value, name: str) -> Shape:
    """Parts that are known stay known, though others in the same list depend on data."""
    prims.require_kind(x, "i")
    if (count := dims.static(x.size, f"`{name}`'s length")) > _LONGEST:
        raise OperandError(f"`{name}` has {count} values, but can have {_LONGEST} at most.")
    if isinstance(x.primitive, prims.Concat) and x.rank == 1:
        return tuple(size for part in x.operands for size in sizes_in(part, name))
    if isinstance(x.primitive, prims.Cast) and x.dtype.itemsize >= 4:
        (source,) = x.operands
        if source.dtype.kind == "i" and source.dtype.itemsize <= x.dtype.itemsize:
            return sizes_in(source, name)
    return prims.to_sizes(flat(x), name) if count else ()


def require_count(values: Shape, count: int, name: str) -> None:
    if len(values) != count:
        raise OperandError(f"`{name}` has {len(values)} values, but must have {count}.")
