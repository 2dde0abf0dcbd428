import pytest
from s3_server import MISSING, WEED, running_server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not WEED:
        pytest.skip(MISSING)
    with running_server(tmp_path_factory.mktemp("s3")) as server:
        yield server
