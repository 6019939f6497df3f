"""What a CPU must have to run a model's machine code."""

from __future__ import annotations

import platform
from dataclasses import dataclass

import numpy as np

from outboard.errors import InputError, UnsupportedError


def host_architecture() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def cpu_features() -> set[str]:
    """In NumPy's words."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return {*extensions.get("baseline", ()), *extensions.get("found", ())}


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str
    # NumPy's names for it, before and since 2.4. The CPU must have all of one entry.
    features: tuple[frozenset[str], ...]

    @property
    def runs_here(self) -> bool:
        is_native = host_architecture() == self.architecture
        return is_native and any(map(cpu_features().issuperset, self.features))


_V3 = frozenset(["AVX2", "FMA3", "F16C"]), frozenset(["X86_V3"])
_V4 = frozenset(["AVX512_SKX"]), frozenset(["X86_V4"])
_ANY = (frozenset[str](),)
# Best first. Levels, not CPU models, so that one cache entry serves many machines.
INSTRUCTION_SETS = (
    InstructionSet("avx512", "x86_64", _V4),
    InstructionSet("avx2", "x86_64", _V3),
    InstructionSet("x86-64", "x86_64", _ANY),
    InstructionSet("neon", "aarch64", _ANY),
)


def find_instruction_set(name: str = "native") -> InstructionSet:
    """The native target is the best that runs here. One given by name need not run here."""
    for target in INSTRUCTION_SETS:
        if target.runs_here if name == "native" else name == target.name:
            return target
    if name == "native":
        raise UnsupportedError(
            f"Outboard compiles for x86-64 and AArch64, not {platform.machine()}. "
            "outboard.interpret runs anywhere."
        )
    names = ", ".join(["native", *(target.name for target in INSTRUCTION_SETS)])
    raise InputError(f"there is no target {name!r}. Choose from {names}.")


def usable_here() -> list[str]:
    return [each.name for each in INSTRUCTION_SETS if each.runs_here]
