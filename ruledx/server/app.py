"""The Flask application, on loopback and nowhere else. docs/serve.md documents its API."""

from __future__ import annotations

import socket
import threading

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ruledx.agent.agent import Agent
from ruledx.data.schema import Value
from ruledx.errors import RuledxError
from ruledx.explanation.explain import explain_values
from ruledx.explanation.record import Explanation
from ruledx.report.page import EXPLANATION_SCRIPTS, render
from ruledx.rules.rule_set import RuleSet
from ruledx.server.form import BadValues, describe, read_values

HOST = "127.0.0.1"
USUAL_PORT = 8765
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # In another site's frame, a click could be steered onto the button that spends.
    "X-Frame-Options": "DENY",
}


def create_app(rules: RuleSet, source: str, agent: Agent | None = None) -> Flask:
    """`source` names the rules on the page."""
    app = Flask(__name__, static_folder=None)
    # Any other Host is a site that has pointed its own name at this machine.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=1_000_000)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(RuledxError, _refusal)
    app.register_error_handler(HTTPException, _http_error)
    columns = [describe(column) for column in rules.schema.columns]
    model = agent and agent.model
    cached = _CachedAgent(rules, agent) if agent else None
    outcome = rules.schema.outcome

    @app.get("/")
    def page() -> str:
        return render(
            "serve.html",
            styles=["explanation", "serve"],
            scripts=[*EXPLANATION_SCRIPTS, "form"],
            title=f"Try a patient: {outcome.condition or outcome.name}",
            source=source,
            rule_count=len(rules),
            columns=columns,
            model=model,
            votes=agent and agent.votes,
        )

    @app.get("/api/columns")
    def list_columns() -> dict[str, object]:
        return {"columns": columns, "model": model}

    @app.post("/api/explain")
    def by_rules() -> dict[str, object]:
        return explain_values(rules, _posted_values(rules)).as_json()

    @app.post("/api/ask")
    def by_model() -> dict[str, object]:
        if cached is None:
            abort(409, "No language model was named. Start `ruledx serve` with --model.")
        return cached.explain(_posted_values(rules)).as_json()

    return app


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
        return make_server(HOST, port, app, True, request_handler=_QuietHandler, fd=bound.fileno())


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Every keystroke is a request, so none is logged."""


class _CachedAgent:
    """Asks one question at a time, and does not pay again for values that it has a verdict on."""

    def __init__(self, rules: RuleSet, agent: Agent) -> None:
        self._rules, self._agent = rules, agent
        self._lock = threading.Lock()
        self._answers: dict[tuple[Value, ...], Explanation] = {}

    def explain(self, values: dict[str, Value]) -> Explanation:
        key = tuple(values.get(name) for name in self._rules.schema.names)
        with self._lock:
            if key not in self._answers or self._answers[key].verdict is None:
                self._answers[key] = explain_values(self._rules, values, self._agent)
            return self._answers[key]


def _refuse_other_sites() -> None:
    own = f"http://{request.host}"
    if request.headers.get("Origin", own) != own:
        abort(403, "Requests from another site are refused.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _posted_values(rules: RuleSet) -> dict[str, Value]:
    # Insisting on JSON's content type makes a browser ask before it posts from another site.
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or not isinstance(body.get("values"), dict):
        abort(400, 'Send JSON of the form {"values": {"COLUMN": value}}.')
    return read_values(rules.schema, body["values"])


def _refusal(error: RuledxError) -> tuple[dict[str, object], int]:
    """Once the values are read, only the language model can fail."""
    if isinstance(error, BadValues):
        return {"error": str(error), "fields": error.fields}, 400
    return {"error": str(error)}, 502


def _http_error(error: HTTPException) -> tuple[dict[str, object], int]:
    return {"error": error.description}, error.code or 500
