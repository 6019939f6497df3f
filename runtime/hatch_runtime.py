"""Gives outboard-runtime every file of the package that the compiler's wheel leaves out."""

import tomllib
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        here = Path(self.root)
        if (here / "PKG-INFO").exists():  # A source archive holds just these files.
            source, compiler = here / "src", []
        else:
            settings = tomllib.loads((here.parent / "pyproject.toml").read_text("utf-8"))
            names = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
            source, compiler = here.parent / "src", [here.parent / name for name in names]
        prefix = "src/" if self.target_name == "sdist" else ""
        for path in source.glob("outboard/**/*"):
            is_ours = "__pycache__" not in path.parts and not any(
                map(path.is_relative_to, compiler)
            )
            if is_ours and path.is_file():
                build_data["force_include"][str(path)] = (
                    prefix + path.relative_to(source).as_posix()
                )
