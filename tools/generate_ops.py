"""Generate the operator code and docs from src/outboard/ops/definitions."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

from opgen import docs, python
from opgen.definitions import read_catalogue
from opgen.source import DefinitionError

ROOT = Path(__file__).resolve().parent.parent
OPS = ROOT / "src" / "outboard" / "ops"


def formatted(path: Path, code: str) -> str:
    for step in (["check", "--fix-only", "--unsafe-fixes"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", f"--stdin-filename={path}"]
        done = subprocess.run(command, input=code, capture_output=True, encoding="utf-8", cwd=ROOT)
        if done.returncode:
            raise DefinitionError(f"the code for {path.name} is not valid:\n{done.stderr}")
        code = done.stdout
    return code


def generated_files() -> dict[Path, str]:
    catalogue = read_catalogue(OPS / "definitions")
    onnx = read_catalogue(OPS / "definitions" / "onnx", is_onnx=True)
    code = {
        OPS / each.package / f"{module}.py": python.records_module(each, module)
        for each in (catalogue, onnx)
        for module in each.titles
    }
    pages = {ROOT / "docs" / "operators.md": docs.operators_page(catalogue)}
    if onnx.operators:
        code[OPS / "onnx" / "__init__.py"] = python.onnx_package(onnx)
        pages[ROOT / "docs" / "onnx-operators.md"] = docs.onnx_page(onnx)
    code[OPS / "records" / "__init__.py"] = python.records_package(catalogue)
    code[OPS / "__init__.py"] = python.public_package(catalogue)
    files = {path: formatted(path, text) for path, text in code.items()}
    return files | pages


def stale_files(wanted: dict[Path, str]) -> list[Path]:
    """Files that differ from what the definitions give, or that no definition gives any more."""
    changed = [p for p, text in wanted.items() if not p.exists() or p.read_text("utf-8") != text]
    return changed + [path for path in OPS.glob("*/*.py") if path not in wanted]


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    check = parser.parse_args().check
    try:
        wanted = generated_files()
    except DefinitionError as error:
        return str(error)
    stale = stale_files(wanted)
    if check and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        return f"stale: {names}. Run python tools/generate_ops.py."
    for path in stale:
        if path in wanted:
            path.write_text(wanted[path], "utf-8")
        else:
            path.unlink()
    return None


if __name__ == "__main__":
    sys.exit(main())
