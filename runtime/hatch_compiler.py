"""Has an install from a checkout or a git URL take outboard-runtime from the same place."""

import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        # A wheel that is built from the source archive is for others, and must name no path.
        if not (root / "PKG-INFO").exists():
            listed, beside = self.metadata.core.dependencies, (root / "runtime").as_uri()
            # In place of the pin, which pip would look for in its index first.
            listed[:] = [x for x in listed if not x.startswith("outboard-runtime")]
            build_data["dependencies"].append(f"outboard-runtime @ {beside}")
        if version == "editable":  # The checkout must come before the runtime's installed copy.
            self._scratch = tempfile.TemporaryDirectory()
            first = Path(self._scratch.name, "outboard-first.pth")
            first.write_text(f"import sys; sys.path.insert(0, {str(root / 'src')!a})\n")
            build_data["force_include_editable"][str(first)] = first.name
