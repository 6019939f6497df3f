"""Every way to point at a model, and every path that holds none."""

import resource

import numpy as np
import pytest

import outboard
from archiving import TAR_MODES, pack
from outboard import OutboardError
from outboard.formats import limits
from outboard.formats.reading import read_model
from outboard.inference import Config, create_predictor
from tiny_model import (
    COMBINED,
    PARAMETERS,
    assert_loads,
    legacy_files,
    legacy_program,
    pir_files,
    record,
    write,
)

FORMATS = pytest.mark.parametrize("files", [legacy_files(), pir_files()], ids=["legacy", "pir"])
LEGACY_GRAPH, PIR_GRAPH = legacy_files()["inference.pdmodel"], pir_files()["inference.json"]
SEPARATE = {name: record(array) for name, array in PARAMETERS.items()}
JUNK = {
    ".DS_Store": b"\0\0\0\1Bud1",
    "__MACOSX/net/._inference.pdmodel": b"\0\5\x16\7",
    "net/._inference.pdmodel": b"\0\5\x16\7",
    "net/._inference.json": b"\0\5\x16\7",
    "net/config.json": b'{"model_name": "tiny"}',
    "net/tokenizer.json": b"version https://git-lfs.github.com/spec/v1\n",
    "net/inference.yml": b"Global: {}",
    "net/inference.pdiparams.info": b"\x80\2}.",
}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


@FORMATS
def test_a_folder_a_file_or_a_prefix(tmp_path, files):
    folder = write(tmp_path, under("net", files) | JUNK) / "net"
    for name in "..", ".", "inference", "inference.pdiparams.info", *files:
        assert_loads(folder / name)
    assert_loads(f"{folder}/")


@FORMATS
def test_relative_and_home_paths(tmp_path, monkeypatch, files):
    monkeypatch.chdir(write(tmp_path, files))
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in ".", "inference", "~", "~/inference":
        assert_loads(path)


@FORMATS
@pytest.mark.parametrize("stem", ["模型 é", "net.v1.2", "[a]*"])
def test_unusual_names(tmp_path, files, stem):
    renamed = {name.replace("inference", stem): data for name, data in files.items()}
    write(tmp_path / stem, renamed)
    assert_loads(tmp_path / stem)
    assert_loads(tmp_path / stem / stem)
    assert_loads(pack(tmp_path / "压缩.zip", under(stem, renamed)))


