"""Runs Python where Outboard has other packages beside it, and may reach no other host."""

import hashlib
import os
import subprocess
import tomllib
from pathlib import Path

from environments import environment

ROOT = Path(__file__).parents[2]
PROJECT, RUNTIME = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "runtime")
)
# Each Python process loads this first. It stops any look-up or connection beyond loopback.
_GUARD = """
import socket, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1", socket.gethostname()):
        with open(__file__ + ".stopped", "a") as log:
            print(host, file=log)
        raise PermissionError(f"{host} is not this machine")

sys.addaudithook(guard)
"""


def python_with(name, *requirements):
    """An environment with Outboard's dependencies and these, which is installed once."""
    own = (x for x in PROJECT["dependencies"] if not x.startswith(RUNTIME["name"]))
    requirements = (*own, *RUNTIME["dependencies"], *requirements)
    digest = hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]
    return environment(f"{name}-{digest}", *requirements)


def output_of(command, folder, **variables):
    (folder / "sitecustomize.py").write_text(_GUARD)
    path = os.pathsep.join(map(str, [folder, ROOT / "src"]))
    variables = os.environ | variables | {"PYTHONPATH": path}
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=folder, env=variables, timeout=900
    )
    stopped = folder / "sitecustomize.py.stopped"
    assert not stopped.exists(), stopped.read_text()
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
