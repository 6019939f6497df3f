"""The `outboard` command, but for `verify`."""

import contextlib
import io
import itertools
import json
import os
import pty
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from outboard import pipeline
from recordings import unpack

COMMAND = [sys.executable, "-m", "outboard"]


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    """`net` is the tiny model, `pair` adds two matrices, and x.npy is an input for either."""
    monkeypatch.chdir(tmp_path)
    tiny.write(tmp_path / "net", tiny.pir_files())
    ports = [tiny.pir_port("data", name, [], n, (-1, -1)) for n, name in ((1, "a"), (2, "b"))]
    fetches = [tiny.pir_port("fetch", "file", [n], 9, col=col) for col, n in enumerate((3, 1))]
    tiny.write(tmp_path / "pair", tiny.pir_files([*ports, tiny.pir_op("add", [1, 2], 3), *fetches]))
    np.save("x.npy", tiny.X)


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_version_and_help(cli):
    assert cli("--version") == f"outboard {outboard.__version__}\n"
    for command in "inspect", "run", "bench", "profile":
        assert command in cli("--help")
        assert "--shape" in cli(command, "-h")


def test_inspect_as_json(cli):
    assert cli("inspect", "net", "--json") == {
        "source": "net/inference.json",
        "format": "PIR version 4",
        "paddle_version": "3.3",
        "opset": None,
        "metadata": {},
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["x.0", 2]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": ["x.0", 3]}],
        "operators": {"matmul": 1, "add": 1, "relu": 1},
        "unsupported": {},
        "parameters": 9,
        "parameter_bytes": 36,
        "flops": None,
        "flops_formula": "12*x.0",
        "has_loops": False,
        "error": None,
    }


@pytest.mark.parametrize("shape", ["x=5,2", "5x2", "[5, 2]", "x = (5, 2)", "5×2"])
def test_inspect_for_a_shape(cli, shape):
    report = cli("inspect", "net", "--shape", shape, "--json")
    assert (report["flops"], report["outputs"][0]["shape"]) == (60, [5, 3])


def test_inspect_as_text(cli):
    shown = rows(cli("inspect", "net", "-s", "1000,2"))
    for row in "Input x: float32[1000, 2]", "Parameters 9 (36 B)", "FLOPs 12 k", "matmul 1":
        assert row.split() in shown


def test_inspect_says_that_a_loop_counts_once(cli, tmp_path):
    model = unpack("field.gru_two_layers.pir", tmp_path) / "model"
    assert "counting each loop once" in cli("inspect", model)


def test_inspect_shows_the_rest_beside_unsupported_operators(cli, tmp_path):
    names = ["warp", "warp", "[bold]:smile:\x1b[2J"]
    tiny.write(tmp_path, tiny.pir_files(tiny.pir_ops() + [tiny.pir_op(n, [6], 8) for n in names]))
    text = cli("inspect", ".")
    unsupported = rows(text.partition("Unsupported")[2])
    assert unsupported[1:3] == [["warp", "2"], ["[bold]:smile:\\x1b[2J", "1"]]
    assert "y: float32[y.0, 3]" in text
    report = cli("inspect", ".", "--json")
    assert (report["parameters"], report["unsupported"]["warp"], report["flops"]) == (9, 2, None)
    assert "unsupported: warp" in cli("inspect", ".", "--stage", "operators")
    assert "warp (2×)\n  [bold]:smile:\\x1b[2J (1×)" in cli("run", ".", status=1)


def test_inspect_at_each_stage(cli):
    assert "= relu(x=%5)" in cli("inspect", "net", "--stage", "operators")
    for stage in pipeline.GRAPH_STAGES:
        listing = cli("inspect", "net", "--stage", stage, "--shape", "7,2")
        assert listing.startswith("graph(%0: float32[7, 2]):")
    assert "microkernel" in cli("inspect", "net", "--stage", "schedule")
    assert "@kernel_0(" in cli("inspect", "net", "--stage", "llvm")
    assert "\tfmla\t" in cli("inspect", "net", "--stage", "asm", "--target", "neon")
    assert cli("inspect", "net", "--stage", "primitives", "--json")["graph"] == str(
        outboard.load("net")
    )


