"""Libraries from `outboard export --to c`, called as a C program would."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import every_primitive
import outboard
import tiny_model as tiny
from graphs import conv, normal, spec, weights
from outboard import ops, prims
from outboard.cpu.target import find_target
from outboard.export.c.linking import write_library
from outboard.runtime.abi import DTYPES
from recordings import assert_agrees

EXAMPLES = Path(__file__).parents[3] / "examples" / "c_library"
NAMES = {code: name for name, code in DTYPES.items()}
SIZES = ctypes.POINTER(ctypes.c_int64)
RANKED = [("dtype", ctypes.c_int32), ("rank", ctypes.c_int32), ("shape", SIZES)]


class Tensor(ctypes.Structure):
    _fields_ = (*RANKED, ("data", ctypes.c_void_p))


class Port(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), *RANKED)


def tensor(x):
    shape = (ctypes.c_int64 * x.ndim)(*x.shape)
    return Tensor(DTYPES[x.dtype.name], x.ndim, shape, x.ctypes.data)


class Library:
    def __init__(self, folder, name, threads=0):
        self._library, self._name = ctypes.CDLL(str(folder / f"lib{name}.so")), name
        self.open.restype, self.target.restype = ctypes.c_void_p, ctypes.c_char_p
        self.input.restype = self.output.restype = ctypes.POINTER(Port)
        self.model = ctypes.c_void_p(self.open(threads))

    def __getattr__(self, function):
        return getattr(self._library, f"{self._name}_{function}")

    def __call__(self, *given, room=512):
        """The outputs, or the message."""
        inputs = (Tensor * len(given))(*(x if isinstance(x, Tensor) else tensor(x) for x in given))
        outputs, error = (Tensor * self.output_count())(), ctypes.create_string_buffer(room)
        if self.run(self.model, inputs, outputs, error, ctypes.c_size_t(room)):
            assert not any(x.data or x.shape for x in outputs)
            return error.value.decode()
        results = [np.empty(x.shape[: x.rank], NAMES[x.dtype]) for x in outputs]
        for result, output in zip(results, outputs, strict=True):
            ctypes.memmove(result.ctypes.data, output.data, result.nbytes)
            self.free(ctypes.byref(output))
        return results


def exported(program, folder, name="net", threads=0):
    model = outboard.compile(program)
    write_library(model._saved, folder, name)
    return model, Library(folder, name, threads)


def test_the_command_writes_a_library_for_every_target(cli, tmp_path):
    tiny.write(tmp_path / "net", tiny.pir_files())
    report = cli("export", tmp_path / "net", "--to", "c", "--name", "a", "-o", tmp_path, "--json")
    assert report == {"path": str(tmp_path), "format": "c", "name": "a"}
    library = Library(tmp_path, "a")
    np.testing.assert_allclose(library(np.float32(tiny.X))[0], tiny.expected(tiny.X), rtol=1e-6)
    assert library.target().decode() == find_target().base.name
    assert library.open(-1) is library.open(257) is None
    needed = subprocess.check_output(["readelf", "-d", tmp_path / "liba.so"], text=True)
    assert all("libc.so" in x or "libm.so" in x for x in needed.splitlines() if "NEEDED" in x)
    for name in ("", "1a", "a-b", "a;b", "m"):
        refusal = cli("export", tmp_path / "net", "--to", "c", "--name", name, status=1)
        assert "cannot name a C library" in refusal


def test_a_missing_compiler_is_named(cli, tmp_path, monkeypatch):
    tiny.write(tmp_path / "net", tiny.pir_files())
    monkeypatch.setenv("CC", "no-such-cc")
    assert "no-such-cc is not" in cli("export", tmp_path / "net", "--to", "c", status=1)


def test_every_primitive(tmp_path):
    (model, library), feeds = exported(every_primitive.program(), tmp_path), every_primitive.feeds()
    arrays = [np.array(feeds[x.name], x.dtype) for x in model.inputs]
    for got, expected in zip(library(*arrays), model(*arrays), strict=True):
        assert_agrees(got, expected)


def test_custom_operators(tmp_path):
    program, feeds = every_primitive.custom_call()
    model, library = exported(program, tmp_path)
    arrays = [np.array(feeds[x.name], x.dtype) for x in model.inputs]
    for got, expected in zip(library(*arrays), model(*arrays), strict=True):
        assert_agrees(got, expected)


ODD = '图 %s%n "*/\\'


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    def function(x, y):
        return x[1:] @ weights(np.random.default_rng(0), 64, 64), prims.gather(x, y, axis=1)

    program = outboard.trace(function, [spec(ODD, "n", 64), spec("y", "n", dtype="int64")])
    return exported(program, tmp_path_factory.mktemp("library"), threads=3)


def test_ports_are_listed(pair):
    _, library = pair
    assert (library.input_count(), library.output_count()) == (2, 2)
    first = library.input(0).contents
    assert (first.name.decode(), NAMES[first.dtype], first.shape[:2]) == (ODD, "float32", [-1, 64])
    assert library.output(1).contents.rank == 2
    assert not library.input(2) and not library.output(-1)


@pytest.mark.parametrize(
    ("shape", "indices"), [((2, 63), [0, 0]), ((2,), [0, 0]), ((2, 64), [0]), ((1, 64), [64])]
)
def test_bad_input_gets_pythons_message(pair, shape, indices):
    (model, library), arrays = pair, (np.ones(shape, "f"), np.array(indices))
    with pytest.raises(outboard.OutboardError) as caught:
        model(*arrays)
    assert library(*arrays) == str(caught.value)
    assert library(*arrays, room=4) == str(caught.value)[:3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dtype": 99}, "wrong dtype"),
        ({"rank": -1}, "impossible rank -1"),
        ({"shape": None}, "null pointer for its shape"),
        ({"data": None}, "null pointer for its data"),
        ({"data": 1}, "not aligned"),
        ({"shape": (ctypes.c_int64 * 2)(-2, 64)}, "[-2, 64], but no size may be negative"),
        ({"shape": (ctypes.c_int64 * 2)(2**62, 64)}, "no memory could hold that"),
    ],
)
def test_what_only_c_can_get_wrong(pair, changes, message):
    given = tensor(x := np.ones((2, 64), "f"))
    for field, value in changes.items():
        setattr(given, field, value)
    assert message in pair[1](given, np.zeros(len(x), np.int64))


def test_many_threads_call_at_once(pair):
    model, library = pair

    def agrees(rows):
        arrays = normal(np.random.default_rng(rows), rows, 64), np.arange(rows) % 64
        return all(map(np.array_equal, library(*arrays), model(*arrays)))

    with ThreadPoolExecutor(6) as callers:
        assert all(callers.map(agrees, range(1, 1200, 13)))


COMMANDS = {
    "c": "cc -fsanitize=address detect.c -I. -L. -Wl,--no-as-needed -lother -ldet && ./a.out",
    "c#": "mcs -unsafe -nowarn:649 Detect.cs && mono Detect.exe",
    "java": "java -cp /usr/share/java/jna.jar Detect.java",
    "go": 'CGO_CFLAGS="-I$PWD" CGO_LDFLAGS="-L$PWD" GOCACHE="$PWD/go" go run detect.go',
}


@pytest.mark.integration
@pytest.mark.parametrize("language", COMMANDS)
def test_example(language, tmp_path):
    rng = np.random.default_rng(0)
    program = outboard.trace(
        lambda x: ops.sigmoid(conv(x, weights(rng, 1, 3, 3, 3))), [spec("x", None, 3, None, None)]
    )
    model, _ = exported(program, tmp_path, "det")
    exported(program, tmp_path, "other")
    (page := normal(rng, 1, 3, 640, 640)).tofile(tmp_path / "page.f32")
    for source in EXAMPLES.iterdir():
        (tmp_path / source.name).symlink_to(source)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    command = ["sh", "-c", f"{COMMANDS[language]} page.f32"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed == f"{np.sum(model(page)[0] > np.float32(0.3))} pixels of text\n"
