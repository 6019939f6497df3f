"""What the race ran on, and the most arithmetic that it can do."""

from __future__ import annotations

import ctypes
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import outboard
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
from workloads import BASELINE_PADDLE, HOME, python_for

_SUMS, _STEPS = 12, 10_000_000


def _target() -> Target:
    return find_target(os.environ.get("RACE_TARGET", "native"))


def holding_to_avx2() -> dict[str, str]:
    """The environment in which a process sees no AVX-512. It is empty if there is none to hide."""
    if _target().name != "avx512":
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


def _version(package: str) -> str:
    script = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"
    return subprocess.check_output([python_for(package), "-c", script, package], text=True).strip()


def describe_machine(threads: int) -> str:
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    name = cpu.partition(":")[2].strip() or "Unnamed CPU"
    return (
        f"{name}, target `{_target().name}`, {threads} threads, "
        f"with a measured peak of {peak_gflops(threads):.0f} GFLOP/s.\n"
        f"Outboard {outboard.__version__}, Paddle {BASELINE_PADDLE} with oneDNN, "
        f"ONNX Runtime {_version('onnxruntime')}, OpenVINO {_version('openvino')}."
    )
