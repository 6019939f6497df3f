"""Building, caching, the checks on loading, and carrying a library to another machine."""

import dataclasses
import io
import json
import os
import pickle  # noqa: TID251
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec
from outboard.custom import builds, toolchain
from outboard.custom.checks import check_declaration, check_declarations
from outboard.custom.library import Library
from outboard.formats.custom import BUILT_IN
from outboard.lowering.custom import libraries_of
from outboard.system import cache

pytestmark = pytest.mark.xdist_group("custom")

REFUSED = Path(__file__).parent / "sources" / "refused.cc"
MANUAL = Path(__file__).parents[2] / "docs" / "custom-operators.md"
REFUSALS = {
    "extra": "backward of custom operator extra: attribute 'depth' (int) must be one of the for",
    "retyped": "'axis' (int64_t) must be one of the forward's, but its type there is int",
    "second": "double backward of custom operator second: attribute 'axis'",
    "doubles": "attribute 'scales' has the unsupported type std::vector<double>",
    "unknown": "attribute 'table' has the unsupported type Table",
    "untyped": "attribute 'axis' is not written as",
    "repeated": "two of its attributes are named 'axis'",
    "mismatched": "attribute 'gain' needs float, but parameter 2 of its kernel is int",
    "unsigned_gain": "attribute 'gain' needs int, but parameter 2 of its kernel is unsigned int",
    "too_few": "kernel has no parameter for attribute 'gain'",
    "too_many": "parameter 2 of its kernel, int, matches nothing",
    "listed": "input 'X@VECTOR' needs std::vector<Tensor>",
    "maybe": "input 'X@OPTIONAL' needs optional<Tensor>",
    "silent": "its kernel returns void",
    "shaped": "attribute 'axis' needs int, but parameter 2 of its shape function is float",
    "hollow": "it has no kernel",
    "barren": "it has no outputs",
    "misplaced": "in-place map pairs 'Y' with 'Out'",
    "relu": "a built-in operator has that name",
    "elementwise_add": "a built-in operator has that name",
    "fetch": "a built-in operator has that name",
    "orphan": "it has no forward. Declare that with PD_BUILD_OP(orphan)",
    "stray_input": "input 'Y' must be an input or output of the forward",
    "stray_output": "output 'Y@GRAD' must be the Grad of an input of the forward",
}
# It is compiled once. The tests link it with small sources, which build in a moment.
OPERATOR = """
#include "paddle/extension.h"
extern const char* const name;
int number();
using paddle::Tensor;
std::vector<Tensor> Fill(const Tensor& x) { return {paddle::full_like(x, number())}; }
auto& declared = outboard::Declaration::add(name, 0)
    .Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Fill));
"""
NAMED = 'extern const char* const name = "fill";\n'
NUMBERED = '#include "../odd $#name/number.h"\nint number() { return NUMBER; }\n'


@pytest.fixture(scope="module")
def refused():
    return builds.build([REFUSED], ["-O0"])[0]


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_declaration_is_refused(name, refused):
    operators = [operator for operator in refused.operators if operator.name == name]
    with pytest.raises(OutboardError, match=f"custom operator {name}: ") as caught:
        check_declarations([operators], BUILT_IN)
        check_declaration(operators[-1], operators)
    assert REFUSALS[name] in str(caught.value)


def test_declarations_are_checked_on_every_load(refused):
    assert {operator.name for operator in refused.operators} == REFUSALS.keys()
    with pytest.raises(OutboardError, match="custom operator doubles: attribute 'scales'"):
        outboard.load(
            "no model is read", custom_ops=outboard.load_custom_ops(REFUSED, flags=["-O0"])
        )


@pytest.fixture(scope="module")
def operator_object(tmp_path_factory):
    path = tmp_path_factory.mktemp("object") / "operator.o"
    command = ["c++", *toolchain.base_flags(), "-O0", "-c", "-xc++", "-", "-o", path]
    subprocess.run(command, input=OPERATOR, text=True, check=True)
    return path


@pytest.fixture
def project(operator_object, tmp_path, monkeypatch):
    """The working folder holds fill.cc, whose operator gives the NUMBER in a header."""
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LDFLAGS", str(operator_object))
    folder, header = tmp_path / "my code" / "ops", tmp_path / "my code" / "odd $#name" / "number.h"
    folder.mkdir(parents=True)
    header.parent.mkdir()
    header.write_text("#ifndef NUMBER\n#define NUMBER 1\n#endif\n")
    (folder / "fill.cc").write_text(NAMED + NUMBERED)
    monkeypatch.chdir(folder)
    return header


