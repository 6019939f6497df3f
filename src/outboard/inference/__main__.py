"""Run a Python program with Outboard in place of paddle.inference.

usage: python -m outboard.inference SCRIPT [ARGUMENT ...]
       python -m outboard.inference -m MODULE [ARGUMENT ...]
"""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from outboard.inference import install


def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return False
        raise  # The package is there, but something that it imports is not.


def main() -> None:
    install()
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(__doc__, end="")
        case ["-m", module, *_]:
            if not _is_module(module):
                sys.exit(f"error: there is no module {module!r}.")
            del sys.argv[:2]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            if not Path(script).is_file():
                sys.exit(f"error: there is no script {script!r}.")
            del sys.argv[0]
            if not sys.flags.safe_path:  # Python would put the script's folder first.
                sys.path[0] = str(Path(script).resolve().parent)
            runpy.run_path(script, run_name="__main__")
        case _:
            print(__doc__, end="", file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
