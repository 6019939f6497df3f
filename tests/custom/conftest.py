"""A build takes seconds, so these tests share their libraries, and run in one worker."""

import tarfile
from pathlib import Path

import pytest

import outboard

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("custom")
    for path in (HERE / "recorded").iterdir():
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def features():
    # Without optimisation it builds in half the time.
    return outboard.load_custom_ops(HERE / "sources" / "features.cc", flags=["-O0"])


@pytest.fixture(scope="session")
def edges():
    return outboard.load_custom_ops([HERE / "sources" / "edges.cc"])
