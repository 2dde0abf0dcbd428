import pytest

from sortcore.kernels import order, tasks
from sortcore.workers import Workers

TINY = {
    "SMALL_ROWS": 60,
    "BUCKET_ROWS": 20,
    "MAX_RANGES": 16,
    "MIN_WINDOW_ROWS": 300,
    "SEGMENT_ROWS": 2,
}


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as pool:
        yield pool


@pytest.fixture
def tiny_thresholds(monkeypatch):
    """Make a few thousand rows take every path that millions do."""
    for name, value in TINY.items():
        monkeypatch.setattr(order, name, value)
    monkeypatch.setattr(tasks, "MIN_TASK_ROWS", 20)
