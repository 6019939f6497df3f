"""Operators that stay out are refused with the reason and the way out."""

from pathlib import Path

import onnx
import pytest

import outboard
import tiny_model as tiny
from outboard.formats.matching import LEGACY_SCHEMAS, PIR_SCHEMAS
from outboard.formats.refusals import REFUSALS, refusal_of

MANUAL = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()


def refusal(folder, *names):
    program = tiny.legacy_program()
    for name in names:
        tiny.add_legacy_op(program.blocks[0], name, {"X": "y"}, {"Out": "z"})
    with pytest.raises(outboard.OutboardError, match="cannot run") as caught:
        outboard.load(tiny.write(folder, tiny.legacy_files(program)))
    return str(caught.value).splitlines()[1 + len(names) :]


def test_operators_of_one_kind_share_their_advice(tmp_path):
    lod, fused = refusal(tmp_path, "sequence_pool", "fusion_gru", "lod_reset")
    assert lod.startswith("sequence_pool, lod_reset: it works on LoD") and "Pad the" in lod
    assert fused.startswith("fusion_gru: Paddle's optimiser") and "paddle.jit.save" in fused


def test_an_unknown_operator_keeps_the_general_advice(tmp_path):
    tokens, general = refusal(tmp_path, "faster_tokenizer", "warp")
    assert "with the ids as its input" in tokens and "custom operator" in general


def test_an_onnx_model_is_told_how_to_quantise(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 13]> g (float[2] x) => (uint8[2] y) {
        y, step, zero = DynamicQuantizeLinear (x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    with pytest.raises(outboard.OutboardError, match=r"dynamic quantisation\. Use the float model"):
        outboard.load(tmp_path / "m.onnx")


def test_no_refusal_names_an_operator_that_runs():
    named = {name for refusal in REFUSALS for name in refusal.patterns.split()}
    assert not named & {*LEGACY_SCHEMAS, *PIR_SCHEMAS}
    assert refusal_of("lod_reset_") is refusal_of("sequence_conv") is not None


def test_the_manual_has_each_way_out():
    assert [refusal.way_out for refusal in REFUSALS if refusal.way_out not in MANUAL] == []