@pytest.fixture
def compiles(monkeypatch):
    """Gains an item for each build."""
    calls, real = [], toolchain.compile_library
    monkeypatch.setattr(toolchain, "compile_library", lambda *x: calls.append(x) or real(*x))
    return calls


def traced(function):
    return outboard.trace(function, [TensorSpec("x", "int32", [])])


def number(sources="fill.cc", name="fill", **options):
    function = getattr(outboard.load_custom_ops(sources, **options), name)
    return outboard.interpret(traced(function), {"x": 0})[0]


def test_a_build_lasts_until_a_source_a_header_or_a_flag_changes(project, compiles, monkeypatch):
    assert [number(), number(["fill.cc", "./fill.cc"]), len(compiles)] == [1, 1, 1]
    assert [number(flags=["-DNUMBER=2"]), number(), len(compiles)] == [2, 1, 2]
    project.write_text("#ifndef NUMBER\n#define NUMBER 3\n#endif\n")
    assert [number(), number(), len(compiles)] == [3, 3, 3]
    Path("fill.cc").write_text(NAMED + NUMBERED.replace("return ", "return -"))
    assert [number(), len(compiles)] == [-3, 4]
    monkeypatch.setenv("CXXFLAGS", "-DNUMBER='2 + 7'")
    assert [number(), len(compiles)] == [5, 5]


def test_a_compiled_model_follows_its_operators(project):
    results = []
    for text in "12":
        project.write_text(f"#define NUMBER {text}")
        results += outboard.compile(traced(outboard.load_custom_ops("fill.cc").fill))(0)
    assert results == [1, 2]


@pytest.fixture
def linking(project, operator_object, monkeypatch):
    """The operator comes before `flags`, as a static library needs."""
    monkeypatch.delenv("LDFLAGS")
    monkeypatch.setenv("CXXFLAGS", str(operator_object))


def archive(number, path="lib dir/libfoo.a", options="rcs"):
    """Builds `number` into an object and a static library."""
    source = f"int number() {{ return {number}; }}"
    command = ["c++", "-fPIC", "-c", "-xc++", "-", "-o", "number.o"]
    subprocess.run(command, input=source, text=True, check=True)
    Path(path).parent.mkdir(exist_ok=True)
    subprocess.run(["ar", options, path, "number.o"], check=True)


@pytest.mark.parametrize(
    "flags", [["-Llib dir", "-lfoo"], ["lib dir/libfoo.a"], ["number.o"], ["@flags"], ["thin.a"]]
)
def test_a_build_and_its_model_follow_what_was_linked(flags, linking, compiles):
    Path("fill.cc").write_text(NAMED)
    Path("flags").write_text("-L 'lib dir' -l foo")
    archive(0, "thin.a", "rcsT")
    for value in 4, 5:
        archive(value)
        operators = outboard.load_custom_ops("fill.cc", flags=flags)
        assert outboard.compile(traced(operators.fill))(0) == [value]
    assert [number(flags=flags), len(compiles)] == [5, 2]
    assert list(libraries_of(operators)[0].files) == ["fill.cc"]


def test_a_build_follows_response_files_and_the_search_for_libraries(linking):
    for value in 2, 3:
        Path("inner").write_text(f"-DNUMBER={value}")
        Path("outer").write_text("@inner")
        assert number(flags=["@outer"]) == value
    Path("fill.cc").write_text(NAMED)
    for value, folder in (4, "late"), (5, "early"):
        archive(value, f"{folder}/libfoo.a")
        assert number(flags=["-Learly", "-Llate", "-lfoo"]) == value


def test_a_build_follows_the_compiler(project, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(compiler := tmp_path / "compiler"))
    for value in 2, 3:
        compiler.write_text(f'#!/bin/sh\nexec c++ -DNUMBER={value} "$@"\n')
        compiler.chmod(0o755)
        assert number() == value


def test_a_damaged_or_unusable_cache_only_costs_time(project, compiles, monkeypatch):
    number()
    (entry,) = [item.path for item in cache.items() if item.is_build]
    whole = entry.read_bytes()
    for damaged in (b"", b"7\n", whole[:-9], whole[:-900] + b"x" + whole[-899:]):
        entry.write_bytes(damaged)
        assert number() == 1
    monkeypatch.setenv("OUTBOARD_CACHE", str(project))
    assert (number(), len(compiles)) == (1, 6)


