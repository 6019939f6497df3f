"""The kinds of machine that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from outboard.cpu import microkernels
from outboard.cpu.microkernels import Microkernel
from outboard.ir import DType
from outboard.program import Precision
from outboard.system.instruction_sets import InstructionSet, find_instruction_set


@dataclass(frozen=True)
class Target(InstructionSet):
    llvm_cpu: str
    vector_bytes: int
    registers: int
    microkernels: tuple[Microkernel, ...]
    # What the code may use beyond `llvm_cpu` (+), and what it must do without (-).
    llvm_features: tuple[str, ...] = ()
    # A target whose panels of weights this one takes where it can, so that a file holds them once.
    panels_of: str = ""
    # For each core. A target stands for many CPUs, so these are what nearly all of them have.
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    precision: Precision = "exact"

    def lanes(self, dtype: DType) -> int:
        """Narrow types get no more than float32, as they mostly work beside it."""
        return self.vector_bytes // max(dtype.itemsize, 4)

    @property
    def shuffles_bytes(self) -> bool:
        """Whether it has AVX2's `vpshufb`."""
        return self.architecture == "x86_64" and self.vector_bytes >= 32

    @property
    def triple(self) -> str:
        """The linker reads ELF, whatever the system and its calling convention."""
        return f"{self.architecture}-unknown-{self.system}-elf"


# Hypervisors can hide these, older NumPy cannot see them, and kernels gain nothing from them.
_SCALAR_EXTRAS = ("-bmi", "-bmi2", "-lzcnt", "-movbe")
# LLVM 22 folds a sign mask (vpmovb2m, vpmovd2m or vpmovq2m) and its move to a general register
# into one instruction, and can drop a mask that is still read. Only these two extensions have
# those instructions, and float32 kernels need neither.
_SIGN_MASKS = ("-avx512bw", "-avx512dq")


_V4, _V3 = ("x86-64-v4", 64, 32), ("x86-64-v3", 32, 16)
_AVX512 = _SCALAR_EXTRAS + _SIGN_MASKS
_LEVELS: dict[str, tuple[Any, ...]] = {
    "avx512-vnni": (*_V4, microkernels.AVX512_VNNI, (*_AVX512, "+avx512vnni")),
    "avx512": (*_V4, microkernels.AVX512, _AVX512),
    "avx2-vnni": (*_V3, microkernels.AVX2_VNNI, (*_SCALAR_EXTRAS, "+avxvnni")),
    "avx2-zen3": (*_V3, microkernels.ZEN3, _SCALAR_EXTRAS),
    "avx2": (*_V3, microkernels.AVX2, _SCALAR_EXTRAS),
    # Without fused multiply-adds, arithmetic limits a tile of any shape, so it can share AVX2's.
    "x86-64": ("x86-64", 16, 16, microkernels.SSE2, (), "linux-avx2"),
    "neon-dot": ("generic", 16, 32, microkernels.NEON_DOT, ("+dotprod",)),
    "neon": ("generic", 16, 32, microkernels.NEON),
}


def find_target(name: str = "native") -> Target:
    base = find_instruction_set(name)
    return Target(*(getattr(base, field.name) for field in fields(base)), *_LEVELS[base.level])


# One for each level, and those that every model may use.
ALL_TARGETS = tuple(find_target(f"linux-{level}") for level in _LEVELS)
TARGETS = tuple(target for target in ALL_TARGETS if not target.speeds_up)
