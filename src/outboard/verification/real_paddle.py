"""Runs a model in real Paddle, in another process and perhaps another environment."""

from __future__ import annotations

import importlib.util
import json
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from outboard.errors import InputError, OutboardError, printable
from outboard.formats.locate import locate
from outboard.formats.operator_graph import OperatorGraph
from outboard.ir import Array
from outboard.verification.instrumenting import instrument_legacy, instrument_pir
from outboard.verification.probes import Probe

_SCRIPT, _PARAMETERS, _LOG = "run_model.py", "model.pdiparams", "log.txt"
_QUOTED_LINES, _QUOTED_WIDTH = 6, 400
_OTHER_PADDLE = "Give another release with --paddle-python, or use --against interpreter."


class PaddleError(OutboardError):
    """Real Paddle is missing, or could not run the model."""


def has_paddle() -> bool:
    """Whether this Python has Paddle, found without importing it."""
    return importlib.util.find_spec("paddle") is not None


def find_python(given: str | None) -> Path:
    """`given` is a command, a path or an environment's folder. None is this Python."""
    if given is None:
        return Path(sys.executable)
    for candidate in (given, f"{given}/bin/python", f"{given}/Scripts/python.exe"):
        if found := shutil.which(candidate):
            return Path(found).absolute()  # Following links would leave a virtual environment.
    raise InputError(
        f"--paddle-python {printable(given)} is neither a program nor an environment's folder. "
        "Give the Python of an environment that has paddlepaddle."
    )


def _quoted(text: str) -> str:
    """Paddle's messages end with the cause, after pages of call stacks."""
    lines = text.rpartition("Error Message Summary:")[2].splitlines()
    said = [line.strip()[:_QUOTED_WIDTH] for line in lines if line.strip("- \t")]
    return "".join(f"\n  {printable(line)}" for line in said[-_QUOTED_LINES:])


def _ending(status: int) -> str:
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"gave no answer (exit status {status})"


class Paddle:
    def __init__(
        self, python: Path, path: str, model: OperatorGraph, custom_ops: Sequence[str] = ()
    ) -> None:
        """Paddle builds the sources in `custom_ops` for itself."""
        self._sources = [str(Path(source).expanduser().absolute()) for source in custom_ops]
        self._python, self._path, self._model = python, path, model
        self._label = printable(str(python))
        # Known after the first run.
        self.version = ""

    def run(self, feeds: Mapping[str, Array], probes: Sequence[Probe] = ()) -> list[Array]:
        """The values of the probes, or with none, the model's outputs."""
        count = len(self._model.outputs)
        columns = range(count, count + len(probes)) if probes else range(count)
        try:
            with tempfile.TemporaryDirectory(prefix="outboard-verify-") as name:
                folder = Path(name)
                request = self._write_model(folder, probes)
                request |= {"inputs": list(feeds), "probed": bool(probes)}
                request |= {"sources": self._sources}
                (folder / "request.json").write_text(json.dumps(request))
                for index, array in enumerate(feeds.values()):
                    np.save(folder / f"input_{index}.npy", array)
                self._check(self._ask(folder))
                return [self._read_output(folder, column) for column in columns]
        except OSError as error:
            raise PaddleError(
                f"the files for Paddle cannot be written: {error.strerror or error}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def _write_model(self, folder: Path, probes: Sequence[Probe]) -> dict[str, Any]:
        """A plain copy: Paddle reads no archives, and finds files by their names."""
        legacy = self._model.is_legacy
        graph_name = "model.pdmodel" if legacy else "model.json"
        names = sorted({name for name, _ in self._model.parameters.values()})
        files = locate(Path(self._path).expanduser())
        with closing(files.storage) as storage:
            graph = bytes(storage.read(files.graph))
            if probes:
                graph = (instrument_legacy if legacy else instrument_pir)(graph, probes)
            (folder / graph_name).write_bytes(graph)
            # The combined file is the separate ones, joined in the order of their names.
            parts = [files.graph.parent / name for name in names]
            if storage.has(files.combined_parameters):
                parts = [files.combined_parameters]
            with (folder / _PARAMETERS).open("wb") as file:
                file.writelines(map(storage.read, parts))
        return {"graph": graph_name, "parameters": _PARAMETERS if names else None}

    def _ask(self, folder: Path) -> dict[str, str]:
        script = resources.files(__package__).joinpath("paddle_script.txt")
        (folder / _SCRIPT).write_bytes(script.read_bytes())
        with (folder / _LOG).open("wb") as log:
            try:
                status = subprocess.run(
                    [self._python, _SCRIPT],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                ).returncode
            except OSError as error:
                raise PaddleError(
                    f"{self._label} cannot be started: {error.strerror}. Check --paddle-python."
                ) from None
        try:
            return dict(json.loads((folder / "reply.json").read_text()))
        except (OSError, ValueError):
            said = _quoted((folder / _LOG).read_text(errors="replace"))
        raise PaddleError(
            f"Paddle in {self._label} {_ending(status)} on {self._model.source}.{said}\n"
            f"{_OTHER_PADDLE}"
        )

    def _check(self, reply: Mapping[str, str]) -> None:
        if "import_error" in reply:
            raise PaddleError(
                f"{self._label} cannot import Paddle:{_quoted(reply['import_error'])}\n"
                "Install paddlepaddle there, give another environment with --paddle-python, "
                "or use --against interpreter."
            )
        self.version = printable(reply["version"])
        if "refusal" in reply:
            raise PaddleError(
                f"Paddle {self.version} cannot run {self._model.source}:"
                f"{_quoted(reply['refusal'])}\nCheck the inputs. {_OTHER_PADDLE}"
            )

    def _read_output(self, folder: Path, column: int) -> Array:
        try:
            array: Array = np.load(folder / f"output_{column}.npy", allow_pickle=False)
        except (EOFError, OSError, ValueError):
            raise PaddleError(
                f"Paddle {self.version} gave no tensor for output {column} of "
                f"{self._model.source}. {_OTHER_PADDLE}"
            ) from None
        return array