def test_sources_link_together_unless_their_names_collide(project, compiles):
    Path("name.cc").write_text(NAMED)
    Path("number.cpp").write_text(NUMBERED)
    assert number(["name.cc", "number.cpp"]) == 1
    Path("other.cc").write_text(NAMED.replace("fill", "other") + "int number() { return 8; }")
    assert [number(["fill.cc", "other.cc"], name) for name in ("fill", "other")] == [1, 8]
    assert len(compiles) == 4
    shutil.copy("fill.cc", "again.cc")
    with pytest.raises(OutboardError, match="fill is declared twice"):
        number(["fill.cc", "again.cc"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("int number() { return nonsense; }", r"(?s)fill.cc does not compile.*1:23.*nonsense"),
        ("#include <cuda_runtime.h>", "cuda_runtime.h"),
        (NAMED, r"(?s)do not link.*undefined.*number"),
    ],
)
def test_the_compilers_message_is_shown(text, complaint, project):
    Path("fill.cc").write_text(text)
    with pytest.raises(OutboardError, match=complaint):
        number()


def test_what_is_no_source_of_operators(project, monkeypatch):
    monkeypatch.delenv("LDFLAGS")
    Path("folder.cc").mkdir()
    for given, complaint in [
        ("fill.cc", "fill.cc declares no operator"),
        ("absent.cc", "absent.cc cannot be read"),
        ("folder.cc", "folder.cc cannot be read"),
        ("ops.so", r"not a C\+\+ source"),
        ("ops.cu", "leave out headers, CUDA files"),
        ([3], "by its path"),
        ([], "at least one"),
    ]:
        with pytest.raises(OutboardError, match=complaint):
            outboard.load_custom_ops(given)
    with pytest.raises(OutboardError, match="list of strings"):
        outboard.load_custom_ops("fill.cc", flags="-O3")


def test_a_missing_compiler_says_what_to_install(project, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler -m64")
    with pytest.raises(OutboardError, match=r"CXX names no-such-compiler.*apt install g\+\+"):
        number()
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OutboardError, match=r"none is installed. Install g\+\+ or clang\+\+"):
        number()


def test_a_saved_model_needs_neither_the_source_nor_a_compiler(project, tmp_path):
    model = outboard.compile(traced(outboard.load_custom_ops("fill.cc").fill))
    assert pickle.loads(pickle.dumps(model))(0) == [1]
    model.save(tmp_path / "fill.outboard")
    shutil.rmtree(project.parents[1])
    script = "import outboard; print(outboard.load_compiled('fill.outboard')(0)[0])"
    bare = os.environ | {"PATH": "", "OUTBOARD_CACHE": str(tmp_path / "empty")}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=bare) == b"1\n"


def test_a_saved_graph_keeps_its_operators_when_it_is_rebuilt(features, tmp_path):
    def function(x):
        texts = features.spell(x, True, 1, np.nan, 2**63 - 1, "桨", [], [-0.0], [1], ["", "\0"])
        return [texts, *features.best(features.cube(x, 2), outboard.ops.sum(x, 1))]

    model = outboard.compile(outboard.trace(function, [TensorSpec("x", "float32", ["n", 2])]))
    model.save(tmp_path / "saved.outboard")
    other = "x86-64" if model.target != "neon" else None
    x = np.array([[1, 2], [-3, 1], [5, 0]], np.float32)
    rebuilt = outboard.load_compiled(tmp_path / "saved.outboard", target=other)
    for got, expected in zip(rebuilt(x), model(x), strict=True):
        np.testing.assert_array_equal(got, expected)


def foreign(library, **changes):
    """As another kind of machine would have built it."""
    with zipfile.ZipFile(io.BytesIO(library.data)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members["manifest.json"])
    manifest["recipe"] = dataclasses.asdict(dataclasses.replace(library.recipe, **changes))
    members |= {"manifest.json": json.dumps(manifest), "library.so": b"not for this system"}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
        for name, content in members.items():
            new.writestr(name, content)
    return Library(packed.getvalue())


def test_a_library_for_another_machine_is_rebuilt_once(project, compiles, monkeypatch, tmp_path):
    (library,) = libraries_of(outboard.load_custom_ops("fill.cc"))
    assert sorted(library.files) == ["odd $#name/number.h", "ops/fill.cc"]
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project.parents[1])
    assert builds.suited(library) is library
    unloadable = foreign(library)
    for _ in range(2):
        assert builds.suited(unloadable).loaded().describe() == library.loaded().describe()
    assert len(compiles) == 2
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OutboardError, match=r"machine or release \(riscv64\).*Install g\+\+"):
        builds.suited(foreign(library, needs=["riscv64"]))


def test_the_worked_example(tmp_path, monkeypatch, capsys):
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", MANUAL.read_text()))
    monkeypatch.chdir(tmp_path)
    Path("soft_clip.cc").write_text(blocks["cpp"])
    exec(blocks["python"], {})
    assert capsys.readouterr().out == blocks["text"]
