"""What a CPU must have to run a model's machine code."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass

import numpy as np

from outboard.errors import InputError, UnsupportedError

HOST_SYSTEM = {"win32": "windows"}.get(sys.platform, sys.platform)
SYSTEMS = ("linux", "windows")
# These stand for all of a family.
GENERAL_NAMES = ("native", *SYSTEMS)


def host_architecture() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def cpu_features() -> set[str]:
    """In NumPy's words."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return {*extensions.get("baseline", ()), *extensions.get("found", ())}


@dataclass(frozen=True)
class InstructionSet:
    """And the operating system, which decides how code is called."""

    system: str
    level: str
    architecture: str
    # NumPy's names for it, before and since 2.4. The CPU must have all of one entry.
    features: tuple[frozenset[str], ...]

    @property
    def full_name(self) -> str:
        return f"{self.system}-{self.level}"

    @property
    def name(self) -> str:
        return local_name(self.full_name)

    @property
    def runs_here(self) -> bool:
        is_native = (self.system, self.architecture) == (HOST_SYSTEM, host_architecture())
        return is_native and any(map(cpu_features().issuperset, self.features))

    @property
    def family(self) -> list[str]:
        """The targets that a saved model holds together."""
        kind = self.system, self.architecture
        return [x.name for x in INSTRUCTION_SETS if (x.system, x.architecture) == kind]


def local_name(full_name: str) -> str:
    """A target for this system goes by its level alone."""
    return full_name.removeprefix(f"{HOST_SYSTEM}-")


_V3 = frozenset(["AVX2", "FMA3", "F16C"]), frozenset(["X86_V3"])
_V4 = frozenset(["AVX512_SKX"]), frozenset(["X86_V4"])
_ANY = (frozenset[str](),)
# Best first. Levels, not CPU models, so that one cache entry serves many machines.
_X86 = ("avx512", _V4), ("avx2", _V3), ("x86-64", _ANY)
INSTRUCTION_SETS = (
    *(
        InstructionSet(system, level, "x86_64", needs)
        for system in SYSTEMS
        for level, needs in _X86
    ),
    InstructionSet("linux", "neon", "aarch64", _ANY),
)


def find_instruction_set(name: str = "native") -> InstructionSet:
    """The native target is the best that runs here. One given by name need not run here."""
    for target in INSTRUCTION_SETS:
        is_named = name in (target.name, target.full_name, target.system)
        if target.runs_here if name in ("native", HOST_SYSTEM) else is_named:
            return target
    if found := [target for target in INSTRUCTION_SETS if target.level == name]:
        return found[0]  # This system has no such target.
    if name == "native":
        raise UnsupportedError(
            f"Outboard has no machine code for {HOST_SYSTEM} on {platform.machine()}. Run it in a "
            "Linux container, or use outboard.interpret or outboard.to_onnx, which need none."
        )
    names = ", ".join([*GENERAL_NAMES, *(target.name for target in INSTRUCTION_SETS)])
    raise InputError(f"there is no target {name!r}. Choose from {names}.")


def usable_here() -> list[str]:
    return [each.name for each in INSTRUCTION_SETS if each.runs_here]