@pytest.mark.parametrize("flags", [[], ["--interpret"], ["--specialize", "--threads", "1"]])
def test_run_saves_what_the_model_gives(cli, flags):
    text = cli("run", "net", "--input", "x.npy", "--output", "y.npy", *flags)
    np.testing.assert_array_equal(np.load("y.npy"), tiny.expected(tiny.X))
    assert ["y", "float32[2,", "3]", "0", "4.6667", "10"] in rows(text)


def test_run_reads_each_form_of_input(cli):
    np.savez("named.npz", x=tiny.X)
    np.savez_compressed("unnamed.npz", np.asfortranarray(tiny.X.astype(">f8")))
    np.savez("several.npz", x=tiny.X, label=3)
    np.save("lr=0.1.npy", tiny.X.astype(np.int64))
    for given in "x=x.npy", "named.npz", "unnamed.npz", "x=several.npz", "lr=0.1.npy":
        cli("run", "net", "-i", given, "-o", "out.npz", "--interpret")
        np.testing.assert_array_equal(np.load("out.npz")["y"], tiny.expected(tiny.X))


def test_run_keeps_outputs_that_share_a_name(cli):
    np.savez("both.npz", b=10 * tiny.X, a=tiny.X)
    cli("run", "pair", "-i", "both.npz", "-o", "out.npz", "--interpret")
    saved = {name: array.tolist() for name, array in np.load("out.npz").items()}
    assert saved == {"file": (11 * tiny.X).tolist(), "file.1": tiny.X.tolist()}


def test_random_inputs_follow_the_seed(cli):
    arguments = "run", "pair", "-i", "a=x.npy", "-s", "b=2,2", "--interpret", "--json", "--seed"
    first, again, other = (cli(*arguments, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_one_compile_serves_every_shape(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    for flags, shape in ([], [1, 3]), (["-s", "4,2"], [4, 3]), (["-s", "0,2"], [0, 3]):
        assert cli("run", "net", "--json", *flags)["outputs"][0]["shape"] == shape
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_summary_counts_what_is_not_finite(cli):
    np.save("odd.npy", np.array([[np.nan, np.inf, 1, 3]], np.float32))
    arguments = "run", "pair", "-i", "a=odd.npy", "-i", "b=odd.npy", "--interpret"
    summary = cli(*arguments, "--json")["outputs"][0]
    assert [summary[key] for key in ("min", "mean", "max", "non_finite")] == [2, 4, 6, 2]
    assert "NaN or inf" in cli(*arguments)


def test_a_failed_save_keeps_the_old_file(cli, tmp_path, monkeypatch):
    def fill_disk(file, _):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = set(tmp_path.iterdir())
    monkeypatch.setattr(np, "save", fill_disk)
    assert "No space left" in cli("run", "net", "-o", "x.npy", "--interpret", status=1)
    np.testing.assert_array_equal(np.load("x.npy"), tiny.X)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect absent", "absent does not exist"),
        ("inspect net -s z=1,2", "there is no input 'z'"),
        ("inspect net -s 1,5", "The model declares x: float32[x.0, 2]"),
        ("run net -s 1,two", "--shape '1,two' is no shape"),
        ("run net -s 1,2,3", "is no shape for input 'x'"),
        ("run net -s 1,2 -s x=3,2", "gives input 'x' twice"),
        ("run net -s 100000000000000000,2", "does not fit in memory"),
        ("run net -s 3,2 -i x.npy", "axis 0 must be 3"),
        ("run net -i absent.npy", "absent.npy cannot be read"),
        ("run net -i net", "net cannot be read"),
        ("run net -i net/inference.json", "is no .npy or .npz file"),
        ("run net -i objects.npy", "is no .npy or .npz file"),
        ("run net -i cut.npy", "is damaged"),
        ("run net -i words.npy", "do not convert safely"),
        ("run net -i x=others.npz", "holds no array named 'x'"),
        ("run net -i others.npz", "there is no input 'p'"),
        ("run net -o y.txt", "must end in .npz or .npy"),
        ("run net -o absent/y.npy", "its folder does not exist"),
        ("run net --target z80", "no target 'z80'"),
        ("run pair", "Give --shape a=1,N"),
        ("run pair -s 1,2", "does not say which input"),
        ("run pair -s a=1,2 -s b=1,2 -o y.npy", "the model has 2. Use .npz"),
        ("run pair -s a=1,2 -s b=1,3 --interpret", "operator 2 (add -> %3)"),
        ("profile net --trace net", "it is a folder"),
    ],
)
def test_a_mistake_gets_one_message(cli, tmp_path, arguments, message):
    np.save("objects.npy", np.array([{}]))
    np.save("words.npy", np.array([["a", "b"]]))
    np.savez("others.npz", p=1, q=2)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-3])
    error = cli(*arguments.split(), status=1)
    assert error.startswith("error: ")
    assert message in error


