"""The cache returns only what was compiled for the same model, and survives damage."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import compiler
from outboard.runtime import cache, saved
from recordings import check_outputs, unpack


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Starts with an empty cache, and lists the programs that are really compiled."""
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    built, build = [], compiler._build
    monkeypatch.setattr(compiler, "_build", lambda p, *rest: built.append(p) or build(p, *rest))
    return built


def scaling(factor, name="x"):
    return outboard.trace(lambda x: x * factor, [spec(name, 2)])


def test_a_program_is_compiled_once_for_any_thread_count(builds):
    for threads in (1, 2):
        assert outboard.compile(scaling(3), threads=threads)([1, 2])[0].tolist() == [3, 6]
    assert len(builds) == 1
    assert outboard.compile(scaling(4))([1, 2])[0].tolist() == [4, 8]
    assert outboard.compile(scaling(4, "y")).run({"y": [1, 2]})[0].tolist() == [4, 8]


def test_a_path_is_known_by_its_contents_and_options(builds, tmp_path, monkeypatch):
    case = unpack("nn.linear.pir", tmp_path)
    check_outputs(case, outboard.compile(case / "model").run)
    check_outputs(case, outboard.compile(shutil.copytree(case / "model", tmp_path / "copy")).run)
    assert len(builds) == 1
    assert outboard.compile(case / "model", shapes={"x": (1, 1, 6)}).inputs[0].shape == (1, 1, 6)

    x, parameters = np.ones((1, 1, 6), "float32"), tmp_path / "copy" / "inference.pdiparams"
    parameters.write_bytes(parameters.read_bytes()[:-4] + np.float32(1e6).tobytes())
    assert outboard.compile(tmp_path / "copy")(x)[0].max() > 9e5

    monkeypatch.setattr(saved, "compiler_identity", lambda: "another release")
    outboard.compile(case / "model")
    assert len(builds) == 4


@pytest.mark.parametrize("kept", [0, 10, -1, None], ids=["empty", "short", "cut", "flipped"])
def test_a_damaged_entry_is_replaced(builds, kept):
    outboard.compile(scaling(3))
    (entry,) = cache.folder().iterdir()
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= kept is None
    entry.write_bytes(data[:kept])
    for _ in range(2):
        assert outboard.compile(scaling(3))([1, 2])[0].tolist() == [3, 6]
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_is_no_error(builds):
    cache.folder().write_text("a file stands in the way")
    assert outboard.compile(scaling(3))([1, 2])[0].tolist() == [3, 6]


def test_old_entries_make_room(builds, monkeypatch):
    monkeypatch.setenv("OUTBOARD_CACHE_LIMIT", "1")
    for factor in (3, 4, 4):
        outboard.compile(scaling(factor))
    assert (len(list(cache.folder().iterdir())), len(builds)) == (1, 2)


def test_a_cached_model_starts_silently_without_the_compiler(builds, tmp_path):
    model = unpack("nn.linear.pir", tmp_path) / "model"
    outboard.compile(model)
    script = (
        "import sys, outboard; outboard.compile(sys.argv[1])([[[0] * 6]]);"
        "print(*{'tvm', 'outboard.ops', 'outboard.prims', 'google.protobuf'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", script, model], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "\n", "")
