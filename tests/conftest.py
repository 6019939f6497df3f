import json

import pytest

from outboard.cli import main


@pytest.fixture(autouse=True, scope="session")
def _temporary_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTBOARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(capsys):
    def invoke(*arguments, status=0):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert caught.value.code == status, err
        assert not (out if status else err)
        return err if status else json.loads(out) if "--json" in arguments else out

    return invoke
