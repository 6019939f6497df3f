"""Windows: code for it from any machine, and a sample of everything under Wine."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import every_primitive
import outboard
import wine
from graphs import spec
from outboard.custom import builds, toolchain
from outboard.export.c.linking import write_library
from outboard.runtime.saved import SavedFile
from outboard.system import instruction_sets
from recordings import case_names, check_outputs, unpack

FAMILY = ["windows-avx512", "windows-avx2", "windows-x86-64"]
SCRIPT = """
import multiprocessing, pathlib, signal, sys, threading
import numpy as np, outboard
from outboard import prims

def count(limit):
    start = prims.constant(0, np.int64)
    return prims.while_loop(start < limit, [start], lambda n: [n + 1 < limit, n + 1])

def call(model):
    return int(model(7)[0])

if __name__ == "__main__":
    for case in pathlib.Path("模型 1").resolve().iterdir():
        model = outboard.compile(case / "model", threads=2)
        for path in case.glob("input_*.npz"):
            np.savez(case / path.name.replace("input", "output"), *model.run(dict(np.load(path))))
    x = np.ones((2000, 64), "f")
    for name, rebuild in ("windows", False), ("linux", True):
        model = outboard.load_compiled(f"{name}.outboard", rebuild=rebuild)
        print(model.target in ("avx512", "avx2", "x86-64") and (model(x)[0] == 64).all())
    (held := outboard.load_compiled("windows.outboard")).save("windows.outboard")
    with open("windows.outboard", "rb"):
        try:
            held.save("windows.outboard")
        except outboard.OutboardError as error:
            print("another program has it open" in str(error))
    print(outboard.load_compiled("custom.outboard")(np.float32([1, -2]))[0].tolist() == [2.5])
    model = outboard.compile(outboard.trace(count, [outboard.TensorSpec("limit", "int64", [])]))
    with multiprocessing.Pool(1) as pool:
        print(pool.map(call, [model]) == [7])
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        model(2**62)
    except KeyboardInterrupt:
        print(True)
"""
CALLER = """
#include <stdio.h>
#include "net.h"
int main(void) {
  outboard_tensor x = {0}, y;
  x.data = (float[]){1, -2}, x.dtype = OUTBOARD_FLOAT32, x.rank = 1, x.shape = (int64_t[]){2};
  if (net_run(net_open(1), &x, &y, NULL, 0)) return 1;
  printf("%d %g", (int)y.shape[0], *(float *)y.data);
  net_free(&y);
}
"""


def under_wine(test):
    """In one worker, since the first of them installs Python."""
    return pytest.mark.integration(pytest.mark.xdist_group("wine")(test))


@pytest.fixture
def program():
    return outboard.trace(lambda x: x @ np.ones((64, 64), "f"), [spec("x", None, 64)])


def test_a_file_for_windows_is_rebuilt_on_linux(program, tmp_path):
    model = outboard.compile(program, target="windows-avx2")
    with pytest.raises(outboard.OutboardError, match="compiled for windows-avx2"):
        model(np.ones((1, 64)))
    model.save(path := tmp_path / "net.outboard")
    assert (outboard.load_compiled(path)(np.ones((1, 64)))[0] == 64).all()


def test_custom_operators_need_the_cross_compiler(monkeypatch):
    monkeypatch.setattr(toolchain, "_CROSS_COMPILER", "absent-g++")
    builds.for_system.cache_clear()
    with pytest.raises(outboard.OutboardError, match=r"for Windows need absent-g\+\+. Install"):
        outboard.compile(every_primitive.custom_call()[0], target="windows-avx512")


def test_another_system_is_refused_at_once(program, monkeypatch):
    monkeypatch.setattr(instruction_sets, "HOST_SYSTEM", "darwin")
    with pytest.raises(
        outboard.OutboardError, match=r"no machine code for darwin.*Linux container"
    ):
        outboard.compile(program)


@under_wine
def test_python_compiles_and_runs(program, tmp_path):
    cases = [unpack(name, tmp_path / "模型 1") for name in case_names()[::90]]
    outboard.compile(program, target="windows").save(tmp_path / "windows.outboard")
    outboard.compile(program, target="avx2").save(tmp_path / "linux.outboard")
    custom = outboard.compile(every_primitive.custom_call()[0], target="windows-x86-64")
    custom.save(tmp_path / "custom.outboard")
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    command = [*wine.windows_python(), "script.py"]
    done = subprocess.run(command, cwd=tmp_path, input=b"", capture_output=True, timeout=600)
    assert done.stdout.split() == [b"True"] * 6, done.stderr.decode(errors="replace")
    assert SavedFile.open(tmp_path / "windows.outboard").targets == FAMILY
    for case in cases:
        outputs = (list(np.load(path).values()) for path in sorted(case.glob("output_*")))
        check_outputs(case, lambda _, outputs=outputs: next(outputs))


@under_wine
def test_a_c_program_calls_the_dll_from_several_threads(cli, program, tmp_path):
    outboard.to_paddle(program, tmp_path / "net")
    cli("export", tmp_path / "net", "--to=c", "--name=net", "--target=windows", "-o", tmp_path)
    source = Path(__file__).with_name("threads.c")
    subprocess.run(["x86_64-w64-mingw32-gcc", source, "-I.", "net.lib"], cwd=tmp_path, check=True)
    wine.windows_python()
    environment = os.environ | wine.ENVIRONMENT
    printed = subprocess.check_output(["wine", "a.exe"], cwd=tmp_path, env=environment, timeout=300)
    assert printed.startswith(b"0 wrong; input 'x' has shape [0, 3], but axis 1 must be 64.")


@under_wine
def test_a_dll_holds_custom_operators(tmp_path):
    program = every_primitive.custom_call()[0]
    write_library(outboard.compile(program, target="windows-x86-64")._saved, tmp_path, "net")
    (tmp_path / "call.c").write_text(CALLER)
    subprocess.run(["x86_64-w64-mingw32-gcc", "call.c", "net.lib"], cwd=tmp_path, check=True)
    wine.windows_python()
    environment = os.environ | wine.ENVIRONMENT
    assert subprocess.check_output(["wine", "a.exe"], cwd=tmp_path, env=environment) == b"1 2.5"
