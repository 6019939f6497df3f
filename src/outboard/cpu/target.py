"""The kinds of machine that code is generated for."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass

from outboard.cpu import microkernels
from outboard.cpu.microkernels import Microkernel
from outboard.errors import InputError, UnsupportedError
from outboard.ir import DType
from outboard.system.instruction_sets import InstructionSet

_TRIPLES = {"linux": "unknown-linux-gnu", "darwin": "apple-darwin", "win32": "pc-windows-msvc"}


@dataclass(frozen=True)
class Target(InstructionSet):
    llvm_cpu: str
    vector_bytes: int
    registers: int
    microkernels: tuple[Microkernel, ...]
    # What `llvm_cpu` implies and the code must do without.
    llvm_unused: tuple[str, ...] = ()
    system: str = sys.platform
    # For each core. A target stands for many CPUs, so these are what nearly all of them have.
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10

    def lanes(self, dtype: DType) -> int:
        """Narrow types get no more than float32, as they mostly work beside it."""
        return self.vector_bytes // max(dtype.itemsize, 4)

    @property
    def triple(self) -> str:
        return f"{self.architecture}-{_TRIPLES.get(self.system, f'unknown-{self.system}')}"


_V3 = frozenset(["AVX2", "FMA3", "F16C"]), frozenset(["X86_V3"])
_V4 = frozenset(["AVX512_SKX"]), frozenset(["X86_V4"])
_ANY = (frozenset[str](),)
# Hypervisors can hide these, older NumPy cannot see them, and kernels gain nothing from them.
_SCALAR_EXTRAS = ("bmi", "bmi2", "lzcnt", "movbe")
# LLVM 22 folds a sign mask (vpmovb2m, vpmovd2m or vpmovq2m) and its move to a general register
# into one instruction, and can drop a mask that is still read. Only these two extensions have
# those instructions, and float32 kernels need neither.
_SIGN_MASKS = ("avx512bw", "avx512dq")
# Best first. Levels, not CPU models, so that one cache entry serves many machines.
TARGETS = (
    Target(
        "avx512",
        "x86_64",
        _V4,
        "x86-64-v4",
        64,
        32,
        microkernels.AVX512,
        _SCALAR_EXTRAS + _SIGN_MASKS,
    ),
    Target("avx2", "x86_64", _V3, "x86-64-v3", 32, 16, microkernels.AVX2, _SCALAR_EXTRAS),
    Target("x86-64", "x86_64", _ANY, "x86-64", 16, 16, microkernels.SSE2),
    Target("neon", "aarch64", _ANY, "generic", 16, 32, microkernels.NEON),
)


def find_target(name: str = "native") -> Target:
    """The native target is the best that runs here. One given by name need not run here."""
    for target in TARGETS:
        if target.runs_here if name == "native" else name == target.name:
            return target
    if name == "native":
        raise UnsupportedError(
            f"Outboard compiles for x86-64 and AArch64, not {platform.machine()}. "
            "outboard.interpret runs anywhere."
        )
    names = ", ".join(["native", *(target.name for target in TARGETS)])
    raise InputError(f"there is no target {name!r}. Choose from {names}.")
