"""No result replaces a file that a model came from, and a killed writer leaves nothing."""

import re
import subprocess
import sys

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from archiving import pack
from outboard.system import files

GRAPH = tiny.legacy_files()["inference.pdmodel"]
LAYOUTS = {
    "pir": tiny.pir_files() | {"inference.pdiparams.info": b"info", "inference.pdmodel": GRAPH},
    "combined": {"model": GRAPH, "params": tiny.COMBINED},
    "separate": {"__model__": GRAPH} | {k: tiny.record(x) for k, x in tiny.PARAMETERS.items()},
}
# Each command's words before the output, and the suffix that it wants.
COMMANDS = {
    "compile -o": ".outboard",
    "export --to onnx -o": ".onnx",
    "export --to relax -o": ".relax.json",
    "run --interpret -o": ".npz",
    "grad --interpret -o": ".npy",
    "profile --runs 1 --trace": ".json",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", [*LAYOUTS, "archive"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_writes_over_the_model(cli, tmp_path, command, layout):
    (net := tmp_path / "net").mkdir()
    pack(net / "a.tar", LAYOUTS["pir"]) if layout == "archive" else tiny.write(net, LAYOUTS[layout])
    before, (name, *options) = contents(net), command.split()
    for index, path in enumerate(before):
        (link := tmp_path / f"{index}{COMMANDS[command]}").symlink_to(path)
        for output in path, link:
            assert "model's" in cli(name, net, *options, output, status=1)
    assert contents(net) == before


@pytest.mark.parametrize(
    "command", ["run --interpret -o", "grad --interpret -o", "profile --trace"]
)
def test_no_command_writes_over_its_input(cli, tmp_path, command):
    tiny.write(tmp_path, tiny.pir_files())
    np.save(path := tmp_path / "x.npy", tiny.X)
    name, *options = command.split()
    assert "would destroy it" in cli(name, tmp_path, "-i", path, *options, path, status=1)
    np.testing.assert_array_equal(np.load(path), tiny.X)
    cli("run", tmp_path, "--interpret", "-o", path)  # Now it is only an old result.


def test_an_export_is_not_exported_over_itself(cli, tmp_path):
    outboard.to_paddle(
        outboard.load(tiny.write(tmp_path / "net", tiny.pir_files())), tmp_path / "a"
    )
    before = contents(tmp_path)
    assert "destroy" in cli("export", tmp_path / "a", "--to=paddle", "-o", tmp_path / "a", status=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_call_writes_over_the_model(tmp_path, layout):
    before = contents(tiny.write(tmp_path, LAYOUTS[layout]))
    model, gradient = outboard.compile(tmp_path), outboard.grad(outboard.load(tmp_path))
    for path in before:
        for write in model.save, lambda path: outboard.to_onnx(gradient, path):
            with pytest.raises(outboard.OutboardError, match="model's"):
                write(path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ("compile -o", "x.so", "like a shared library, but this command writes a saved model"),
        ("compile -o", "libx.so.1.2", "shared library"),
        ("compile -o", "X.DLL", "shared library"),
        ("compile -o", "x.onnx", "like an ONNX model.*ends in .outboard"),
        ("compile -o", "x.tar", "like an archive"),
        ("export --to relax -o", "x.so", "shared library.*ends in .relax.json"),
        ("export --to onnx -o", "x.outboard", "writes an ONNX model"),
    ],
)
def test_a_name_that_promises_another_kind_of_file(cli, tmp_path, command, name, message):
    first, *options = command.split()
    net = tiny.write(tmp_path / "net", tiny.pir_files())
    assert re.search(message, cli(first, net, *options, tmp_path / name, status=1))
    assert not (tmp_path / name).exists()


KILLED = """
import os, pathlib, sys
from outboard.system import files
if sys.argv[2] == "named":
    files._open_unnamed = lambda folder: None
with files.replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(bytes(1 << 16))
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("partial", ["unnamed", "named"])
def test_a_killed_writer_leaves_nothing_for_good(tmp_path, partial):
    (path := tmp_path / "result").write_bytes(b"old")
    assert subprocess.run([sys.executable, "-c", KILLED, path, partial]).returncode == -9
    assert path.read_bytes() == b"old"
    if partial == "unnamed" and (probe := files._open_unnamed(tmp_path)):
        probe.close()
        assert list(tmp_path.iterdir()) == [path]
    with files.replacing(path) as file:
        file.write(b"new")
    assert contents(tmp_path) == {path: b"new"}


def test_a_live_writer_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_open_unnamed", lambda folder: None)
    with files.replacing(tmp_path / "a") as first:
        first.write(bytes(1 << 16))
        with files.replacing(tmp_path / "b") as second:
            second.write(b"b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
