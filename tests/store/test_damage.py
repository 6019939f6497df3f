"""A bad saved file gets an error that names it, whether or not its checksums hold."""

import contextlib
import itertools
import json
import os
import random
import zlib

import numpy as np
import pytest

import every_primitive
import outboard
from graphs import spec
from outboard import prims
from outboard.runtime import abi, saved
from outboard.runtime.artifact import Artifact, Manifest
from outboard.store import rebuilding
from outboard.store.portable.encoding import encode


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    program = outboard.trace(lambda x: x * prims.weight("w", np.ones(3, "float32")), [spec("x", 3)])
    outboard.compile(program).save(path := tmp_path_factory.mktemp("saved") / "good")
    return path.read_bytes()


def with_version(data, version):
    header = data[:8] + version.to_bytes(4, "little") + data[12:60]
    return header + zlib.crc32(header).to_bytes(4, "little") + data[64:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:5], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "has bytes past its end"),
        (lambda data: data[:-1] + b"\1", "tensors section fails its checksum"),
        (lambda data: data.replace(b"\n", b"\r\n"), "is no saved Outboard model"),
        (lambda data: b'{"base_code": {}}', "give a Paddle model to outboard.compile"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: with_version(data, 99), "version 99 .* Upgrade Outboard"),
    ],
)
def test_bad_files_are_named(good, change, message, tmp_path):
    (tmp_path / "bad.outboard").write_bytes(change(good))
    with pytest.raises(outboard.OutboardError, match=f"bad.outboard .*{message}"):
        outboard.load_compiled(tmp_path / "bad.outboard")


def test_what_is_no_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for source, message in [
        (tmp_path / "missing", "missing cannot be read: No such file"),
        (tmp_path / "pipe", "pipe is no saved Outboard model"),
        (tmp_path, "is no saved Outboard model"),
        (None, "not as a NoneType"),
        (b"", "is empty"),
    ]:
        with pytest.raises(outboard.OutboardError, match=message):
            outboard.load_compiled(source)


@pytest.mark.parametrize("release", ["this", "later"])
def test_any_changed_or_missing_byte_is_noticed(good, release, monkeypatch):
    if release == "later":
        monkeypatch.setattr(abi, "VERSION", abi.VERSION + 1)
    choose = random.Random(0)
    for place in [*range(80), *choose.sample(range(len(good)), 60), *range(-500, 0, 7)]:
        changed = bytearray(good)
        changed[place] ^= 1 << choose.randrange(8)
        for data in (changed, good[:place]):
            with pytest.raises(outboard.OutboardError, match=r"^the saved model is"):
                outboard.load_compiled(data)


def read(document, tensors=()):
    """The program in a file whose checksums all hold."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    nothing = Artifact(Manifest((), (), False, False, {}), [[]])
    file = saved.SavedFile.assemble(nothing, saved.Portable.of(text, tensors, on_disk=False), "")
    return rebuilding.read_program(file)


VECTOR = ["float32", "#0"]


def written(*nodes, sizes=()):
    """Value 0 is a vector of size #0, and value 1 is the output."""
    graph = {"inputs": [VECTOR], "nodes": [[*node, None] for node in nodes], "outputs": [1]}
    tables = {"sizes": [["symbol", "n", 0, None], *sizes], "tensors": [], "origins": []}
    return {"inputs": ["x"], "outputs": ["y"], "graph": graph, **tables}


def nested(depth):
    graph = {"inputs": [], "nodes": [], "outputs": []}
    for _ in range(depth):
        fields = {"types": [], "fresh": [], "body": graph}
        graph = {"inputs": [], "nodes": [["while", fields, [], [], None]], "outputs": []}
    return written() | {"graph": graph}


COPY = ["apply", {"function": "abs"}, [0], [VECTOR]]
SQUARES = [["sum", [1, f"#{k}", f"#{k}"], [1]] for k in range(60)]
UNBOUND = {"axis": 0, "start": "#1", "size": "#0", "step": 1}
REACHING = {"condition": -1, "message": "{0.real}", "sizes": [1]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (written(["warp", {}, [0], [VECTOR]]), "uses 'warp', which this release does not know"),
        (written(["sigmoid", {"gain": 1}, [0], [VECTOR]]), "uses 'gain'"),
        (written(["apply", {"function": "\x1b[2J"}, [0], [VECTOR]]), r"uses '\\x1b"),
        (written(["apply", {"function": "invert"}, [0], [VECTOR]]), "must be integer or boolean"),
        (written(["apply", {"function": "add"}, [0], [VECTOR]]), "does not follow"),
        (written(["softmax", {"axis": 1}, [0], [VECTOR]]), "does not follow"),
        (written(["reduce", {"combiner": "add", "axes": []}, [0], [VECTOR]]), "does not follow"),
        (written(COPY, sizes=[["sum", [2**70, "#0"]]]), "does not follow"),
        (written(["sigmoid", {}, [1], [VECTOR]]), "does not follow"),
        (written(["sigmoid", {}, [0], [["int64", "#0"]]]), "does not follow"),
        (written(["slice", UNBOUND, [0], [VECTOR]], sizes=[["symbol", "m", 0, None]]), "follow"),
        (written(COPY, ["guard", REACHING, [], []]), "does not follow"),
        (written(COPY) | {"tensors": [["float32", [2**40], 0]]}, "does not follow"),
        (written(COPY) | {"tensors": [["object", [0], 0]]}, "uses 'object'"),
        (written(COPY, sizes=SQUARES), "one of its sizes is too large"),
        (nested(40), "nest over 32 deep"),
        (b"[" * 100_000, "does not follow"),
    ],
    ids=itertools.count(),
)
def test_bad_graphs_are_refused(document, message):
    with pytest.raises(outboard.OutboardError, match=f"cannot be rebuilt: .*{message}"):
        read(document)


def test_a_guard_that_the_file_lacks_is_put_back():
    fields = {"axis": 0, "start": 0, "size": 9, "step": 1}
    model = outboard.compile(read(written(["slice", fields, [0], [["float32", 9]]])))
    with pytest.raises(outboard.OutboardError, match="0 to 8 do not all exist"):
        model(np.zeros(3))


def _places(item):
    keys = item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ()
    for key in keys:
        yield item, key
        yield from _places(item[key])


def mutants(text, count):
    """Each has one part dropped, or changed to something odd or to another part like it."""
    choose = random.Random(0)
    for _ in range(count):
        places = list(_places(document := json.loads(text)))
        parent, key = choose.choice(places)
        alike = [p[k] for p, k in choose.sample(places, 40) if type(p[k]) is type(parent[key])]
        odd = [None, True, -1, 0, 1, 2**70, 1.5, "", "#0", "#999", [], {}]
        parent[key] = json.loads(json.dumps(choose.choice(choose.choice([alike or odd, odd]))))
        if choose.random() < 0.15:
            del parent[key]
        yield document


def test_a_mutated_graph_is_refused_or_runs():
    text, tensors = encode(every_primitive.program())
    feeds, accepted = every_primitive.feeds(), 0
    for document in mutants(text, count := int(os.environ.get("FUZZ_COUNT", 80))):
        with contextlib.suppress(outboard.OutboardError):
            program = read(document, tensors)
            accepted += 1
            outboard.interpret(program, feeds)
    assert 0 < accepted < count / 2
