"""From a legalised graph to object code, by way of TVM's LLVM back end."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi

from outboard.cpu.host.driver import Driver, reserve_function
from outboard.cpu.host.foreign import foreign_functions
from outboard.cpu.host.workers import dispatch_function, pool_functions
from outboard.cpu.kernels import generate_kernel
from outboard.cpu.kernels.kernel import Failure, Launch
from outboard.cpu.schedule.fusion import Group
from outboard.cpu.schedule.signature import signature
from outboard.cpu.select.sparsity import sampling_function
from outboard.ir import Value
from outboard.prims.random import streams
from outboard.program import Program, graph_of
from outboard.runtime.artifact import Artifact, Manifest
from outboard.runtime.cpus import usable_cpus
from outboard.runtime.targets import Target, host_architecture

# Takes how many kernels are built, and how many there are.
Progress = Callable[[int, int], None]

_DESCRIPTORS = Path("/proc/self/fd")
_DEBUG_RECORDS = {
    "ll": re.compile(r"^(!| *#dbg_).*\n|,? !(dbg|tbaa|prof|llvm\.loop) !\d+", re.M),
    "s": re.compile(
        r"(?s:^\t\.section\t\.debug.*)|^(\t\.(loc|cfi_|file)|\.L(tmp|func_)).*\n", re.M
    ),
}
_KERNELS_PER_OBJECT = 4
# The kernels arrive vectorised and unrolled, so LLVM's higher levels only cost time. The driver
# is long and runs once for each call.
_KERNEL_LEVEL, _DRIVER_LEVEL = 2, 0


def llvm_module(functions: Mapping[str, Any], target: Target, level: int = _KERNEL_LEVEL) -> Any:
    """The functions are already at the lowest level of the tensor IR, so no TVM pass runs."""
    options: dict[str, object] = {"kind": "llvm", "mcpu": target.llvm_cpu, "opt-level": level}
    options["mattr"] = [f"-{feature}" for feature in target.llvm_unused]
    if target.architecture != host_architecture():
        options["mtriple"] = f"{target.architecture}-unknown-linux-gnu"
    llvm = tvm.target.Target(options)
    named = {
        name: function.with_attr({"global_symbol": name, "target": llvm})
        for name, function in functions.items()
    }
    return tvm.get_global_func("target.build.llvm")(tvm.IRModule(named), llvm)


@contextlib.contextmanager
def _scratch_file() -> Iterator[Path]:
    """In memory where that can be, since a container may have no writable folder at all."""
    if hasattr(os, "memfd_create") and _DESCRIPTORS.is_dir():
        with os.fdopen(os.memfd_create("outboard")) as file:
            yield _DESCRIPTORS / str(file.fileno())
    else:
        with tempfile.TemporaryDirectory(prefix="outboard-") as folder:
            yield Path(folder) / "code.o"


def object_code(
    functions: Mapping[str, Any], target: Target, level: int = _KERNEL_LEVEL, form: str = "o"
) -> bytes:
    """`form` is "o" for an object file, "ll" for optimised LLVM IR, or "s" for assembly."""
    with _scratch_file() as path:
        llvm_module(functions, target, level).write_to_file(str(path), form)
        return path.read_bytes()


@functools.cache
def _support_object(target: Target, form: str) -> bytes:
    own = {"reserve": reserve_function().finish(), "sample_zeros": sampling_function().finish()}
    return object_code(own | pool_functions(target) | foreign_functions(), target, form=form)


class _Kernels:
    """Generates kernels, shares equal ones, and has LLVM work on them in the meantime."""

    def __init__(self, target: Target, threads: ThreadPoolExecutor, form: str) -> None:
        self._target, self._threads, self._form = target, threads, form
        self._known: dict[int, list[tuple[Any, int]]] = {}
        self._layers: dict[Hashable, tuple[Launch, list[Value]]] = {}
        self._pending: dict[str, Any] = {}
        self.count = 0
        self.jobs: list[Future[bytes]] = []

    def add(self, group: Group, skips_zeros: bool) -> Launch:
        key, values = signature(group)
        if earlier := self._layers.get((key, skips_zeros)):
            launch, own = earlier[0], dict(zip(earlier[1], values, strict=True))
            arguments = [own[x] if isinstance(x, Value) else x for x in launch.arguments]
            return replace(launch, arguments=arguments)
        kernel = generate_kernel(group, self._target, skips_zeros=skips_zeros)
        number = self._number_of(kernel.finish())
        launch = Launch(number, kernel.arguments, kernel.task_count, kernel.scratch_bytes)
        # A failure names its own operator.
        if not any(isinstance(argument, Failure) for argument in kernel.arguments):
            self._layers[key, skips_zeros] = launch, values
        return launch

    def _number_of(self, function: Any) -> int:
        """Layers that differ only in their dynamic sizes turn out to have the same code."""
        alike = self._known.setdefault(tvm_ffi.structural_hash(function), [])
        for other, number in alike:
            if tvm_ffi.structural_equal(function, other):
                return number
        alike.append((function, self.count))
        self._pending[f"kernel_{self.count}"] = function
        self.count += 1
        if len(self._pending) == _KERNELS_PER_OBJECT:
            self.flush()
        return self.count - 1

    def flush(self) -> None:
        if self._pending:
            self.jobs.append(
                self._threads.submit(object_code, self._pending, self._target, form=self._form)
            )
        self._pending = {}


def build(program: Program, target: Target, progress: Progress, form: str = "o") -> Artifact:
    threads = ThreadPoolExecutor(usable_cpus(), "outboard-build")
    try:
        support = threads.submit(_support_object, target, form)
        kernels = _Kernels(target, threads, form)
        driver = Driver(graph_of(program), kernels.add)
        kernels.flush()
        main = {
            "drive": driver.code.finish(),
            "run_task": dispatch_function(kernels.count).finish(),
        }
        jobs = [
            support,
            *kernels.jobs,
            threads.submit(object_code, main, target, _DRIVER_LEVEL, form),
        ]
        # Last in the queue, this keeps a thread busy while another finishes its object.
        constants, objects = threads.submit(driver.constants), []
        for job in jobs:
            objects.append(job.result())
            progress(len(objects), len(jobs))
        block = constants.result()
    finally:
        threads.shutdown(cancel_futures=True)
    failures = [[str(failure.origin or ""), failure.message] for failure in driver.failures]
    inputs, outputs = (
        [(s.name, s.dtype.name, s.shape) for s in x] for x in (program.inputs, program.outputs)
    )
    manifest = Manifest(
        inputs,
        outputs,
        len(driver.slots),
        driver.argument_count,
        driver.is_parallel,
        failures,
        driver.steps,
        driver.has_loops,
        bool(streams(graph_of(program).walk())),
    )
    return Artifact(manifest, objects, block, [library.data for library in driver.libraries])


def listing(program: Program, target: Target, form: str) -> str:
    """The generated code as text, without the debug records that TVM always adds."""
    units = build(program, target, lambda *_: None, form).objects
    return "\n".join(_DEBUG_RECORDS[form].sub("", unit.decode()) for unit in units)
