"""A complex tensor is a pair of real ones, so that no primitive or back end meets one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from outboard.ir import Operand, Value
from outboard.prims.elementwise import apply, equal, full_like, maximum, select
from outboard.prims.movement import broadcast_together, move_axis, stack


@dataclass(frozen=True, eq=False, repr=False)
class Complex:
    real: Value
    imag: Value

    @staticmethod
    def of(x: Value | Complex) -> Complex:
        return x if isinstance(x, Complex) else Complex(x, full_like(x, 0))

    @staticmethod
    def turned(angle: Value) -> Complex:
        """exp(i · angle)."""
        return Complex(apply("cos", angle), apply("sin", angle))

    @staticmethod
    def unstacked(parts: Value) -> Complex:
        return Complex(parts[0], parts[1])

    @staticmethod
    def select(condition: Value, then: Complex, otherwise: Complex) -> Complex:
        return Complex(
            select(condition, then.real, otherwise.real),
            select(condition, then.imag, otherwise.imag),
        )

    def __repr__(self) -> str:
        return "a complex tensor"

    def stacked(self) -> Value:
        """One tensor, whose first axis holds the two parts."""
        return stack(broadcast_together(self.real, self.imag), 0)

    def map(self, function: Callable[[Value], Value]) -> Complex:
        return Complex(function(self.real), function(self.imag))

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def adjoint(self) -> Complex:
        return self.conjugate().map(lambda part: move_axis(part, -1, -2))

    def squared_size(self) -> Value:
        return self.real * self.real + self.imag * self.imag

    def _scaled(self) -> tuple[Complex, Value]:
        """A number whose square cannot overflow, and the factor that was taken out."""
        scale = maximum(abs(self.real), abs(self.imag))
        scale = select((scale > 0) & (scale < float("inf")), scale, 1)
        return self.map(lambda part: part / scale), scale

    def __abs__(self) -> Value:
        scaled, scale = self._scaled()
        return root(scaled.squared_size()) * scale

    def sqrt(self) -> Complex:
        larger = root((abs(self) + abs(self.real)) * 0.5)
        smaller = self.imag / select(equal(larger, 0), 1, larger * 2)
        on_the_left = Complex(abs(smaller), select(self.imag < 0, -larger, larger))
        return Complex.select(self.real < 0, on_the_left, Complex(larger, smaller))

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex | Operand) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        return bilinear(lambda x, y: x * y, self, other)

    def __matmul__(self, other: Complex | Value) -> Complex:
        return bilinear(lambda x, y: x @ y, self, other)

    def __truediv__(self, other: Complex | Operand) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real / other, self.imag / other)
        scaled, scale = other._scaled()
        return self * scaled.conjugate() / (scaled.squared_size() * scale)


def root(squares: Value) -> Value:
    """The square root, with a slope of 0 at 0, as a length has."""
    is_zero = equal(squares, 0)
    return select(is_zero, 0, apply("sqrt", select(is_zero, 1, squares)))


def bilinear(
    times: Callable[[Value, Value], Value], x: Value | Complex, y: Value | Complex
) -> Complex:
    """A product that is linear in each factor. A real factor costs half as much."""
    if isinstance(x, Value):
        return Complex.of(y).map(lambda part: times(x, part))
    if isinstance(y, Value):
        return x.map(lambda part: times(part, y))
    return Complex(
        times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real)
    )
