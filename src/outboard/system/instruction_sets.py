"""What a CPU must have to run a model's machine code."""

from __future__ import annotations

import platform
from dataclasses import dataclass

import numpy as np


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
