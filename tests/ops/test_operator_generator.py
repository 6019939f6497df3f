"""The generator refuses a bad definition by file and line, and notices stale files."""

import shutil
import sys
import textwrap

import pytest

import generate_ops
from opgen.definitions import read_catalogue
from opgen.source import DefinitionError

VALID = """\
# Examples

- op: double
  doc: Twice x.
  operands: {x: Tensor}
"""
# Each entry follows VALID, so it starts on line 6.
REFUSALS = [
    ("- op: half\n  doc: Half.\n  colour: red", "8: unknown key 'colour'"),
    ("- op: half\n  doc: Half.\n  doc: Again.", "8: duplicate key 'doc'"),
    ("- op: double\n  doc: Again.", "6: duplicate operator 'double'; it is first at a.yaml:3"),
    ("- op: half\n  doc: Half.\n  legacy: {op: double}", "6: duplicate legacy name 'double'"),
    ("- op: half\n  doc: Half.\n  pir: {op: [a, double]}", "6: duplicate PIR name 'double'"),
    ("- family: Double", "6: duplicate record 'Double'"),
    ("- op: half", "6: operator 'half' has no doc"),
    ("- op: half\n  doc: ' '", "6: operator 'half' has no doc"),
    ("- doc: Half.", "6: unknown key 'doc'"),
    ("- doc: Half.\n  op: lambda", "7: 'lambda' cannot be a name"),
    ("- op: schema\n  doc: Half.", "6: 'schema' is the name of a module"),
    ("- op: half\n  doc: Half.\n  family: Absent", "8: unknown family 'Absent'"),
    ("- op: half\n  doc: [Half.", "8: expected ',' or ']'"),
    ("- half", "1: the file must be a list of mappings"),
]
# These go inside an entry, from line 8.
FIELD_REFUSALS = [
    ("operands: [x]", "8: 'operands' must be a mapping"),
    ("operands:\n  x: Tensor\n  y: Tnsor", "10: unknown type 'Tnsor'"),
    ("attrs:\n  axis: {type: int, defualt: 0}", "9: unknown key 'defualt'"),
    ("attrs:\n  axis:\n    type: int\n    default: 0.5", "11: the default 0.5 is no int"),
    ("attrs:\n  axes: {type: ints, default: 0}", "9: the default 0 is no ints"),
    ("attrs:\n  mode: {type: str, or_tensor: true}", "9: or_tensor cannot be True for str"),
    ("attrs:\n  mode: {type: str, choices: up}", "9: 'choices' must be a list"),
    ("attrs:\n  mode: {type: str, default: a, choices: [b]}", "9: the default 'a' is not among"),
    ("operands: {x: Tensor}\nattrs: {x: int}", "6: duplicate field 'x'"),
    ("legacy:\n  axis: dim", "9: unknown key 'axis'"),
    ("legacy:\n  defaults: {axis: 0}", "9: unknown key 'axis'"),
    ("attrs: {axis: int}\npir:\n  operands: [axis]", "10: 'axis' cannot be given by a tensor"),
    ("pir:\n  results: [mask]", "9: 'mask' is no result"),
    ("pir:\n  operands: 3", "9: 'operands' must be a list"),
    ("ignored:\n  use_cudnn:", "9: 'use_cudnn' is ignored with no reason"),
    ("notes: [a]", "8: 'notes' must be text"),
    ("family: [a]", "8: 'family' must be text"),
]
REFUSALS += [
    (f"- op: half\n  doc: Half.\n{textwrap.indent(fields, '  ')}", message)
    for fields, message in FIELD_REFUSALS
]


@pytest.mark.parametrize(("entry", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_a_refusal_names_its_file_and_line(tmp_path, entry, message):
    (tmp_path / "a.yaml").write_text(f"{VALID}{entry}\n")
    with pytest.raises(DefinitionError) as caught:
        read_catalogue(tmp_path)
    assert str(caught.value).startswith(f"a.yaml:{message}")


def test_a_duplicate_in_another_file(tmp_path):
    for name in "a.yaml", "b.yaml":
        (tmp_path / name).write_text(VALID)
    with pytest.raises(DefinitionError, match=r"b\.yaml:3: duplicate .* first at a\.yaml:3"):
        read_catalogue(tmp_path)


def test_stale_files_are_found_and_rewritten(tmp_path, monkeypatch):
    def generate(*flags):
        monkeypatch.setattr(sys, "argv", ["generate_ops.py", *flags])
        return generate_ops.main()

    ops = tmp_path / "ops"
    for folder in ops / "definitions", ops / "records", tmp_path / "docs":
        folder.mkdir(parents=True)
    shutil.copy(generate_ops.ROOT / "pyproject.toml", tmp_path)
    monkeypatch.setattr(generate_ops, "ROOT", tmp_path)
    monkeypatch.setattr(generate_ops, "OPS", ops)
    definitions, page = ops / "definitions" / "a.yaml", tmp_path / "docs" / "operators.md"
    definitions.write_text(VALID)
    assert generate() is None
    assert generate("--check") is None

    definitions.write_text(VALID.replace("Twice x.", "Two times x."))
    orphan = ops / "records" / "gone.py"
    orphan.touch()
    complaint = generate("--check")
    assert all(name in complaint for name in ("records/a.py", "gone.py", "docs/operators.md"))
    assert "Twice x." in page.read_text("utf-8")

    assert generate() is None
    assert "Two times x." in page.read_text("utf-8")
    assert not orphan.exists()


def test_the_committed_files_are_fresh():
    assert generate_ops.stale_files(generate_ops.generated_files()) == []
