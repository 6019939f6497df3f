"""ONNX's own tests of each operator, which its package generates."""

import functools
import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as generator

import outboard
from outboard.ops.dispatch import RULES
from outboard.ops.onnx import SCHEMAS

pytestmark = pytest.mark.xdist_group("onnx nodes")

# ONNX has no cases of plain tensors for these. test_onnx_models.py has some.
OPERATORS = [schema.name for schema in SCHEMAS if not re.search("Random|Sequence", schema.name)]
OPERATORS += ["Constant", "Identity", "If", "Loop"]
# ONNX takes seconds to make the cases of these.
SLOW = ("AveragePool", "GridSample", "MaxPool", "Resize", "SoftmaxCrossEntropyLoss")
# Those whose modules are not named after them.
MODULES = {"BatchNormalization": "batchnorm", "InstanceNormalization": "instancenorm"}
MODULES |= {"SoftmaxCrossEntropyLoss": "softmaxcrossentropy", "Scatter": "scatterelements"}
MODULES |= {"Range": "rangeop"}
DTYPES = {"bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"}
# What the manual says is refused, by the names of the tests, with a part of the message.
REFUSED = {
    "training": "training_mode|3 outputs",
    "quantizelinear_blocked": "block_size",
    "irfft": "onesided",
    "tf_crop_and_resize": "coordinate_transformation_mode",
    "antialias": "antialias",
    "not_larger|not_smaller": "keep_aspect_ratio_policy",
    "bicubic": "`mode` is 'cubic'",
    "roialign_mode_max": "mode='max'",
    "with_argmax_2d_precomputed_strides": "storage_order",
    # These are features of later opsets.
    "scatter.*_mean": "`reduction` is 'mean'",
    "gemm_linear|gemm_high_rank": "must have rank 2",
    "spacetodepth_.*_mode": "mode=",
}
# ONNX's reference lines up the corners of a fractional size. ONNX Runtime and Paddle do not.
DIFFERENT = "resize_downsample_scales_(linear|cubic)_align_corners"
# These expect rounding errors of 2e-7 in place of zeros.
DIFFERENT += "|dft_inverse"
# This counts what `ceil_mode` adds as padding, as neither ONNX's other cases nor its runtime do.
DIFFERENT += "|large_count_include_pad_is_1_ceil_mode_is_True"


def as_array(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def is_plain(x):
    x = as_array(x)
    return isinstance(x, np.ndarray | np.generic) and x.dtype.name in DTYPES


@functools.cache
def cases_of(operator):
    """Importing a module makes its cases. Those on types that Outboard lacks are left out."""
    wanted = MODULES.get(operator, operator.lower())
    for module in pkgutil.iter_modules(generator.__path__):
        if module.name.replace("_", "") in (wanted, operator.lower()):
            with warnings.catch_warnings(action="ignore"):
                importlib.import_module(f"{generator.__name__}.{module.name}")
    return [
        case
        for case in generator._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [operator]
        and all(is_plain(x) for side in case.data_sets[0] for x in side)
        and not re.search(f"_expanded|{DIFFERENT}", case.name)
    ]


def variants(case):
    """The model with its inputs fixed, then free, and then with sizes that vary too."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    # Later opsets only add types and attributes, which are refused.
    model.opset_import[0].version = min(max(model.opset_import[0].version, 7), 21)
    arrays = (np.asarray(as_array(x)) for x in case.data_sets[0][0])
    feeds = dict(zip((x.name for x in model.graph.input), arrays, strict=True))
    fixed = list(feeds)[1:]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(feeds[x], x) for x in fixed)
    yield "fixed", model, {name: x for name, x in feeds.items() if name not in fixed}
    del model.graph.initializer[:]
    if fixed:
        yield "free", model, feeds
    for size in model.graph.input[0].type.tensor_type.shape.dim if feeds else ():
        size.dim_param = "n"
    yield "varying", model, feeds


def check(case, path, run):
    refusal = next((text for names, text in REFUSED.items() if re.search(names, case.name)), None)
    for variant, model, feeds in variants(case):
        onnx.save(model, path)
        if refusal:
            with pytest.raises(outboard.OutboardError, match=refusal):
                outboard.load(path)
            return
        try:
            program = outboard.load(path)
        except outboard.OutboardError as error:
            if variant != "fixed" and re.search("in advance|known before", str(error)):
                continue
            raise
        for got, wanted in zip(
            run(program, feeds), map(as_array, case.data_sets[0][1]), strict=True
        ):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), variant
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, case.rtol, case.atol, err_msg=variant)
            else:
                np.testing.assert_array_equal(got, wanted, variant)


@pytest.mark.parametrize(
    "operator", [pytest.param(x, marks=[pytest.mark.integration] * (x in SLOW)) for x in OPERATORS]
)
def test_node_cases(operator, tmp_path):
    faults = []
    for case in cases_of(operator):
        try:
            check(case, tmp_path / "node.onnx", outboard.interpret)
        except (AssertionError, outboard.OutboardError) as error:
            faults.append(f"{case.name}: {' '.join(str(error).split()):.200}")
    assert cases_of(operator) and not faults, "\n".join(faults)


def test_every_operator_has_a_rule():
    importlib.import_module("outboard.lowering.onnx")
    assert [schema.name for schema in SCHEMAS if schema.record not in RULES] == []
