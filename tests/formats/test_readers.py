"""What the two readers accept, and how they refuse the rest."""

import json

import numpy as np
import pytest

import outboard
import tiny_model as tiny
from outboard import OutboardError
from outboard.formats.reading import read_model
from tiny_model import B, W, assert_loads, legacy_files, pir_files, pir_op, record, write


def refused(folder, files, message):
    with pytest.raises(OutboardError, match=message) as caught:
        outboard.load(write(folder, files))
    return str(caught.value)


@pytest.mark.parametrize(("version", "writer"), [(1, 0), (2, 1), (3, 2), (4, 3), (0, 3)])
def test_each_pir_version(tmp_path, version, writer):
    assert_loads(write(tmp_path, pir_files(version=version)))
    assert read_model(tmp_path).writer == (3, writer)


def test_a_newer_pir_version(tmp_path):
    refused(tmp_path, pir_files(version=5), "version 5 .* reads 1 to 4. Upgrade Outboard")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_that_an_editor_saved(tmp_path, encoding):
    text = "\n" + json.dumps(tiny.pir_document(), indent="\t", sort_keys=True) + "\n"
    graph = text.replace("\n", "\r\n").encode(encoding)
    assert_loads(write(tmp_path, pir_files() | {"inference.json": graph}))


def test_a_legacy_file_that_starts_like_json(tmp_path):
    program = tiny.legacy_program()
    block = program.blocks[0]
    del block.ops[1:4], block.vars[1:]
    block.ops[1].inputs[0].variables[0] = b"x"
    block.ClearField("parent")
    padding = block.vars.add(name=b"")
    padding.name = b"p" * (ord("{") - block.ByteSize())
    files = {"__model__": program.SerializeToString()}
    assert files["__model__"].startswith(b"\n{")
    assert [spec.name for spec in outboard.load(write(tmp_path, files)).outputs] == ["x"]


def test_paddle_1_8(tmp_path):
    program = tiny.legacy_program(1_008_005, product="mul")
    product = program.blocks[0].ops[1]
    for name in b"x_num_col_dims", b"y_num_col_dims":
        product.attrs.add(name=name, type=0, int=1)
    product.attrs.add(name=b"op_callstack", type=5, strings=[b'File "\xd1\xb5\xc1\xb7.py"'])
    product.attrs.add(name=b"use_mkldnn", type=6, bool=False)
    files = {"w_2": record(W, levels=[[0, 2]]), "w_10": record(B)}
    assert_loads(write(tmp_path, files | {"__model__": program.SerializeToString()}))
    assert read_model(tmp_path).writer == (1, 8)


def test_ports_go_by_column_not_by_position(tmp_path):
    program = tiny.legacy_program()
    program.blocks[0].ops[-1].attrs[0].int = 1
    tiny.add_legacy_op(program.blocks[0], "fetch", {"X": "sum"}, {"Out": "fetch"}, col=0)
    outputs = outboard.load(write(tmp_path, legacy_files(program))).outputs
    assert [spec.name for spec in outputs] == ["sum", "y"]


def test_all_unsupported_pir_operators_are_listed_at_once(tmp_path):
    ops = tiny.pir_ops()
    inner = [tiny.pir_region([pir_op(name, [6], 20)]) for name in ("warp", "fold\x1b[2J")]
    ops += [pir_op("warp", [6], 8), pir_op("relu", [6], 9, leak=0.5), pir_op("relu", [6, 6], 10)]
    ops.append(pir_op("if", [6]) | {"regions": inner})
    assert refused(tmp_path, pir_files(ops), "cannot run").splitlines()[1:-1] == [
        "  warp (2×)",
        "  relu with leak=0.5 (1×)",
        "  relu with 2 operands (1×)",
        "  fold\\x1b[2J (1×)",
    ]


def test_all_unsupported_legacy_operators_are_listed_at_once(tmp_path):
    program = tiny.legacy_program(product="warp")
    block, ports = program.blocks[0], ({"X": "y"}, {"Out": "z"})
    tiny.add_legacy_op(block, "cast", *ports, out_dtype=32)
    tiny.add_legacy_op(block, "select_input", {"X": "y", "Mask": "y"}, {"Out": "z"})
    tiny.add_legacy_op(block, "conditional_block", {"Cond": "y"}, {}, sub_block=1)
    program.blocks.add(index=1)
    assert refused(tmp_path, legacy_files(program), "cannot run").splitlines()[1:-1] == [
        "  warp (1×)",
        "  cast with dtype=32 (1×)",
        "  select_input with 1 alternatives (1×)",
        "  conditional_block with is_scalar_condition=False (1×)",
    ]


