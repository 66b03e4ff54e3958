"""The Flask application, which listens on loopback only. docs/explain.md documents its API."""

import hashlib
import json
import selectors
import socket
from collections.abc import Iterator
from functools import partial

from flask import Flask, Response, abort, make_response, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Schema, Value
from ruledx.errors import RuledxError
from ruledx.explanation.explain import explain_values
from ruledx.messages import listing
from ruledx.report.page import EXPLANATION_SCRIPTS, render
from ruledx.rules.rule_set import RuleSet
from ruledx.server.fields import describe, is_empty, read_fields, remark
from ruledx.server.questions import Questions

HOST = "127.0.0.1"
USUAL_PORT = 8765
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Another site could frame the page, and trick the user into sending paid requests.
    "X-Frame-Options": "DENY",
}


def create_app(
    rules: RuleSet, source: str, agent: Agent | None = None, train: Cohort | None = None
) -> Flask:
    """`source` names the rules on the page. `train` is for a template that shows examples."""
    app = Flask(__name__, static_folder=None)
    # Any other Host header comes from a site that points its own name here (DNS rebinding).
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=1_000_000)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, _http_error)
    columns = [describe(column) for column in rules.schema.columns]
    model, outcome = agent and agent.model, rules.schema.outcome
    questions = Questions(rules, agent, train) if agent else None
    # The edition is a digest of all that the page shows or will send. It reveals a page that was
    # opened before the server was restarted with other rules or settings.
    served = rules, rules.schema, source, agent and agent.identity(), train and train.sha256
    edition = hashlib.sha256(ascii(served).encode()).hexdigest()[:16]

    def ask() -> Iterator[dict[str, object]]:
        if questions is None:
            abort(409, "No language model was named. Start `ruledx serve` with --model.")
        is_wanted = partial(_is_open, request.environ.get("werkzeug.socket"))
        return questions.ask(_posted_values(rules.schema), is_wanted)

    @app.get("/")
    def page() -> str:
        return render(
            "serve.html",
            styles=["explanation", "serve"],
            scripts=[*EXPLANATION_SCRIPTS, "connection", "form", "asking"],
            title=f"Try a patient: {outcome.condition or outcome.name}",
            caveat=rules.search.caveat,
            source=source,
            edition=edition,
            rule_count=len(rules),
            columns=columns,
            agent=agent and agent.identity(),
            examples=agent and agent.template.examples,
        )

    @app.get("/api/columns")
    def list_columns() -> dict[str, object]:
        return {"columns": columns, "model": model, "caveat": rules.search.caveat}

    @app.post("/api/explain")
    def by_rules() -> dict[str, object]:
        return explain_values(rules, _posted_values(rules.schema)).as_json()

    @app.post("/api/ask")
    def by_model() -> Response:
        *_, last = ask()
        return make_response(last, 502) if "error" in last else make_response(last["explanation"])

    @app.before_request
    def refuse_stale_pages() -> None:
        if request.headers.get("Ruledx-Edition", edition) != edition:
            abort(412, "The server now has other rules or settings. Reload the page.")

    @app.get("/api/form/status")
    def form_status() -> dict[str, object]:
        return {"requests_left": agent and agent.budget.left}

    @app.post("/api/form/explain")
    def form_by_rules() -> dict[str, object]:
        return _form_answer(rules, _posted())

    @app.post("/api/form/ask")
    def form_by_model() -> Response:
        lines = (json.dumps(line) + "\n" for line in ask())
        return Response(lines, mimetype="application/x-ndjson")

    return app


def listen(app: Flask, port: int | None = None) -> BaseWSGIServer:
    """A server that is ready for `serve_forever`. With no port, the usual one or any free one."""
    try:
        # The socket is bound here, because Werkzeug ends the process when a port is taken.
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


def _is_open(connection: socket.socket | None) -> bool:
    """Whether the client is still there. A page that cancels, reloads or closes hangs up."""
    if connection is None:
        return True
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            return not selector.select(0) or bool(connection.recv(1, socket.MSG_PEEK))
    except OSError, ValueError:
        return False


def _posted() -> dict[str, object]:
    # A browser will not post JSON's content type from another site without our permission.
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or not isinstance(values := body.get("values"), dict):
        abort(400, 'Send JSON of the form {"values": {"COLUMN": value}}.')
    return values


def _posted_values(schema: Schema) -> dict[str, Value]:
    values, problems = read_fields(schema, _posted())
    if problems:
        abort(make_response({"error": _correct(problems), "fields": problems}, 400))
    return values


def _form_answer(rules: RuleSet, posted: dict[str, object]) -> dict[str, object]:
    """The `remarks` by field, with an `error` or the `explanation`. An empty form gets neither."""
    values, problems = read_fields(rules.schema, posted)
    explanation = explain_values(rules, values)
    remarks = {name: {"kind": "problem", "text": text} for name, text in problems.items()}
    for each in (each for each in explanation.values if each.column in values):
        name = each.column
        if found := remark(rules.schema[name], str(posted[name] or ""), values[name], each.note):
            remarks[name] = found
    if problems:
        return {"remarks": remarks, "error": _correct(problems)}
    if explanation.verdict is None and is_empty(rules.schema, values):
        return {"remarks": remarks}
    return {"remarks": remarks, "explanation": explanation.as_json()}


def _correct(problems: dict[str, str]) -> str:
    return f"Correct the value of {listing(problems)}, or leave it blank."


def _http_error(error: HTTPException) -> tuple[dict[str, object], int]:
    return {"error": error.description}, error.code or 500
