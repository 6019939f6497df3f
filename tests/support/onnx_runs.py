"""Runs exported models under ONNX Runtime, and compares them with the interpreter."""

import collections

import numpy as np
import onnx
import onnxruntime

import outboard
from graphs import spec
from recordings import assert_agrees

onnxruntime.disable_telemetry_events()


def runner(model):
    onnx.checker.check_model(model, full_check=True)
    assert [entry.domain for entry in model.opset_import] == [""]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda feeds: session.run(None, feeds)


def operators(model):
    """How often the main graph has each."""
    return collections.Counter(node.op_type for node in model.graph.node)


def traced(function, *arrays, varying=False):
    """`varying` is True for every axis, or lists the axes."""
    specs = [
        spec(
            f"x{index}",
            *(
                None if varying is True or axis in (varying or ()) else n
                for axis, n in enumerate(x.shape)
            ),
            dtype=x.dtype,
        )
        for index, x in enumerate(arrays)
    ]
    return outboard.trace(function, specs)


def assert_export_agrees(program, *feeds, tolerance=1e-5, opset=None):
    """The interpreter has been checked against Paddle, so this proves the back end."""
    model = outboard.to_onnx(program, opset=opset)
    run = runner(model)
    for arrays in feeds:
        named = {s.name: np.asarray(x) for s, x in zip(program.inputs, arrays, strict=True)}
        for got, wanted in zip(run(named), outboard.interpret(program, named), strict=True):
            assert_agrees(got, wanted, tolerance)
    return model


def check(function, *arrays, varying=False, **options):
    return assert_export_agrees(traced(function, *arrays, varying=varying), arrays, **options)
