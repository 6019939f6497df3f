"""The kinds of CPU that code is generated for."""

from __future__ import annotations

import platform
from dataclasses import dataclass

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from outboard.errors import InputError, UnsupportedError
from outboard.ir import DType


def host_architecture() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def cpu_features() -> set[str]:
    """In NumPy's words."""
    return {name for name, is_present in _multiarray_umath.__cpu_features__.items() if is_present}


@dataclass(frozen=True)
class Target:
    name: str
    architecture: str
    llvm_cpu: str
    vector_bytes: int
    registers: int
    # What the CPU must have, in NumPy's words.
    features: tuple[str, ...] = ()
    # What `llvm_cpu` implies and the code must do without.
    llvm_unused: tuple[str, ...] = ()

    def lanes(self, dtype: DType) -> int:
        """Narrow types get no more than float32, as they mostly work beside it."""
        return self.vector_bytes // max(dtype.itemsize, 4)

    @property
    def runs_here(self) -> bool:
        return host_architecture() == self.architecture and cpu_features() >= set(self.features)


_AVX2 = ("AVX2", "FMA3", "F16C")
_AVX512 = (*_AVX2, "AVX512F", "AVX512CD", "AVX512VL", "AVX512BW", "AVX512DQ")
# Hypervisors can hide these, older NumPy cannot see them, and kernels gain nothing from them.
_SCALAR_EXTRAS = ("bmi", "bmi2", "lzcnt", "movbe")
# LLVM 22 folds a sign mask (vpmovb2m, vpmovd2m or vpmovq2m) and its move to a general register
# into one instruction, and can drop a mask that is still read. Only these two extensions have
# those instructions, and float32 kernels need neither.
_SIGN_MASKS = ("avx512bw", "avx512dq")
# Best first. Levels, not CPU models, so that one cache entry serves many machines.
TARGETS = (
    Target("avx512", "x86_64", "x86-64-v4", 64, 32, _AVX512, _SCALAR_EXTRAS + _SIGN_MASKS),
    Target("avx2", "x86_64", "x86-64-v3", 32, 16, _AVX2, _SCALAR_EXTRAS),
    Target("x86-64", "x86_64", "x86-64", 16, 16),
    Target("neon", "aarch64", "generic", 16, 32),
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
