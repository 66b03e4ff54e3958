"""A real server for the page, and a model that keeps it waiting."""

import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from ruledx.server.app import HOST, listen
from tests.mock_server import MockServer, follow_rules, prompt_of

# The model hangs on a patient of this weight.
HANGS = "77.7"


@contextmanager
def serving(app, address=None):
    """With `address`, on the port of an earlier server."""
    server = listen(app, urlsplit(address).port if address else 0)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@contextmanager
def hanging_model():
    """It answers such a patient only once its `release` is set."""

    def answer(body):
        if f"weight: {HANGS}" in prompt_of(body):
            model.release.wait(60)
        return follow_rules(body)

    with MockServer(answer) as model:
        model.release = threading.Event()
        try:
            yield model
        finally:
            model.release.set()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
