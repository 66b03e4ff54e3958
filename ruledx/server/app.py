"""The Flask application, which listens on loopback only. docs/serve.md documents its API."""

import json
import socket
import threading
from functools import lru_cache

from flask import Flask, Response, abort, make_response, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.data.load import parse_value
from ruledx.data.schema import Column, Schema, Value, show_value
from ruledx.errors import RuledxError
from ruledx.explanation.change import decimals
from ruledx.explanation.explain import explain_values
from ruledx.explanation.record import Explanation
from ruledx.report.page import EXPLANATION_SCRIPTS, render
from ruledx.rules.rule_set import RuleSet

HOST = "127.0.0.1"
USUAL_PORT = 8765
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Another site could frame the page, and trick the user into sending paid requests.
    "X-Frame-Options": "DENY",
}
_LONGEST_VALUE = 1000
# The page posts the whole form at each keystroke, and all but one value are as before.
_parse = lru_cache(maxsize=10_000)(parse_value)


def create_app(
    rules: RuleSet, source: str, agent: Agent | None = None, train: Cohort | None = None
) -> Flask:
    """`source` names the rules on the page. `train` is for a template that shows examples."""
    neighbours = agent.template.neighbours(train) if agent else None
    app = Flask(__name__, static_folder=None)
    # Any other Host is a site that has pointed its own name at this machine.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=1_000_000)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(RuledxError, _model_error)
    app.register_error_handler(HTTPException, _http_error)
    columns = [_describe(column) for column in rules.schema.columns]
    model, outcome = agent and agent.model, rules.schema.outcome
    # One question is asked at a time, and values that have a verdict are not paid for again.
    asking = threading.Lock()
    answers: dict[tuple[Value, ...], Explanation] = {}

    @app.get("/")
    def page() -> str:
        return render(
            "serve.html",
            styles=["explanation", "serve"],
            scripts=[*EXPLANATION_SCRIPTS, "form"],
            title=f"Try a patient: {outcome.condition or outcome.name}",
            caveat=rules.search.caveat,
            source=source,
            rule_count=len(rules),
            columns=columns,
            model=model,
            votes=agent and agent.votes,
            examples=agent and agent.template.examples,
            stop_early=agent and agent.identity().stop_early,
            only_borderline=agent and agent.identity().only_borderline,
        )

    @app.get("/api/columns")
    def list_columns() -> dict[str, object]:
        return {"columns": columns, "model": model, "caveat": rules.search.caveat}

    @app.post("/api/explain")
    def by_rules() -> dict[str, object]:
        return explain_values(rules, _posted_values(rules.schema)).as_json()

    @app.post("/api/ask")
    def by_model() -> dict[str, object]:
        if agent is None:
            abort(409, "No language model was named. Start `ruledx serve` with --model.")
        values = _posted_values(rules.schema)
        key = tuple(values.get(name) for name in rules.schema.names)
        with asking:
            if key not in answers or answers[key].verdict is None:
                answers[key] = explain_values(rules, values, agent, neighbours)
            return answers[key].as_json()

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


def _refuse_other_sites() -> None:
    own = f"http://{request.host}"
    if request.headers.get("Origin", own) != own:
        abort(403, "Requests from another site are refused.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _describe(column: Column) -> dict[str, object]:
    """A field of the form."""
    field = {key: getattr(column, key) for key in ("name", "kind", "meaning", "unit", "categories")}
    if not column.percentiles:
        return {**field, "range": None, "step": None, "median": None}
    places = decimals(column)
    return {
        **field,
        "range": [column.low, column.high],
        "step": show_value(round(10.0**-places, places)),
        "median": show_value(round(column.percentiles[50], places)),
    }


def _posted_values(schema: Schema) -> dict[str, Value]:
    # A browser will not post JSON's content type from another site without our permission.
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or not isinstance(body.get("values"), dict):
        abort(400, 'Send JSON of the form {"values": {"COLUMN": value}}.')
    values, problems = {}, {}
    for name, value in body["values"].items():
        try:
            values[name] = _read(schema, name, value)
        except RuledxError as error:
            problems[name] = str(error)
    if problems:
        message = f"Correct the value of {', '.join(problems)}, or leave it blank."
        abort(make_response({"error": message, "fields": problems}, 400))
    return values


def _read(schema: Schema, name: str, value: object) -> Value:
    if name not in schema.names:
        raise RuledxError("There is no such column. GET /api/columns lists them.")
    if value is None:
        return None
    if isinstance(value, list | dict):
        raise RuledxError("Give a number, text or null.")
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > _LONGEST_VALUE:
        raise RuledxError(f"Give at most {_LONGEST_VALUE:,} characters.")
    return _parse(schema[name], text)


def _model_error(error: RuledxError) -> tuple[dict[str, object], int]:
    """Once the values are read, only the language model can fail."""
    return {"error": str(error)}, 502


def _http_error(error: HTTPException) -> tuple[dict[str, object], int]:
    return {"error": error.description}, error.code or 500
