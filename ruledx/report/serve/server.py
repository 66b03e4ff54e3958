"""Listen on loopback, and nowhere else."""

from __future__ import annotations

import socket

from flask import Flask
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ruledx.errors import RuledxError

HOST = "127.0.0.1"
USUAL_PORT = 8765


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Every keystroke is a request, so none is logged."""


def listen(app: Flask, port: int | None = None) -> BaseWSGIServer:
    """A server that is ready for `serve_forever`. With no port, the usual one or any free one."""
    try:
        # Bound here because Werkzeug ends the process when a port is taken.
        bound = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(app, 0)
        raise RuledxError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from error
    with bound:
        port = bound.getsockname()[1]
        return make_server(HOST, port, app, True, request_handler=_Quiet, fd=bound.fileno())
