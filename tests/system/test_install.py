"""The two packages agree, and the small one's modules need nothing that it lacks."""

import shutil
import subprocess
import sys
import tomllib

import outboard
from isolated import PROJECT, ROOT, RUNTIME

SCRIPT = """
import sys, outboard
from outboard.inference import Config, create_predictor

assert outboard.__file__.startswith(sys.path[0]) and not hasattr(outboard, "trace")
picture = [[[[0.0] * 64] * 14]]
for source in sys.argv[1:]:
    print(create_predictor(Config(source)).run([picture])[0].shape)
for refused in (lambda: outboard.load, lambda: outboard.compile(sys.argv[1], target="neon")):
    try:
        refused()
    except outboard.OutboardError as error:
        print("Install the package" in str(error))
print(*sys.modules.keys() & {"tvm", "tvm_ffi", "google", "rich", "typer"})
"""


def test_versions():
    assert RUNTIME["version"] == outboard.__version__
    assert f"outboard-runtime=={outboard.__version__}" in PROJECT["dependencies"]


def test_the_runtime_alone_serves_from_the_cache_and_from_a_saved_file(tmp_path):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    compiler = {ROOT / name for name in settings["targets"]["wheel"]["only-include"]}
    shutil.copytree(
        ROOT / "src" / "outboard",
        tmp_path / "outboard",
        ignore=lambda folder, names: [x for x in names if ROOT / folder / x in compiler],
    )
    outboard.compile(digits := ROOT / "examples" / "digits").save(tmp_path / "digits.outboard")
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{SCRIPT}"
    command = [sys.executable, "-c", script, digits, tmp_path / "digits.outboard"]
    assert subprocess.check_output(command, text=True) == "(1, 32, 11)\n" * 2 + "True\nTrue\n\n"
