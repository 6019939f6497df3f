"""The overlap of polygons. A polygon is (x1, y1, x2, y2, ...) on the last axis."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT64

# A shared area below this part of the two areas is rounding error: the polygons lie apart.
_NOISE = 1e-10


def _edges(polygons: Value) -> tuple[Value, Value, Value, Value]:
    """The x and y where each edge starts, and those where it ends."""
    count = dims.static(polygons.shape[-1]) // 2
    starts = prims.cast(polygons, FLOAT64)
    ends = prims.gather(
        starts, prims.apply("modulo", prims.iota(2 * count) + 2, 2 * count), axis=-1
    )
    x0, y0, x1, y1 = (
        prims.narrow(p, -1, axis, count, 2) for p in (starts, ends) for axis in (0, 1)
    )
    return x0, y0, x1, y1


def _area(x0: Value, y0: Value, x1: Value, y1: Value) -> Value:
    return prims.apply("abs", prims.reduce("add", (x1 - x0) * (y0 + y1), [-1])) * 0.5


def _shared_area(a: tuple[Value, ...], b: tuple[Value, ...]) -> Value:
    """Half the sum of the areas between each edge of one and each of the other, with signs.

    A polygon is the signed sum of the trapezoids under its edges. Two trapezoids share the area
    under min(f, g) = (f + g - |f - g|) / 2, and round a closed outline f + g cancels. So nothing
    is clipped, and neither concave polygons nor edges that touch are a special case.
    """
    pair = [prims.unsqueeze(x, -1) for x in a], [prims.unsqueeze(x, -2) for x in b]
    left = prims.maximum(*(prims.minimum(x0, x1) for x0, _, x1, _ in pair))
    right = prims.minimum(*(prims.maximum(x0, x1) for x0, _, x1, _ in pair))

    def gap(x: Value) -> Value:
        f, g = (y0 + (x - x0) * ((y1 - y0) / (x1 - x0)) for x0, y0, x1, y1 in pair)
        return f - g

    first, last = gap(left), gap(right)
    ends = prims.apply("abs", first) + prims.apply("abs", last)
    # Edges that cross enclose two triangles, and others a trapezoid.
    between = prims.select(first * last < 0, (first * first + last * last) / ends, ends)
    one_way, other_way = (x0 < x1 for x0, _, x1, _ in pair)
    signed = prims.select(prims.equal(one_way, other_way), between, -between) * (right - left)
    return (
        prims.apply("abs", prims.reduce("add", prims.select(left < right, signed, 0), [-2, -1]))
        * 0.25
    )


def polygon_overlap(a: Value, b: Value) -> Value:
    """Intersection over union, of polygons whose edges do not cross their own."""
    first, second = _edges(a), _edges(b)
    shared, both = _shared_area(first, second), _area(*first) + _area(*second)
    is_apart = (shared <= both * _NOISE) | (both <= 0)
    return prims.cast(prims.select(is_apart, 0, shared / (both - shared)), a.dtype)
