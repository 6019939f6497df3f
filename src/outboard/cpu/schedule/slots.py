"""Plans memory. A slot is a block that grows when a run needs more, and is reused by many values.

So a model's memory follows its largest input, however many shapes it has seen.
"""

from __future__ import annotations

from outboard.ir import Value, dims

# Stands for every unknown size when values are compared.
_TYPICAL_SIZE = 64
# A much smaller value would keep a large slot from a value that needs it.
_LOOSEST_FIT = 16


def _typical_bytes(value: Value) -> int:
    size = value.size
    guess = dims.Substitution(dict.fromkeys(dims.symbols(size), _TYPICAL_SIZE))(size)
    return max(dims.static(guess), 1) * value.dtype.itemsize


class Slots:
    def __init__(self, reserved: int) -> None:
        self._sizes = [0] * reserved
        self._reserved = reserved
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._sizes)

    def new(self) -> int:
        self._sizes.append(0)
        return len(self._sizes) - 1

    def acquire(self, value: Value) -> int:
        """The smallest free slot that should fit; failing that, the largest one, to be grown."""
        need = _typical_bytes(value)
        # Among equals, the latest freed is the likeliest to be in the cache.
        usable = [slot for slot in self._free[::-1] if self._sizes[slot] <= need * _LOOSEST_FIT]
        if usable:
            slot = min(usable, key=lambda s: (self._sizes[s] < need, abs(self._sizes[s] - need)))
            self._free.remove(slot)
        else:
            slot = self.new()
        self._sizes[slot] = max(self._sizes[slot], need)
        return slot

    def release(self, slot: int) -> None:
        if slot >= self._reserved and slot not in self._free:
            self._free.append(slot)

    def hold(self, slot: int) -> None:
        if slot in self._free:
            self._free.remove(slot)