@FORMATS
@pytest.mark.parametrize("suffix", [*TAR_MODES, ".zip"])
def test_an_archive_made_on_macos(tmp_path, files, suffix):
    path = pack(tmp_path / f"net{suffix}", JUNK | under("./net", files))
    assert_loads(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("actual", ["a.tar", "a.tar.gz", "a.zip"])
@pytest.mark.parametrize("name", ["net.tar", "NET.ZIP", "download", "net.tar (1).gz"])
def test_an_archive_is_known_by_its_content(tmp_path, actual, name):
    assert_loads(pack(tmp_path / actual, legacy_files()).rename(tmp_path / name))


def test_a_zip_with_windows_separators(tmp_path):
    files = {f"net\\{name}": data for name, data in pir_files().items()}
    assert_loads(pack(tmp_path / "net.zip", files))


def test_a_zip_that_lists_its_top_folder(tmp_path):
    assert_loads(pack(tmp_path / "net.zip", {"/": b""} | pir_files()))


def test_linked_files(tmp_path):
    (tmp_path / "snapshot").mkdir()
    for index, (name, data) in enumerate(pir_files().items()):
        (tmp_path / f"blob{index}").write_bytes(data)
        (tmp_path / "snapshot" / name).symlink_to(f"../blob{index}")
    assert_loads(tmp_path / "snapshot")


@pytest.mark.parametrize(
    "files",
    [
        {"__model__": LEGACY_GRAPH, "__params__": COMBINED},
        {"model": LEGACY_GRAPH, "params": COMBINED},
        {"__model__": LEGACY_GRAPH} | SEPARATE,
        {"__model__.json": PIR_GRAPH} | SEPARATE,
    ],
    ids=" ".join,
)
def test_older_layouts(tmp_path, files):
    assert_loads(write(tmp_path / "net", files))
    for name in files.keys() - SEPARATE.keys():
        assert_loads(tmp_path / "net" / name)
    assert_loads(pack(tmp_path / "net.tar", under("net", files)))


def test_pir_wins_when_both_formats_are_there(tmp_path):
    write(tmp_path, legacy_files() | pir_files())
    assert read_model(tmp_path).format == read_model(tmp_path / "inference").format != "legacy"
    assert read_model(tmp_path / "inference.pdmodel").format == "legacy"


@FORMATS
def test_upper_case_names(tmp_path, files):
    upper = {name.upper(): data for name, data in files.items()}
    for name in ".", "INFERENCE", "inference", *upper:
        assert_loads(write(tmp_path / "net", upper) / name)
    assert_loads(pack(tmp_path / "net.zip", under("NET", upper)))


@pytest.mark.parametrize("parameters", [{"__params__": COMBINED}, SEPARATE])
def test_upper_case_names_in_older_layouts(tmp_path, parameters):
    files = {"__model__": LEGACY_GRAPH} | parameters
    assert_loads(write(tmp_path, {name.upper(): data for name, data in files.items()}))


@pytest.mark.parametrize("name", ["net.tar", "NET.ZIP", "download"])
def test_a_folder_that_holds_only_the_download(tmp_path, name):
    pack(write(tmp_path, {".DS_Store": b""}) / "a.tar", pir_files()).rename(tmp_path / name)
    assert_loads(tmp_path)


@FORMATS
def test_what_paddles_predictor_leaves_is_skipped(tmp_path, files):
    left = {name.replace("inference", "_optimized"): data for name, data in files.items()}
    assert_loads(write(tmp_path / "alone", left))
    assert_loads(write(tmp_path / "net", files | dict.fromkeys(left, b"fused")))


def test_more_parameter_files_than_descriptors(tmp_path):
    program = legacy_program()
    for name in (extra := [f"extra_{index}" for index in range(300)]):
        program.blocks[0].vars.add().CopyFrom(program.blocks[0].vars[2])
        program.blocks[0].vars[-1].name = name.encode()
    files = SEPARATE | dict.fromkeys(extra, SEPARATE["w_10"])
    write(tmp_path, files | {"__model__": program.SerializeToString()})
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limit[1]))
    try:
        assert_loads(tmp_path)
        create_predictor(Config(tmp_path))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