@pytest.mark.parametrize(
    ("name", "graph", "message"),
    [
        ("inference.json", b"", "it is empty"),
        ("inference.json", pir_files()["inference.json"][:-20], "damaged.*line 1 column"),
        ("inference.json", b"[" * 100_000, "too deep"),
        ("inference.json", pir_files(version="4")["inference.json"], "not a whole number"),
        ("inference.json", b"[]", "JSON, but not a Paddle graph"),
        ("inference.json", b'{"base_code": {"magic": "pir"}}', "do not follow the format"),
        ("inference.json", pir_files(tiny.pir_ops()[:-1])["inference.json"], "has no outputs"),
        ("inference.pdmodel", legacy_files()["inference.pdmodel"][:99], "not a whole protobuf"),
        ("inference.pdmodel", b"\x22\0", "block 0 is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_graph(tmp_path, name, graph, message):
    files = {name: graph, "inference.pdiparams": tiny.COMBINED}
    assert str(tmp_path / name) in refused(tmp_path, files, message)


def test_a_graph_over_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("outboard.formats.reading.LARGEST_GRAPH_FILE", 100)
    refused(tmp_path, pir_files(), "it is over")


def test_an_attribute_of_an_unknown_type(tmp_path):
    program = tiny.legacy_program()
    program.blocks[0].ops[2].attrs[0].type = 99
    refused(tmp_path, legacy_files(program), "'axis' has the unknown type 99")


@pytest.mark.parametrize(
    ("children", "message"),
    [([0], "block 0 is missing or is used twice"), ([7], "block 7"), (range(1, 40), "nest more")],
)
def test_legacy_blocks_must_form_a_shallow_tree(tmp_path, children, message):
    program = tiny.legacy_program()
    for child in children:
        tiny.add_legacy_op(program.blocks[-1], "while", {"Condition": "y"}, {}, sub_block=child)
        program.blocks.add()
    refused(tmp_path, legacy_files(program), message)


def test_pir_regions_must_be_shallow(tmp_path):
    inner = []
    for _ in range(40):
        inner = [pir_op("if", [6]) | {"regions": [tiny.pir_region(inner), tiny.pir_region([])]}]
    refused(tmp_path, pir_files(tiny.pir_ops() + inner), "nest more than 16 deep")


def test_a_branch_must_yield_its_results(tmp_path):
    branch = pir_op("if", [6], 8) | {"regions": [tiny.pir_region([])] * 2}
    refused(tmp_path, pir_files([*tiny.pir_ops(), branch]), "if has 1 values and 0")


@pytest.mark.parametrize("files", [legacy_files(), pir_files()], ids=["legacy", "pir"])
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (b"", "ends before parameter 'w_10'"),
        (tiny.COMBINED[:-1], "ends before parameter 'w_2'"),
        (tiny.COMBINED + b"abc", "3 bytes more"),
        (record(B) + record(W.T), r"'w_2' the shape \[3, 2\], but the graph declares \[2, 3\]"),
        (record(B, dtype=32) + record(W), "'w_10' has a dtype that Outboard lacks"),
        (b"\x80\4\x95" + bytes(99), "is a training checkpoint"),
        (record(B, levels=[[0]] * 9), "holds no tensor"),
        (tiny.COMBINED[:20] + b"\xff" * 99, "holds no tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parameters_that_do_not_fit(tmp_path, files, parameters, message):
    text = refused(tmp_path, files | {"inference.pdiparams": parameters}, message)
    assert str(tmp_path / "inference.pdiparams") in text


def test_missing_parameters(tmp_path):
    graph = {"__model__": legacy_files()["inference.pdmodel"]}
    refused(tmp_path, graph, "lacks its parameters: there is neither __params__ nor")
    refused(tmp_path, {"w_2": record(W)}, "lacks parameter 'w_10'")


def test_only_a_quantisers_scale_may_be_stored_with_more_axes(tmp_path):
    files = pir_files() | {"inference.pdiparams": record(B[None]) + record(W)}
    refused(tmp_path, files, r"'w_10' the shape \[1, 3\], but the graph declares \[3\]")


@pytest.mark.parametrize("files", [pir_files, legacy_files])
def test_bfloat16_weights_are_widened(tmp_path, files):
    halves = (W.view(np.uint32) >> 16).astype(np.uint16)
    parameters = record(B) + record(halves, dtype=22)
    program = outboard.load(write(tmp_path, files() | {"inference.pdiparams": parameters}))
    widened = program.weights["w_2"]
    assert widened.dtype == np.float32
    np.testing.assert_array_equal(widened.view(np.uint32), W.view(np.uint32) & 0xFFFF0000)
