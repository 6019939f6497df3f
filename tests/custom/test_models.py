"""Models from real Paddle that call custom operators, in the API and in the command."""

import json
import tarfile
from pathlib import Path

import pytest
import typer

import environments
import outboard
import tiny_model as tiny
from outboard import OutboardError
from outboard.cli import app
from outboard.formats.protos import message_class
from recordings import check_outputs

pytestmark = pytest.mark.xdist_group("custom")


def case_names():
    for path in sorted((Path(__file__).parent / "recorded").iterdir()):
        with tarfile.open(path) as archive:
            yield from sorted(Path(x).parent.name for x in archive.getnames() if "case.json" in x)


@pytest.mark.parametrize("name", list(case_names()))
def test_every_engine_gives_paddles_answers(name, cases, features, tmp_path):
    case = cases / name
    spec = json.loads((case / "case.json").read_text())
    sources = [case / source for source in spec.get("custom_ops", [])]
    program = outboard.load(case / "model", custom_ops=sources or features)
    for wrt in spec.get("grad", []):
        program = outboard.grad(program, wrt=wrt)
    check_outputs(case, lambda feeds: outboard.interpret(program, feeds))
    model = outboard.compile(program)
    check_outputs(case, model.run)
    model.save(tmp_path / "saved.outboard")
    check_outputs(case, outboard.load_compiled(tmp_path / "saved.outboard").run)


def test_a_path_compiles_with_its_operators(cases):
    case = cases / "custom.nine_attributes.pir"
    model = outboard.compile(case / "model", custom_ops=str(case / "ops.cc"))
    check_outputs(case, model.run)
    fixed = outboard.load(case / "model", shapes={"x": (2, 5)}, custom_ops=[case / "ops.cc"])
    assert fixed.outputs[0].shape == (2, 5)


@pytest.mark.parametrize("format", ["legacy", "pir"])
def test_an_operator_that_is_not_supplied_is_named(format, cases, features, cli):
    # Its source lies beside it, and is not used.
    model = cases / f"custom.nine_attributes.{format}"
    for supplied in (None, features):
        with pytest.raises(OutboardError, match=r"(?s)warp \(1×\).*--custom-op.*custom_ops="):
            outboard.load(model / "model", custom_ops=supplied)
    assert "--custom-op" in cli("run", model / "model", status=1)
    assert "--custom-op" in cli("inspect", model / "model")


def test_every_command_that_reads_a_model_has_the_option():
    for name, command in typer.main.get_command(app).commands.items():
        parameters = {parameter.name for parameter in command.params}
        assert ("model" in parameters) == ("custom_ops" in parameters), name


def test_the_commands_run_custom_operators(cases, cli, tmp_path):
    case = cases / "custom.between_operators.legacy"
    model = case / "model", "--custom-op", case / "ops.cc"
    given = *model, "--input", case / "input_0.npz"
    assert cli("inspect", *model, "--json")["unsupported"] == {}
    assert "warp([" in cli("inspect", *model, "--stage", "operators")
    assert "operator='warp'" in cli("inspect", *model, "--stage", "packed")
    assert cli("run", *given, "--json").keys() == cli("run", *given, "--interpret", "--json").keys()
    assert cli("bench", *given, "--runs", 2, "--json")["runs"] == 2
    kernels = cli("profile", *given, "--runs", 2, "--json")["kernels"]
    assert [(k["operators"], k["launches"]) for k in kernels if k["kind"] == "custom"] == [
        (["warp"], 1)
    ]
    assert cli("verify", *given, "--against", "interpreter", "--json")["agrees"]
    cli("compile", *model, "-o", tmp_path / "saved.outboard")
    check_outputs(case, outboard.load_compiled(tmp_path / "saved.outboard").run)


@pytest.mark.integration
def test_verify_has_real_paddle_build_the_source(cases, cli):
    case = cases / "custom.data_dependent_length.pir"
    given = case / "model", "--custom-op", case / "ops.cc", "--input", case / "input_1.npz"
    report = cli("verify", *given, "--paddle-python", environments.paddle_python("3.3.1"), "--json")
    assert (report["agrees"], report["paddle_version"]) == (True, "3.3.1")


def pir_model(folder, name, operands, results=1, **attributes):
    call = tiny.pir_op(name, operands, 2, **attributes)
    call["#"], call["O"] = f"3.{name}", call["O"] * results
    ports = tiny.pir_port("data", "x", [], 1), tiny.pir_port("fetch", "y", [2], 3, col=0)
    graph = tiny.pir_files([ports[0], call, ports[1]])["inference.json"]
    return tiny.write(folder, {"inference.json": graph})


@pytest.mark.parametrize(
    ("operands", "changes", "complaint"),
    [
        ([1], {}, "attribute 'gain' is missing"),
        ([1], {"gain": "2"}, "attribute 'gain' is '2', which is not of its type, float"),
        ([1], {"gain": 1e60}, "attribute 'gain' is 1e\\+60, which is out of range"),
        ([1], {"gain": 2.0, "bias": 1.0}, "no attribute 'bias'"),
        ([0], {"gain": 2.0}, "input 'X' is missing"),
        ([1, 1], {"gain": 2.0}, "with 2 inputs, where its source declares 1"),
        ([1], {"gain": 2.0, "results": 2}, "with 2 outputs, where its source declares 1"),
    ],
)
def test_a_file_that_disagrees_with_the_source(operands, changes, complaint, features, tmp_path):
    with pytest.raises(OutboardError, match=f"cube.*{complaint}"):
        outboard.load(pir_model(tmp_path, "cube", operands, **changes), custom_ops=features)


def test_a_legacy_slot_that_the_source_lacks(cases, features, tmp_path):
    data = (cases / "features.in_place.legacy/model/inference.pdmodel").read_bytes()
    program = message_class("Program").FromString(data)
    next(op for op in program.blocks[0].ops if op.type == b"grow").inputs[1].name = b"Z"
    tiny.write(tmp_path, {"inference.pdmodel": program.SerializeToString()})
    with pytest.raises(OutboardError, match="grow with 'Z', which its source does not declare"):
        outboard.load(tmp_path, custom_ops=features)


def test_exports_refuse_a_custom_operator_by_name(features, tmp_path):
    program = outboard.load(pir_model(tmp_path, "cube", [1], gain=2.0), custom_ops=features)
    exports = outboard.to_relax, outboard.to_onnx, lambda p: outboard.to_paddle(p, tmp_path / "out")
    for export in exports:
        with pytest.raises(OutboardError, match=r"cube.*custom operator"):
            export(program)
