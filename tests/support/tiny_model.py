"""relu(x @ w + b), written in each of Paddle's formats for tests to vary and damage."""

import json
import struct

import numpy as np

import outboard
from outboard.formats.protos import message_class

W = np.array([[1, -2, 3], [4, 5, -6]], np.float32)
B = np.array([0.5, -1, 2], np.float32)
# Files hold parameters by code point, so the bias comes first.
PARAMETERS = {"w_2": W, "w_10": B}
X = np.array([[1, 2], [-3, 1]], np.float32)
_FLOAT32, _DENSE = 5, 7


def expected(x):
    return np.maximum(x @ W + B, 0)


def assert_loads(path):
    program = outboard.load(path)
    np.testing.assert_array_equal(outboard.interpret(program, {"x": X})[0], expected(X))


def record(array, dtype=_FLOAT32, levels=()):
    """One tensor of a parameter file. `levels` are Paddle 1's sequence offsets."""
    header = message_class("Tensor")(dtype=dtype, dims=array.shape).SerializeToString()
    offsets = b"".join(struct.pack(f"<{len(x) + 1}Q", 8 * len(x), *x) for x in levels)
    prefix = struct.pack("<IQ", 0, len(levels)) + offsets + struct.pack("<Ii", 0, len(header))
    return prefix + header + array.tobytes()


COMBINED = record(B) + record(W)


def pir_op(name, operands, result=None, shape=(-1, 3), **attrs):
    tags = {bool: "0.a_bool", int: "0.a_i32", float: "0.a_f32", str: "0.a_str"}
    type_ = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, list(shape), "NCHW", [], 0]}
    return {
        "#": f"1.{name}",
        "A": [{"N": key, "AT": {"#": tags[type(v)], "D": v}} for key, v in attrs.items()],
        "I": [{"%": operand} for operand in operands],
        "O": [{"%": result, "TT": type_}] if result else [],
    }


def pir_port(kind, label, *arguments, **attrs):
    op = pir_op(kind, *arguments, **attrs)
    op["A"].append({"N": "name", "AT": {"#": "0.a_str", "D": label}})
    return op


def pir_region(ops):
    return {"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": ops}]}


def pir_ops():
    def parameter(number, name):
        (result,) = pir_op("", [], number, PARAMETERS[name].shape)["O"]
        return {"#": "p", "A": [0, 1, 1, name], "O": result}

    return [
        parameter(1, "w_2"),
        parameter(2, "w_10"),
        pir_port("data", "x", [], 3, (-1, 2)),
        pir_op("matmul", [3, 1], 4, transpose_x=False, transpose_y=False),
        pir_op("add", [4, 2], 5),
        pir_op("relu", [5], 6),
        pir_port("fetch", "y", [6], 7, col=0),
    ]


def pir_document(ops=None, version=4):
    header = {"magic": "pir", "trainable": False, "version": version}
    return {"base_code": header, "program": {"regions": [pir_region(ops or pir_ops())]}}


def pir_files(ops=None, version=4):
    graph = json.dumps(pir_document(ops, version), separators=(",", ":")).encode()
    return {"inference.json": graph, "inference.pdiparams": COMBINED}


def add_legacy_op(block, name, inputs, outputs, **integers):
    op = block.ops.add(type=name.encode())
    for slots, given in (op.inputs, inputs), (op.outputs, outputs):
        for slot, variable in given.items():
            slots.add(name=slot.encode(), variables=[variable.encode()])
    for key, value in integers.items():
        op.attrs.add(name=key.encode(), type=0, int=value)
    return op


def legacy_program(version=2_006_002, product="matmul_v2"):
    program = message_class("Program")(version={"number": version})
    block = program.blocks.add(index=0, parent=-1)
    shapes = {"x": (-1, 2), "w_2": W.shape, "w_10": B.shape, "y": (-1, 3)}
    for name, shape in shapes.items():
        type_ = {"kind": _DENSE, "dense": {"tensor": {"dtype": _FLOAT32, "dims": shape}}}
        block.vars.add(name=name.encode(), type=type_, persistable=name in PARAMETERS)
    for name, kind in (b"feed", 9), (b"fetch", 10):
        block.vars.add(name=name, type={"kind": kind}, persistable=True)
    add_legacy_op(block, "feed", {"X": "feed"}, {"Out": "x"}, col=0)
    add_legacy_op(block, product, {"X": "x", "Y": "w_2"}, {"Out": "product"})
    add_legacy_op(block, "elementwise_add", {"X": "product", "Y": "w_10"}, {"Out": "sum"}, axis=1)
    add_legacy_op(block, "relu", {"X": "sum"}, {"Out": "y"})
    add_legacy_op(block, "fetch", {"X": "y"}, {"Out": "fetch"}, col=0)
    return program


def legacy_files(program=None):
    graph = (program or legacy_program()).SerializeToString()
    return {"inference.pdmodel": graph, "inference.pdiparams": COMBINED}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