def test_a_fault_in_the_model_is_not_blamed_on_the_shapes(cli, tmp_path):
    ops = tiny.pir_ops()
    ops[4] = tiny.pir_op("add", [1, 3], 5)
    tiny.write(tmp_path / "net", tiny.pir_files(ops))
    error = cli("run", "net", "-s", "2,2", status=1)
    assert "(add -> %5)" in error
    assert "shapes given" not in error
    assert "(add -> %5)" in cli("inspect", "net").partition("cannot run this model")[2]


@pytest.mark.parametrize(
    "arguments", ["run", "run net --threads 0", "bench net --runs 0", "inspect net --stage last"]
)
def test_bad_usage(cli, arguments):
    assert "Usage: outboard" in cli(*arguments.split(), status=2)


def test_bench(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    # By this clock, the runs take 1, 2, 3... ms.
    ticks = (tick for run in itertools.count(1) for tick in (0, run / 1000))
    monkeypatch.setattr("outboard.cli.timing.time", SimpleNamespace(perf_counter=ticks.__next__))
    report = cli("bench", "net", "-s", "8,2", "--runs", 11, "--warmup", 3, "--threads", 1, "--json")
    latency = {"min": 5, "p50": 10, "p90": 14, "p99": 14.9, "max": 15, "mean": 10}
    assert report["latency_ms"] == pytest.approx(latency)
    assert (report["shapes"], report["threads"], report["cached"]) == ({"x": [8, 2]}, 1, False)
    assert report["peak_memory_bytes"] > 10_000_000
    assert "(cached)" in cli("bench", "net")


def test_profile(cli, tmp_path):
    kernels = cli("profile", "net", "-s", "8,2", "--runs", 3, "--json")["kernels"]
    assert {"matmul", "relu"} <= {name for kernel in kernels for name in kernel["operators"]}
    assert sum(kernel["flops"] for kernel in kernels) == 2 * 8 * 2 * 3

    text = cli("profile", "net", "--runs", 3, "--trace", "trace.json")
    assert "relu" in text
    assert "GFLOP/s" in text
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["args"]["operators"] for span in spans] == [k["operators"] for k in kernels]
    assert all({"name", "pid", "tid", "ts", "dur"} <= span.keys() for span in spans)


def test_a_compile_shows_progress_on_a_terminal(cli, tmp_path, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.redirect_stderr(screen):
        assert cli("run", "net", "--json")["outputs"]
    assert "Building" in screen.getvalue()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "inspect", "net"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_an_ascii_terminal(tmp_path):
    (tmp_path / "net").rename(tmp_path / "模型")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output([*COMMAND, "inspect", "模型"], env=environment)
    assert rb"\u6a21\u578b" in shown


def test_ctrl_c_is_quiet_and_restores_the_cursor():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "bench", "net", "--warmup", str(10**12)],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        # Whoever started the tests may have set SIGINT to be ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"Loading" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(OSError):  # How Linux reports the end of a terminal.
                while more := os.read(screen, 4096):
                    shown += more
            assert process.wait() in (130, -signal.SIGINT)
        finally:
            process.kill()
            os.close(screen)
    assert b"Traceback" not in shown
    assert b"\x1b[?25h" in shown
