import pytest


@pytest.fixture(autouse=True, scope="session")
def _temporary_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTBOARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