TWO_MODELS = under("det", pir_files()) | under("rec", legacy_files())


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "absent", "absent does not exist"),
        ({}, "a" * 5000, "cannot be read|does not exist"),
        ({}, "nul\0", r"nul\\x00 does not exist"),
        ({}, ".", "holds no Paddle model"),
        (JUNK, ".", "holds no Paddle model"),
        (TWO_MODELS, ".", r"several models \(det/inference.json, rec/inference.pdmodel\)"),
        ({"a.pdiparams": COMBINED}, "a.pdiparams", "no graph file beside it"),
        ({"__params__": COMBINED}, "__params__", "no graph file beside it"),
        ({"best.pdparams": b"\x80\2"}, ".", "best.pdparams is a training checkpoint"),
        ({"best.pdopt": b"\x80\2"}, "best.pdopt", "an optimiser's state"),
        ({"net.onnx": b"\x08\7"}, "net.onnx", "no ONNX model: it has no graph"),
        ({"NET.ONNX": b""}, "NET.ONNX", "no ONNX model: it is empty"),
        ({"inference.pdmodel": b"\x08\7\x12\7pytorch"}, ".", "pdmodel is damaged, or is no ONNX"),
        ({"model": b"\2\0v2.12\0\0"}, "model", "model is a Paddle Lite model"),
        ({"best": b"\x80\4\x95\0"}, "best", "best is a training checkpoint"),
        (
            {"inference.json": PIR_GRAPH, "inference.pdparams": b"\x80\2"},
            ".",
            "lacks inference.pdiparams. inference.pdparams is a training checkpoint",
        ),
        ({"net.nb": b"\2\0"}, "net.nb", "a Paddle Lite model"),
        (
            {"net.tar": b"<html>Not Found</html>"},
            "net.tar",
            "net.tar is a web page.*Download it again",
        ),
        ({"net.tar": LFS_POINTER}, "net.tar", "net.tar is a Git LFS pointer"),
        ({"net.tar": LFS_POINTER}, ".", "net.tar is a Git LFS pointer"),
        ({"net.7z": b"7z\xbc\xaf"}, "net.7z", "is a 7z archive.*Unpack it"),
        ({"a.tar": b"", "b.zip": b""}, ".", r"several archives.*\(a.tar, b.zip\)"),
        ({"cat.jpg": b"\xff\xd8\xff\xe0"}, "cat.jpg", "is a JPEG image, not a Paddle model"),
        (JUNK, "net/inference.yml", "yml is no Paddle graph. Give the folder"),
        (JUNK, "net/config.json", "not a Paddle graph. Give the model's folder"),
        ({"net.zip": b""}, "net.zip", "net.zip cannot be read"),
        (pir_files() | {"inference.json": LFS_POINTER}, ".", "json is a Git LFS pointer"),
        (pir_files() | {"inference.pdiparams": LFS_POINTER}, ".", "params is a Git LFS pointer"),
    ],
    ids=lambda value: value[:30].replace("\0", "") if isinstance(value, str) else "",
)
def test_a_path_without_one_model(tmp_path, files, path, message):
    with pytest.raises(OutboardError, match=message):
        outboard.load(write(tmp_path, files) / path)


@pytest.mark.parametrize("path", [None, 3, b"net", ["net"], ""])
def test_what_is_no_path(tmp_path, monkeypatch, path):
    monkeypatch.chdir(write(tmp_path, pir_files()))
    with pytest.raises(OutboardError, match="path"):
        outboard.load(path)


def test_an_archive_of_several_models(tmp_path):
    with pytest.raises(OutboardError, match=r"several models .* Unpack it"):
        outboard.load(pack(tmp_path / "net.zip", TWO_MODELS))


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.xz", ".zip"])
def test_an_unfinished_download(tmp_path, suffix):
    padding = {"padding": np.random.default_rng(0).bytes(20_000)}
    path = pack(tmp_path / f"net{suffix}", padding | pir_files())
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(OutboardError, match=r"cannot be read.*download it again"):
        outboard.load(path)


@pytest.mark.parametrize("suffix", [".tar", ".zip"])
def test_a_member_that_leads_out_of_its_archive(tmp_path, suffix):
    for name in "../outside", str(tmp_path / "outside"):
        with pytest.raises(OutboardError, match="leads out of it"):
            outboard.load(pack(tmp_path / f"net{suffix}", pir_files() | {name: b""}))


@pytest.mark.parametrize("limit", ["LARGEST_UNPACKED", "MOST_MEMBERS"])
def test_an_archive_too_large_for_memory(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(OutboardError, match=r"too large to unpack|over 1 members"):
        outboard.load(pack(tmp_path / "net.zip", pir_files()))


def test_a_parameter_name_cannot_leave_the_folder(tmp_path):
    program = legacy_program()
    program.blocks[0].vars[1].name = b"../w_2"
    write(tmp_path, SEPARATE | under("net", SEPARATE | {"__model__": program.SerializeToString()}))
    with pytest.raises(OutboardError, match="lacks its parameters"):
        outboard.load(tmp_path / "net")
