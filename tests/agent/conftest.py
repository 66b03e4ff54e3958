import pytest
from tenacity import wait_none

from ruledx.agent.client import retrying
from tests.mock_server import MockServer


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture
def no_backoff(monkeypatch):
    """Retries come at once, unless the server asks for a wait."""
    monkeypatch.setattr(retrying, "BACKOFF", wait_none())
    monkeypatch.setattr(retrying, "RATE_BACKOFF", wait_none())
