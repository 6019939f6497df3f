"""What the race ran on, and the most arithmetic that it can do."""

from __future__ import annotations

import ctypes
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.llvm import Unit
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import multiply_add
from outboard.cpu.lanes import lanes
from outboard.cpu.linker import link
from outboard.cpu.target import Target, find_target
from outboard.ir.types import FLOAT32
from outboard.runtime.artifact import aligned_zeros
from outboard.system.executable import Executable
from workloads import HOME

_SUMS, _STEPS = 12, 10_000_000


def _target() -> Target:
    return find_target(os.environ.get("RACE_TARGET", "native"))


def holding_to_avx2() -> dict[str, str]:
    """The environment in which a process sees no AVX-512. It is empty if there is none to hide."""
    if _target().base.name != "avx512":
        return {}
    source, library = Path(__file__).with_name("hide_avx512.c"), HOME / "hide_avx512.so"
    HOME.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return {"RACE_TARGET": "avx2", "LD_PRELOAD": str(library)}


def peak_gflops(threads: int) -> float:
    """Independent multiply-adds on registers, and nothing else."""
    target, code = _target(), Code(1)
    width = target.vector_bytes // FLOAT32.itemsize
    memory = Memory.at(code, code.parameters[0], FLOAT32)
    places = [k * width + lanes(width) for k in range(_SUMS + 1)]
    factor, *sums = (Register(code, memory[place]) for place in places)
    with code.loop(_STEPS):
        for total in sums:
            total.set(multiply_add(total.live, factor.live, factor.live))
    for place, total in zip(places, sums, strict=False):
        memory[place] = total.live
    image = link([Unit({"spin": code.finish()}, target).object_code()])
    mapped, data = Executable(image.code), aligned_zeros(4096)
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(mapped.address + image.symbols["spin"])
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(20):
            start = time.perf_counter()
            list(pool.map(spin, [data.ctypes.data] * threads))
            seconds.append(time.perf_counter() - start)
    return 2 * width * _SUMS * _STEPS * threads / min(seconds) / 1e9


def describe_machine(threads: int) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    name = f"{cpu.get('model name', 'Unnamed CPU')} (family {cpu.get('cpu family', 'unknown')})"
    return f"{name}, target `{_target().name}`, {threads} thread{'s' * (threads > 1)}."
