"""From functions of TVM's tensor IR to object code, by way of its LLVM back end."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tvm
import tvm_ffi

from outboard.cpu.target import Target

_DESCRIPTORS = Path("/proc/self/fd")
_DEBUG_RECORDS = {
    "ll": re.compile(r"^(!| *#dbg_).*\n|,? !(dbg|tbaa|prof|llvm\.loop) !\d+", re.M),
    "s": re.compile(
        r"(?s:^\t\.section\t\.debug.*)|^(\t\.(loc|cfi_|file)|\.L(tmp|func_)).*\n", re.M
    ),
}


@dataclass(frozen=True, eq=False)
class Function:
    """Equal to any other with the same statements."""

    raw: Any

    def __hash__(self) -> int:
        return int(tvm_ffi.structural_hash(self.raw))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and tvm_ffi.structural_equal(self.raw, other.raw)


@contextlib.contextmanager
def _scratch_file() -> Iterator[Path]:
    """In memory where that can be, since a container may have no writable folder at all."""
    if hasattr(os, "memfd_create") and _DESCRIPTORS.is_dir():
        with os.fdopen(os.memfd_create("outboard")) as file:
            yield _DESCRIPTORS / str(file.fileno())
    else:
        with tempfile.TemporaryDirectory(prefix="outboard-") as folder:
            yield Path(folder) / "code.o"


@dataclass(frozen=True)
class Unit:
    """The functions of one object file."""

    functions: Mapping[str, Function]
    target: Target
    # Kernels arrive vectorised and unrolled, so LLVM's higher levels only cost time.
    level: int = 1

    def _translate(self, form: str, *flags: str) -> bytes:
        """The functions are already at the lowest level of the tensor IR, so no TVM pass runs."""
        target = self.target
        options = {"kind": "llvm", "mtriple": target.triple, "mcpu": target.llvm_cpu}
        llvm = tvm.target.Target(
            {**options, "mattr": target.llvm_features, "opt-level": self.level, "cl-opt": flags}
        )
        named = {
            name: function.raw.with_attr({"global_symbol": name, "target": llvm})
            for name, function in self.functions.items()
        }
        module = tvm.get_global_func("target.build.llvm")(tvm.IRModule(named), llvm)
        with _scratch_file() as path:
            module.write_to_file(str(path), form)
            return path.read_bytes()

    def object_code(self, *flags: str) -> bytes:
        """LLVM's `flags` are global: no other thread may compile meanwhile, if there are any."""
        return self._translate("o", *flags)

    def listing(self, form: Literal["ll", "s"]) -> str:
        """Optimised LLVM IR or assembly, without the debug records that TVM always adds."""
        return _DEBUG_RECORDS[form].sub("", self._translate(form).decode())
